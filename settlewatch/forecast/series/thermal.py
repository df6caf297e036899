"""Forecast movement and temperature apart, where the readings plainly follow the thermometer."""

import numpy as np

from settlewatch.domain.arrays import Floats, Indices
from settlewatch.forecast.series.features import features_at
from settlewatch.forecast.series.history import Grid
from settlewatch.forecast.series.lstm import lstm_quantiles

_LEAST_STEPS = 20
_LAG_STEPS = 3
_LEAST_EXPLAINED = 0.4


def thermal_changes(grid: Grid, origins: Indices) -> Floats | None:
    """Forecast the changes (origins, leads), or return None if temperature explains too little."""
    if grid.temperature is None or len(grid.value) < _LEAST_STEPS:
        return None
    per_degree = _coefficient(grid.value, grid.temperature)
    if not per_degree:
        return None
    thermal = per_degree * grid.temperature
    values = thermal, grid.value - thermal
    parts = [features_at(part, grid.measured, origins, grid.step_days) for part in values]
    return np.sum([lstm_quantiles(part)[0] * part.unit for part in parts], 0)


def _coefficient(value: Floats, temperature: Floats) -> float:
    """Return the movement per degree, from centred changes so that a trend is not a season."""
    moved, warmed = (x[_LAG_STEPS:] - x[:-_LAG_STEPS] for x in (value, temperature))
    moved, warmed = moved - moved.mean(), warmed - warmed.mean()
    shared = float(moved @ warmed)
    if shared**2 <= _LEAST_EXPLAINED * (moved @ moved) * (warmed @ warmed):
        return 0.0
    return shared / float(warmed @ warmed)
