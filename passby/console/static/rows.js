// A pass in words, and as a row of a list.

import { h, signed } from "./dom.js";

export const isAlert = (event) => event.alerted || event.target;

export function verdict(event) {
  if (event.label === null) return "Unclassified";
  if (event.target) return `Alert: ${event.label}`;
  return event.alerted ? "Early alert only" : "Not a target";
}

export function when(event) {
  const time = new Date(event.cpa_time ?? event.time);
  const clock = time.toLocaleTimeString([], { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });
  const isToday = time.toDateString() === new Date().toDateString();
  return isToday ? clock : `${time.toLocaleDateString([], { day: "numeric", month: "short" })} ${clock}`;
}

export function passRow({ event, label }, { isChosen = false, withScore = false, onclick }) {
  return h("li", {}, h(
    "button",
    { className: "row", "aria-current": isChosen, "data-id": event.event_id, onclick },
    h("time", {}, when(event)),
    h("span", { className: `what ${isAlert(event) ? "alert" : ""}` }, verdict(event)),
    label && h("span", { className: "chip" }, label),
    withScore && event.llr !== null && h("span", { className: "muted" }, `score ${signed(event.llr)}`),
  ));
}

export const emptyRow = (text) => h("li", { className: "empty" }, text);
