// Settings, words, site time and requests.

export const settings = JSON.parse(document.getElementById("settings").textContent);
export const DAY_MS = 86_400_000;

const TIMEOUT_MS = 15_000;

export function say(key, values = {}) {
  return (settings.words[key] ?? key.split(".").at(-1)).replace(/\{(\w+)\}/g, (_, name) => values[name]);
}

// Swedish writes times as ISO does. Formatting is slow, so each quarter-hour's offset is kept.
const clock = new Intl.DateTimeFormat("sv", { timeZone: settings.zone, dateStyle: "short", timeStyle: "medium" });
const offsets = new Map();

export const asUtc = (text) => Date.parse(`${text.replace(" ", "T")}${text.includes(":") ? "Z" : ""}`);

function offsetMs(timeMs) {
  const quarterMs = Math.floor(timeMs / 900_000) * 900_000;
  if (!offsets.has(quarterMs)) offsets.set(quarterMs, asUtc(clock.format(quarterMs)) - quarterMs);
  return offsets.get(quarterMs);
}

/** The time on the site's clock, as plotly.js takes it: text with no zone. */
export const siteTime = (timeMs) => new Date(timeMs + offsetMs(timeMs)).toISOString().slice(0, -1).replace("T", " ");

export function fromSiteTime(text) {
  const wallMs = asUtc(text);
  return wallMs - offsetMs(wallMs - offsetMs(wallMs));
}

export class Refused extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export async function request(path, parameters = {}, body = null) {
  const given = Object.entries({ ...parameters, lang: settings.language }).filter(([, value]) => value);
  const response = await fetch(`${path}?${new URLSearchParams(given)}`, {
    method: body ? "POST" : "GET",
    headers: { "X-Requested-With": "page", ...(body && { "Content-Type": "application/json" }) },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  if (response.status === 401) location.reload(); // to the sign-in form
  if (response.ok) return response;
  const problem = await response.json().catch(() => null);
  throw new Refused(response.status, problem?.error ?? "");
}
