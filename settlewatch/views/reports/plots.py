"""A report's curves, as SVG. The reader's browser sets the text, so no font is needed here."""

import io
import threading
import warnings
from itertools import cycle

import numpy as np
lazy from matplotlib import rc_context
lazy from matplotlib.axes import Axes
lazy from matplotlib.dates import AutoDateLocator, DateFormatter
lazy from matplotlib.figure import Figure

from settlewatch.domain.times import DAY_MS
from settlewatch.views.history import LimitLine
from settlewatch.views.quantities import PLOTTED
from settlewatch.views.reports.content import Illustrations, PointForecast
from settlewatch.views.thinning import Curve
from settlewatch.views.wording import Wording

COLOURS = ("#2f6fde", "#12a5b8", "#8b5cf6", "#c2569b", "#64748b", "#a0744a", "#5aa9f0")
_MAIN_PLOT = next(iter(PLOTTED))  # is drawn taller
_MARKERS = "osD^Xv*P"
_LIMIT_COLOURS = {"amber": "#d9930a", "grade2": "#d9930a", "grade4": "#8a1049"}
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "settlewatch",  # ids are otherwise random, and no two reports alike
    "text.parse_math": False,
    "font.size": 7.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8593a8",
    "grid.color": "#e7ebf1",
}
_style_lock = threading.Lock()  # matplotlib's settings are global


def svg_of(
    quantity: str, illustrations: Illustrations, forecasts: list[PointForecast], w: Wording
) -> bytes:
    curves = [curve for curve in illustrations.curves if curve.quantity == quantity]
    ahead = {e.point: e for e in forecasts if e.quantity == quantity}
    with _style_lock, rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(figsize=(7.2, 2.5 if quantity == _MAIN_PLOT else 1.7))
        legend_share = min(0.08 + 0.013 * max(len(curve.point) for curve in curves), 0.4)
        axes = figure.add_axes((0.075, 0.13, 0.925 - legend_share, 0.83))
        for curve, colour, marker in zip(curves, cycle(COLOURS), cycle(_MARKERS)):
            _draw_curve(axes, curve, ahead.get(curve.point), colour, marker)
        _draw_limits(axes, [x for x in illustrations.limits if x.quantity == quantity], curves, w)
        first_day, last_day = axes.dataLim.intervalx
        margin_days = max((last_day - first_day) / 50, 3 - (last_day - first_day) / 2)
        axes.set_xlim(first_day - margin_days, last_day + margin_days)
        axes.xaxis.set_major_locator(AutoDateLocator(w.zone, minticks=3, maxticks=8))
        axes.xaxis.set_major_formatter(DateFormatter("%Y-%m-%d", w.zone))
        axes.set_ylabel(w.unit_of(quantity))
        axes.yaxis.set_inverted(PLOTTED[quantity].downward)
        axes.grid(True)
        axes.set_axisbelow(True)
        named = [line for line in axes.get_lines() if line.get_label() == "curve"][:14]
        labels = [curve.point for curve in curves[: len(named)]]
        axes.legend(named, labels, loc="upper left", bbox_to_anchor=(1, 1.04), frameon=False)
        output = io.BytesIO()
        figure.savefig(output, format="svg", metadata=dict.fromkeys(("Date", "Creator")))
    return output.getvalue()


def _draw_curve(
    axes: Axes, curve: Curve, ahead: PointForecast | None, colour: str, marker: str
) -> None:
    days = np.array(curve.time_ms) / DAY_MS  # matplotlib counts days from 1970 too
    value, low, high = (np.array(c, dtype=float) for c in (curve.value, curve.low, curve.high))
    known = np.pad(np.isfinite(value), 1)
    every = 1 if len(value) <= 20 else len(value) // 6
    marked = (np.arange(len(value))[::-1] % every == 0) | ~(known[:-2] | known[2:])
    axes.fill_between(days, low, high, color=colour, alpha=0.18, linewidth=0)
    axes.plot(days, value, c=colour, label="curve", marker=marker, ms=3, markevery=marked, lw=1.1)
    if ahead:
        steps = [s for s in ahead.steps if s.days <= max(7, (days[-1] - days[0]) / 2)]
        at = [days[-1], *(step.time_ms / DAY_MS for step in steps)]
        lower, median, upper = (
            [value[-1], *(getattr(step, name) for step in steps)]
            for name in ("lower", "median", "upper")
        )
        axes.fill_between(at, lower, upper, color=colour, alpha=0.1, linewidth=0)
        axes.plot(at, median, color=colour, linewidth=1, linestyle=(0, (3, 2)))


def _draw_limits(axes: Axes, limits: list[LimitLine], curves: list[Curve], w: Wording) -> None:
    """Those within the plot, and the next one beyond the values."""
    highest = max(value for curve in curves for value in curve.value if value is not None)
    low, high = axes.get_ylim()
    high = max(high, min((x.value for x in limits if x.value > highest), default=high))
    labelled = np.inf
    for value in sorted({x.value for x in limits if low <= x.value <= high}, reverse=True):
        levels = sorted({x.level for x in limits if x.value == value})
        colour = _LIMIT_COLOURS.get(levels[-1], "#d4351c")
        axes.axhline(value, color=colour, linewidth=0.9, linestyle=(0, (6, 3)), zorder=1)
        if labelled - value < (high - low) / 14:
            continue  # its label would run into the last one
        labelled = value
        label = f"{' · '.join(map(w.limit_name, levels))}: {value:.3g}"
        place = axes.get_yaxis_transform()
        axes.text(0.005, value, label, transform=place, va="bottom", fontsize=6.5, color="#39455a")
    axes.set_ylim(low, high + 0.1 * (high - low))
