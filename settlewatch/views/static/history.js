// The plot card: its tabs, its range, and fetching more detail on a zoom.

import { DAY_MS, fromSiteTime, request, say, settings } from "./common.js";
import { figure } from "./figure.js";

const FIRST_RANGE_DAYS = 365;
const MOST_REST_MS = 30_000;
const CONFIG = {
  responsive: true,
  displaylogo: false,
  showTips: false,
  doubleClick: false,
  modeBarButtons: [["zoom2d", "pan2d", "zoomOut2d", "toImage"]],
};

let library;

/** plotly.js is large, so only a building's page loads it. */
function loadPlotly() {
  return (library ??= new Promise((resolve, reject) => {
    const script = document.createElement("script");
    script.src = "plotly/plotly.min.js";
    script.onload = () => resolve(window.Plotly);
    script.onerror = (error) => {
      library = null;
      reject(error);
    };
    document.head.append(script);
  }));
}

export class HistoryCard {
  constructor(card) {
    this.card = card;
    this.plot = card.querySelector(".plot");
    this.note = card.querySelector(".note");
    this.uncorrected = card.querySelector("input");
    this.path = `api/structures/${encodeURIComponent(card.dataset.structure)}`;
    this.quantity = card.querySelector("[data-plot]").dataset.plot;
    this.days = FIRST_RANGE_DAYS;
    this.zoom = null;
    this.revision = 0;
    this.uncorrected.addEventListener("change", () => this.load());
    card.addEventListener("click", ({ target }) => {
      const { plot, days } = target.dataset;
      if (plot) this.choose({ quantity: plot });
      if (days) this.choose({ days: Number(days), zoom: null });
    });
  }

  /** Called at each refresh of the page; fetches again only when there is something new. */
  follow(readingMs, forecastMs) {
    const version = `${readingMs} ${forecastMs}`;
    this.readingMs = readingMs;
    if (version === this.version || this.loading || Date.now() < this.restUntilMs) return;
    if (this.version && this.zoom && this.zoom[1] < readingMs - DAY_MS) return;
    this.version = version;
    this.load();
  }

  close() {
    this.loading = Symbol();
    window.Plotly?.purge(this.plot);
  }

  choose(choice) {
    Object.assign(this, choice);
    this.revision += 1;
    this.load();
  }

  async load() {
    const loading = (this.loading = Symbol());
    const startedMs = Date.now();
    this.showChoice();
    try {
      const [Plotly, history, events] = await Promise.all([loadPlotly(), ...this.fetchRange()]);
      if (this.loading !== loading) return;
      // A plot that is costly to make, or that moves only by the day, is made less often.
      const restMs = history.resolution === "day" ? MOST_REST_MS : 10 * (Date.now() - startedMs);
      this.restUntilMs = Date.now() + Math.min(restMs, MOST_REST_MS);
      await this.draw(Plotly, history, events);
    } catch (error) {
      if (this.loading !== loading) return;
      console.warn(error);
      this.note.textContent = say("plot.failed");
      this.version = this.restUntilMs = null; // the next refresh tries again
    }
    if (this.loading === loading) this.loading = null;
  }

  fetchRange() {
    const startMs = this.days && (this.readingMs ?? Date.now()) - this.days * DAY_MS;
    const [start_ms, end_ms] = this.zoom ?? [startMs, null];
    const buckets = Math.max(100, Math.round(this.plot.clientWidth / 2));
    const source = this.quantity === "readings" ? "readings" : "history";
    return [
      request(`${this.path}/${source}`, { start_ms, end_ms, buckets }),
      request(`${this.path}/events`, { start_ms, end_ms }),
    ].map(async (response) => (await response).json());
  }

  async draw(Plotly, history, events) {
    const { quantity, zoom } = this;
    const narrow = this.plot.clientWidth < 560;
    const references = JSON.parse(this.card.dataset.references);
    const uncorrected = this.uncorrected.checked;
    const drawn = figure(history, events, { quantity, zoom, narrow, uncorrected, references });
    const first = !this.plot.on;
    const layout = { ...drawn.layout, uirevision: `${this.revision}` };
    await Plotly.react(this.plot, drawn.traces, layout, { ...CONFIG, displayModeBar: narrow ? false : "hover" });
    if (first) {
      this.plot.on("plotly_relayout", (change) => this.zoomed(change));
      this.plot.on("plotly_doubleclick", () => this.choose({ zoom: null }));
    }
    const about = drawn.empty ? "plot.no_data_in_range" : `plot_resolution.${history.resolution}`;
    this.note.textContent = `${say(about)} ${drawn.forecast ? say("plot.forecast_note") : ""}`;
  }

  zoomed(change) {
    if (!Object.keys(change).some((key) => key.startsWith("xaxis.range"))) return;
    const [startMs, endMs] = this.plot.layout.xaxis.range.map(fromSiteTime);
    this.zoom = [startMs, Math.max(endMs, startMs + 1)];
    this.load();
  }

  showChoice() {
    for (const button of this.card.querySelectorAll(".tools button")) {
      const { plot, days } = button.dataset;
      button.ariaPressed = plot ? plot === this.quantity : !this.zoom && Number(days) === this.days;
    }
    this.uncorrected.parentElement.hidden = !settings.plots[this.quantity].uncorrected;
  }
}
