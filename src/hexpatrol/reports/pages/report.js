const WIDTH = 1100; // of a map, in its own pixels
const MARGIN = 36;
const TRAIL_STEPS = 12;
const MAX_LABELLED_AGENTS = 20;
const MAX_LABELLED_ZONES = 20;
const REPLAY_MS = 20000;

const byId = (id) => document.getElementById(id);
const whole = (value) => Math.round(value).toLocaleString("en");
const largest = (values) => values.reduce((a, b) => Math.max(a, b), 0);
const data = JSON.parse(byId("data").textContent);

async function unpack(text, Type) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Type(await new Response(stream).arrayBuffer());
}

const centres = await unpack(data.centres, Float32Array);
const worst = await unpack(data.worst, Float32Array);
const visits = await unpack(data.visits, Uint32Array);
const scores = await unpack(data.scores, Uint8Array);
const idleness = await unpack(data.idleness, Uint16Array);
const poseTimes = await unpack(data.poseTimes, Float64Array);
const poses = await unpack(data.poses, Float32Array);
const cellCount = worst.length;
const endTime = data.frameTimes.at(-1);

// The maps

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

function roundStep(span) {
  const power = 10 ** Math.floor(Math.log10(span));
  return power * [5, 2, 1].find((multiple) => multiple * power <= span * 1.000001);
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
  return drawOutlines(pen);
}

function drawOutlines(pen) {
  for (const zone of zones) {
    if (zone.kind === "no-fly") {
      pen.fillStyle = "#e8401c66";
      pen.fill(zone.path, "evenodd");
    } else {
      stroke(pen, zone.path, "#fff", 4);
      stroke(pen, zone.path, "#000", 4, [10, 10]);
    }
  }
  stroke(pen, boundary, "#fff", 5);
  stroke(pen, boundary, "#000", 2.5);
  const metres = roundStep(WIDTH / 5 / scale);
  Object.assign(pen, { fillStyle: "#1c2430", font: "22px system-ui", textAlign: "left" });
  pen.textBaseline = "middle";
  pen.fillRect(16, HEIGHT - 22, metres * scale, 4);
  pen.fillText(`${+metres.toPrecision(3)} m, north is up`, 26 + metres * scale, HEIGHT - 20);
  return pen;
}

function drawMark(pen, [x, y], radius, label) {
  const disc = new Path2D();
  disc.arc(x, y, radius, 0, 2 * Math.PI);
  pen.fillStyle = "#fff";
  pen.fill(disc);
  stroke(pen, disc, "#000", 2);
  Object.assign(pen, { fillStyle: "#000", font: "600 18px system-ui", textAlign: "center" });
  pen.fillText(label, x, y + 1);
}

function drawAgents(pen, time) {
  const last = poseTimes.findLastIndex((poseTime) => poseTime <= time);
  const first = poseTimes.findIndex((poseTime) => poseTime >= time - TRAIL_STEPS * data.step);
  const place = (pose, agent) => {
    const index = 2 * (pose * data.agents + agent);
    return toPixel(poses[index], poses[index + 1]);
  };
  const trails = new Path2D();
  for (let agent = 0; agent < data.agents; agent++) {
    trails.moveTo(...place(last, agent));
    for (let pose = last; pose >= Math.min(first, last); pose--) {
      if (Number.isNaN(place(pose, agent)[0])) break; // absent
      trails.lineTo(...place(pose, agent));
    }
  }
  stroke(pen, trails, "#000", 5);
  stroke(pen, trails, "#fff", 2.5);
  const labelled = data.agents <= MAX_LABELLED_AGENTS;
  for (let agent = 0; agent < data.agents; agent++) {
    drawMark(pen, place(last, agent), labelled ? 15 : 6, labelled ? agent : "");
  }
}

function drawLegend(id, colours, low, high) {
  const [left, bar, right] = byId(id).children;
  [left.textContent, right.textContent] = [low, high];
  bar.style.background = `linear-gradient(to right, ${colours.map((rgb) => `rgb(${rgb})`)})`;
}

function explainCells(canvas, describe) {
  explain(canvas, zones, (x, y) => {
    const cell = cellOfPixel[y * WIDTH + x];
    return cell >= 0 ? [`Cell ${cell}: ${describe(cell)}`] : [];
  });
}

