// The maps. Their text lies over the canvas, so that it keeps its size on a phone and on paper.

const WIDTH = 1100; // of a map, in its own pixels
const MARGIN = 70;
const MAX_LABELLED_ZONES = 20;

const [west, south, east, north] = data.bounds;
const scale = Math.min(WIDTH / (east - west), (0.85 * WIDTH) / (north - south));
const HEIGHT = Math.max(Math.ceil(scale * (north - south)), 200) + MARGIN;
const toPixel = (x, y) => [
  WIDTH / 2 + scale * (x - (west + east) / 2),
  (HEIGHT - MARGIN) / 2 - scale * (y - (south + north) / 2),
];
const centreOf = (cell) => toPixel(centres[2 * cell], centres[2 * cell + 1]);

// Each pixel's cell is found once, so that a frame costs the same for any number of cells.
function findCellOfPixel() {
  const cells = new Int32Array(WIDTH * HEIGHT).fill(-1);
  const size = scale * data.hexSize;
  const half = size / 2 + (size > 18 ? -0.6 : 0.5); // a gap between large hexes only
  for (let cell = 0; cell < cellCount; cell++) {
    const [x, y] = centreOf(cell);
    for (let row = Math.ceil(y - half); row <= y + half; row++) {
      const reach = (2 * half - Math.abs(row - y)) / Math.sqrt(3);
      cells.fill(cell, row * WIDTH + Math.ceil(x - reach), row * WIDTH + Math.floor(x + reach) + 1);
    }
  }
  return cells;
}
const cellOfPixel = findCellOfPixel();

function outline(rings) {
  const path = new Path2D();
  for (const ring of rings) {
    ring.forEach((point, index) => path[index ? "lineTo" : "moveTo"](...toPixel(...point)));
  }
  return path;
}
const boundary = outline(data.boundary);
const zones = data.zones.map((zone) => ({ ...zone, path: outline(zone.rings) }));

function stroke(pen, path, colour, width, dashes = []) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width, lineJoin: "round" });
  pen.setLineDash(dashes);
  pen.stroke(path);
  pen.setLineDash([]);
}

function place(label, [x, y]) {
  label.hidden = Number.isNaN(x);
  Object.assign(label.style, { left: `${(100 * x) / WIDTH}%`, top: `${(100 * y) / HEIGHT}%` });
}

function addLabel(canvas, kind, text, pixel = [NaN, NaN]) {
  const label = canvas.parentNode.appendChild(document.createElement("span"));
  Object.assign(label, { className: kind, textContent: text });
  place(label, pixel);
  return label;
}

function setUpMap(canvas) {
  Object.assign(canvas, { width: WIDTH, height: HEIGHT });
  const named = new Map(zones.map((zone) => [`${zone.name} ${zone.label}`, zone]));
  for (const zone of [...named.values()].slice(0, MAX_LABELLED_ZONES)) {
    const [x, y] = toPixel(...zone.label);
    addLabel(canvas, "zone", zone.name, [Math.min(Math.max(x, 0.12 * WIDTH), 0.88 * WIDTH), y]);
  }
  const metres = roundStep(WIDTH / 5 / scale);
  const bar = addLabel(canvas, "scale", `${+metres.toPrecision(3)} m, north is up`, [16, HEIGHT - 8]);
  bar.style.width = `${(100 * metres * scale) / WIDTH}%`;
  return canvas;
}

function drawMap(canvas, colours, shareOf) {
  const pen = canvas.getContext("2d");
  const image = pen.createImageData(WIDTH, HEIGHT);
  const pixels = new Uint32Array(image.data.buffer);
  const palette = new Uint32Array(Uint8Array.from(colours.flatMap((rgb) => [...rgb, 255])).buffer);
  const shades = Uint32Array.from(worst, (_, cell) => palette[Math.round(255 * shareOf(cell))]);
  for (let pixel = 0; pixel < pixels.length; pixel++) {
    if (cellOfPixel[pixel] >= 0) pixels[pixel] = shades[cellOfPixel[pixel]];
  }
  pen.putImageData(image, 0, 0);
  drawOutlines(pen);
  return pen;
}

