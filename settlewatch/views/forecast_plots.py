"""Plot forecasts, and how past ones did."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure

from settlewatch.domain.arrays import Floats
from settlewatch.forecast.series.backtest import Trials, score
from settlewatch.forecast.series.history import History
from settlewatch.forecast.series_outlook import SeriesOutlook

_MEASURED, _FORECAST, _LIMIT = "#30343a", "#1f6fb5", "#b3261e"
_PAST_HORIZONS = 1.5
_LEAST_SHOWN = 15


@dataclass(frozen=True)
class Panel:
    title: str
    last_ms: int
    zone: tzinfo
    history: History

    def dates(self, day: Floats) -> Floats:
        return date2num(np.datetime64(self.last_ms, "ms")) + day


def draw_forecasts(series: Sequence[tuple[Panel, SeriesOutlook]], path: Path) -> None:
    """For each series, the whole record and then its end, enlarged."""
    figure, rows = _figure(len(series), [2, 3])
    for (panel, ahead), (whole, end) in zip(series, rows, strict=True):
        day = panel.history.day
        recent = min(
            np.searchsorted(day, -_PAST_HORIZONS * ahead.days[-1]), len(day) - _LEAST_SHOWN
        )
        for axes, first in ((whole, 0), (end, max(int(recent), 0))):
            _draw_readings(axes, panel, first)
            _draw_path(axes, panel, ahead)
        whole.set_title(panel.title, loc="left", parse_math=False)
        for (method, value), dashes in zip(ahead.final.items(), ("--", ":"), strict=False):
            whole.axhline(
                value, color="grey", ls=dashes, lw=1, label=f"final, {method.capitalize()}"
            )
        if ahead.final:
            whole.legend(handles=whole.lines[-len(ahead.final) :], fontsize=8)
        low, high = end.get_ylim()
        for value in ahead.arrivals:
            # A far limit would flatten the readings.
            if 2 * low - high <= value <= 2 * high - low:
                end.axhline(value, color=_LIMIT, ls="--", lw=1, label=f"limit {value:g}")
        end.legend(fontsize=8)
    figure.savefig(path, dpi=110)


def draw_backtests(
    series: Sequence[tuple[Panel, Mapping[str, Mapping[str, Trials]]]], path: Path
) -> None:
    """For each series, the first model's longest forecasts, and all models' errors."""
    figure, rows = _figure(len(series), [3, 2])
    for (panel, by_model), (record, errors) in zip(series, rows, strict=True):
        model, by_horizon = next(iter(by_model.items()))
        horizon, trials = list(by_horizon.items())[-1]
        _draw_readings(record, panel, int(trials.origin[0]) * 3 // 4)
        record.errorbar(
            panel.dates(panel.history.day[trials.target]),
            trials.median,
            (trials.median - trials.lower, trials.upper - trials.median),
            fmt="o",
            ms=3,
            elinewidth=0.8,
            color=_FORECAST,
            label=f"{model}, {horizon} ahead, 90 %",
        )
        record.set_title(panel.title, loc="left", parse_math=False)
        record.legend(fontsize=8)
        _draw_errors(errors, panel.history, by_model)
    figure.savefig(path, dpi=110)


def _figure(count: int, widths: list[int]) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(12, 0.4 + 3.4 * count), layout="constrained")
    return figure, figure.subplots(count, 2, width_ratios=widths, squeeze=False)


def _draw_readings(axes: Axes, panel: Panel, first: int) -> None:
    day, value = panel.history.day[first:], panel.history.value[first:]
    style = ".-" if len(day) < 150 else "-"
    axes.plot(panel.dates(day), value, style, color=_MEASURED, lw=0.8, ms=4, label="measured")
    locator = AutoDateLocator(tz=panel.zone, maxticks=8)
    axes.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator, panel.zone))
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.grid(alpha=0.3)


def _draw_path(axes: Axes, panel: Panel, ahead: SeriesOutlook) -> None:
    dates, path = panel.dates(ahead.path_days), ahead.path
    axes.plot(dates, path.median, color=_FORECAST, lw=1.3, label=f"forecast ({path.model})")
    axes.fill_between(
        dates, path.lower, path.upper, color=_FORECAST, alpha=0.2, lw=0, label="90 % interval"
    )


def _draw_errors(
    axes: Axes, history: History, by_model: Mapping[str, Mapping[str, Trials]]
) -> None:
    for (model, by_horizon), marker in zip(by_model.items(), "osD_^v", strict=False):
        ratios = [score(history, trials).ratio for trials in by_horizon.values()]
        axes.plot(list(by_horizon), np.array(ratios, dtype=float), marker=marker, label=model)
    axes.set_ylim(0, min(max(axes.get_ylim()[1], 1.1), 2.5))
    axes.set_ylabel("error / error of the last value")
    axes.grid(alpha=0.3)
    axes.legend(fontsize=8, ncols=2)
