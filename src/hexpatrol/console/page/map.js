// The map. The flight's metres are laid on Leaflet's degrees around the chart's origin.

import { get, picture } from "./api.js";
import { byId, say, text } from "./dom.js";
import { isOpen, kindOf } from "./panels.js";

const MAX_NAMED_ZONES = 30;
const STYLES = {
  "no-fly": { color: "#ff5d5d", weight: 2, fillOpacity: 0.3 },
  obstacle: { color: "#d9b38c", weight: 2, fill: false },
  priority: { color: "#fff", weight: 1.5, fill: false, dashArray: "8 6" },
  "own limit": { color: "#fff", weight: 2, fill: false, dashArray: "3 4" },
};

const map = L.map("map", { zoomSnap: 0.25, maxZoom: 23, doubleClickZoom: false, renderer: L.canvas() });
map.attributionControl.setPrefix("Leaflet");
map.createPane("pictures").style.zIndex = 300;
L.control.scale({ imperial: false }).addTo(map);
const [fixed, moving] = [L.layerGroup().addTo(map), L.layerGroup().addTo(map)];
const parts = new Map(); // the layers of each drone, pad and alarm
const shown = { chart: 0, ground: 0, loading: false };
let chart = null;
const groundCanvas = document.createElement("canvas");
let ground = null;
export const view = { followed: null, onPick: () => {} };

const toMap = ([x, y]) => [y, x].map((metres, k) => chart.origin[k] + metres * chart.degrees_a_metre[k]);
const boxOf = ([west, south, east, north]) => [toMap([west, south]), toMap([east, north])];
const toMetres = ({ lat, lng }) =>
  [lat, lng].map((degrees, k) => (degrees - chart.origin[k]) / chart.degrees_a_metre[k]).reverse();
const tag = (kind, direction) => ({ permanent: true, direction, className: `tag ${kind}`, opacity: 1 });

function fit() {
  map.invalidateSize();
  if (chart && !shown.moved) map.fitBounds(boxOf(chart.bounds_m), { padding: [40, 40], animate: false });
}
new ResizeObserver(fit).observe(byId("map"));
map.on("dragstart zoomanim", () => (shown.moved = true));
for (const name of ["wheel", "keydown"]) byId("map").addEventListener(name, () => (shown.moved = true));

map.on("click", (event) => chart && view.onPick(toMetres(event.latlng)));
map.on("keypress", ({ originalEvent: event }) => {
  if (!chart || event.key !== "Enter" || event.target !== byId("map")) return;
  event.preventDefault();
  view.onPick(toMetres(map.getCenter()));
});
map.on("dragstart", () => (view.followed = null));

function drawLegend(colours) {
  const pixels = new ImageData(Uint8ClampedArray.from(colours.slice(0, 100).flat()), 100);
  byId("legend").querySelector("canvas").getContext("2d").putImageData(pixels, 0, 0);
  byId("legend").querySelector("i").style.background = `rgb(${colours[100].slice(0, 3)})`;
}

async function loadChart() {
  const next = await (await get("chart")).json();
  const backdrop = next.backdrop_m && URL.createObjectURL(await picture("backdrop", 60000));
  chart = next;
  for (const group of [fixed, moving]) group.clearLayers();
  parts.clear();
  shown.moved = false;
  fit();
  say(byId("site"), chart.name);
  const credit = text(chart.attribution ?? "").innerHTML; // Leaflet takes it as HTML
  if (chart.tiles) L.tileLayer(chart.tiles, { maxNativeZoom: 19, maxZoom: 23, attribution: credit }).addTo(fixed);
  if (backdrop) L.imageOverlay(backdrop, boxOf(chart.backdrop_m), { pane: "pictures", zIndex: 1 }).addTo(fixed);
  for (const [color, weight] of [["#000", 4], ["#fff", 2]]) {
    L.polyline(chart.boundary.map((ring) => ring.map(toMap)), { color, weight, interactive: false }).addTo(fixed);
  }
  const named = new Map();
  for (const zone of chart.zones) {
    L.polygon(zone.rings.map((ring) => ring.map(toMap)), { ...STYLES[zone.kind], interactive: false }).addTo(fixed);
    if (named.size < MAX_NAMED_ZONES) named.set(`${zone.name} ${zone.label}`, zone);
  }
  for (const zone of named.values()) {
    L.tooltip(tag("zone", "center")).setContent(text(zone.name)).setLatLng(toMap(zone.label)).addTo(fixed);
  }
  byId("places").replaceChildren(...chart.places.map((name) => new Option(name)));
  drawLegend(chart.overdue_rgba);
}