function drawOutlines(pen) {
  for (const zone of zones) {
    if (zone.kind === "no-fly") {
      pen.fillStyle = "#e8401c66";
      pen.fill(zone.path, "evenodd");
    } else {
      stroke(pen, zone.path, "#fff", 4);
      stroke(pen, zone.path, "#000", 4, zone.kind === "priority" ? [10, 10] : [5, 5]);
    }
  }
  if (data.vertices) {
    pen.globalCompositeOperation = "destination-over"; // edges run under their vertices
    stroke(pen, boundary, "#888", 3);
    pen.globalCompositeOperation = "source-over";
    return;
  }
  stroke(pen, boundary, "#fff", 5);
  stroke(pen, boundary, "#000", 2.5);
}

// A canvas is printed, where a background would not be.
function drawLegend(id, colours, low, high) {
  const [left, bar, right] = byId(id).children;
  [left.textContent, right.textContent, bar.width] = [low, high, colours.length];
  const bytes = Uint8ClampedArray.from(colours.flatMap((rgb) => [...rgb, 255]));
  bar.getContext("2d").putImageData(new ImageData(bytes, colours.length), 0, 0);
}

let pointed = null; // a map, and where on the screen it was last pointed at

function showTip() {
  const tip = byId("tip");
  tip.hidden = true;
  if (!pointed) return;
  const { canvas, describe, clientX, clientY } = pointed;
  const box = canvas.getBoundingClientRect();
  const [x, y] = [clientX - box.left, clientY - box.top].map((at) => Math.floor((at * WIDTH) / box.width));
  const within = zones.filter((zone) => canvas.getContext("2d").isPointInPath(zone.path, x, y, "evenodd"));
  tip.textContent = [...describe(x, y), ...within.map((zone) => `${zone.name} (${zone.kind})`)].join("\n");
  tip.hidden = !tip.textContent;
  tip.style.left = `${Math.max(Math.min(clientX + 12, innerWidth - tip.offsetWidth - 20), 0)}px`;
  tip.style.top = `${Math.max(clientY - tip.offsetHeight - 24, 0)}px`; // clear of a finger
}

function pointAt(target) {
  pointed = target;
  showTip();
}

function explain(canvas, describe) {
  canvas.onpointerdown = canvas.onpointermove = ({ clientX, clientY }) =>
    pointAt({ canvas, describe, clientX, clientY });
  // A finger leaves as soon as it is lifted.
  canvas.onpointerleave = (event) => event.pointerType === "mouse" && pointAt(null);
}
addEventListener("scroll", () => pointAt(null));
addEventListener("pointerdown", () => pointAt(null), { capture: true });

function explainCells(canvas, describe) {
  explain(canvas, (x, y) => {
    const cell = cellOfPixel[y * WIDTH + x];
    const name = data.vertices ? `Vertex ${data.vertices[cell]}` : `Cell ${cell}`;
    return cell >= 0 ? [`${name}: ${describe(cell)}`] : [];
  });
}

async function drawGround(canvas, ground) {
  const waits = await unpack(ground.waits, Float32Array);
  const [left, top] = toPixel(ground.bounds[0], ground.bounds[3]);
  const side = (scale * (ground.bounds[2] - ground.bounds[0])) / ground.columns;
  const pen = setUpMap(canvas).getContext("2d");
  const colours = data.colours.idleness.map((rgb) => `rgb(${rgb})`);
  // What cannot be seen comes last, and large enough to be noticed.
  for (const [belongs, least] of [[Number.isFinite, 0], [(wait) => wait === Infinity, 8]]) {
    const size = Math.max(Math.ceil(side) + 1, least);
    waits.forEach((wait, square) => {
      if (!belongs(wait)) return;
      const [column, row] = [square % ground.columns, Math.floor(square / ground.columns)];
      pen.fillStyle = least ? ground.unseeable : colours[Math.min(Math.round((255 * wait) / ground.top), 255)];
      const [x, y] = [left + side * (column + 0.5), top + side * (row + 0.5)];
      pen.fillRect(Math.round(x - size / 2), Math.round(y - size / 2), size, size);
    });
    if (!least) drawOutlines(pen);
  }
  drawLegend("ground-legend", data.colours.idleness, "0 s", `${whole(ground.top)} s`);
  explain(canvas, (x, y) => {
    const [column, row] = [Math.floor((x - left) / side), Math.floor((y - top) / side)];
    const wait = column >= 0 && column < ground.columns ? waits[row * ground.columns + column] : NaN;
    return wait === Infinity ? ["Cannot be seen"] : wait >= 0 ? [`Waited ${whole(wait)} s`] : [];
  });
}
