// Keeps the views up to date, for as long as the page can be seen.

import { get, sensor, takeToken } from "./api.js";
import { byId, sentence, toast } from "./dom.js";
import { drawGuide, drawStatus } from "./guide.js";
import * as live from "./live.js";
import * as passes from "./passes.js";
import * as teach from "./teach.js";
import * as weights from "./weights.js";

const POLL_MS = 400;
const RETRY_MS = 2000;

// A part may have `refresh`, for when passes, labels or the model have changed, and `tick`, for every poll.
const views = new Map([["live", [live]], ["passes", [passes]], ["model", [weights, teach]]]);
let revision = null;
let wake = () => {};

const each = (step) => Promise.all(views.get(sensor.view).map((part) => part[step]?.()));

function showView(isLocked) {
  byId("locked").hidden = !isLocked;
  for (const name of views.keys()) byId(name).hidden = isLocked || name !== sensor.view;
  for (const link of document.querySelectorAll("nav a")) {
    link.setAttribute("aria-current", link.hash === `#${sensor.view}` ? "page" : "false");
  }
}

function catchUp() {
  revision = null;
  wake();
}

function navigate() {
  takeToken();
  const name = location.hash.slice(1);
  sensor.view = views.has(name) ? name : "live";
  byId("player").pause();
  if (sensor.overview) showView(false);
  catchUp();
}

async function poll() {
  sensor.live = await get("live", live.position());
  live.take(sensor.live);
  if (revision !== sensor.live.revision) {
    revision = sensor.live.revision;
    sensor.overview = await get("overview");
    byId("sensor").textContent = sensor.overview.sensor ?? "";
    showView(false);
    await each("refresh");
  }
  drawStatus();
  drawGuide();
  await each("tick");
}

async function keepPolling() {
  for (;;) {
    const woken = new Promise((resolve) => (wake = resolve));
    let pause = POLL_MS;
    try {
      if (!document.hidden) await poll();
    } catch (error) {
      [revision, pause] = [null, RETRY_MS];
      if (error.status === 401) showView(true);
      drawStatus(error);
      drawGuide(error);
    }
    await Promise.race([woken, new Promise((resolve) => setTimeout(resolve, pause))]);
  }
}

addEventListener("hashchange", navigate);
addEventListener("sensorchange", catchUp);
addEventListener("unhandledrejection", ({ reason }) => toast(sentence(reason.message), 7));
document.addEventListener("visibilitychange", catchUp);
navigate();
keepPolling();