function explain(canvas, shapes, describe) {
  const tip = byId("tip");
  canvas.onpointerleave = () => (tip.hidden = true);
  canvas.onpointermove = (event) => {
    const zoom = WIDTH / canvas.clientWidth;
    const [x, y] = [Math.floor(event.offsetX * zoom), Math.floor(event.offsetY * zoom)];
    const lines = shapes
      .filter((zone) => canvas.getContext("2d").isPointInPath(zone.path, x, y, "evenodd"))
      .map((zone) => `${zone.name} (${zone.kind})`);
    lines.unshift(...describe(x, y));
    tip.textContent = lines.join("\n");
    tip.hidden = !lines.length;
    tip.style.left = `${Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20)}px`;
    tip.style.top = `${event.clientY + 14}px`;
  };
}

async function drawGround(canvas, ground) {
  const waits = await unpack(ground.waits, Float32Array);
  const [left, top] = toPixel(ground.bounds[0], ground.bounds[3]);
  const side = (scale * (ground.bounds[2] - ground.bounds[0])) / ground.columns;
  const pen = Object.assign(canvas, { width: WIDTH, height: HEIGHT }).getContext("2d");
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
  const watched = ground.zones.map((zone) => ({ ...zone, kind: "own limit", path: outline(zone.rings) }));
  for (const zone of watched) {
    stroke(pen, zone.path, "#fff", 3);
    stroke(pen, zone.path, "#000", 3, [5, 5]);
  }
  Object.assign(pen, { fillStyle: "#000", strokeStyle: "#fff", lineWidth: 6, textAlign: "center" });
  pen.font = "600 24px system-ui";
  for (const zone of watched.slice(0, MAX_LABELLED_ZONES)) {
    const [x, y] = toPixel(...zone.label);
    const half = Math.min(pen.measureText(zone.name).width, WIDTH / 2) / 2;
    const place = [Math.min(Math.max(x, half + 4), WIDTH - half - 4), Math.max(y - 20, 14), 2 * half];
    pen.strokeText(zone.name, ...place);
    pen.fillText(zone.name, ...place);
  }
  drawLegend("ground-legend", data.colours.idleness, "0 s", `${whole(ground.top)} s`);
  explain(canvas, [...watched, ...zones], (x, y) => {
    const [column, row] = [Math.floor((x - left) / side), Math.floor((y - top) / side)];
    const wait = column >= 0 && column < ground.columns ? waits[row * ground.columns + column] : NaN;
    return wait === Infinity ? ["Cannot be seen"] : wait >= 0 ? [`Waited ${whole(wait)} s`] : [];
  });
}

// The curves

function drawCurves(svg, top, series, times = data.curve[0], bottom = 0) {
  const [width, height, left, right, foot] = [560, 220, 62, 540, 192];
  const toX = (time) => left + ((right - left) * time) / (endTime || 1);
  const toY = (value) => foot - ((foot - 10) * (value - bottom)) / (top - bottom);
  const add = (tag, attributes, text = "") => {
    const element = svg.appendChild(document.createElementNS(svg.namespaceURI, tag));
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.textContent = text;
    return element;
  };
  const label = (value) => (+value.toPrecision(6)).toLocaleString("en");
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  for (const gap of data.gaps) {
    const [x, span] = [toX(gap.from_s), toX(gap.to_s) - toX(gap.from_s)];
    add("rect", { x, y: 10, width: Math.max(span, 1), height: foot - 10 });
  }
  const rise = roundStep((top - bottom) / 3);
  for (let value = Math.ceil(bottom / rise) * rise + 0; value <= top; value += rise) {
    add("line", { x1: left, x2: right, y1: toY(value), y2: toY(value) });
    add("text", { x: left - 6, y: toY(value) + 4, "text-anchor": "end" }, label(value));
  }
  for (let time = 0; time <= endTime; time += roundStep((endTime || 1) / 3)) {
    add("text", { x: toX(time), y: foot + 18, "text-anchor": "middle" }, `${label(time)} s`);
  }
  const intervals = times.slice(1).map((time, index) => time - times[index]);
  const interval = intervals.sort((a, b) => a - b)[intervals.length >> 1];
  for (const [name, values] of Object.entries(series)) {
    const lines = [[]];
    values.forEach((value, index) => {
      // No line crosses a time that has no record.
      if (Number.isNaN(value) || times[index] - times[index - 1] > 2.5 * interval) lines.push([]);
      if (!Number.isNaN(value)) lines.at(-1).push([toX(times[index]), toY(value)]);
    });
    for (const points of lines) if (points.length) add("polyline", { class: name, points: points.join(" ") });
  }
  svg.onpointerdown = svg.onpointermove = (event) => {
    if (!event.buttons) return;
    const box = svg.getBoundingClientRect();
    const x = ((event.clientX - box.left) * width) / box.width;
    slider.value = Math.max(data.frameTimes.findLastIndex((time) => toX(time) <= x), 0);
    slider.oninput();
  };
  const cursor = add("line", { class: "cursor", y1: 10, y2: foot });
  return (time) => cursor.setAttribute("transform", `translate(${toX(time)})`);
}

