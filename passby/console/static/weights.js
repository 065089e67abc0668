// Sliders for the types' weights and the false-alarm rate, with what they would do.

import { changed, post, sensor, targets } from "./api.js";
import { byId, fill, h, passes, percent, toast } from "./dom.js";

const RATES = [0.001, 0.002, 0.005, 0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.5];

let model = null; // the summary of the one on disk
let wanted = null; // { priors: Map, pfa }
let isPreviewing = false;

const request = () => ({ model: model.model, priors: Object.fromEntries(wanted.priors), pfa: wanted.pfa });

export function refresh() {
  const { model: current, has_previous } = sensor.overview;
  byId("tuning").hidden = !current && !has_previous;
  byId("restore").hidden = !has_previous;
  if (model && current?.model === model.model) return;
  model = current;
  reset();
}

export function tick() {
  const { running, health } = sensor.live;
  const use = health?.model === model?.model ? "in use" : running ? "not in use yet" : "used at the next start";
  byId("model-state").textContent = model ? `Model ${model.model}, ${use}` : "No usable model";
}

function reset() {
  byId("apply").disabled = byId("reset").disabled = true;
  if (!model) return [byId("sliders"), byId("expected")].forEach((element) => fill(element));
  wanted = { priors: new Map(Object.entries(model.priors)), pfa: model.pfa };
  const rates = [...new Set([...RATES, model.pfa])].sort((a, b) => a - b);
  const share = (name) => {
    const total = [...wanted.priors.values()].reduce((a, b) => a + b);
    return wanted.priors.get(name) ? `${percent(wanted.priors.get(name) / total)} of targets` : "off";
  };
  const sliders = [
    ...(targets().length > 1 ? targets() : []).map((name) => slider(
      name, { max: 100, value: 100 * wanted.priors.get(name) }, (value) => wanted.priors.set(name, value / 100), () => share(name),
    )),
    slider(
      "False-alarm rate", { max: rates.length - 1, value: rates.indexOf(model.pfa) }, (at) => (wanted.pfa = rates[at]),
      () => `${percent(wanted.pfa)} of other vehicles`,
    ),
  ];
  const describe = () => sliders.forEach((each) => each.describe());
  fill(byId("sliders"), sliders.map((each) => each.element)).oninput = () => {
    describe();
    preview();
  };
  describe();
  drawExpected(model);
}

function slider(name, range, set, text) {
  const output = h("output");
  const input = h("input", { type: "range", ...range, "aria-label": name, oninput: () => set(input.valueAsNumber) });
  const describe = () => input.setAttribute("aria-valuetext", (output.textContent = text()));
  return { element: h("div", { className: "slider" }, h("span", {}, name), output, input), describe };
}

/** One question at a time: when its answer comes, ask again if the sliders have moved on. */
async function preview() {
  byId("reset").disabled = false;
  byId("apply").disabled = true;
  byId("expected").classList.add("stale");
  if (isPreviewing) return;
  isPreviewing = true;
  const question = JSON.stringify(request());
  const answer = await post("preview", request()).catch((error) => error);
  isPreviewing = false;
  if (byId("reset").disabled) return;
  if (question !== JSON.stringify(request())) return preview();
  if (answer instanceof Error) return fill(byId("expected"), h("p", { className: "alert" }, answer.message));
  byId("apply").disabled = false;
  drawExpected(answer);
}

function drawExpected(summary) {
  const figure = (name, read, format) => {
    const [now, before] = [summary, model].map((each) => format(read(each)));
    return h("div", {}, h("dt", {}, name), h("dd", {}, now, " ", now !== before && h("small", {}, `was ${before}`)));
  };
  const note = (text) => h("p", { className: "muted" }, text);
  byId("expected").classList.remove("stale");
  fill(
    byId("expected"),
    h("dl", { className: "figures" },
      targets().map((name) => figure(`Catches ${name}`, (each) => each.detection_rates[name], percent)),
      figure("False alarms", (each) => each.false_alarm_rate, percent)),
    note(`That is ${summary.false_alerts_per_hour.toFixed(1)} false alerts an hour if ${summary.passes_per_hour} other vehicles pass. ` +
      "Measured on the model's own passes, each scored by agents that never heard it."),
    !summary.enough_clutter && note(`The model knows ${passes(summary.clutter_passes)} to ignore. It takes ` +
      `${summary.clutter_needed} to support ${percent(summary.pfa)}, so the real rate may differ a lot.`),
  );
}

async function change(name, fields, message) {
  try {
    await post(name, fields);
    toast(message);
  } finally {
    changed();
  }
}

byId("reset").onclick = reset;
byId("apply").onclick = () => change("weights", request(), "Weights applied");
byId("restore").onclick = () => change("restore", { model: model?.model ?? null }, "Previous model restored");
