// Only the cards near the window exist, so the page costs the same for any number of images.
const GAP = 14;
const LEAST_CARD_WIDTH = isSweep ? 180 : 260;
const CAPTION_LINE = 17;

const cards = new Map(); // by their place in the grid
let grid;
let firstSetting = 0; // A sweep shows as many settings as fit, from this one on.

// Each gives one line of a card. One that is empty for every result is left out.
const captions = [
  // A line each: on a narrow card, what tells the columns apart would be cut off.
  ...report.varied.map((key) => (_, column) => describeSetting(column, [key])),
  (result, _, image) => joined([describeCounts(result), !isSweep && describeTime(image)]),
  ...[(result) => describeStack(result), describeTruth].filter((describe) =>
    report.images.some((image) => image.results.some(describe)),
  ),
];
if (report.measures.length) {
  captions.push((result) => joined(describeScores(result, [byId("measure").value])));
}

function makeCard(place) {
  const [row, across] = [Math.floor(place / grid.columns), place % grid.columns];
  const [image, column] = isSweep ? [listed[row], firstSetting + across] : [listed[place], 0];
  const result = image.results[column];
  const card = element("button", `card ${result.status}`, "");
  card.classList.toggle("best", column === report.best?.column);
  if (result.files.thumbnail) {
    const src = `pictures/${result.files.thumbnail}`;
    card.append(Object.assign(element("img", "", ""), { loading: "lazy", alt: "", src }));
  } else {
    card.append(element("span", "cause", result.message));
  }
  card.appendChild(element("span", "name", "")).append(...nameParts(image.name));
  captions.forEach((caption, at) => {
    const kind = at < report.varied.length ? "facts setting" : "facts";
    card.append(element("span", kind, caption(result, column, image)));
  });
  card.title = [image.name, describeSetting(column)].join("\n").trim();
  card.addEventListener("click", () => openViewer(image, column));
  Object.assign(card.style, {
    left: `${across * grid.width}px`,
    top: `${row * grid.height}px`,
    width: `${grid.width - GAP}px`,
    height: `${grid.height - GAP}px`,
  });
  return card;
}

function drawCards() {
  const gallery = byId("gallery");
  const top = -gallery.getBoundingClientRect().top;
  const first = Math.max(0, Math.floor(top / grid.height) - 1) * grid.columns;
  const rows = Math.max(1, Math.ceil((top + innerHeight) / grid.height) + 1);
  const end = Math.min(grid.count, rows * grid.columns);
  for (const [place, card] of cards) {
    if (place >= first && place < end) continue;
    card.remove();
    cards.delete(place);
  }
  // Backwards, each before its successor, so that Tab visits the cards in order.
  for (let place = end - 1; place >= first; place--) {
    if (cards.has(place)) continue;
    cards.set(place, gallery.insertBefore(makeCard(place), cards.get(place + 1) ?? null));
  }
}

function placeSettings(columns) {
  const all = report.settings.length;
  firstSetting = clamp(firstSetting, 0, all - columns);
  byId("paging").hidden = columns === all;
  const last = columns > 1 ? `–${firstSetting + columns}` : "";
  byId("page").value = `Setting${last && "s"} ${firstSetting + 1}${last} of ${all}`;
  byId("earlier").disabled = firstSetting === 0;
  byId("later").disabled = firstSetting + columns === all;
}

function layOut() {
  const room = byId("gallery").clientWidth + GAP;
  const fitting = Math.max(1, Math.floor(room / LEAST_CARD_WIDTH));
  const columns = isSweep ? Math.min(fitting, report.settings.length) : fitting;
  if (isSweep) placeSettings(columns);
  const width = Math.floor(Math.min(440, room / columns));
  const height = Math.round(0.7 * (width - GAP)) + (2 + captions.length) * CAPTION_LINE + GAP;
  grid = { columns, width, height, count: listed.length * (isSweep ? columns : 1) };
  byId("gallery").style.height = `${Math.ceil(grid.count / columns) * height}px`;
  byId("gallery").replaceChildren();
  cards.clear();
  drawCards();
}

function showSettingsFrom(column) {
  firstSetting = column;
  layOut();
}

function revealSetting(column) {
  showSettingsFrom(clamp(firstSetting, column - grid.columns + 1, column));
}

byId("earlier").addEventListener("click", () => showSettingsFrom(firstSetting - grid.columns));
byId("later").addEventListener("click", () => showSettingsFrom(firstSetting + grid.columns));
addEventListener("scroll", drawCards);
addEventListener("resize", layOut);
listeners.push(layOut);