async function drawProfiles({ names, times, heights: packed }) {
  const heights = await unpack(packed, Float32Array);
  const known = heights.filter(Number.isFinite);
  const [low, high] = [Math.min, Math.max].map((pick) => known.reduce((a, b) => pick(a, b), known[0]));
  return names.map((_, drone) => {
    const line = (index) => heights.subarray(index * times.length, (index + 1) * times.length);
    const series = ["drone", "ground", "floor", "ceiling"].map((name, k) => [name, line(4 * drone + k)]);
    return drawCurves(byId(`profile-${drone}`), high + 2, Object.fromEntries(series), times, low - 2);
  });
}

// The page

const slider = byId("time");
const [, totals, meanCurve, worstCurve] = data.curve;
const cursors = [
  drawCurves(byId("score-curve"), cellCount * data.maxScore, { total: totals }),
  drawCurves(byId("idleness-curve"), largest(worstCurve) || 1, { worst: worstCurve, mean: meanCurve }),
  ...(data.profile ? await drawProfiles(data.profile) : []),
];
if (data.ground) await drawGround(byId("ground"), data.ground);
const shares = {
  score: (cell) => scores[slider.valueAsNumber * cellCount + cell] / 255,
  idleness: (cell) => idleness[slider.valueAsNumber * cellCount + cell] / 65535,
};

function showFrame() {
  const [layer, time] = [byId("layer").value, data.frameTimes[slider.value]];
  drawAgents(drawMap(byId("replay"), data.colours[layer], shares[layer]), time);
  const ends = layer === "score" ? ["Score 0", data.maxScore] : ["0 s", `${whole(data.topIdleness)} s`];
  drawLegend("replay-legend", data.colours[layer], ...ends);
  byId("clock").textContent = `${whole(time)} s`;
  cursors.forEach((move) => move(time));
}

let timer = null;
function pause() {
  clearInterval(timer);
  timer = null;
  byId("play").textContent = "Play";
}

function play() {
  if (slider.value === slider.max) slider.value = 0;
  byId("play").textContent = "Pause";
  timer = setInterval(() => {
    slider.stepUp();
    showFrame();
    if (slider.value === slider.max) pause();
  }, Math.min(REPLAY_MS / data.frameTimes.length, 400));
}

for (const id of ["replay", "worst"]) Object.assign(byId(id), { width: WIDTH, height: HEIGHT });
slider.max = data.frameTimes.length - 1;
slider.value = slider.max;
slider.oninput = () => {
  pause();
  showFrame();
};
byId("layer").onchange = showFrame;
byId("play").onclick = () => (timer ? pause() : play());
showFrame();
explainCells(byId("replay"), (cell) => {
  const score = (shares.score(cell) * data.maxScore).toFixed(1);
  return `score ${score}, idle for ${whole(shares.idleness(cell) * data.topIdleness)} s`;
});

const top = largest(worst) || 1;
const worstPen = drawMap(byId("worst"), data.colours.idleness, (cell) => worst[cell] / top);
for (const [rank, cell] of [...data.longest.entries()].reverse()) {
  drawMark(worstPen, centreOf(cell), 14, rank + 1);
}
drawLegend("worst-legend", data.colours.idleness, "0 s", `${whole(top)} s`);
explainCells(byId("worst"), (cell) => `left for ${whole(worst[cell])} s, ${visits[cell]} visits`);
