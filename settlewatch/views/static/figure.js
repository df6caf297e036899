// Turns a history into a plotly.js figure.

import { DAY_MS, say, settings, siteTime } from "./common.js";

// No green, amber or red, which mean states; each point also has a marker of its own.
const COLOURS = ["#2f6fde", "#12a5b8", "#8b5cf6", "#c2569b", "#64748b", "#a0744a", "#5aa9f0"];
const MARKERS = ["circle", "square", "diamond", "triangle-up", "x", "triangle-down", "star", "cross"];
const LIMIT_LEVELS = { amber: "warning", grade2: "warning", red: "danger", grade3: "danger", grade4: "critical" };
const GRADE_LEVELS = [null, "normal", "warning", "danger", "critical"];
const NO_FORECAST_BELOW_MS = 3 * DAY_MS;

const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
// plotly.js reads a little HTML in its labels.
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll("%{", "% {");
const gradeName = (n) => say("grade.number", { n }).replace(/^./, (first) => first.toUpperCase());
const limitName = (level) => (level.startsWith("grade") ? gradeName(level.slice(5)) : say(`limit.${level}`));
// Even numbers, as the marks of events have the third axis.
const axisNumber = (index) => (index ? 2 * index : "");

export function figure(history, events, { quantity, zoom, narrow, uncorrected, references }) {
  const raw = quantity === "readings";
  const plot = settings.plots[quantity];
  const ofReference = (curve) => references.includes(curve.point);
  const gauges = history.curves.filter((c) => raw || !(ofReference(c) && settings.not_of_references.includes(c.quantity)));
  const curves = gauges.filter((c) => Object.hasOwn(plot.curves, c.quantity) && (uncorrected || c.quantity !== plot.uncorrected));
  // The points that settle take the first colours, and keep them in every plot.
  const settling = gauges.filter((c) => settings.first_coloured.includes(c.quantity) && !ofReference(c));
  const points = [...new Set([...settling, ...gauges].map((curve) => curve.point))];
  const style = (point) => {
    const index = points.indexOf(point);
    return { color: COLOURS[index % COLOURS.length], symbol: MARKERS[index % MARKERS.length] };
  };
  const firstMs = Math.min(...curves.map((curve) => curve.time_ms[0]));
  const lastMs = Math.max(...curves.map((curve) => curve.time_ms.at(-1)));
  const spanMs = lastMs - firstMs;
  const outlooks = history.outlooks.filter(
    (o) => o.quantity === quantity && o.origin_ms <= lastMs + DAY_MS && spanMs >= NO_FORECAST_BELOW_MS,
  );
  const aheadMs = outlooks.length ? Math.min(30 * DAY_MS, spanMs / 2) : Math.max(spanMs / 50, 1000);
  const range = zoom ?? (curves.length ? [firstMs, lastMs + aheadMs] : [Date.now() - DAY_MS, Date.now()]);
  const due = outlooks.flatMap((o) => o.steps.filter((step) => step.time_ms <= range[1]));
  const values = curves.flatMap((c) => [...(c.low ?? c.value), ...(c.high ?? [])]).filter((v) => v !== null);
  const limits = history.limits.filter((limit) => limit.quantity === quantity);
  const bounds = boundsOf(values, limits, due.map((step) => step.median));
  const traces = [
    ...curves.filter((c) => c.low && c.quantity === quantity).map((c) => envelope(c, style(c.point))),
    ...outlooks.flatMap((outlook) => forecast(outlook, style(outlook.point), plot.curves[quantity])),
    ...curves.flatMap((curve) => line(curve, style(curve.point), plot.curves[curve.quantity])),
    eventMarks(events),
  ];
  const layout = frame(range, narrow, curves.length);
  layout.yaxis.title = { text: plot.units[0], standoff: 6 };
  if (!raw && curves.length) layout.yaxis.range = plot.downward ? bounds.toReversed() : bounds;
  Object.assign(layout, rightAxes(plot, curves));
  Object.assign(layout, limitLines(limits, bounds, curves));
  layout.shapes.push(...history.grades.map((run) => gradeBand(run, range)).filter(Boolean));
  return { traces, layout, empty: !curves.length, forecast: outlooks.length > 0 };
}

