"""Training rows from the simulated population."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from settlewatch.domain.arrays import Floats, Indices
from settlewatch.forecast.series.features import features_at, later_changes
from settlewatch.forecast.series.history import History, closeness
from settlewatch.forecast.training.population import draw_series

_ORIGINS_PER_SERIES = 12


@dataclass(frozen=True)
class Samples:
    """Kept in half precision: a million rows take under 1 GB."""

    sequence: NDArray[np.float16]
    summary: NDArray[np.float16]
    target: NDArray[np.float16]  # the change at each lead in the features' unit; NaN if unknown


def draw_samples(random: Generator, series: int) -> Samples:
    rows = []
    for _ in range(series):
        history, step_days = draw_series(random)
        for value, measured, origins in _grids(random, history):
            features = features_at(value, measured, origins, step_days)
            target = np.clip(later_changes(value, origins) / features.unit, -50, 50)
            parts = (features.sequence, features.summary, target)
            rows.append([part.astype(np.float16) for part in parts])
    # In no order, so that any leading part is a fair sample.
    order = random.permutation(sum(len(row[0]) for row in rows))
    return Samples(*(np.concatenate(column)[order] for column in zip(*rows, strict=True)))


def _grids(random: Generator, history: History) -> Iterator[tuple[Floats, Floats, Indices]]:
    """Yield grids with origins. Each origin is a reading, so no interpolation reaches past it."""
    count = len(history.day)
    if count < 5:
        return
    readings = np.unique(2 + (count - 3) * random.random(_ORIGINS_PER_SERIES) ** 1.3).astype(int)
    on_steps = not (history.day % 1).any()
    # Readings that fall between steps need a grid for each origin.
    for chosen in [np.unique(readings)] if on_steps else random.choice(readings, (4, 1)):
        anchor = history.day[chosen[0]]
        day = anchor + np.arange(np.ceil(history.day[0] - anchor), 0.5 - anchor)
        origins = np.round(history.day[chosen] - day[0]).astype(int)
        yield np.interp(day, history.day, history.value), closeness(history, day, 1), origins
