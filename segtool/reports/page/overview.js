// A run's counts and sizes, over the images that the filters let through.
const MOST_COUNT_BARS = 30;

// A bar for every whole number from the least key to the greatest.
function barsOf(tally, describe) {
  const keys = [...tally.keys()];
  const [first, last] = [Math.min(...keys), Math.max(...keys)];
  return Array.from({ length: keys.length && last - first + 1 }, (_, at) => {
    const count = tally.get(first + at) ?? 0;
    return { bin: first + at, count, ...describe(first + at, count) };
  });
}

const addTo = (tally, key, count) => tally.set(key, (tally.get(key) ?? 0) + count);

function countBars(results) {
  const counts = results.map((result) => result[counted]).sort((a, b) => a - b);
  const step = roundStep(Math.max(1, (counts.at(-1) - counts[0]) / MOST_COUNT_BARS || 1));
  const tally = new Map();
  for (const count of counts) addTo(tally, Math.floor(count / step), 1);
  return barsOf(tally, (bin, images) => {
    const label = formatNumber(bin * step);
    const range = step > 1 ? `${label} to ${formatNumber((bin + 1) * step - 1)}` : label;
    const title = `${range} ${counted}: ${describeCount({ images }, "images")}`;
    return { label, title, isRange: step > 1 };
  });
}

function sizeBars(results) {
  const tally = new Map();
  for (const result of results) {
    for (const [bin, count] of Object.entries(result.sizes ?? {})) addTo(tally, Number(bin), count);
  }
  const leastArea = (bin) => formatNumber(Math.ceil(10 ** (bin / report.sizeBinsPerDecade)));
  return barsOf(tally, (bin, count) => ({
    label: leastArea(bin),
    isRange: true,
    title: `${leastArea(bin)} to under ${leastArea(bin + 1)} px: ${formatNumber(count)}`,
  }));
}

function drawOverview() {
  const results = listed.map((image) => image.results[0]).filter((result) => counted in result);
  drawHistogram(byId("count-plot"), countBars(results));
  drawHistogram(byId("size-plot"), sizeBars(results));
}

for (const measure of report.measures.filter((each) => each in report.pooled)) {
  const item = byId("pooled").appendChild(element("div", "", ""));
  item.append(element("dt", "", measureName(measure)));
  item.append(element("dd", "", report.pooled[measure].toFixed(3)));
  item.append(element("dd", "hint", whichIsBetter(measure)));
}
addEventListener("resize", drawOverview);
listeners.push(drawOverview);
