// How the sensor is, and what to do next.

import { BACKGROUND, sensor, teachableCounts } from "./api.js";
import { byId, fillFor, h, sentence } from "./dom.js";

export function drawStatus(error) {
  const [text, mood] = status(error);
  if (byId("status").textContent !== text) byId("status").textContent = text;
  byId("status").className = `status ${mood}`;
}

function status(error) {
  if (error) return error.status === 401 ? ["Locked", ""] : ["No connection", "fault"];
  const { running, health } = sensor.live;
  if (!running) return ["Stopped", "fault"];
  if (!health) return ["Waiting for the sensor", ""];
  return health.status === "ok" ? ["Listening", "ok"] : [sentence(health.status.replaceAll("_", " ")), "fault"];
}

export function drawGuide(error) {
  const step = nextStep(error);
  byId("guide").hidden = !step;
  if (!step) return;
  const link = step.view !== sensor.view && step.action;
  byId("guide").classList.toggle("fault", Boolean(step.fault));
  fillFor(byId("guide"), [step, link], () => [
    h("p", {}, h("b", {}, step.title), " ", step.text, " ", step.command && h("code", {}, step.command)),
    link && h("a", { className: "button primary", href: `#${step.view}` }, link),
  ]);
}

function nextStep(error) {
  if (error?.status === 401) return null;
  if (error) return { fault: true, title: "Not up to date.", text: `${sentence(error.message)}. Trying again.` };
  const { model, model_problem, clips, has_passes, min_passes, run_command } = sensor.overview;
  if (!sensor.live.running) {
    return { title: "No sensor is running.", text: "Start it, and this page will follow:", command: run_command };
  }
  if (model_problem) return { fault: true, title: "The model cannot be read.", text: model_problem };
  if (model) return null;
  if (!clips) return { title: "Clips are turned off.", text: "Teaching needs them. Configure:", command: "storage: {clips: true}" };
  if (!has_passes) return { title: "No model yet.", text: "The sensor is listening, and keeps each pass for you to label." };
  const enough = [...teachableCounts()].filter(([, count]) => count >= min_passes).map(([label]) => label);
  if (enough.length < 2 || enough.every((label) => label === BACKGROUND)) {
    const text = `Label a type to alert on, and the traffic to ignore: ${min_passes} passes of each at least, and 20 is better.`;
    return { title: "No model yet.", text, action: "Label passes", view: "passes" };
  }
  return { title: "Ready to train.", text: "There are enough labels for a first model. More make it better.", action: "Teach", view: "model" };
}
