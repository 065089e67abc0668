// Training from the labels: what to alert on, the progress, and old against new.

import { BACKGROUND, changed, get, labelCounts, modelCounts, post, sensor, targets, teachableCounts } from "./api.js";
import { byId, fillFor, h, passes, sentence, toast } from "./dom.js";

let ticked = new Set();
let tickedFor = null; // the targets that the ticks started from
let lesson = null;

const presentModel = () => sensor.overview.model?.model ?? null;

export async function refresh() {
  if (tickedFor !== JSON.stringify(targets())) [ticked, tickedFor] = [new Set(targets()), JSON.stringify(targets())];
  lesson = await get("lesson");
  draw();
}

export const tick = () => lesson?.status === "running" && refresh();

function draw() {
  byId("syllabus").hidden = lesson !== null && lesson.status !== "failed";
  drawSyllabus();
  fillFor(byId("lesson"), [lesson, presentModel()], () => lesson && { running, ready, failed }[lesson.status]());
}

function drawSyllabus() {
  const [labelled, teachable, stored] = [labelCounts(), teachableCounts(), modelCounts()];
  const names = [...new Set([...labelled.keys(), ...stored.keys()])].sort();
  ticked = new Set(names.filter((name) => ticked.has(name)));
  const tally = (name) => {
    const clipless = (labelled.get(name) ?? 0) - (teachable.get(name) ?? 0);
    const parts = [`${labelled.get(name) ?? 0} labelled`, clipless && `${clipless} with no clip`, stored.has(name) && `${stored.get(name)} in the model`];
    return parts.filter(Boolean).join(", ");
  };
  const row = (name) => h("li", {}, h(
    "label",
    { className: "check" },
    h("input", {
      type: "checkbox", checked: ticked.has(name), disabled: name === BACKGROUND, "aria-label": name,
      onchange: (event) => {
        ticked[event.target.checked ? "add" : "delete"](name);
        drawSyllabus();
      },
    }),
    h("span", { className: "what" }, name),
    h("span", { className: "muted" }, tally(name)),
  ));
  fillFor(byId("types"), [names, names.map(tally), tickedFor], () => names.map(row));

  const count = (name) => Math.max(teachable.get(name) ?? 0, stored.get(name) ?? 0);
  const [least, others] = [sensor.overview.min_passes, names.filter((name) => !ticked.has(name))];
  const scarce = [...ticked].find((name) => count(name) < least);
  const obstacle =
    (!teachable.size && !sensor.overview.clips && "Teaching needs clips, which are turned off.") ||
    (!teachable.size && `Label some passes ${labelled.size ? "that have a clip" : "first"}.`) ||
    (!ticked.size && "Tick at least one type.") ||
    (scarce && `Label more of ${scarce}: it takes ${passes(least)} at least.`) ||
    (others.reduce((sum, name) => sum + count(name), 0) < least && `Label ${passes(least)} or more to ignore, such as ordinary cars.`);
  const isAdding = targets().length > 0 && ticked.size > targets().length && targets().every((name) => ticked.has(name));
  const promoted = isAdding && [...ticked].find((name) => stored.has(name) && !targets().includes(name));
  byId("keep-row").hidden = !isAdding || Boolean(promoted);
  byId("train").disabled = Boolean(obstacle);
  byId("advice").textContent = obstacle ||
    `${promoted ? `The agents have learned to ignore ${promoted}, so all are trained again. ` : ""}Nothing changes until you switch.`;
}

async function act(name, fields) {
  try {
    await post(name, fields);
  } finally {
    changed();
  }
}

const discard = (text) => h("button", { onclick: () => act("discard") }, text);
const failed = () => h("p", { className: "alert" }, `${sentence(lesson.error)}.`);

const running = () => [
  h("p", {}, lesson.task, lesson.total > 0 && h("span", { className: "muted" }, ` ${lesson.done} of ${lesson.total}`)),
  h("progress", { "aria-label": "Training", ...(lesson.total && { value: lesson.done, max: lesson.total }) }),
  h("div", { className: "actions" }, discard("Cancel")),
];

function ready() {
  const { comparison, summary, old_model } = lesson;
  const row = ({ label, is_target, passes: count, old_alerts, new_alerts }) => {
    const gain = old_model ? Math.sign(new_alerts - old_alerts) * (is_target ? 1 : -1) : 0;
    return h("tr", {},
      h("td", {}, label, h("small", {}, is_target ? "should alert" : "should not")),
      old_model && h("td", {}, `${old_alerts} of ${count}`),
      h("td", { className: ["alert", "", "better"][gain + 1] }, `${new_alerts} of ${count}`));
  };
  const isCompared = comparison.tallies.length > 0;
  const notes = [
    isCompared && `Cross-validated in ${comparison.folds} folds: each pass was judged by a model trained without it.`,
    comparison.known_to_old && `The present model trained on ${comparison.known_to_old} of these, so it is judged there by its own ` +
      "held-out scores. Its threshold was set on those, which favours it a little.",
    comparison.left_out && `${passes(comparison.left_out)} could not be read or held out, and ${isCompared ? "are not counted" : "nothing could be compared"}. More labels help.`,
    comparison.kept.length && `Unchanged, bit for bit: ${comparison.kept.join(", ")}.`,
    old_model && !comparison.kept.length && "All agents were trained again.",
    !summary.enough_clutter && `With only ${passes(summary.clutter_passes)} to ignore, the real false-alarm rate may differ a lot; ${summary.clutter_needed} would support it.`,
  ];
  const isOutdated = old_model !== presentModel();
  const switchOver = () => act("switch", { model: summary.model }).then(() => toast("Switched to the new model"));
  return [
    isCompared && h("table", {},
      h("tr", {}, h("th", {}, "Alerts on your passes"), old_model && h("th", {}, "Present"), h("th", {}, "New")),
      comparison.tallies.map(row)),
    ...notes.filter(Boolean).map((text) => h("p", { className: "muted" }, text)),
    isOutdated && h("p", { className: "alert" }, "The model has changed since this comparison. Discard it and train again."),
    h("div", { className: "actions" },
      h("button", { className: "primary", disabled: isOutdated, onclick: switchOver }, "Switch to the new model"), discard("Discard")),
  ];
}

byId("train").onclick = () => act("train", { targets: [...ticked], keep_agents: byId("keep").checked });
