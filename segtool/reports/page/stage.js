// The viewer's picture: where it lies, how it is painted, and what the pointer does to it.
const MOST_ZOOM = 64;
const TAP_DISTANCE = 6;
const SHADOW = [0, 0, 0, 0.5]; // beside a line, so that it shows on any colour
const HIGHLIGHT = [255, 255, 255, 0.25];

// (x, y) is the point at the middle of the stage, in shares of the picture's width and height,
// so it means the same in a picture of any shape.
const stage = { scene: null, view: null, zoom: 1, x: 0.5, y: 0.5, pointed: 0, frame: 0 };
const pointers = new Map(); // those that are down: where each was first, and latest

// Where the picture lies on the stage. It stays centred, or else covers the stage.
function placePicture() {
  const [roomX, roomY] = [byId("stage").clientWidth, byId("stage").clientHeight];
  const scale = stage.zoom * Math.min(roomX / stage.scene.width, roomY / stage.scene.height);
  const [width, height] = [scale * stage.scene.width, scale * stage.scene.height];
  const start = (centre, room, length) =>
    length <= room ? (room - length) / 2 : clamp(room / 2 - centre * length, room - length, 0);
  const [left, top] = [start(stage.x, roomX, width), start(stage.y, roomY, height)];
  return { left, top, width, height, scale, roomX, roomY };
}

// For each pixel along one side of the stage, the scene's pixel there, or -1.
function samplesAlong(room, start, scale, length) {
  return Int32Array.from({ length: room + 1 }, (_, at) => {
    const sample = Math.floor((at + 0.5 - start) / scale);
    return sample >= 0 && sample < length ? sample : -1;
  });
}

function blend(pixels, at, colour) {
  for (let band = 0; band < 3; band++) {
    pixels[4 * at + band] += (colour[band] - pixels[4 * at + band]) * colour[3];
  }
}

// Call `visit(at, own, right, below)` with the labels at and beside each pixel of the stage.
function visitLabels(labels, { columns, rows }, visit) {
  const [width, stride] = [columns.length - 1, stage.scene.width];
  for (let y = 0; y < rows.length - 1; y++) {
    if (rows[y] < 0) continue;
    const [row, next] = [rows[y] * stride, Math.max(rows[y], rows[y + 1]) * stride];
    for (let x = 0; x < width; x++) {
      const column = columns[x];
      if (column < 0) continue;
      const right = labels[row + Math.max(column, columns[x + 1])];
      visit(y * width + x, labels[row + column], right, labels[next + column]);
    }
  }
}

function remembered(colourOf) {
  const colours = [];
  return (label) => (colours[label] ??= colourOf(label) || false);
}

function paintFills(pixels, samples, layer) {
  const fill = remembered(layer.fill);
  visitLabels(layer.labels, samples, (at, own) => {
    if (fill(own)) blend(pixels, at, fill(own));
  });
}

// Lines are one pixel of the screen wide, at any zoom.
function traceLines(samples, layer) {
  const [line, marks] = [remembered(layer.line), []];
  visitLabels(layer.labels, samples, (at, own, right, below) => {
    if (own === right && own === below) return;
    const colour = line(own) || line(own === right ? below : right);
    if (colour) marks.push([at, colour]);
  });
  return marks;
}

function paintStage() {
  const { scene, view } = stage;
  byId("zoom").textContent = stage.zoom === 1 ? "Fit" : `${stage.zoom.toFixed(1)}×`;
  byId("shown").hidden = !view;
  if (!view || !byId("viewer").open) return;
  const { left, top, width, height, scale, roomX, roomY } = placePicture();
  const canvas = Object.assign(byId("shown"), { width: roomX, height: roomY });
  const context = canvas.getContext("2d", { willReadFrequently: true });
  Object.assign(context, { imageSmoothingEnabled: scale < 3, imageSmoothingQuality: "high" });
  context.drawImage(view.picture, left, top, width, height);
  const samples = {
    columns: samplesAlong(roomX, left, scale, scene.width),
    rows: samplesAlong(roomY, top, scale, scene.height),
  };
  const image = context.getImageData(0, 0, roomX, roomY);
  const pointed = { labels: scene.labels, fill: (label) => label === stage.pointed && HIGHLIGHT };
  for (const layer of view.layers) paintFills(image.data, samples, layer);
  if (stage.pointed) paintFills(image.data, samples, pointed);
  const marks = view.layers.flatMap((layer) => traceLines(samples, layer));
  for (const [at] of marks) blend(image.data, at + roomX + 1, SHADOW);
  for (const [at, colour] of marks) blend(image.data, at, colour);
  context.putImageData(image, 0, 0);
}

