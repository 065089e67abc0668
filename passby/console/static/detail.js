// One pass: its verdict, its sound and its picture.

import { getBlob, sensor } from "./api.js";
import { byId, sentence, signed } from "./dom.js";
import { isAlert, verdict, when } from "./rows.js";

const PICTURE_DELAY_MS = 150; // skip the passes that the operator only steps over

const [player, picture, caption] = ["player", "picture", "caption"].map(byId);
let shown = null;
let loading = new AbortController();

export const togglePlay = () => (player.paused ? player.play().catch(() => {}) : player.pause());

export function showPass(pass) {
  byId("detail").hidden = !pass;
  if (!pass) return;
  const { event } = pass;
  const model = sensor.overview.model?.model ?? null;
  const facts = [when(event), `${(event.end_s - event.start_s).toFixed(1)} s`];
  if (event.llr !== null) facts.push(`score ${signed(event.llr)}, threshold ${signed(event.threshold)}`);
  Object.assign(byId("detail-title"), { textContent: verdict(event), className: isAlert(event) ? "alert" : "" });
  byId("detail-facts").textContent = facts.join(" · ");
  if (shown === `${event.event_id} ${model}`) return;
  shown = `${event.event_id} ${model}`;
  loading.abort();
  loading = new AbortController();
  load(event, model, loading.signal);
}

async function load({ event_id: id, model: judgedBy }, model, signal) {
  const wasPlaying = !player.paused;
  setSource(player, null);
  player.load();
  picture.classList.add("stale");
  caption.textContent = "";
  try {
    setSource(player, await getBlob("clip", { id }, signal));
    player.hidden = false;
    if (wasPlaying) togglePlay();
    await new Promise((resolve) => setTimeout(resolve, PICTURE_DELAY_MS));
    setSource(picture, await getBlob("picture", { id }, signal));
    picture.classList.remove("stale");
    if (model && model !== judgedBy) caption.textContent = "Drawn as the present model hears it. That model did not judge this pass at the time.";
  } catch (error) {
    if (signal.aborted) return;
    shown = null; // the newest pass's clip may still be on its way to the disk
    setSource(picture, null);
    player.hidden = !player.src;
    caption.textContent = `${sentence(error.message)}.`;
  }
}

function setSource(element, blob) {
  URL.revokeObjectURL(element.src);
  if (blob) element.src = URL.createObjectURL(blob);
  else element.removeAttribute("src");
}
