// Plots are drawn at their size on the screen, so their labels are as large on a phone as anywhere.
const MARGIN = { left: 46, right: 16, top: 10, bottom: 24 };
const LABEL_CHARACTER_WIDTH = 8;

function draw(parent, tag, attributes, text = "") {
  const shape = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  shape.textContent = text;
  return parent.appendChild(shape);
}

// The least of 1, 2, 5, 10, 20 and so on that is at least `rough`.
function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
}

// Round values that span a range.
function ticksFor(least, most, leastStep = 0) {
  const size = Math.max(leastStep, roundStep((most - least || Math.abs(most) || 1) / 4));
  const first = Math.floor(least / size);
  const steps = Math.max(1, Math.ceil(most / size) - first);
  return Array.from({ length: steps + 1 }, (_, at) =>
    Number(((first + at) * size).toPrecision(10)),
  );
}

// `labels` get equal slots from the left, and `ticks` run from the bottom up. Where not all labels
// fit, those are kept whose number, counted from `first`, is round. A slot that stands for a range
// has its label where the range starts.
function drawAxes(plot, labels, ticks, { first = 0, areRanges = false } = {}) {
  const box = plot.getBoundingClientRect();
  const [right, bottom] = [box.width - MARGIN.right, box.height - MARGIN.bottom];
  const slot = (right - MARGIN.left) / labels.length;
  const x = (at) => MARGIN.left + (at + 0.5) * slot;
  const y = (value) =>
    bottom - ((value - ticks[0]) / (ticks.at(-1) - ticks[0])) * (bottom - MARGIN.top);
  for (const tick of ticks) {
    draw(plot, "line", { x1: MARGIN.left, x2: right, y1: y(tick), y2: y(tick) });
    draw(plot, "text", { x: MARGIN.left - 6, y: y(tick) + 4, "text-anchor": "end" }, tick);
  }
  const widest = LABEL_CHARACTER_WIDTH * (2 + Math.max(...labels.map((label) => label.length)));
  labels.forEach((label, at) => {
    if ((first + at) % roundStep(Math.ceil(widest / slot))) return;
    const place = x(areRanges ? at - 0.5 : at);
    draw(plot, "text", { x: place, y: bottom + 17, "text-anchor": "middle" }, label);
  });
  return { x, y, slot };
}

// Each bar has a `bin` number, a `label`, a `count` and a `title`, and says whether it `isRange`.
function drawHistogram(plot, bars) {
  plot.replaceChildren();
  if (!bars.length) return;
  const ticks = ticksFor(0, Math.max(...bars.map((bar) => bar.count)), 1);
  const [labels, areRanges] = [bars.map((bar) => bar.label), bars[0].isRange];
  const { x, y, slot } = drawAxes(plot, labels, ticks, { first: bars[0].bin, areRanges });
  const width = areRanges ? slot - Math.min(0.15 * slot, 3) : Math.min(0.85 * slot, 48);
  bars.forEach(({ count, title }, at) => {
    if (!count) return;
    const box = { x: x(at) - width / 2, y: y(count), width, height: y(0) - y(count) };
    draw(draw(plot, "rect", box), "title", {}, title);
  });
}