function repaintSoon() {
  cancelAnimationFrame(stage.frame);
  stage.frame = requestAnimationFrame(paintStage);
}

function showOnStage(scene, view) {
  Object.assign(stage, { scene, view, pointed: 0 });
  byId("measurements").hidden = true;
  paintStage();
}

function onStage({ clientX, clientY }) {
  const box = byId("stage").getBoundingClientRect();
  return { x: clientX - box.left, y: clientY - box.top };
}

// Zoom, and bring what lay at the point `from` to the point `to`. By default both are the middle.
function moveStage(factor, from, to = from) {
  if (!stage.view) return;
  const before = placePicture();
  const middle = { x: before.roomX / 2, y: before.roomY / 2 };
  const zoom = clamp(stage.zoom * factor, 1, MOST_ZOOM);
  const centre = (axis, start, length) =>
    ((from ?? middle)[axis] - start) / length +
    (middle[axis] - (to ?? middle)[axis]) / ((length * zoom) / stage.zoom);
  const [x, y] = [centre("x", before.left, before.width), centre("y", before.top, before.height)];
  Object.assign(stage, { zoom, x, y });
  pointAt(null);
  repaintSoon();
}

// Show the measurements of the region at a point of the stage, or of none.
function pointAt(point) {
  const at = point && stage.view ? scenePixel(point) : -1;
  const label =
    at < 0 || stage.scene.background.has(stage.scene.labels[at]) ? 0 : stage.scene.labels[at];
  if (label !== stage.pointed) repaintSoon();
  stage.pointed = label;
  const box = Object.assign(byId("measurements"), { hidden: at < 0 });
  if (at < 0) return;
  box.textContent = describePixel(stage.scene, at).join("\n");
  const beside = (position, size, room) =>
    `${Math.max(0, position + 16 + size > room ? position - 16 - size : position + 16)}px`;
  box.style.left = beside(point.x, box.offsetWidth, byId("stage").clientWidth);
  box.style.top = beside(point.y, box.offsetHeight, byId("stage").clientHeight);
}

// The index of the scene's pixel at a point of the stage, or -1.
function scenePixel({ x, y }) {
  const [{ left, top, scale }, { width, height }] = [placePicture(), stage.scene];
  const [column, row] = [Math.floor((x - left) / scale), Math.floor((y - top) / scale)];
  return column >= 0 && column < width && row >= 0 && row < height ? row * width + column : -1;
}

// The middle of the pointers that are down, and how far apart they are.
function grip() {
  const [first, second = first] = [...pointers.values()].map((pointer) => pointer.latest);
  const middle = { x: (first.x + second.x) / 2, y: (first.y + second.y) / 2 };
  return { middle, spread: Math.hypot(first.x - second.x, first.y - second.y) || 1 };
}

function movePointer(event) {
  if (!pointers.has(event.pointerId)) return pointAt(onStage(event));
  const before = grip();
  pointers.get(event.pointerId).latest = onStage(event);
  const after = grip();
  moveStage(after.spread / before.spread, before.middle, after.middle);
}

// A finger cannot hover, so a tap points.
function releasePointer(event) {
  const [first, last] = [pointers.get(event.pointerId)?.first, onStage(event)];
  pointers.delete(event.pointerId);
  if (first && Math.hypot(last.x - first.x, last.y - first.y) < TAP_DISTANCE) pointAt(last);
}

byId("stage").addEventListener("pointerdown", (event) => {
  if (event.button === 0)
    pointers.set(event.pointerId, { first: onStage(event), latest: onStage(event) });
});
byId("stage").addEventListener(
  "pointerleave",
  (event) => event.pointerType === "touch" || pointAt(null),
);
addEventListener("pointermove", (event) => {
  if (pointers.has(event.pointerId) || byId("stage").contains(event.target)) movePointer(event);
});
addEventListener("pointerup", releasePointer);
addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
byId("stage").addEventListener("wheel", (event) => {
  event.preventDefault();
  moveStage(Math.exp(-event.deltaY / 400), onStage(event));
});
addEventListener("resize", repaintSoon);