// On one canvas, since a browser would keep a night's worth of images in its cache.
async function loadGround(bounds) {
  const bitmap = await createImageBitmap(await picture("ground"));
  ground ??= L.svgOverlay(groundCanvas, boxOf(bounds), { pane: "pictures", zIndex: 2, className: "ground" });
  ground.setBounds(L.latLngBounds(boxOf(bounds)));
  Object.assign(groundCanvas, { width: bitmap.width, height: bitmap.height }).getContext("2d").drawImage(bitmap, 0, 0);
  bitmap.close();
}

// One at a time, and beside the state, which must never wait for a picture.
async function loadPictures(state) {
  if (shown.loading) return;
  shown.loading = true;
  try {
    if (state.chart !== shown.chart) await loadChart();
    shown.chart = state.chart;
    if (chart && state.ground && state.ground.version !== shown.ground) await loadGround(state.ground.bounds_m);
    [shown.ground, shown.groundMs] = [state.ground?.version, performance.now()];
  } catch {
    // It is tried again with the next state.
  } finally {
    shown.loading = false;
  }
}

export function forgetPictures() {
  shown.chart = shown.ground = 0;
}

function part(key, used, make) {
  used.add(key);
  if (!parts.has(key)) parts.set(key, Object.fromEntries(Object.entries(make()).map(([k, layer]) => [k, layer.addTo(moving)])));
  return parts.get(key);
}

function showDrone(drone, used) {
  const here = toMap(drone.position_m);
  const { marker, label, trail, route } = part(`drone ${drone.name}`, used, () => ({
    trail: L.polyline([], { color: "#fff", weight: 2, opacity: 0.8, interactive: false }),
    route: L.polyline([], { color: "#9fd6ff", weight: 2, dashArray: "4 6", interactive: false }),
    marker: L.marker(here, { icon: L.divIcon({ className: "drone", html: "<i></i>", iconSize: [22, 22] }), interactive: false, keyboard: false }),
    label: L.tooltip({ ...tag("name", "top"), offset: [0, -6] }).setContent(text("")).setLatLng(here),
  }));
  const arrow = marker.setLatLng(here).getElement().firstChild;
  arrow.className = drone.live ? kindOf(drone) : "lost";
  arrow.style.rotate = `${-drone.yaw}rad`;
  // A row of pads has no room for names until it is zoomed in on.
  const parked = drone.live && drone.parked && map.getZoomScale(map.getZoom(), 19) < Math.cos((chart.origin[0] * Math.PI) / 180);
  say(label.getContent(), drone.live ? drone.name : `${drone.name}, ${Math.round(drone.pose_age_s)} s ago`);
  label.setLatLng(here).setOpacity(parked ? 0 : 1);
  trail.setLatLngs([...drone.trail_m.map(toMap), here]);
  route.setLatLngs(drone.live ? [here, ...drone.route_m.map(toMap)] : []);
  if (view.followed === drone.name) map.panTo(here, { animate: false });
}

export function showMap(state) {
  loadPictures(state);
  if (!chart) return;
  const [used, world] = [new Set(), state.world];
  const known = state.ground && ground && performance.now() - shown.groundMs < 3000;
  if (ground) map[known ? "addLayer" : "removeLayer"](ground);
  byId("legend").hidden = !known;
  say(byId("due"), world?.zones.some((zone) => zone.limit_s) ? "Due" : "Two laps");
  for (const pad of world?.pads_m ?? []) {
    part(`pad ${pad}`, used, () => ({
      pad: L.circle(toMap(pad), { radius: 4, color: "#7cc4ff", weight: 2, fillColor: "#14191f", fillOpacity: 0.7, interactive: false }),
    }));
  }
  for (const alarm of world?.live ? world.alarms.filter(isOpen) : []) {
    part(`alarm ${alarm.alarm}`, used, () => ({
      ring: L.circleMarker(toMap(alarm.spot_m), { radius: 16, color: "#ff2d55", weight: 4, interactive: false }),
      label: L.tooltip({ ...tag("alarm", "bottom"), offset: [0, 14] }).setContent(text(`Alarm ${alarm.alarm}`)).setLatLng(toMap(alarm.spot_m)),
    }));
  }
  for (const drone of state.drones) if (drone.position_m) showDrone(drone, used);
  for (const [key, layers] of parts) {
    if (used.has(key)) continue;
    for (const layer of Object.values(layers)) moving.removeLayer(layer);
    parts.delete(key);
  }
}
