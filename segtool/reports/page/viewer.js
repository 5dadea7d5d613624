// The dialog that shows one result, and steps from it to others.
const viewButtons = [...document.querySelectorAll("[data-view]")].filter(
  (button) => !button.hidden,
);
const viewNames = viewButtons.map((button) => button.dataset.view);
const firstView = report.isAboutObjects ? "objects" : "boundaries";
const viewer = { row: 0, column: 0, view: firstView, result: null, step: 0, scene: null };

const GONE = "This picture is gone. Run segtool report again.";
const NO_VIEW = "This image has no such view.";

// The viewer has an entry of its own in the history, so Back closes it.
function openViewer(image, column) {
  const address = addressWith({ image: image.name, setting: column || "", view: viewer.view });
  history.pushState({ isViewer: true }, "", address);
  followAddress();
}

function followAddress() {
  const address = readAddress();
  const row = listed.findIndex((image) => image.name.toWellFormed() === address.get("image"));
  if (row < 0) return byId("viewer").close();
  const column = Number(address.get("setting"));
  Object.assign(viewer, { row, column: column in report.settings ? column : 0 });
  if (viewNames.includes(address.get("view"))) viewer.view = address.get("view");
  Object.assign(stage, { zoom: 1, x: 0.5, y: 0.5 });
  showOnStage(null, null);
  if (!byId("viewer").open) byId("viewer").showModal();
  showResult();
}

function closeViewer() {
  if (history.state?.isViewer) return history.back();
  remember({ image: "", setting: "", view: "" });
  followAddress();
}

function describeInViewer(image, result) {
  byId("viewer-name").replaceChildren(...nameParts(image.name));
  byId("viewer-name").title = image.name;
  byId("viewer-facts").textContent = joined([
    `${viewer.row + 1} of ${listed.length}`,
    describeSetting(viewer.column),
    result.shape?.join(" × "),
    describeCounts(result, viewer.step),
    describeStack(result, viewer.step),
    describeTruth(result),
    describeTime(image),
    result.files.regions && result.message,
    ...describeScores(result, report.measures),
  ]);
  for (const button of viewButtons) {
    button.setAttribute("aria-pressed", button.dataset.view === viewer.view);
  }
}

// The files of the plane that the slider is at. Those of a stack's middle plane have no number.
function filesOfStep({ files, steps, step }) {
  if (!steps || viewer.step === step) return files;
  const { plane } = steps[viewer.step];
  return { regions: files[`regions ${plane}`], truth: files[`truth ${plane}`] };
}

// The plane is kept from one result to the next that has as many, so that they can be compared.
function chooseStep(result, step) {
  const isAlike = viewer.result?.planes === result.planes && step in (result.steps ?? []);
  return isAlike ? step : (result.step ?? 0);
}

function showSlider(result) {
  const last = (result.steps?.length ?? 1) - 1;
  Object.assign(byId("plane"), { max: last, value: viewer.step, disabled: !last });
}

function showLegend(entries) {
  const items = entries.map(([name, colour]) => {
    const item = element("span", "", name);
    item.style.setProperty("--swatch", `rgb(${colour})`);
    return item;
  });
  byId("viewer-legend").replaceChildren(...items);
}

// The last picture stays until the next is ready, so that the two can be compared.
async function showResult(wanted = viewer.step) {
  const image = listed[viewer.row];
  const result = image.results[viewer.column];
  const step = chooseStep(result, wanted);
  if (viewer.result !== result || viewer.step !== step) {
    Object.assign(viewer, { result, step });
    viewer.scene = result.files.regions && loadScene(filesOfStep(result)).catch(() => null);
  }
  describeInViewer(image, result);
  showSlider(result);
  byId("stage").ariaBusy = true;
  const loading = viewer.scene;
  const scene = await loading;
  if (viewer.scene !== loading) return;
  const view = scene && VIEWS[viewer.view](scene);
  const excuse = result.files.regions && !scene ? GONE : result.message || NO_VIEW;
  byId("viewer-message").textContent = view ? "" : excuse;
  showLegend(view?.legend ?? []);
  showOnStage(scene, view);
  byId("stage").ariaBusy = false;
}

// The zoom is kept, so that the same spot can be compared across images and settings.
function moveTo(changes) {
  Object.assign(viewer, changes);
  showResult();
  remember({ image: listed[viewer.row].name, setting: viewer.column || "", view: viewer.view });
}

// Through the settings of each image in turn.
function step(by) {
  const columns = report.settings.length;
  const position = viewer.row * columns + viewer.column + by;
  if (position < 0 || position >= listed.length * columns) return;
  moveTo({ row: Math.floor(position / columns), column: position % columns });
}

function stepVertically(by) {
  if (isSweep) step(by * report.settings.length);
  else moveTo({ view: viewNames.at((viewNames.indexOf(viewer.view) + by) % viewNames.length) });
}

function stepPlane(by) {
  if (viewer.result.steps?.[viewer.step + by]) showResult(viewer.step + by);
}

const KEYS = {
  ",": () => stepPlane(-1),
  ".": () => stepPlane(1),
  ArrowLeft: () => step(-1),
  ArrowRight: () => step(1),
  ArrowUp: () => stepVertically(-1),
  ArrowDown: () => stepVertically(1),
  Escape: closeViewer,
  "+": () => moveStage(1.5),
  "=": () => moveStage(1.5),
  "-": () => moveStage(1 / 1.5),
  0: () => moveStage(0),
};
for (const { dataset } of viewButtons) KEYS[dataset.key] = () => moveTo({ view: dataset.view });

document.addEventListener("keydown", (event) => {
  const isShortcut = event.ctrlKey || event.metaKey || event.altKey;
  if (!byId("viewer").open || isShortcut || !Object.hasOwn(KEYS, event.key)) return;
  if (event.target === byId("plane") && event.key.startsWith("Arrow")) return;
  event.preventDefault();
  KEYS[event.key]();
});
byId("viewer").addEventListener("click", ({ target }) => KEYS[target.dataset.key]?.());
byId("plane").addEventListener("input", ({ target }) => showResult(target.valueAsNumber));
// A phone's own Back gesture closes a dialog without going through the history.
byId("viewer").addEventListener("close", () => {
  if (!byId("viewer").open && readAddress().has("image")) closeViewer();
});
