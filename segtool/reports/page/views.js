// A view turns a scene into a picture, layers over it, and a legend. A layer gives each label a
// `fill` and a `line`, as [red, green, blue, opacity], or nothing.
const FOUND = [255, 235, 0];
const TRUE = [0, 229, 255];
const MISSED = [0, 140, 255];
const FALSE = [255, 60, 60];
const NO_DATA = [70, 80, 110];
const BACKGROUND = [0, 0, 0];

const inked = (colour, opacity = 1) => [...colour, opacity];
const anyPicture = ({ pictures }) => pictures.source ?? pictures.overlay ?? pictures.blank;

function regionLayer(scene, fill, line = () => null) {
  const orNoData = (label) => (label ? fill(label) : inked(NO_DATA));
  return { labels: scene.labels, fill: orNoData, line: (label) => label && line(label) };
}

function pictureView(scene) {
  return scene.pictures.source && { picture: scene.pictures.source, layers: [] };
}

function boundariesView(scene) {
  const layer = regionLayer(
    scene,
    () => null,
    () => inked(FOUND),
  );
  return { picture: anyPicture(scene), layers: [layer] };
}

function meanView(scene) {
  if (!scene.pictures.source)
    return scene.pictures.mean && { picture: scene.pictures.mean, layers: [] };
  const colours = meanColours(scene);
  const layer = regionLayer(scene, (label) => inked(colours[label]));
  return { picture: scene.pictures.source, layers: [layer] };
}

function objectsView(scene) {
  const classColour = (label) => scene.classColours[scene.classes[label] - 1];
  const fill = (label) => {
    if (classColour(label)) return inked(classColour(label), 0.4);
    return scene.background.has(label) ? inked(BACKGROUND, 0.55) : null;
  };
  const line = (label) => {
    if (classColour(label)) return inked(classColour(label));
    return scene.background.has(label) ? null : inked(FOUND);
  };
  const classes = scene.classNames.map((name, at) => [name, scene.classColours[at]]);
  const legend = [...(classes.length ? classes : [["object", FOUND]]), ["background", BACKGROUND]];
  return { picture: anyPicture(scene), layers: [regionLayer(scene, fill, line)], legend };
}

function truthView(scene) {
  if (!scene.truth) return null;
  const sideLayer = (side, labels, lineColour, failureColour) => {
    const unmatched = new Set(side.unmatched);
    return {
      labels,
      fill: (label) => unmatched.has(label) && inked(failureColour, 0.5),
      line: (label) => label in side.iou && inked(lineColour),
    };
  };
  const layers = [
    sideLayer(scene.truth.true, scene.truth.labels, TRUE, MISSED),
    sideLayer(scene.truth.found, scene.labels, FOUND, FALSE),
  ];
  const legend = [
    ["truth", TRUE],
    ["found", FOUND],
  ];
  if (scene.truth.hasObjects) legend.push(["missed", MISSED], ["false", FALSE]);
  return { picture: anyPicture(scene), layers, legend };
}

// Hues that are a golden turn apart never come back to one another.
function numberColour(number) {
  const hue = number * 0.381966 * 2 * Math.PI;
  return [0, 1, 2].map((band) => Math.round(150 + 105 * Math.cos(hue - (band * 2 * Math.PI) / 3)));
}

function linkedView(scene) {
  if (!scene.linked) return null;
  const layer = {
    labels: scene.linked.labels,
    fill: (number) => number && inked(numberColour(number), 0.45),
    line: (number) => number && inked(numberColour(number)),
  };
  return { picture: anyPicture(scene), layers: [layer] };
}

const VIEWS = {
  picture: pictureView,
  boundaries: boundariesView,
  mean: meanView,
  objects: objectsView,
  truth: truthView,
  linked: linkedView,
};
