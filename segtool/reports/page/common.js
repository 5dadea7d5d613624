// Text from the run reaches the page only through textContent and attributes, never as markup.
const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("data").textContent);
const isSweep = report.varied.length > 0;
const counted = report.hasObjects ? "objects" : "regions";

function element(tag, className, text) {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

const clamp = (value, least, most) => Math.max(least, Math.min(most, value));

const shortNumber = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const wholeNumber = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const formatNumber = (value) => (Math.abs(value) < 1000 ? shortNumber : wholeNumber).format(value);
const measureName = (measure) => measure.replaceAll("_", " ");
const joined = (facts) => facts.filter(Boolean).join(" · ");

const ARROWS = { 1: " ↑", "-1": " ↓" };
const BETTER = { 1: "higher is better", "-1": "lower is better" };
const measureLabel = (measure) => measureName(measure) + (ARROWS[report.directions[measure]] ?? "");
const whichIsBetter = (measure) => BETTER[report.directions[measure]] ?? "";

// Folders give way before the file's own name does.
function nameParts(name) {
  const start = name.lastIndexOf("/") + 1;
  const folder = element("span", "folder", name.slice(0, start));
  return [folder, element("span", "file", name.slice(start))];
}

function describeSetting(column, keys = report.varied) {
  return keys.map((key) => `${key} = ${report.settings[column].values[key]}`).join(", ");
}

function describeScores(result, measures) {
  return measures
    .filter((measure) => measure in result.scores)
    .map((measure) => `${measureLabel(measure)} ${formatNumber(result.scores[measure])}`);
}

function describeCount(counts, nouns) {
  if (!(nouns in counts)) return "";
  return `${formatNumber(counts[nouns])} ${counts[nouns] === 1 ? nouns.slice(0, -1) : nouns}`;
}

// Of the plane that is shown.
function describeCounts(result, step = result.step) {
  if (result.status !== "done") return result.status;
  const counts = result.steps?.[step] ?? result;
  return joined([describeCount(counts, "objects"), describeCount(counts, "regions")]);
}

function describeStack(result, step = result.step) {
  if (!result.planes) return "";
  const total = describeCount(result, "objects") || describeCount(result, "regions");
  const place = result.steps[step];
  return joined([
    `plane ${place.plane} of 0–${result.planes - 1}`,
    ...["t", "z"].map((axis) => axis in place && `${axis} ${place[axis]}`),
    `${total} in all`,
    describeCount(result, "tracks"),
    describeCount(result, "3D objects"),
  ]);
}

function describeTruth(result) {
  if (!("true" in result)) return "";
  if (!("missed" in result)) return `${formatNumber(result.true)} true regions`;
  return joined(["true", "missed", "false"].map((key) => `${formatNumber(result[key])} ${key}`));
}

// A sweep's settings share stages, so only an image has a time, and no one setting.
function describeTime(image) {
  if (!("seconds" in image)) return "";
  return `${image.seconds.toFixed(2)} s${isSweep ? " for all settings" : ""}`;
}
