"""Plot a replay: each quantity, the grade, trigger and alarms over time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from settlewatch.domain.alarms import KINDS, AlarmEvent
from settlewatch.domain.arrays import Floats
from settlewatch.domain.assessment import DataState, SeriesKey, Trigger
from settlewatch.i18n.catalogue import name_of
from settlewatch.instruments import QUANTITIES, Quantity

# From calm to worst, in falling lightness, so that they differ without colour vision.
_COLOURS = ("#cfe8d5", "#f2c14e", "#e2711d", "#8b1a1a")
_UNKNOWN = "#9aa0a6"
_LEVELS: dict[object, int] = {1: 0, 2: 1, 3: 2, 4: 3, "green": 0, "amber": 1, "red": 3}
_LEVELS |= {"good": 0, "degraded": 1}
_LEGEND = ("grade 1, green, good", "grade 2, amber, degraded", "grade 3", "grade 4, red", "unknown")
_MARKERS = {"raised": "^", "worsened": "D", "cleared": "v"}
_STRIPS = ("grade", "trigger", "data")


@dataclass(frozen=True)
class BuildingTimeline:
    title: str
    curves: Mapping[SeriesKey, tuple[Sequence[int], Sequence[float]]]
    states: Sequence[tuple[int, int | None, Trigger, DataState]]  # each from its time on
    events: Sequence[AlarmEvent]
    end_ms: int

    @property
    def quantities(self) -> list[Quantity]:
        measured = {name for _, name in self.curves}
        return [quantity for name, quantity in QUANTITIES.items() if name in measured]


def draw_timeline(buildings: Sequence[BuildingTimeline], zone: tzinfo, path: Path) -> None:
    heights = [*[3] * len(building.quantities) + [2] for building in buildings]
    figure = Figure(figsize=(11, 0.5 + sum(heights)), layout="constrained")
    axes = figure.subplots(len(heights), sharex=True, height_ratios=heights, squeeze=False)[:, 0]
    top = 0
    for building in buildings:
        axes[top].set_title(building.title, loc="left", parse_math=False)
        for row, quantity in enumerate(building.quantities, top):
            _draw_curves(axes[row], building, quantity)
        top += len(building.quantities) + 1
        _draw_states(axes[top - 1], building)
    locator = AutoDateLocator(tz=zone)
    axes[-1].xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator, zone))
    colours = (*_COLOURS, _UNKNOWN)
    handles = [Patch(color=c, label=label) for c, label in zip(colours, _LEGEND, strict=True)]
    marks = [axes[-1].scatter([], [], marker=m, color="k", label=e) for e, m in _MARKERS.items()]
    figure.legend(handles=[*handles, *marks], loc="outside lower center", ncols=8, fontsize=8)
    figure.savefig(path, dpi=110)


def _days(times_ms: Sequence[int]) -> Floats:
    return np.asarray(date2num(np.array(times_ms, dtype="datetime64[ms]")))


def _broken_at_gaps(days: Floats, values: Sequence[float]) -> tuple[Floats, Floats]:
    """A line across a silence would show readings that nobody took."""
    steps = np.diff(days)
    usual = np.maximum(np.roll(steps, 1), np.roll(steps, -1))
    gaps = np.flatnonzero(steps > 6 * usual) + 1
    return np.insert(days, gaps, np.nan), np.insert(np.array(values, float), gaps, np.nan)


def _draw_curves(axes: Axes, building: BuildingTimeline, quantity: Quantity) -> None:
    curves = {point: curve for (point, of), curve in building.curves.items() if of == quantity.name}
    lines = [
        axes.plot(*_broken_at_gaps(_days(times_ms), values), ".-", linewidth=1, markersize=1)[0]
        for times_ms, values in curves.values()
    ]
    axes.set_ylabel(f"{name_of('en', 'quantity', quantity.name)}, {quantity.unit}")
    axes.yaxis.set_inverted(quantity.downward)
    axes.grid(alpha=0.3)
    for text in axes.legend(lines, curves, ncols=8, fontsize=8).get_texts():
        text.set_parse_math(False)


def _draw_states(axes: Axes, building: BuildingTimeline) -> None:
    edges = _days([*(state[0] for state in building.states), building.end_ms])
    spans = list(zip(edges[:-1], np.diff(edges), strict=True))
    for row in range(len(_STRIPS)):
        levels = [_LEVELS.get(state[row + 1]) for state in building.states]
        colours = [_UNKNOWN if level is None else _COLOURS[level] for level in levels]
        axes.broken_barh(spans, (row - 0.4, 0.8), facecolors=colours)
    kinds: list[str] = [kind for kind in KINDS if kind != "system"]
    for name, marker in _MARKERS.items():
        events = [event for event in building.events if event.event == name]
        rows = [len(_STRIPS) + kinds.index(event.kind) for event in events]
        axes.scatter(_days([event.time_ms for event in events]), rows, marker=marker, color="k")
    axes.set_yticks(range(len(_STRIPS) + len(kinds)), [*_STRIPS, *(f"{k} alarm" for k in kinds)])
    axes.set_ylim(len(_STRIPS) + len(kinds) - 0.4, -0.6)
    axes.grid(axis="x", alpha=0.3)
