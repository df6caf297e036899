"""Score a forecaster by rolling origin: it sees only the readings up to each origin."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean, geometric_mean

import numpy as np

from settlewatch.domain.arrays import Floats, Indices
from settlewatch.forecast.series.history import History
from settlewatch.forecast.series.prediction import Forecast, look_ahead

type Forecaster = Callable[[History, Floats], Forecast]

LEAST_READINGS = 6
_USUAL_DAYS = (1, 3, 7, 30, 90, 365)
_FIRST_ORIGIN_SHARE = 0.4


@dataclass(frozen=True)
class Horizon:
    name: str
    targets: Callable[[Floats, int], Indices]  # (days of all readings, origin) -> those scored


@dataclass(frozen=True)
class Trials:
    """Every forecast at one horizon, beside what happened."""

    origin: Indices
    target: Indices
    median: Floats
    lower: Floats
    upper: Floats


@dataclass(frozen=True)
class Score:
    count: int
    error: float  # mean absolute, in the series' unit
    naive_error: float  # of repeating the last value
    ratio: float | None  # of the two; None where the series never changed
    inside_share: float


def readings_ahead(count: int) -> Horizon:
    def targets(day: Floats, origin: int) -> Indices:
        return np.arange(origin + count, min(origin + count + 1, len(day)))

    return Horizon("next reading" if count == 1 else f"{count} readings", targets)


def days_ahead(days: float) -> Horizon:
    """Score the reading nearest that day, if it is off by at most a third of the horizon."""

    def targets(day: Floats, origin: int) -> Indices:
        wanted = day[origin] + days
        after = int(np.searchsorted(day, wanted))
        near = np.arange(after - 1, min(after + 1, len(day)))
        best = near[[np.argmin(np.abs(day[near] - wanted))]]
        return best[np.abs(day[best] - wanted) <= days / 3]

    return Horizon("1 day" if days == 1 else f"{days:g} days", targets)


def usual_horizons(history: History) -> list[Horizon]:
    """The next reading, and up to four times that suit the record's interval and length."""
    step_days = float(np.median(np.diff(history.day)))
    days = [d for d in _USUAL_DAYS if 1.5 * step_days <= d <= history.span_days / 2][:4]
    further = [days_ahead(d) for d in days] or [readings_ahead(6), readings_ahead(12)]
    return [readings_ahead(1), *further]


def spread_origins(readings: int, count: int, least: int = 3) -> Indices:
    """Return up to `count` origins, spread evenly through the last 60 % of a record."""
    first = max(int(_FIRST_ORIGIN_SHARE * readings), least)
    return np.unique(np.linspace(first, readings - 2, min(count, readings)).astype(int))


def backtest(
    history: History, forecaster: Forecaster, horizons: Sequence[Horizon], origins: Indices
) -> dict[str, Trials]:
    """Return the forecasts by horizon, leaving out a horizon with no reading to score."""
    rows: dict[str, list[tuple[np.ndarray, ...]]] = {horizon.name: [] for horizon in horizons}
    for origin in origins.tolist():
        wanted = {horizon.name: horizon.targets(history.day, origin) for horizon in horizons}
        targets = np.unique(np.concatenate(list(wanted.values())))
        forecast = forecaster(history.until(origin), history.day[targets] - history.day[origin])
        for name, chosen in wanted.items():
            at = np.searchsorted(targets, chosen)
            band = forecast.median[at], forecast.lower[at], forecast.upper[at]
            if len(chosen):
                rows[name].append((np.full(len(chosen), origin), chosen, *band))
    return {
        name: Trials(*map(np.concatenate, zip(*parts, strict=True)))
        for name, parts in rows.items()
        if parts
    }


def backtest_models(
    history: History, models: Sequence[str], days: Sequence[float], origin_count: int
) -> dict[str, dict[str, Trials]]:
    """Return the trials by model and horizon. With no `days`, the horizons suit the series."""
    horizons = [days_ahead(day) for day in days] or usual_horizons(history)
    origins = spread_origins(len(history.day), origin_count)
    return {m: backtest(history, partial(look_ahead, model=m), horizons, origins) for m in models}


def overall(scores: Sequence[Score]) -> tuple[float | None, float]:
    """Return the geometric mean of the ratios, and the mean share inside the interval."""
    ratios = [max(each.ratio, 1e-9) for each in scores if each.ratio is not None]
    return geometric_mean(ratios) if ratios else None, fmean(each.inside_share for each in scores)


def score(history: History, trials: Trials) -> Score:
    actual = history.value[trials.target]
    error = float(np.abs(trials.median - actual).mean())
    naive_error = float(np.abs(history.value[trials.origin] - actual).mean())
    inside = float(((trials.lower <= actual) & (actual <= trials.upper)).mean())
    return Score(
        len(actual), error, naive_error, error / naive_error if naive_error else None, inside
    )
