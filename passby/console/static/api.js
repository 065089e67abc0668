// Talking to the console, and what every view knows of the sensor.

/** Take the token out of a link, so that it stays out of sight. It is kept for this host and port alone. */
export function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  localStorage.setItem("token", token);
  history.replaceState(null, "", "#live");
}

async function request(path, options) {
  const headers = { Authorization: `Bearer ${encodeURIComponent(localStorage.getItem("token"))}` };
  const response = await fetch(`api/${path}`, { headers, ...options }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("the console does not answer");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({ error: response.statusText }));
  throw Object.assign(new Error(body.error), { status: response.status });
}

const withQuery = (name, fields) => `${name}?${new URLSearchParams(fields)}`;

export const get = async (name, fields) =>
  (await request(withQuery(name, fields), { signal: AbortSignal.timeout(20_000) })).json();
export const getBlob = async (name, fields, signal) => (await request(withQuery(name, fields), { signal })).blob();
export const post = async (name, fields = {}) =>
  (await request(name, { method: "POST", body: JSON.stringify(fields) })).json();

/** `overview` and `live` are the console's latest answers; `view` is the one on show. */
export const sensor = { overview: null, live: null, view: null };

/** Say that a label or the model has changed, so that the views catch up. */
export const changed = () => dispatchEvent(new Event("sensorchange"));

export const BACKGROUND = "background";

/** How many passes have each label. A Map, as a label may be any text, such as "constructor". */
export const labelCounts = () => new Map(Object.entries(sensor.overview.labels));
export const teachableCounts = () => new Map(Object.entries(sensor.overview.teachable)); // those with a clip
export const modelCounts = () => new Map(Object.entries(sensor.overview.model?.passes ?? {}));
export const targets = () => Object.keys(sensor.overview.model?.priors ?? {});
