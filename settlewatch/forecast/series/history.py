"""From readings as they come to the evenly spaced series that the models need."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from settlewatch.domain.arrays import Floats
from settlewatch.domain.errors import InputError

MAX_STEPS = 3072
_IMPOSSIBLE_DEGREES = 500
_DAY = np.timedelta64(86_400_000_000, "us")


@dataclass(frozen=True)
class History:
    """Finite readings in time order; `day` counts from the last one, so it ends at 0."""

    day: Floats
    value: Floats
    temperature: Floats | None = None  # NaN where it was not read
    confirmed: bool = False  # the last value is known to be no spike

    @property
    def span_days(self) -> float:
        return float(-self.day[0])

    @property
    def step_days(self) -> float:
        """The interval at which it is being read now."""
        intervals = np.sort(np.diff(self.day[-10:]))
        usual, longer = intervals[len(intervals) // 2], intervals[len(intervals) * 3 // 4]
        # Where each visit takes a few readings in quick succession, the visits set the step.
        visits = len(intervals) > 4 and longer > 10 * usual
        return min(float(longer if visits else usual), self.span_days / 2)

    def until(self, reading: int) -> History:
        """Return the history as it stood at that reading."""
        end = reading + 1
        temperature = None if self.temperature is None else self.temperature[:end]
        return History(self.day[:end] - self.day[reading], self.value[:end], temperature)


@dataclass(frozen=True)
class Grid:
    """Evenly spaced values, the last of them at `end_day`."""

    step_days: float
    end_day: float
    value: Floats
    measured: Floats  # 1 at a reading, 0 at a step or more from any
    temperature: Floats | None = None


def as_times(times: ArrayLike, name: str) -> np.ndarray:
    array = np.asarray(times)
    try:
        if array.size and array.dtype.kind not in "MOU":
            raise TypeError
        return array.astype("datetime64[us]")
    except TypeError, ValueError:
        raise InputError(f"`{name}` must hold datetime64 times, not {array.dtype}.") from None


def _as_numbers(numbers: ArrayLike, name: str, count: int) -> Floats:
    try:
        array = np.ma.filled(np.asanyarray(numbers, dtype=float), np.nan)
    except TypeError, ValueError:
        raise InputError(f"`{name}` must hold numbers; use NaN for a missing one.") from None
    if array.shape != (count,):
        raise InputError(f"`{name}` has shape {array.shape} for {count} times; give one for each.")
    return array


def days_between(start: np.datetime64, times: np.ndarray) -> Floats:
    return (times - start) / _DAY


def read_history(
    time: ArrayLike, value: ArrayLike, temperature: ArrayLike | None = None
) -> tuple[History, np.datetime64]:
    """Sort, drop what is missing and average repeated times. Also gives the last time."""
    times = as_times(time, "time").ravel()
    values = _as_numbers(value, "value", len(times))
    rows = np.flatnonzero(np.isfinite(values) & ~np.isnat(times))
    if not len(rows):
        raise InputError("There is no reading with both a time and a value to forecast from.")
    rows = rows[np.argsort(times[rows].view(np.int64), kind="stable")]
    last = times[rows[-1]]
    day = days_between(last, times[rows])
    starts = np.flatnonzero(np.diff(day, prepend=-np.inf))
    means = np.add.reduceat(values[rows], starts) / np.diff(starts, append=len(rows))
    if temperature is None:
        return History(day[starts], means), last
    temperatures = _as_numbers(temperature, "temperature", len(times))
    return History(day[starts], means, temperatures[rows[starts]]), last


def with_filled_temperature(history: History) -> History:
    """Fill the temperature's gaps, or drop it if the thermometer mostly failed or is out now."""
    if history.temperature is None:
        return history
    known = np.abs(history.temperature) < _IMPOSSIBLE_DEGREES
    if known.mean() < 0.5 or not known[-3:].any():
        return replace(history, temperature=None)
    filled = np.interp(history.day, history.day[known], history.temperature[known])
    return replace(history, temperature=filled)


def sample(history: History, step_days: float) -> Grid:
    """The values at each step back from the last reading."""
    count = min(int(history.span_days / step_days + 0.3) + 1, MAX_STEPS)
    day = step_days * np.arange(1 - count, 1.0)
    value, temperature = np.interp(day, history.day, history.value), history.temperature
    if temperature is not None:
        temperature = np.interp(day, history.day, temperature)
    return Grid(step_days, 0, value, closeness(history, day, step_days), temperature)


def average(history: History, step_days: float, most: int = MAX_STEPS) -> Grid:
    """The mean over each step, for steps that are longer than the readings' own."""
    count = min(int(history.span_days / step_days + 1e-9), most)
    edges = step_days * np.arange(-count, 1.0)
    first = max(int(np.searchsorted(history.day, edges[0])) - 1, 0)
    day = history.day[first:]
    before = np.clip(np.searchsorted(day, edges) - 1, 0, len(day) - 2)

    def means(value: Floats) -> Floats:
        rest = value[first:] - value[-1]
        area = np.concatenate([[0], np.cumsum(np.diff(day) * (rest[1:] + rest[:-1]))])
        to_edge = (edges - day[before]) * (rest[before] + np.interp(edges, day, rest))
        return value[-1] + np.diff(area[before] + to_edge) / (2 * step_days)

    measured = closeness(history, edges[1:] - step_days / 2, step_days)
    temperature = None if history.temperature is None else means(history.temperature)
    return Grid(step_days, -step_days / 2, means(history.value), measured, temperature)


def closeness(history: History, day: Floats, step_days: float) -> Floats:
    """Return 1 for each day within half a step of a reading, falling to 0 at a whole step."""
    after = np.clip(np.searchsorted(history.day, day), 1, len(history.day) - 1)
    distance = np.minimum(np.abs(history.day[after] - day), np.abs(day - history.day[after - 1]))
    return np.clip(2 - 2 * distance / step_days, 0, 1)
