// What the page was given. The files after this one share its scope.

const byId = (id) => document.getElementById(id);
const whole = (value) => Math.round(value).toLocaleString("en");
const data = JSON.parse(byId("data").textContent);

async function unpack(text, Type) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Type(await new Response(stream).arrayBuffer());
}

function roundStep(span) {
  const power = 10 ** Math.floor(Math.log10(span));
  return power * [5, 2, 1].find((multiple) => multiple * power <= span * 1.000001);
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
