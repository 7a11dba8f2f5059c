// The replay, and the page as a whole.

const TRAIL_STEPS = 12;
const FOLLOWED_STEPS = 100;
const FOLLOWED_ZOOM = 2;
const MAX_LABELLED_AGENTS = 30;
const REPLAY_MS = 20000;

const [slider, follow, replay] = [byId("time"), byId("follow"), setUpMap(byId("replay"))];
const [, totals, meanCurve, worstCurve] = data.curve;
const cursors = [
  drawCurves(byId("score-curve"), cellCount * data.maxScore, { total: totals }),
  drawCurves(byId("idleness-curve"), Math.max(...worstCurve) || 1, { worst: worstCurve, mean: meanCurve }),
  ...(data.profile ? await drawProfiles(data.profile) : []),
];
if (data.ground) await drawGround(byId("ground"), data.ground);
const shares = {
  score: (cell) => scores[slider.valueAsNumber * cellCount + cell] / 255,
  idleness: (cell) => idleness[slider.valueAsNumber * cellCount + cell] / 65535,
};

const alarmLabels = data.alarms.map((alarm) => addLabel(replay, "alarm", `Alarm ${alarm.alarm}`));
const agentLabels = data.names.map((name, agent) => {
  const label = addLabel(replay, "agent", name);
  label.onclick = () => {
    follow.value = follow.value === `${agent}` ? "" : agent;
    showFrame();
  };
  return label;
});

function poseOf(pose, agent) {
  const index = 2 * (pose * data.names.length + agent);
  return toPixel(poses[index], poses[index + 1]);
}

function drawAgent(pen, agent, time, followed) {
  const last = Math.max(poseTimes.findLastIndex((poseTime) => poseTime <= time), 0);
  const since = time - (followed ? FOLLOWED_STEPS : TRAIL_STEPS) * data.step;
  const [trail, disc, here] = [new Path2D(), new Path2D(), poseOf(last, agent)];
  for (let pose = last; pose === last || poseTimes[pose] >= since; pose--) {
    if (Number.isNaN(poseOf(pose, agent)[0])) break; // absent
    trail.lineTo(...poseOf(pose, agent));
  }
  stroke(pen, trail, "#000", 5);
  stroke(pen, trail, (pen.fillStyle = followed ? "#ff5fd2" : "#fff"), 2.5);
  disc.arc(...here, 8, 0, 2 * Math.PI);
  pen.fill(disc);
  stroke(pen, disc, "#000", 2);
  place(agentLabels[agent], followed || data.names.length <= MAX_LABELLED_AGENTS ? here : [NaN, NaN]);
  return here;
}

function drawAgents(pen, time) {
  const followed = follow.value === "" ? null : +follow.value;
  data.names.forEach((_, agent) => agent === followed || drawAgent(pen, agent, time, false));
  const [x, y] = followed === null ? [NaN, NaN] : drawAgent(pen, followed, time, true);
  const zoom = Number.isNaN(x) ? 1 : FOLLOWED_ZOOM;
  const shift = (share) => `${100 * Math.min(Math.max(0.5 - zoom * share, 1 - zoom), 0) || 0}%`;
  replay.parentNode.style.cssText = `--zoom: ${zoom}; translate: ${shift(x / WIDTH)} ${shift(y / HEIGHT)}`;
}

function showFrame() {
  const [layer, time] = [byId("layer").value, data.frameTimes[slider.value]];
  drawAgents(drawMap(replay, data.colours[layer], shares[layer]), time);
  const ends = layer === "score" ? ["Score 0", data.maxScore] : ["0 s", `${whole(data.topIdleness)} s`];
  drawLegend("replay-legend", data.colours[layer], ...ends);
  byId("clock").textContent = `${whole(time)} s`;
  cursors.forEach((move) => move(time));
  data.alarms.forEach(({ raised_s, closed_s, spot_m }, index) => {
    const open = raised_s <= time && time <= (closed_s ?? Infinity);
    place(alarmLabels[index], open ? toPixel(...spot_m) : [NaN, NaN]);
  });
  showTip();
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

function seek(time) {
  slider.value = Math.max(data.frameTimes.findLastIndex((frameTime) => frameTime <= time), 0);
  slider.oninput();
}

slider.max = data.frameTimes.length - 1;
slider.value = slider.max;
slider.oninput = () => {
  pause();
  showFrame();
};
byId("layer").onchange = follow.onchange = showFrame;
byId("play").onclick = () => (timer ? pause() : play());
showFrame();
explainCells(replay, (cell) => {
  const score = (shares.score(cell) * data.maxScore).toFixed(1);
  return `score ${score}, idle for ${whole(shares.idleness(cell) * data.topIdleness)} s`;
});

drawMap(setUpMap(byId("worst")), data.colours.idleness, (cell) => worst[cell] / data.topWorst);
for (const [rank, cell] of [...data.longest.entries()].reverse()) {
  addLabel(byId("worst"), "rank", rank + 1, centreOf(cell));
}
drawLegend("worst-legend", data.colours.idleness, "0 s", `${whole(data.topWorst)} s`);
explainCells(byId("worst"), (cell) => `left for ${whole(worst[cell])} s, ${visits[cell]} visits`);
// On a phone, each cell of a wordy table carries its own heading.
for (const table of document.querySelectorAll(".wide")) {
  for (const cell of table.querySelectorAll("td")) cell.dataset.heading = table.rows[0].cells[cell.cellIndex].textContent;
  table.classList.add("stacked");
}
document.body.dataset.drawn = true;
