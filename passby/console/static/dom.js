// Building the page. Strings only ever become text nodes.

export const byId = (id) => document.getElementById(id);

/** An element. Names with a hyphen are attributes, and the others are properties. */
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.includes("-")) element.setAttribute(name, value);
    else element[name] = value;
  }
  return fill(element, ...children);
}

/** Replace an element's children. Lists are flattened, and what is false, null or undefined is left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat().filter((child) => child || child === 0));
  return element;
}

const drawn = new WeakMap();

/** Like `fill`, but only if `data` has changed, so that polling disturbs no click, focus or selection. */
export function fillFor(element, data, build) {
  const key = JSON.stringify(data);
  if (drawn.get(element) !== key) fill(element, build());
  drawn.set(element, key);
}

let toastTimer;

export function toast(text, seconds = 3) {
  Object.assign(byId("toast"), { textContent: text, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (byId("toast").hidden = true), seconds * 1000);
}

export const percent = (share) => `${+(share * 100).toFixed(share < 0.1 ? 1 : 0)}%`;
export const signed = (value) => value.toFixed(1).replace("-", "−");
export const passes = (count) => `${count} ${count === 1 ? "pass" : "passes"}`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
