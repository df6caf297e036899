"""From readings to a forecast at any times: the public `predict`."""

from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from settlewatch.domain.arrays import Floats
from settlewatch.domain.errors import InputError
from settlewatch.forecast.series.baselines import BASELINES
from settlewatch.forecast.series.cycles import without_cycles
from settlewatch.forecast.series.features import LEADS
from settlewatch.forecast.series.history import (
    Grid,
    History,
    as_times,
    average,
    days_between,
    read_history,
    sample,
    with_filled_temperature,
)
from settlewatch.forecast.series.jumps import without_jumps
from settlewatch.forecast.series.models import forecast_grid

MODELS = ("auto", "bls", "lstm", *BASELINES)
LEAST_FOR_LEARNED = 4

_COARSER = 16
_LEAST_COARSE_STEPS = 24
# Training saw few forecasts that reach further than this many lengths of the record.
_MOST_SPANS = 4
_T_95_ONE_DEGREE = 6.31


@dataclass(frozen=True)
class Forecast:
    """Arrays like `at`. Nine readings in ten should fall from `lower` to `upper`."""

    median: Floats
    lower: Floats
    upper: Floats
    model: str  # the one that was used: a very short record gets "last-value"
    weights: dict[str, Floats] = field(default_factory=dict)  # each member's weight, like `at`


def predict(
    time: ArrayLike,
    value: ArrayLike,
    at: ArrayLike,
    temperature: ArrayLike | None = None,
    model: str = "auto",
) -> Forecast:
    """Forecast `value` at the times `at`, by one of MODELS.

    Readings may be irregular, unsorted, repeated or NaN. A time up to the last reading gets the
    readings, interpolated. The forecast for a time does not depend on what else is asked for.
    """
    check_model(model)
    history, last = read_history(time, value, temperature)
    return look_ahead(history, days_between(last, as_times(at, "at")), model)


def check_model(model: str) -> None:
    if model not in MODELS:
        raise InputError(f"There is no model {model!r}. Choose from {', '.join(MODELS)}.")


def look_ahead(history: History, day: Floats, model: str = "auto") -> Forecast:
    """`predict`, with `day` counted from the last reading."""
    ahead = np.maximum(np.nan_to_num(day), 0).ravel()
    measured, jump = np.interp(day, history.day, history.value), 0.0
    if model not in BASELINES:
        history, jump = without_jumps(history)
        model = model if len(history.day) >= LEAST_FOR_LEARNED else "last-value"
    last, size = history.value[-1], float(np.ptp(history.value))
    if len(history.day) < 3 or size == 0:
        size, change = 1.0, _trivial_change(history, ahead, model)
    else:
        # On matrices this small, more threads only spin, at several times the CPU.
        with _thread_pools().limit(limits=1, user_api="blas"):
            change = _change(replace(history, value=(history.value - last) / size), ahead, model)
    edges = (change.median, 0), (change.lower, min(jump, 0)), (change.upper, max(jump, 0))
    median, lower, upper = (
        np.where(day > 0, last + size * part.reshape(day.shape) + more, measured)
        for part, more in edges
    )
    weights = {name: weight.reshape(day.shape) for name, weight in change.weights.items()}
    return Forecast(median, lower, upper, model, weights)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def _trivial_change(history: History, ahead: Floats, model: str) -> Forecast:
    """Forecast the change from one or two readings, or of a series that has never changed."""
    median, half_width = np.zeros_like(ahead), np.zeros_like(ahead)
    if len(history.day) == 2 and np.ptp(history.value):
        steps = ahead / history.span_days
        half_width = _T_95_ONE_DEGREE * np.ptp(history.value) * np.maximum(steps, 1)
        if model in BASELINES:
            median = BASELINES[model].changes(history.value, np.array([1]), steps)[0]
    elif len(history.day) <= 2:
        # Nothing is known of how it moves, and an interval of no width would claim certainty.
        half_width = max(abs(history.value[-1]), 1) * np.sqrt(1 + ahead)
    return Forecast(median, median - half_width, median + half_width, model)


def _change(history: History, ahead: Floats, model: str) -> Forecast:
    seasonal = np.zeros_like(ahead)
    if model not in BASELINES:
        history, seasonal = without_cycles(with_filled_temperature(history), ahead)
    grids = _grids(history, float(ahead.max(initial=0)))
    day, (median, below, above), weights = _knots(grids, model)
    median = seasonal + _extend(ahead, day, median)
    if model in BASELINES:
        value, steps = grids[0].value, ahead / grids[0].step_days
        median = BASELINES[model].changes(value, np.array([len(value) - 1]), steps)[0]
    growth = np.maximum(ahead / day[-1], 1)
    below, above = (np.interp(ahead, day, half_width) * growth for half_width in (below, above))
    member_weights = {name: np.interp(ahead, day, weight) for name, weight in weights.items()}
    return Forecast(median, median - below, median + above, model, member_weights)


def _grids(history: History, furthest_day: float) -> list[Grid]:
    """Return a grid at the readings' interval and, for dense ones, means over longer steps."""
    grids = [sample(history, history.step_days)]
    while _knot_days(grids[-1])[-1] < min(furthest_day, history.span_days):
        step_days = min(_COARSER * grids[-1].step_days, history.span_days / _LEAST_COARSE_STEPS)
        if step_days < 2 * grids[-1].step_days:
            break
        grids.append(average(history, step_days))
    return grids


def _knot_days(grid: Grid) -> Floats:
    """The days of the leads that this grid has enough readings to speak for."""
    readings = max(grid.measured.sum(), 3)
    return grid.end_day + grid.step_days * LEADS[_MOST_SPANS * readings >= LEADS]


def _knots(grids: list[Grid], model: str) -> tuple[Floats, Floats, dict[str, Floats]]:
    """Return days from 0, with the median, its distances to the edges and the members' weights."""
    day, columns, by_knot = np.zeros(1), [], []
    for grid in grids:
        band = forecast_grid(grid, model)
        days = _knot_days(grid)
        used = np.flatnonzero(days > day[-1])
        day = np.concatenate([day, days[used]])
        columns.append(np.array([band.median, band.below, band.above])[:, used])
        by_knot += [{name: weight[lead] for name, weight in band.weights.items()} for lead in used]
    # Just after the last reading the level is that reading's, and the scatter is already whole.
    table = np.hstack([[[grids[0].value[-1]], *columns[0][1:, :1]], *columns])
    table[1:] = np.maximum.accumulate(table[1:], 1)
    names = {**knot for knot in by_knot}
    return day, table, {n: np.array([k.get(n, 0) for k in (by_knot[0], *by_knot)]) for n in names}


def _extend(ahead: Floats, day: Floats, median: Floats) -> Floats:
    """Interpolate the median; past the last knot, let its slope decay as a hyperbola's does."""
    slope = (median[-1] - median[-3]) / (day[-1] - day[-3])
    beyond = np.maximum(ahead - day[-1], 0)
    return np.interp(ahead, day, median) + slope * beyond / (1 + beyond / day[-1])
