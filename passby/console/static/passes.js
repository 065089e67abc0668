// The list of passes, and labelling them by key or by touch.

import { BACKGROUND, changed, get, labelCounts, modelCounts, post, sensor, targets } from "./api.js";
import { showPass, togglePlay } from "./detail.js";
import { byId, fillFor, h, toast } from "./dom.js";
import { emptyRow, passRow, when } from "./rows.js";

const PAGE = 50;
const MAX_LISTED = 2000;
const SHOWS = { all: "All passes", unlabelled: "Not labelled yet", labelled: "Labelled", alerts: "Alerts", others: "No alert" };

let listed = [];
let chosen = null;
let limit = PAGE;
let filter = JSON.stringify({ show: "all" });
let asked = 0; // an answer to an earlier question is stale
let saving = Promise.resolve(); // labels reach the console in the order of the keys
let unsaved = 0;
let keyed = null; // the labels in the order of their keys

/** Show a pass from another view. */
export function open(pass) {
  chosen = pass;
  location.hash = "passes";
}

export async function refresh() {
  const question = ++asked;
  await saving;
  const listing = await get("passes", { ...JSON.parse(filter), ...dayBounds(), limit });
  if (question !== asked) return;
  listed = listing.passes;
  chosen = listed[chosenIndex()] ?? chosen ?? listed[0];
  byId("more").hidden = !listing.more || limit >= MAX_LISTED;
  updateKeys();
  draw();
}

const chosenIndex = () => listed.findIndex((pass) => pass.event.event_id === chosen?.event.event_id);

function dayBounds() {
  if (!byId("day").value) return {};
  const since = new Date(`${byId("day").value}T00:00`);
  const until = new Date(since);
  until.setDate(since.getDate() + 1);
  return { since: since.toISOString(), until: until.toISOString() };
}

/** A label keeps its key, as fingers learn it. Those no longer in use go at the next visit. */
function updateKeys() {
  const inUse = new Set([...labelCounts().keys(), ...modelCounts().keys()]);
  keyed ??= JSON.parse(localStorage.getItem("keys") ?? "[]").filter((label) => inUse.has(label));
  keyed = [...new Set([...keyed, ...inUse])].filter((label) => label !== BACKGROUND);
  localStorage.setItem("keys", JSON.stringify(keyed));
}

function draw() {
  const options = [
    ...Object.entries(SHOWS).map(([show, text]) => [{ show }, text]),
    ...targets().map((heard) => [{ heard }, `Alerts: ${heard}`]),
    ...[...keyed, BACKGROUND].map((label) => [{ label }, `Labelled: ${label}`]),
  ];
  fillFor(byId("show"), options, () => options.map(([fields, text]) => {
    const value = JSON.stringify(fields);
    return h("option", { value, selected: value === filter }, text);
  }));
  const index = chosenIndex();
  fillFor(byId("pass-rows"), [listed, index], () => listed.length
    ? listed.map((pass, at) => passRow(pass, { isChosen: at === index, onclick: () => pick(pass) }))
    : emptyRow(sensor.overview.has_passes ? "No pass matches." : "Passes will appear here."));
  byId("newer").disabled = index <= 0;
  byId("older").disabled = index + 1 >= listed.length;
  showPass(chosen);
  const button = (label, key) => h(
    "button",
    { "aria-pressed": label === chosen?.label, onclick: () => setLabel(label === chosen.label ? null : label) },
    key <= 9 && h("kbd", { "aria-hidden": true }, key),
    label,
  );
  fillFor(byId("label-keys"), [keyed, chosen?.label], () => [
    ...keyed.map((label, at) => button(label, at + 1)),
    button(BACKGROUND, 0),
  ]);
}

function pick(pass) {
  chosen = pass;
  draw();
  if (byId("detail").getBoundingClientRect().top < 0) byId("detail").scrollIntoView();
}

function move(step) {
  chosen = listed[chosenIndex() + step] ?? chosen;
  draw();
  // Only the list scrolls: on a phone, the page must stay on the labels.
  const [row, scroller] = [byId("pass-rows").children[chosenIndex()], byId("pass-rows").parentElement];
  const [inner, outer] = [row ?? scroller, scroller].map((element) => element.getBoundingClientRect());
  scroller.scrollTop += Math.min(0, inner.top - outer.top) + Math.max(0, inner.bottom - outer.bottom);
  if (chosenIndex() > listed.length - 5 && !byId("more").hidden) showMore();
}

function showMore() {
  limit = Math.min(MAX_LISTED, listed.length + PAGE);
  changed();
}

function setLabel(label) {
  const [pass, before] = [chosen, chosen.label];
  pass.label = label;
  asked++;
  byId("pass-rows").ariaBusy = ++unsaved > 0;
  move(label === null ? 0 : 1);
  saving = saving.then(async () => {
    try {
      pass.label = (await post("label", { id: pass.event.event_id, label })).label;
      toast(label === null ? "Label removed" : `${when(pass.event)} is ${pass.label}`, 1.5);
    } catch (error) {
      Object.assign(pass, { label: before });
      pick(pass);
      toast(`Not saved: ${error.message}`, 7);
    }
    byId("pass-rows").ariaBusy = --unsaved > 0;
    changed();
  });
}

function onKey(event) {
  const isTyping = event.target.matches("input, select, audio");
  if (event.key === "Escape") event.target.blur();
  if (sensor.view !== "passes" || !chosen || isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const labels = [BACKGROUND, ...keyed.slice(0, 9)];
  const once = (act) => () => event.repeat || act(); // a key held down must not label the whole list
  const actions = new Map([
    ...labels.map((label, key) => [String(key), once(() => setLabel(label))]),
    ...["arrowdown", "j"].map((key) => [key, () => move(1)]),
    ...["arrowup", "k"].map((key) => [key, () => move(-1)]),
    ...["delete", "backspace"].map((key) => [key, once(() => setLabel(null))]),
    ["n", () => byId("label-text").focus()],
    [" ", once(togglePlay)],
  ]);
  const action = actions.get(event.key.toLowerCase());
  if (!action) return;
  event.preventDefault();
  event.target.blur(); // or Space would also press the button that was last clicked
  action();
}

function onFilter(event) {
  [filter, limit, chosen, listed] = [byId("show").value, PAGE, null, []];
  asked++;
  if (event.target === byId("show")) event.target.blur();
  changed();
}

addEventListener("keydown", onKey);
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
byId("show").onchange = byId("day").onchange = onFilter;
byId("newer").onclick = () => move(-1);
byId("older").onclick = () => move(1);
byId("more").onclick = showMore;
byId("label-form").onsubmit = (event) => {
  event.preventDefault();
  const input = byId("label-text");
  if (input.value.trim()) setLabel(input.value.trim());
  input.value = "";
  input.blur();
};
