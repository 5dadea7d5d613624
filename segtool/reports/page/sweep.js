// A sweep's pooled scores: as a plot, as a table, and the command that runs a setting.
const COLOURS = ["#2a7de1", "#e0730b", "#1a9e6e", "#c94f9b", "#8a68d6", "#a38a00", "#d64545"];
const taken = new Set(report.settings.flatMap((setting) => Object.keys(setting.scores)));
const pooled = [...new Set(["objects", "regions", ...report.measures, ...taken])].filter(
  (measure) => taken.has(measure),
);

// One line for each combination of the other varied settings. The values tried are evenly spaced:
// they may be words or lists, or grow by factors.
function drawPlot() {
  const [plot, key, measure] = [
    byId("plot"),
    byId("plot-setting").value,
    byId("plot-measure").value,
  ];
  const others = report.varied.filter((other) => other !== key);
  const points = report.settings
    .map(({ values, scores }, column) => ({ column, value: values[key], score: scores[measure] }))
    .filter((point) => point.score !== undefined)
    .sort((a, b) => a.value - b.value || 0);
  const isFlipped = report.directions[measure] < 0; // so that the peak is always the best
  byId("plot-better").textContent =
    whichIsBetter(measure) + (isFlipped ? ", and drawn higher" : "");
  plot.replaceChildren();
  byId("legend").replaceChildren();
  if (!points.length) return;
  const values = [...new Set(points.map((point) => point.value))];
  const scores = points.map((point) => point.score);
  const ticks = ticksFor(Math.min(...scores), Math.max(...scores));
  const { x, y } = drawAxes(plot, values, isFlipped ? ticks.reverse() : ticks);
  const place = ({ value, score }) => [x(values.indexOf(value)), y(score)];
  const lines = Map.groupBy(points, (point) => describeSetting(point.column, others));
  [...lines].forEach(([name, line], at) => {
    const color = COLOURS[at % COLOURS.length];
    const group = draw(plot, "g", { color });
    draw(group, "polyline", { points: line.map(place).join(" ") });
    for (const point of line) {
      const [cx, cy] = place(point);
      const dot = draw(group, "circle", { cx, cy, r: point.column === commandColumn ? 7 : 4 });
      draw(dot, "title", {}, `${describeSetting(point.column)}: ${formatNumber(point.score)}`);
      dot.addEventListener("click", () => chooseSetting(point.column));
    }
    if (name) byId("legend").appendChild(element("span", "", `● ${name}`)).style.color = color;
  });
}

function fillTable() {
  const header = byId("settings").createTHead().insertRow();
  header.append(...report.varied.map((key) => element("th", "", key)));
  for (const measure of pooled) {
    header.appendChild(element("th", "", measureLabel(measure))).title = whichIsBetter(measure);
  }
  const merit = (setting, measure) => (report.directions[measure] || NaN) * setting.scores[measure];
  const bestMerits = pooled.map((measure) =>
    Math.max(...report.settings.map((each) => merit(each, measure)).filter(Number.isFinite)),
  );
  const body = byId("settings").createTBody();
  report.settings.forEach((setting, column) => {
    const row = body.insertRow();
    for (const key of report.varied)
      row.insertCell().append(element("button", "", setting.values[key]));
    pooled.forEach((measure, at) => {
      const text = setting.scores[measure]?.toFixed(report.directions[measure] ? 3 : 1) ?? "";
      row.append(element("td", merit(setting, measure) === bestMerits[at] ? "best" : "", text));
    });
    row.addEventListener("click", () => chooseSetting(column));
  });
}

function showCommand() {
  const isBest = commandColumn === report.best?.column;
  byId("chosen").textContent = describeSetting(commandColumn) + (isBest ? " (the best)" : "");
  byId("command").textContent = report.settings[commandColumn].command;
  [...byId("settings").tBodies[0].rows].forEach((row, column) => {
    row.classList.toggle("chosen", column === commandColumn);
  });
  drawPlot();
}

function chooseSetting(column) {
  commandColumn = column;
  showCommand();
  revealSetting(column);
}

let commandColumn = report.best?.column ?? 0;
if (report.best) {
  const { column, measure } = report.best;
  byId("verdict").textContent =
    `The best setting by ${measureName(measure)} is ${describeSetting(column)}.`;
}
for (const measure of pooled) byId("plot-measure").add(new Option(measureLabel(measure), measure));
for (const key of report.varied) byId("plot-setting").add(new Option(key, key));
// No measure that is taken without truth can choose a setting, so then the plot shows the count.
byId("plot-measure").value = report.best?.measure ?? (report.isAboutObjects ? counted : "regions");
byId("sweep").addEventListener("input", drawPlot);
addEventListener("resize", drawPlot);
fillTable();
showCommand();
