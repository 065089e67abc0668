// The last minute of sound and evidence, the latest passes, and the sensor's health.

import { get, sensor, targets } from "./api.js";
import { byId, fillFor, h, sentence, signed } from "./dom.js";
import { open } from "./passes.js";
import { emptyRow, passRow } from "./rows.js";
import { drawEvidence, drawSpectrogram, HARMONIC, HISTORY_S, seriesColour } from "./scope.js";

const LISTED = 4;
const MARKED = 12;
const STILL_MS = 5000; // with no new sound for this long, the picture is of the past

let trace = { id: "", columns: [], readings: [] };
let latest = [];
let heardMs = 0;

export function position() {
  const last = (items) => items.at(-1)?.time_s ?? -1;
  return { trace: trace.id, column_s: last(trace.columns), reading_s: last(trace.readings) };
}

export function take(update) {
  if (update.trace !== trace.id) trace = { id: update.trace, columns: [], readings: [] };
  if (update.columns.length) heardMs = performance.now();
  const decoded = (column) => ({ ...column, levels: Uint8Array.from(atob(column.levels), (c) => c.charCodeAt(0)) });
  const columns = [...trace.columns, ...update.columns.map(decoded)];
  const endS = columns.at(-1)?.time_s ?? 0;
  const isRecent = (item) => item.time_s > endS - HISTORY_S;
  Object.assign(trace, {
    endS,
    bandHz: update.band_hz,
    columnS: update.column_s,
    columns: columns.filter(isRecent),
    readings: [...trace.readings, ...update.readings].filter(isRecent),
  });
}

export async function refresh() {
  latest = (await get("passes", { limit: MARKED })).passes;
  fillFor(byId("latest"), latest, () => latest.length
    ? latest.slice(0, LISTED).map((pass) => passRow(pass, { withScore: true, onclick: () => open(pass) }))
    : emptyRow("Passes will appear here."));
}

export function tick() {
  const { health, running } = sensor.live;
  const isPast = trace.columns.length > 0 && (!running || performance.now() - heardMs > STILL_MS);
  const events = latest.map((pass) => pass.event).filter((event) => event.run === health?.run);
  drawSpectrogram(byId("spectrogram"), trace, events, targets(), running ? "Waiting for sound" : "No sensor is running");
  drawEvidence(byId("evidence"), trace, targets(), sensor.overview.model?.threshold, isPast ? "last heard" : "now");
  byId("live").classList.toggle("past", isPast);

  const hz = trace.columns.slice(-5).findLast((column) => column.fundamental_hz)?.fundamental_hz;
  const harmonics = hz ? `Harmonics of ${hz.toFixed(1)} Hz` : "Harmonic set";
  fillFor(byId("fundamental"), harmonics, () => legend(HARMONIC, harmonics));
  const scores = new Map(Object.entries(trace.readings.at(-1)?.scores ?? {}));
  const agents = targets().map((name) => (scores.has(name) ? `${name} ${signed(scores.get(name))}` : name));
  fillFor(byId("agents"), agents, () => agents.map((text, index) => legend(seriesColour(index), text)));
  drawHealth(health);
}

function legend(colour, text) {
  const element = h("span", { className: "legend" }, text);
  element.style.setProperty("--colour", colour);
  return element;
}

function drawHealth(health) {
  const facts = !health ? [["Sensor", "No news"]] : [
    ...Object.entries(health.faults).map(([name, text]) => [sentence(name.replaceAll("_", " ")), sentence(text), "wide"]),
    ["Level", health.level_dbfs === null ? "Silent" : `${signed(health.level_dbfs)} dBFS`],
    ["Lag", `${Math.round(health.lag_s * 1000)} ms`],
    ["Gaps in the audio", health.gaps ? `${health.gaps} (${duration(health.lost_s)} lost)` : "None"],
    ["Running for", duration(health.uptime_s)],
    ["Input", health.source],
    ["Model", health.model ?? "None yet"],
  ];
  fillFor(byId("health"), facts, () =>
    facts.map(([name, value, className = ""]) => h("div", { className }, h("dt", {}, name), h("dd", {}, value))));
}

function duration(seconds) {
  const [size, unit] = [[86400, "days"], [3600, "hours"], [60, "min"]].find(([each]) => seconds >= 2 * each) ?? [1, "s"];
  return `${Math.round(seconds / size)} ${unit}`;
}
