// Giving orders, and showing what the fleet answered.

import { post } from "./api.js";
import { byId, say } from "./dom.js";

const LABELS = { start: "Start", release: "Release", hold: "Hold", resume: "Resume", return: "Return", land: "Land", kill: "Kill" };
const QUESTIONS = {
  start: (who) => `Check ${who}, and take off? Everyone must stand clear of the pads.`,
  release: (who) => `Release ${who}? It then takes off whenever it is needed, without warning.`,
  resume: (who) => `Take ${who} back from its pilot or its failsafe?`,
  land: (who) => `Land ${who} on the spot, and not on the pad?`,
  kill: (who) => `Stop the motors of ${who}? In the air, this makes it FALL.`,
};
const SHOWN_MS = 8000;

let latest = 0;
let hiding = null;

function showAnswer(words, kind) {
  const box = byId("answer");
  say(box.firstChild, words);
  Object.assign(box, { hidden: false, className: kind });
  clearTimeout(hiding);
  if (kind === "good") hiding = setTimeout(() => (box.hidden = true), SHOWN_MS);
}
byId("answer").lastChild.onclick = () => (byId("answer").hidden = true);

export async function send(what, path, body) {
  const number = ++latest;
  showAnswer(`${what}: waiting for the answer…`, "");
  try {
    const { accepted, vehicles, message } = await post(path, body);
    const lines = vehicles?.map((each) => `${each.name}: ${each.accepted ? "" : "REFUSED: "}${each.message}`);
    const words = message ? `${accepted ? "" : "REFUSED: "}${message}` : lines.join("\n") || "No drone is heard.";
    if (number === latest || !accepted) showAnswer(`${what}\n${words}`, accepted ? "good" : "bad");
  } catch {
    showAnswer(`${what}\nNO ANSWER from the console. It may or may not have been given.`, "bad");
  }
}

function ask(dialog, act) {
  dialog.querySelector("form").onsubmit = act;
  dialog.querySelector(".cancel").onclick = () => dialog.close();
  dialog.showModal();
}

function confirmOrder(order, name, give) {
  const dialog = byId("confirm");
  const [typed, go] = [dialog.querySelector("input"), dialog.querySelector(".go")];
  const isKill = order === "kill";
  say(byId("question"), QUESTIONS[order](name ?? "every drone"));
  say(go, LABELS[order]);
  say(byId("typing").querySelector("b"), name ?? "all");
  [byId("typing").hidden, typed.value, go.disabled] = [!isKill, "", isKill];
  typed.oninput = () => (go.disabled = typed.value.trim().toLowerCase() !== (name ?? "all").toLowerCase());
  ask(dialog, () => give(typed.value));
  // A second press of the same key must not be the answer.
  (isKill ? typed : dialog.querySelector(".cancel")).focus();
}

// Without a name, they are for the whole fleet. `isOurs` says whether we fly that drone now.
export function addOrderButtons(box, name, isOurs = () => true) {
  for (const [order, label] of Object.entries(LABELS)) {
    if (order === (name ? "start" : "release")) continue;
    const names = name ? [name] : order === "kill" ? ["all"] : [];
    const give = (confirm = "") => send(`${label} ${name ?? "all"}`, "orders", { order, names, confirm });
    const button = box.appendChild(document.createElement("button"));
    Object.assign(button, { type: "button", className: `orders ${order}`, textContent: label });
    button.ariaLabel = `${label} ${name ?? "all drones"}`;
    button.onclick = () => {
      const asks = order === "resume" ? !isOurs() : order in QUESTIONS;
      return asks ? confirmOrder(order, name, give) : give();
    };
  }
}

// `point` is in metres. Without one, the operator names a place.
export function investigate(point) {
  const { place, watch, anyone } = byId("investigate").querySelector("form").elements;
  const picked = "The place picked on the map";
  place.form.reset();
  if (point) place.value = picked;
  ask(byId("investigate"), () => {
    const summons = { place: point && place.value === picked ? point : place.value, watch_s: +watch.value || null };
    send("Investigate", "alarms", anyone.checked ? { ...summons, stay: 0 } : summons);
  });
  if (point) byId("investigate").querySelector(".cancel").focus(); // no keyboard over a tablet's map
}
