// The curves. Widths are in percent and heights in pixels, so that text is never scaled.

function drawCurves(svg, top, series, times = data.curve[0], bottom = 0) {
  const [head, foot] = [10, 172];
  const toX = (time) => (100 * time) / (endTime || 1);
  const toY = (value) => foot - ((foot - head) * (value - bottom)) / (top - bottom);
  const add = (tag, attributes, text = "", parent = svg) => {
    const element = parent.appendChild(document.createElementNS(svg.namespaceURI, tag));
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.textContent = text;
    return element;
  };
  const label = (value) => (+value.toPrecision(6)).toLocaleString("en");
  const plot = add("svg", { viewBox: `0 0 100 ${foot}`, height: foot, preserveAspectRatio: "none" });
  const upright = (name, x) => add("line", { class: name, x1: x, x2: x, y1: head, y2: foot }, "", plot);
  for (const gap of data.gaps.filter((gap) => gap.from_s < endTime)) {
    const [x, span] = [toX(gap.from_s), toX(Math.min(gap.to_s, endTime) - gap.from_s)];
    add("rect", { x, y: head, width: Math.max(span, 0.3), height: foot - head }, "", plot);
  }
  const rise = roundStep((top - bottom) / 3);
  for (let value = Math.ceil(bottom / rise) * rise + 0; value <= top; value += rise) {
    add("line", { x2: 100, y1: toY(value), y2: toY(value) }, "", plot);
    add("text", { x: -6, y: toY(value) + 4, "text-anchor": "end" }, label(value));
  }
  for (let time = 0; time <= endTime; time += roundStep((endTime || 1) / 2)) {
    add("text", { x: `${toX(time)}%`, y: foot + 18, "text-anchor": "middle" }, `${label(time)} s`);
  }
  for (const time of data.events) if (time >= 0 && time <= endTime) upright("event", toX(time));
  const intervals = times.slice(1).map((time, index) => time - times[index]);
  const interval = intervals.sort((a, b) => a - b)[intervals.length >> 1];
  for (const [name, values] of Object.entries(series)) {
    const lines = [[]];
    values.forEach((value, index) => {
      // No line crosses a time that has no record.
      if (Number.isNaN(value) || times[index] - times[index - 1] > 2.5 * interval) lines.push([]);
      if (!Number.isNaN(value)) lines.at(-1).push([toX(times[index]), toY(value)]);
    });
    for (const points of lines) {
      if (points.length) add("polyline", { class: name, points: points.join(" ") }, "", plot);
    }
  }
  svg.onpointerdown = svg.onpointermove = (event) => {
    if (!event.buttons) return;
    svg.setPointerCapture(event.pointerId); // a drag may run past the end
    const box = svg.getBoundingClientRect();
    seek((endTime * (event.clientX - box.left)) / box.width);
  };
  const cursor = upright("cursor", 0);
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
