"""Daily and yearly cycles, kept only as far as they repeat."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from settlewatch.domain.arrays import Floats, Indices
from settlewatch.forecast.series.history import History, average, closeness

PERIODS_DAYS = (1.0, 365.2422)

_PHASES = 24
_LEAST_CYCLES = 1.2
_MOST_CYCLES = 40
_MOST_HARMONICS = 5
_TIME_CONSTANTS_CYCLES = np.array([2.0, 5.0, 15.0])
_FRACTIONS = np.array([0, 0.3, 0.6, 0.8, 1])
_TABLE_PHASES = np.linspace(0, 1, 193)


@dataclass(frozen=True)
class Cycle:
    period_days: float
    harmonics: NDArray[np.complex128]

    def at(self, day: Floats) -> Floats:
        orders = np.arange(1, len(self.harmonics) + 1)
        table = (np.exp(2j * np.pi * np.outer(_TABLE_PHASES, orders)) @ self.harmonics).real
        turns = day / self.period_days
        return np.interp(turns - np.floor(turns), _TABLE_PHASES, table)


def without_cycles(history: History, ahead: Floats) -> tuple[History, Floats]:
    """The history less its cycles, and their sum on the days `ahead`."""
    future = np.zeros_like(ahead)
    for period_days in PERIODS_DAYS:
        if cycle := find_cycle(history, period_days):
            history = replace(history, value=history.value - cycle.at(history.day))
            future += cycle.at(ahead)
            if history.temperature is not None:
                air = History(history.day, history.temperature)
                if cycle := find_cycle(air, period_days):
                    history = replace(history, temperature=air.value - cycle.at(air.day))
    return history, future


def find_cycle(history: History, period_days: float) -> Cycle | None:
    """Fit the cycle of that period to the changes, so that a trend does not leak in; or None."""
    bin_days = period_days / _PHASES
    bins = min(int(history.span_days / bin_days) - 1, _MOST_CYCLES * _PHASES)
    if bins < _LEAST_CYCLES * _PHASES:
        return None
    recent = history.day[np.searchsorted(history.day, -bins * bin_days) :]
    step_days = float(np.median(np.diff(recent))) if len(recent) > 1 else period_days
    orders = np.arange(1, min(int(period_days / step_days / 3), _MOST_HARMONICS) + 1)
    if not len(orders):
        return None
    grid = average(history, bin_days, bins + 1)
    rows = _by_cycle(len(grid.value) - 1)
    changes = np.diff(grid.value)[rows]
    changes -= np.median(changes, 1, keepdims=True)
    limit = 5 * np.median(np.abs(changes).mean(1))
    read = closeness(
        history, bin_days * (rows + 1 - len(grid.value)).astype(float), max(step_days, bin_days)
    )
    covered = read.mean(1) ** 2
    if limit == 0 or (covered > 0.25).sum() < 2:
        return None
    spectra = np.fft.rfft(np.clip(changes, -limit, limit))[:, orders] * 2 / _PHASES
    repeating = _repeating_part(spectra, covered, float((rows[0] != rows[1]).mean()))
    fraction = _useful_fraction(changes, repeating, covered)
    turn = np.exp(2j * np.pi * orders / _PHASES)
    # Undo the differencing, and the smoothing by the bins and by joining readings with lines.
    gain = (turn - 1) * np.sinc(orders / _PHASES) * np.sinc(orders * step_days / period_days) ** 2
    return Cycle(period_days, fraction * repeating * turn**0.5 / gain) if fraction else None


def _by_cycle(count: int) -> Indices:
    """Indices as (cycles, phases). With under two cycles, the first borrows from the second."""
    cycles = max(count // _PHASES, 2)
    rows = np.arange(count - cycles * _PHASES, count).reshape(cycles, _PHASES)
    return np.where(rows < 0, rows + _PHASES, rows)


def _useful_fraction(changes: Floats, repeating: NDArray[np.complex128], covered: Floats) -> float:
    """How much of the cycle makes the usual recent change smaller.

    Two wet summers with a slide in each are not a cycle in the months between them.
    """
    phases = np.outer(np.arange(_PHASES), np.arange(1, len(repeating) + 1)) / _PHASES
    wave = (np.exp(2j * np.pi * phases) @ repeating).real
    rest = changes[-8:] - _FRACTIONS[:, None, None] * wave
    sizes = np.sqrt(np.abs(rest - np.median(rest, 2, keepdims=True))).mean(2)
    weights = covered[-8:] * 0.75 ** np.arange(sizes.shape[1])[::-1]
    fraction = float(_FRACTIONS[np.argmin(np.log(sizes + 0.05 * sizes.max(0) + 1e-300) @ weights)])
    too_large = np.abs(fraction * wave).mean() > 2 * np.median(np.abs(changes))
    return 0.0 if too_large and len(changes) < 3 else fraction


def _repeating_part(
    spectra: NDArray[np.complex128], covered: Floats, distinct: float
) -> NDArray[np.complex128]:
    """A mean over cycles, with the memory that has predicted best, shrunk by its own error.

    `distinct` is the share of the first cycle that is not borrowed from the second.
    """
    energy = (np.abs(spectra) ** 2).sum(1)
    # A cycle with a large event in it counts for little, and a cycle long past for less.
    reliability = covered / np.maximum(energy / (np.median(energy[-3:]) + 1e-300), 1) + 1e-9
    age = np.arange(len(spectra))[::-1]
    weights = reliability * np.exp(-age / _TIME_CONSTANTS_CYCLES[:, None])
    so_far = (weights[:, :, None] * spectra).cumsum(1) / weights.cumsum(1)[:, :, None]
    errors = np.abs(so_far[:, :-1] - spectra[1:]).sum(2) @ weights[-1, 1:]
    weight = weights[np.argmin(errors)] / weights[np.argmin(errors)].sum()
    mean = weight @ spectra
    spread = weight @ np.abs(spectra - mean) ** 2
    scarcity = (weight @ weight) / max(1 - weight @ weight, 1e-9)  # 1 / (cycles - 1)
    error = spread * scarcity * 2 / (distinct + distinct**2)
    # A few cycles often agree by chance, and most often in their fine detail.
    margin = 1 + 1.5 * scarcity * np.arange(1, len(mean) + 1) ** 2
    return mean * np.maximum(1 - margin * error / (np.abs(mean) ** 2 + 1e-300), 0)
