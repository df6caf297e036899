"""Each model's forecast on one grid, checked against its own past forecasts."""

from dataclasses import dataclass

import numpy as np

from settlewatch.domain.arrays import Floats, Indices
from settlewatch.forecast.series.baselines import BASELINES
from settlewatch.forecast.series.bls import bls_changes
from settlewatch.forecast.series.combination import damped, interval_scale, model_weights, relevance
from settlewatch.forecast.series.features import LEADS, Features, features_at, later_changes
from settlewatch.forecast.series.history import Grid
from settlewatch.forecast.series.lstm import lstm_quantiles
from settlewatch.forecast.series.thermal import thermal_changes

PRIORS = {
    "lstm": 1.0,
    "bls": 0.25,
    "thermal": 1.0,
    "last-value": 0.15,
    "damped-trend": 0.08,
    "straight-line": 0.02,
}
_RECENT_ORIGINS = 16
_OLDER_ORIGINS = 17
_OLDEST_STEPS = 1500
# For a model with no interval of its own, in the features' unit, before calibration.
_DEFAULT_HALF_WIDTH = 2.0


@dataclass(frozen=True)
class Band:
    """The forecast at each of LEADS. `below` and `above` reach from the median to the edges."""

    median: Floats
    below: Floats
    above: Floats
    weights: dict[str, Floats]


def forecast_grid(grid: Grid, model: str) -> Band:
    origins = _origins(grid)
    features = features_at(grid.value, grid.measured, origins, grid.step_days)
    outcomes = later_changes(grid.value, origins) / features.unit
    members, below, above = _members(grid, origins, features, outcomes, model)
    forecasts, counts = np.array(list(members.values())), relevance(origins, outcomes)
    priors = np.array([PRIORS[name] for name in members])
    weights = model_weights(forecasts, outcomes, counts, priors)
    changes = (weights[:, None] * forecasts).sum(0)
    unit = features.unit[-1]
    widening = np.abs(unit) * interval_scale(outcomes - changes, below, above, counts)
    if unit[0] < 0:
        below, above = above, below
    full = changes[-1] * unit
    change = full if model in BASELINES else damped(full, grid.value)
    # Caution about the median must not pull in the edge that the series is moving toward.
    return Band(
        median=grid.value[-1] + change,
        below=below[-1] * widening + np.maximum(change - full, 0),
        above=above[-1] * widening + np.maximum(full - change, 0),
        weights=dict(zip(members, weights, strict=True)),
    )


def _origins(grid: Grid) -> Indices:
    """Readings to forecast from: the latest ones, then ever sparser back in time."""
    last = len(grid.value) - 1
    oldest = np.clip(last, _RECENT_ORIGINS, _OLDEST_STEPS)
    older = np.geomspace(_RECENT_ORIGINS, oldest, _OLDER_ORIGINS).astype(int)
    wanted = last - np.concatenate([np.arange(_RECENT_ORIGINS), older])
    read = np.flatnonzero(grid.measured > 0.7)
    origins = read[np.maximum(np.searchsorted(read, wanted, "right") - 1, 0)]
    return np.union1d(origins[origins >= 2], [last])


def _members(
    grid: Grid, origins: Indices, features: Features, outcomes: Floats, model: str
) -> tuple[dict[str, Floats], Floats, Floats]:
    """Forecasts (origins, leads) and the interval about them, all in the features' unit."""
    members: dict[str, Floats] = {}
    below = above = np.full(outcomes.shape, _DEFAULT_HALF_WIDTH)
    if model in ("auto", "lstm"):
        members["lstm"], below, above = lstm_quantiles(features)
    if model in ("auto", "bls"):
        members["bls"] = bls_changes(features, origins, outcomes)
    if model == "auto" and (thermal := thermal_changes(grid, origins)) is not None:
        members["thermal"] = thermal / features.unit
    for name, line in BASELINES.items():
        if model in ("auto", name):
            members[name] = line.changes(grid.value, origins, LEADS) / features.unit
    return members, below, above
