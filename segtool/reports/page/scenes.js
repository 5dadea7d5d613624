// A scene is what the viewer shows of one result: its pictures, its regions and its truth.
const receivers = new Map(); // by script element

// Each script in pictures/ calls this.
function receive(data) {
  receivers.get(document.currentScript)(data);
}

function loadScript(name) {
  const script = Object.assign(document.createElement("script"), { src: `pictures/${name}` });
  const loaded = new Promise((resolve, reject) => {
    receivers.set(script, resolve);
    script.onload = script.onerror = reject; // A whole script has called `receive` by then.
  });
  document.head.append(script);
  return loaded.finally(() => {
    receivers.delete(script);
    script.remove();
  });
}

function withLabels(plane) {
  const labels = new Uint32Array(plane.width * plane.height);
  let end = 0;
  plane.runLabels.forEach((label, run) => labels.fill(label, end, (end += plane.runLengths[run])));
  return { ...plane, labels };
}

async function loadPicture([kind, address]) {
  const picture = Object.assign(new Image(), { src: address });
  await picture.decode();
  return [kind, picture];
}

async function loadScene(files) {
  const [regions, truth] = await Promise.all(
    [files.regions, files.truth].map((name) => name && loadScript(name).then(withLabels)),
  );
  const pictures = await Promise.all(Object.entries(regions.pictures).map(loadPicture));
  const background = new Set(regions.background);
  const isJudged = regions.background !== null;
  const linked = regions.linked && withLabels(regions.linked);
  const loaded = { pictures: Object.fromEntries(pictures), background, isJudged, truth, linked };
  return { ...regions, ...loaded };
}

// The mean colour of each label in the scene's picture.
function meanColours({ pictures, labels, width, height, area }) {
  const context = new OffscreenCanvas(width, height).getContext("2d");
  context.drawImage(pictures.source, 0, 0);
  const pixels = context.getImageData(0, 0, width, height).data;
  const sums = new Float64Array(4 * area.length);
  labels.forEach((label, at) => {
    for (let band = 0; band < 3; band++) sums[4 * label + band] += pixels[4 * at + band];
    sums[4 * label + 3]++;
  });
  return area.map((_, label) =>
    [0, 1, 2].map((band) => sums[4 * label + band] / sums[4 * label + 3]),
  );
}

function describeRegion(scene, label) {
  if (!label) return ["no data"];
  const area = scene.area[label];
  const [pixelArea, unit] = scene.pixel ?? [1, "px"];
  const kind = scene.background.has(label) ? "background" : scene.isJudged ? "object" : "region";
  return [
    joined([`${kind} ${label}`, scene.classNames[scene.classes[label] - 1]]),
    `area ${formatNumber(area)} px${scene.pixel ? `, ${formatNumber(area * pixelArea)} ${unit}²` : ""}`,
    `equivalent diameter ${formatNumber(2 * Math.sqrt((area * pixelArea) / Math.PI))} ${unit}`,
    ...scene.bands.map((band, at) => `mean ${band} ${formatNumber(scene.means[at][label] ?? NaN)}`),
  ];
}

function describeMatch(name, side, label, failure) {
  if (!(label in side.iou)) return [];
  const verdict = side.unmatched.includes(label) ? ` (${failure})` : "";
  return [`${name}: best IoU ${side.iou[label].toFixed(2)}${verdict}`];
}

// The lines that describe what lies at one pixel of the scene.
function describePixel(scene, at) {
  const lines = describeRegion(scene, scene.labels[at]);
  if (scene.linked?.labels[at]) lines.push(`${scene.linked.noun} ${scene.linked.labels[at]}`);
  if (!scene.truth) return lines;
  return lines.concat(
    describeMatch("found", scene.truth.found, scene.labels[at], "false"),
    describeMatch("truth", scene.truth.true, scene.truth.labels[at], "missed"),
  );
}
