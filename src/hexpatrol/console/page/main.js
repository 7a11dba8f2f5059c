// Keeps the page up to date, and says so loudly when it is not.

import { get } from "./api.js";
import { byId, say } from "./dom.js";
import { forgetPictures, showMap, view } from "./map.js";
import { addOrderButtons, investigate } from "./orders.js";
import { onTime, showPanels } from "./panels.js";

const STALE_MS = 2000;
const BEEP_MS = 2000;

let state = null;
let askedMs = Date.now(); // for the state that is shown, which is no older. This clock runs through sleep.
let beepedMs = 0;
let refused = false;
const audio = new AudioContext();

function beep() {
  if (audio.state !== "running" || Math.abs(Date.now() - beepedMs) < BEEP_MS) return;
  beepedMs = Date.now();
  for (const [frequency, delay] of [[880, 0], [660, 0.25]]) {
    const tone = new OscillatorNode(audio, { frequency, type: "triangle" });
    tone.connect(audio.destination);
    tone.start(audio.currentTime + delay);
    tone.stop(audio.currentTime + delay + 0.2);
  }
}

function mind() {
  const ageMs = Math.abs(Date.now() - askedMs);
  const stale = ageMs > STALE_MS;
  let words = state?.drones.length ? "" : "Waiting for the flight: no drone is heard.";
  if (stale) words = `NO CONNECTION for ${Math.round(ageMs / 1000)} s. Nothing here is live, and the flight goes on without it.`;
  if (refused) words = "This link does not open the console. Use one that it printed when it started.";
  say(byId("banner"), words);
  byId("banner").hidden = !words;
  document.body.classList.toggle("stale", stale || !state);
  if (stale) say(byId("on-time"), ...onTime(null));
  byId("sound").hidden = audio.state === "running";
  const alerts = state?.alerts.length ?? 0;
  document.title = `${stale ? "NO CONNECTION: " : alerts ? `(${alerts}) ` : ""}hexpatrol console`;
  if (state && (stale || alerts)) beep();
}

// Each answer leads to the next request, since a hidden page's timers may run only once a minute.
async function follow() {
  for (;;) {
    const sinceMs = Date.now();
    try {
      const response = await get("state");
      refused = [401, 403].includes(response.status);
      if (!response.ok) throw new Error(response.statusText);
      const next = await response.json();
      if (next.console !== state?.console) forgetPictures();
      document.body.classList.toggle("operator", response.headers.get("Console-Role") === "operator");
      showPanels(next, view);
      showMap(next);
      [state, askedMs] = [next, sinceMs];
    } catch (error) {
      console.warn(error);
      mind();
      await new Promise((resolve) => setTimeout(resolve, 500));
    }
    mind();
  }
}

// A browser stays silent until the page has been touched.
for (const name of ["click", "keydown"]) addEventListener(name, () => audio.resume(), { capture: true });
document.addEventListener("visibilitychange", mind);
setInterval(mind, 250);
addOrderButtons(byId("fleet-orders"));
byId("raise").onclick = () => investigate();
view.onPick = (point) => document.body.classList.contains("operator") && investigate(point);
follow();
