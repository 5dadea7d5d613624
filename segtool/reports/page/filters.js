// Which images are listed, and in what order.
const QUANTITIES = ["objects", "regions", "seconds", "score"];
const controls = [...byId("controls").querySelectorAll("input, select")];
const listeners = [];
let listed = [];

const byName = new Intl.Collator("en", { numeric: true });
report.images.sort((a, b) => byName.compare(a.name, b.name));

const chosenColumn = () => Number(byId("column").value);
const isDescending = () => byId("order").getAttribute("aria-pressed") === "true";
const firstValue = (control) => control.options?.[0]?.value ?? "";

function quantityReader(quantity) {
  const [column, measure] = [chosenColumn(), byId("measure").value];
  if (quantity === "seconds") return (image) => image.seconds ?? NaN;
  if (quantity === "score") return (image) => image.results[column].scores[measure] ?? NaN;
  return (image) => image.results[column][quantity] ?? NaN;
}

function filterImages() {
  const fold = (text) => text.normalize().toLowerCase();
  const words = fold(byId("name").value);
  let images = report.images.filter((image) => fold(image.name).includes(words));
  for (const quantity of QUANTITIES) {
    const read = quantityReader(quantity);
    const least = byId(`${quantity}-min`).valueAsNumber;
    const most = byId(`${quantity}-max`).valueAsNumber;
    if (!Number.isNaN(least)) images = images.filter((image) => read(image) >= least);
    if (!Number.isNaN(most)) images = images.filter((image) => read(image) <= most);
  }
  return images;
}

// Failures come first, and images without the value last, in either direction.
function sortImages(images) {
  const sign = isDescending() ? -1 : 1;
  const read = byId("sort").value === "name" ? (_, at) => at : quantityReader(byId("sort").value);
  const keyed = images.map((image, at) => {
    const value = sign * read(image, at);
    const failed = image.results.some((result) => result.status === "failed");
    return { image, value, group: failed ? 0 : Number.isNaN(value) ? 2 : 1 };
  });
  return keyed.sort((a, b) => a.group - b.group || a.value - b.value || 0).map((key) => key.image);
}

function listImages() {
  listed = sortImages(filterImages());
  const [some, all] = [listed, report.images].map((images) => formatNumber(images.length));
  byId("count").value = `${some} of ${all}`;
  byId("better").textContent = whichIsBetter(byId("measure").value);
  for (const listener of listeners) listener();
}

function setDescending(descending) {
  byId("order").setAttribute("aria-pressed", descending);
  byId("order").textContent = descending ? "↓" : "↑";
}

// A new list is seen from its start.
function applyControls() {
  listImages();
  const above = byId("gallery").getBoundingClientRect().top - byId("controls").offsetHeight;
  if (above < 0) scrollBy(0, above);
  const values = controls.map((each) => [
    each.id,
    each.value === firstValue(each) ? "" : each.value,
  ]);
  remember({ ...Object.fromEntries(values), order: isDescending() ? "descending" : "" });
}

function restoreControls() {
  const address = readAddress();
  for (const control of controls) {
    control.value = address.get(control.id) ?? firstValue(control);
    if (control.selectedIndex < 0) control.selectedIndex = 0; // an earlier report's choice
  }
  setDescending(address.has("order"));
}

for (const measure of report.measures)
  byId("measure").add(new Option(measureLabel(measure), measure));
report.settings.forEach((_, at) => byId("column").add(new Option(describeSetting(at), at)));
byId("controls").addEventListener("input", applyControls);
byId("controls").addEventListener("submit", (event) => event.preventDefault());
byId("order").addEventListener("click", () => {
  setDescending(!isDescending());
  applyControls();
});
byId("more").addEventListener("click", ({ target }) => {
  target.setAttribute("aria-expanded", byId("controls").classList.toggle("open"));
});
