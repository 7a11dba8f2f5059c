// The header and the lists beside the map.

import { post } from "./api.js";
import { byId, clock, say, showRows } from "./dom.js";
import { addOrderButtons, send } from "./orders.js";

const KINDS = {
  patrol: "good", investigate: "warn", hold: "warn", glitch: "warn",
  overridden: "bad", blind: "bad", failsafe: "bad", null: "bad",
};
const PAST_ALARMS_SHOWN = 3;

export const kindOf = (drone) => (drone.alert ? "bad" : (KINDS[drone.state] ?? ""));
export const isOpen = (alarm) => ["waiting", "responding", "watching"].includes(alarm.stage);
const isLate = (zone) => zone.limit_s && zone.wait_s > zone.limit_s;
const acknowledge = (alerts) => post("acknowledgements", { alerts }).catch(() => {});

export function onTime(world) {
  if (!world?.live) return ["Coverage unknown", "bad"];
  if (world.patrol_s === null) return ["Not on patrol yet", ""];
  if (world.ended) return ["The patrol has ended", ""];
  const limited = world.zones.filter((zone) => zone.limit_s);
  const late = limited.filter(isLate).map((zone) => zone.name);
  if (late.length) return [`Late: ${late.length > 3 ? `${late.length} zones` : late.join(", ")}`, "bad"];
  if (limited.some((zone) => zone.unseeable_share)) return ["On time, but some ground cannot be seen", "warn"];
  return limited.length ? ["Every zone is on time", "good"] : ["No limits are set", ""];
}

function fillDrone(row, drone, view) {
  const find = (name) => row.querySelector(`.${name}`);
  const heard = drone.state !== null;
  const battery = drone.battery === null ? "?" : `${Math.round(100 * drone.battery)}%`;
  row.dataset.state = drone.state;
  say(find("name"), drone.name);
  say(find("state"), drone.state ?? "silent", kindOf(drone));
  say(find("battery"), `Battery ${drone.link_ok || drone.battery === null ? "" : "was "}${battery}`, drone.battery < 0.2 ? "bad" : "");
  say(find("leaves"), drone.leaves_in_s === null ? "" : `Leaves in ${clock(drone.leaves_in_s)}`);
  find("leaves").hidden = drone.leaves_in_s === null;
  say(find("link"), `Link ${drone.link_ok ? "good" : heard ? "lost" : "?"}`, drone.link_ok ? "" : "bad");
  const fix = drone.gps_trouble === "";
  say(find("gps"), `GPS ${fix ? "good" : drone.gps_trouble ? "bad" : "?"}`, fix ? "" : "bad");
  const checks = drone.preflight && [drone.preflight + (drone.problems.length ? ":" : ""), ...drone.problems.map((each) => `• ${each}`)];
  const routine = drone.code === "on_station" || drone.reason === drone.alert;
  const lines = [drone.alert, ...(checks || [routine ? "" : drone.reason]), drone.gps_trouble];
  say(find("why"), lines.filter(Boolean).join("\n"));
  find("follow").ariaPressed = view.followed === drone.name;
}

function fillAlarm(row, alarm, live) {
  const watch = alarm.stage === "watching" ? `, ${alarm.watch_s ? `${clock(Math.max(alarm.watch_s - alarm.watched_s, 0))} more` : "until dismissed"}` : "";
  const response = alarm.response_s === null ? "" : ` Reached in ${Math.round(alarm.response_s)} s.`;
  const blind = alarm.in_view === false ? " It is out of the camera's view." : "";
  const words = live || !isOpen(alarm) ? `${alarm.reason.replace(/\.$/, "")}${watch}.${response}${blind}` : "unknown.";
  say(row.firstChild, `Alarm ${alarm.alarm} at ${alarm.place}: ${words}`, alarm.stage === "waiting" ? "bad" : "");
  row.className = isOpen(alarm) ? "" : "over";
  row.lastChild.hidden = !isOpen(alarm);
}

function fillZone(row, zone, world) {
  const [name, words, meter] = row.children;
  const known = world.live && world.patrol_s !== null && !world.ended && zone.unseeable_share < 1;
  const limit = zone.limit_s ? ` of ${zone.limit_s} s` : ", no limit";
  const hidden = zone.unseeable_share ? `, ${Math.ceil(100 * zone.unseeable_share)}% out of sight` : "";
  say(name, zone.name);
  say(words, `${known ? Math.ceil(zone.wait_s) : "?"} s${limit}${hidden}`, known && isLate(zone) ? "bad" : "");
  meter.hidden = !known || !zone.limit_s;
  meter.value = zone.limit_s ? zone.wait_s / zone.limit_s : 0;
}

export function showPanels({ world, drones, chores, alerts }, view) {
  say(byId("on-time"), ...onTime(world));
  say(byId("kind"), "Rehearsal", "warn");
  byId("kind").hidden = !world?.rehearsed;
  const patrolling = drones.filter((drone) => drone.state === "patrol").length;
  const time = world?.live && world.patrol_s !== null && !world.ended ? `, for ${clock(world.patrol_s)}` : "";
  say(byId("summary"), world ? `${patrolling} of ${world.stations} on patrol${time}` : "");

  byId("alerts-box").hidden = !alerts.length;
  byId("acknowledge-all").onclick = () => acknowledge(alerts.map((alert) => alert.id));
  showRows(byId("alerts"), "alert-row", alerts, (alert) => alert.id, (row, alert) => {
    const since = new Date(1000 * alert.since).toLocaleTimeString([], { hourCycle: "h23" });
    say(row.firstChild, `${since} ${alert.words}${alert.over ? " (over)" : ""}`);
    row.className = alert.over ? "over" : "";
  }, (row, alert) => (row.lastChild.onclick = () => acknowledge([alert.id])));

  showRows(byId("chores"), "chore-row", chores, (chore) => chore, say);

  showRows(byId("drones"), "drone-row", drones, (drone) => drone.name, (row, drone) => fillDrone(row, drone, view), (row, { name }) => {
    addOrderButtons(row.querySelector(".buttons"), name, () => row.dataset.state !== "overridden");
    row.querySelector(".follow").onclick = () => (view.followed = view.followed === name ? null : name);
  });

  const alarms = world?.alarms ?? [];
  const listed = alarms.slice(0, alarms.filter(isOpen).length + PAST_ALARMS_SHOWN);
  showRows(byId("alarms"), "alarm-row", listed, (alarm) => alarm.alarm, (row, alarm) => fillAlarm(row, alarm, world.live), (row, { alarm }) => {
    row.lastChild.onclick = () => send(`Dismiss alarm ${alarm}`, "dismissals", { alarm });
  });

  const zones = (world?.zones ?? []).map((zone, index) => ({ ...zone, index }));
  showRows(byId("zones"), "zone-row", zones, (zone) => zone.index, (row, zone) => fillZone(row, zone, world));
}