/** An axis for each further unit that is drawn. Each after the first stands clear of the others. */
function rightAxes({ units, curves: styles }, curves) {
  const used = [...new Set(curves.map((curve) => styles[curve.quantity].axis))].filter(Boolean).sort();
  const axis = { overlaying: "y", side: "right", showgrid: false, zeroline: false, automargin: true };
  const suffix = (unit) => (/\p{L}/u.test(unit) ? ` ${unit}` : unit);
  return Object.fromEntries(
    used.map((n, i) => [`yaxis${axisNumber(n)}`, { ...axis, ticksuffix: suffix(units[n]), ...(i && { anchor: "free", autoshift: true }) }]),
  );
}

/** Room for the values, the next limit beyond them and the forecast, but not for all the limits. */
function boundsOf(values, limits, expected) {
  let low = values.reduce((a, b) => Math.min(a, b), Infinity);
  let high = values.reduce((a, b) => Math.max(a, b), -Infinity);
  const levels = limits.map((limit) => limit.value);
  if (-low > Math.max(high, 0) && levels.some((value) => value < low)) {
    low = Math.max(...levels.filter((value) => value < low));
  } else if (levels.some((value) => value > high)) {
    high = Math.min(...levels.filter((value) => value > high));
  }
  [low, high] = [Math.min(low, ...expected), Math.max(high, ...expected)];
  const margin = (high - low) * 0.07 || 1;
  return [low - margin, high + margin];
}

function line(curve, { color, symbol }, { main, component, dash, axis, decimals }) {
  const suffix = component ?? (main ? "" : say("plot.uncorrected").toLowerCase());
  const trace = {
    name: plain(`${curve.point} ${suffix}`.trim()),
    uid: `${curve.quantity}-${[...curve.point].map((c) => c.codePointAt(0)).join("-")}`,
    legendgroup: component ? `${curve.point} ${component}` : curve.point,
    showlegend: main || Boolean(component),
    x: curve.time_ms.map(siteTime),
    y: curve.value,
    yaxis: `y${axisNumber(axis)}`,
    mode: main ? "lines+markers" : "lines",
    line: { color, width: main ? 1.8 : 1, dash: main ? "solid" : dash },
    marker: { color, symbol, size: 6, maxdisplayed: curve.value.length > 40 ? 6 : 0 },
    yhoverformat: `.${decimals}f`,
  };
  // A value between two silences has no line to show it.
  const alone = (_, i) => trace.y[i] !== null && trace.y[i - 1] == null && trace.y[i + 1] == null;
  const [x, y] = [trace.x.filter(alone), trace.y.filter(alone)];
  const { legendgroup, yaxis } = trace;
  const dots = { x, y, legendgroup, yaxis, mode: "markers", marker: { color, symbol }, showlegend: false, hoverinfo: "skip" };
  return x.length ? [trace, dots] : [trace];
}

function band(timesMs, lower, upper) {
  const x = timesMs.map(siteTime);
  return { x: [...x, ...x.toReversed(), null], y: [...upper, ...lower.toReversed(), null] };
}

function shaded(bands, point, fillcolor) {
  const [x, y] = [bands.flatMap((b) => b.x), bands.flatMap((b) => b.y)];
  return { x, y, fill: "toself", fillcolor, mode: "none", legendgroup: point, showlegend: false, hoverinfo: "skip" };
}

/** One shape for each run of days, so that a silence stays empty. */
function envelope(curve, { color }) {
  const breaks = [-1, ...curve.value.flatMap((value, i) => (value === null ? [i] : [])), curve.value.length];
  const runs = breaks.slice(1).map((end, i) => [curve.time_ms, curve.low, curve.high].map((a) => a.slice(breaks[i] + 1, end)));
  return shaded(runs.map((run) => band(...run)), curve.point, `${color}38`);
}

function forecast(outlook, { color }, { decimals }) {
  const path = (key) => [outlook.origin_value, ...outlook.steps.map((step) => step[key])];
  const timesMs = [outlook.origin_ms, ...outlook.steps.map((step) => step.time_ms)];
  const median = {
    name: plain(`${outlook.point} ${say("forecast.title").toLowerCase()}`),
    legendgroup: outlook.point,
    showlegend: false,
    x: timesMs.map(siteTime),
    y: path("median"),
    mode: "lines",
    line: { color, width: 1.5, dash: "5px,4px" },
    yhoverformat: `.${decimals}f`,
  };
  return [shaded([band(timesMs, path("lower"), path("upper"))], outlook.point, `${color}1a`), median];
}

