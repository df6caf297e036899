// Follows the address, and keeps the view that the server renders up to date.

import { askForAction } from "./actions.js";
import { Refused, request, say, settings, siteTime } from "./common.js";
import { HistoryCard } from "./history.js";

const REFRESH_MS = 3000;
const OUT_OF_DATE_MS = 20_000;
// Words that say all is well.
const CLAIMS = ":is(.chip.normal, .counts .normal, .verdict.normal .what) [data-claim], .row.normal > [data-claim], .no-limit";

const main = document.querySelector("main");
const banner = document.getElementById("lost");
let view; // what the address asks for, and what has been drawn of it
let timer;
let updatedMs = null;

function viewOf(hash) {
  const [name, id, alarm] = hash.split("/").slice(1).map(decodeURIComponent);
  const building = (key) => `view/building/${encodeURIComponent(key)}`;
  if (name === "system" || (name === "alarm" && (!id || id === "_site"))) {
    return { path: "view/system", tab: "#/system", parameters: { alarm } };
  }
  const key = id ?? (name ? null : settings.only);
  return { path: key ? building(key) : "view/buildings", tab: "#/buildings", parameters: { alarm } };
}

function navigate() {
  view?.history?.close();
  try {
    view = viewOf(location.hash);
  } catch {
    view = viewOf("#/buildings"); // a link that was cut off in the middle of a character
  }
  view.drawn = null;
  for (const link of document.querySelectorAll(".top nav a")) {
    link.ariaCurrent = link.hash === view.tab ? "page" : null;
  }
  refresh();
}

async function refresh() {
  clearTimeout(timer);
  const asked = (view.asked = Symbol());
  try {
    const html = await (await request(view.path, view.parameters)).text();
    if (view.asked !== asked) return;
    draw(html);
    showConnected();
  } catch (error) {
    if (view.asked !== asked) return;
    if (error.status === 404) {
      main.textContent = say("page.no_such_page");
      view.drawn = null;
      showConnected();
    } else {
      showLost(error instanceof Refused && error.status === 503 && error.message ? "page.store_down" : "page.lost");
    }
  }
  timer = setTimeout(refresh, REFRESH_MS);
}

/** Replace only the regions that changed, so that typing, zoom and focus stay as they are. */
function draw(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  const regions = [...template.content.querySelectorAll("[data-live]")];
  const drawn = new Map(regions.map((region) => [region.id, region.outerHTML]));
  if (view.drawn) {
    const focused = document.activeElement;
    for (const region of regions.filter(({ id }) => view.drawn.get(id) !== drawn.get(id))) {
      replaceRegion(document.getElementById(region.id), region);
    }
    if (!focused.isConnected) document.getElementById(focused.id)?.focus({ preventScroll: true });
  } else {
    main.replaceChildren(template.content);
    scrollTo(0, 0);
    main.querySelector(".linked")?.scrollIntoView({ block: "center" });
    document.title = `${main.querySelector("h1").textContent} · Settlewatch`;
    const card = document.getElementById("history");
    view.history = card && new HistoryCard(card);
  }
  view.drawn = drawn;
  const { readingMs, forecastMs } = document.getElementById("verdict")?.dataset ?? {};
  view.history?.follow(Number(readingMs) || null, forecastMs);
}

function replaceRegion(old, fresh) {
  const scrolled = [...old.querySelectorAll(".scroll")].map((table) => table.scrollLeft);
  old.replaceWith(fresh);
  fresh.querySelectorAll(".scroll").forEach((table, index) => (table.scrollLeft = scrolled[index] ?? 0));
}

function showConnected() {
  updatedMs = Date.now();
  banner.hidden = true;
  document.body.classList.remove("lost");
}

/** Nothing may go on looking well: each "normal" becomes "unknown" in colour, shape and words. */
function showLost(why) {
  const since = updatedMs ? say("page.last_update", { time: siteTime(updatedMs).slice(0, 19) }) : "";
  banner.textContent = `${say(why)} ${since}`;
  banner.hidden = false;
  document.body.classList.add("lost");
  for (const claim of main.querySelectorAll(CLAIMS)) {
    claim.textContent = claim.matches("p") ? say("building.stale") : say("level.unknown");
  }
  for (const icon of main.querySelectorAll('[href="#i-normal"]')) icon.setAttribute("href", "#i-unknown");
  for (const element of main.querySelectorAll(".normal")) {
    element.classList.replace("normal", "unknown");
    if (element.ariaLabel) element.ariaLabel = say("level.unknown");
  }
  view.drawn?.clear();
}

/** A request that hangs, or a phone that slept, must not leave the old state looking current. */
function checkAge() {
  if (banner.hidden && updatedMs && Date.now() - updatedMs > OUT_OF_DATE_MS) showLost("page.lost");
}

function choose(parameters) {
  Object.assign(view.parameters, parameters);
  refresh();
}

main.addEventListener("input", ({ target }) => {
  if (target.id === "search") choose({ q: target.value });
});
main.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  const { action, level, most } = button?.dataset ?? {};
  if (action) askForAction(button, refresh);
  if (level) choose({ level: view.parameters.level === level ? null : level });
  if (most) choose({ most });
});
document.addEventListener("visibilitychange", () => {
  if (document.hidden) return;
  checkAge();
  refresh();
});
addEventListener("hashchange", navigate);
setInterval(checkAge, 1000);
navigate();