function eventMarks({ alarms, entries }) {
  const short = (text) => plain(text.length > 70 ? `${text.slice(0, 70)}…` : text);
  const marks = [
    ...alarms.map((a) => [a.time_ms, "triangle-down", `${say(`alarm_kind.${a.kind}`)} · ${say(`alarm_event.${a.event}`)} ${a.points.join(", ")}`]),
    ...entries.filter((e) => !e.alarm).map((e) => [e.time_ms, "square-open", `${say(`action.${e.action}`)} ${e.comment ?? ""}`]),
  ];
  return {
    name: say("log.title"),
    x: marks.map(([timeMs]) => siteTime(timeMs)),
    y: marks.map(() => 0.5),
    yaxis: "y3",
    text: marks.map(([, , text]) => short(text)),
    mode: "markers",
    marker: { color: colour("ink"), size: 8, symbol: marks.map(([, symbol]) => symbol) },
    hovertemplate: "%{text}<extra></extra>",
    showlegend: false,
  };
}

function limitLines(limits, [low, high], curves) {
  const pointCount = new Set(curves.map((curve) => curve.point)).size;
  const byValue = new Map();
  for (const limit of limits.filter(({ value }) => low <= value && value <= high)) {
    byValue.set(limit.value, [...(byValue.get(limit.value) ?? []), limit]);
  }
  const name = ({ level, points }) => `${limitName(level)}${points.length < pointCount ? ` (${points.join(", ")})` : ""}`;
  const shapes = [];
  const annotations = [];
  let labelled = Infinity;
  for (const [y, same] of [...byValue].sort(([a], [b]) => b - a)) {
    const color = colour(LIMIT_LEVELS[same.at(-1).level]);
    shapes.push({ type: "line", xref: "paper", x0: 0, x1: 1, y0: y, y1: y, line: { color, width: 1.4, dash: "9px,4px" } });
    if (labelled - y < (high - low) / 20) continue; // its label would run into the last one
    labelled = y;
    const text = plain(`${same.map(name).join(" · ")}: ${Number(y.toPrecision(3))}`);
    annotations.push({ text, xref: "paper", x: 0, xanchor: "left", y, yanchor: "bottom", showarrow: false, font: { size: 11 } });
  }
  return { shapes, annotations };
}

/** The grade is told by the band's number as well as by its colour. */
function gradeBand({ start_ms, end_ms, grade }, [fromMs, toMs]) {
  const [x0, x1] = [Math.max(start_ms, fromMs), Math.min(end_ms, toMs)];
  if (x1 <= x0) return null;
  const text = x1 - x0 > (toMs - fromMs) / 6 ? gradeName(grade) : x1 - x0 > (toMs - fromMs) / 40 ? `${grade}` : "";
  return {
    type: "rect", yref: "paper", x0: siteTime(x0), x1: siteTime(x1), y0: 0, y1: 0.05,
    fillcolor: grade === 1 ? colour("line") : colour(GRADE_LEVELS[grade]),
    line: { width: 0 },
    label: { text, font: { size: 10, color: [null, colour("soft"), "#2b1d00"][grade] ?? "#fff" } },
  };
}

function frame(range, narrow, curveCount) {
  const axis = { gridcolor: colour("floor"), zerolinecolor: colour("line"), automargin: true, ticklabelstandoff: 5 };
  return {
    margin: { l: 10, r: 10, t: 10, b: 10 },
    paper_bgcolor: colour("card"),
    plot_bgcolor: colour("card"),
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: colour("soft") },
    hovermode: curveCount > 14 ? "closest" : "x unified",
    showlegend: true,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", tracegroupgap: 0, traceorder: "normal", font: { color: colour("ink") } },
    xaxis: {
      ...axis,
      type: "date",
      range: range.map(siteTime),
      nticks: narrow ? 4 : 8,
      hoverformat: "%Y-%m-%d %H:%M",
      tickformatstops: [
        { dtickrange: [null, 59_999], value: "%H:%M:%S\n%Y-%m-%d" },
        { dtickrange: [60_000, DAY_MS - 1], value: "%H:%M\n%Y-%m-%d" },
        { dtickrange: [DAY_MS, 27 * DAY_MS], value: "%m-%d\n%Y" },
        { dtickrange: [27 * DAY_MS, null], value: "%Y-%m" },
      ],
      anchor: "free",
      position: 0,
    },
    // On a phone a drag up or down is left to scroll the page.
    yaxis: { ...axis, domain: [0.11, 1], fixedrange: narrow },
    yaxis3: { domain: [0.055, 0.105], range: [0, 1], visible: false, fixedrange: true },
  };
}
