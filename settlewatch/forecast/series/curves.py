"""The classical curve fits: final settlement, and inverse velocity. None means not applicable.

Days may count from anywhere. Each method is offered only where its own assumptions show in the
readings: the tests for that are this project's choices.
"""

import numpy as np

from settlewatch.domain.arrays import Floats

_LEAST_READINGS = 5
_PERIODS = 10
_LEAST_COMPLETE = {"asaoka": 0.6, "hyperbolic": 0.4}


def final_settlements(day: Floats, value: Floats) -> dict[str, float]:
    """Return the final settlement by each method that is valid since the last change of load."""
    if value[-1] < value[0]:
        return {method: -final for method, final in final_settlements(day, -value).items()}
    start = _last_loading(day, value)
    if start is None:
        return {}
    day, value = day[start:], value[start:]
    finals = {"asaoka": asaoka(day, value), "hyperbolic": hyperbolic(day, value)}
    return {
        method: final
        for method, final in finals.items()
        if final is not None
        and _LEAST_COMPLETE[method] <= (value[-1] - value[0]) / (final - value[0]) <= 1.1
    }


def asaoka(day: Floats, value: Floats) -> float | None:
    """s[n] = b0 + b1 s[n-1] at equal intervals, and the final value is b0 / (1 - b1)."""
    # The plot is often straight only in its later part; creep at the end bends it again.
    for first in (0, len(day) // 3, len(day) // 2):
        if len(day) - first < _LEAST_READINGS:
            break
        _, even = _evenly(day[first:], value[first:], _PERIODS)
        slope, intercept, fit = _line(even[:-1], even[1:])
        late = even[-max(len(even) // 2, 2) :]
        expected = float((intercept + (slope - 1) * late[:-1]).sum())
        keeps_pace = late[-1] - late[0] <= 1.1 * expected + 0.005 * (even[-1] - even[0])
        if 0 < slope < 1 and fit > 0.98 and keeps_pace:
            return intercept / (1 - slope)
    return None


def hyperbolic(day: Floats, value: Floats) -> float | None:
    """t / (s - s0) = a + b t from the first reading, and the final value is s0 + 1 / b."""
    elapsed, moved = day - day[0], value - value[0]
    # Early readings are mostly noise once divided by so little movement.
    usable = moved > 0.25 * max(moved[-1], 0)
    if usable.sum() < 3:
        return None
    slope, intercept, fit = _line(elapsed[usable], elapsed[usable] / moved[usable])
    return float(value[0] + 1 / slope) if slope > 0 and intercept > 0 and fit > 0.95 else None


def inverse_velocity_days(day: Floats, value: Floats) -> float | None:
    """Days from the last reading until 1/v reaches zero (Fukuzono), in sustained acceleration."""
    for count in (60, 30, 15, 8, _LEAST_READINGS):
        days, values = day[-count:], value[-count:]
        if len(days) < _LEAST_READINGS:
            break
        if len(days) > 8:
            days, values = _evenly(days, values, 5)
        moves = np.diff(values) * np.sign(values[-1] - values[0])
        speeds = moves / np.diff(days)
        if (np.diff(speeds) <= 0).any() or speeds[-1] < 1.8 * speeds[0]:
            continue
        if moves.min() <= 6 * scatter(day[-count:], value[-count:]):
            continue
        slope, intercept, fit = _line((days[1:] + days[:-1]) / 2 - day[-1], 1 / speeds)
        if fit > 0.9 and intercept > 0:
            return -intercept / slope
    return None


def scatter(day: Floats, value: Floats) -> float:
    """A reading's standard error, from how far each lies off the cubic through its neighbours."""
    if len(day) < 5:
        return 0.0
    around = np.add.outer(np.arange(2, len(day) - 2), [-2, -1, 1, 2])
    offsets = day[around] - day[2:-2, None]
    gaps = offsets[:, None, :] - offsets[:, :, None] + np.eye(4)
    weights = (offsets.prod(1, keepdims=True) / offsets) / gaps.prod(2)
    residuals = (value[2:-2] - (weights * value[around]).sum(1)) / np.sqrt(1 + (weights**2).sum(1))
    return float(1.48 * np.median(np.abs(residuals)))


def _last_loading(day: Floats, value: Floats) -> int | None:
    """Where the settlement was last at its fastest, if it has been slowing ever since."""
    if len(day) < _LEAST_READINGS:
        return None
    days, values = _evenly(day, value, 2 * _PERIODS)
    moves = np.diff(values)
    noise = scatter(day, value)
    renewed = moves > 1.3 * np.minimum.accumulate(moves).clip(0) + 4 * noise + 0.03 * moves.max()
    renewed[1:] &= np.diff(moves) > 4 * noise
    last = int(np.flatnonzero(renewed)[-1]) if renewed.any() else 0
    peak = last + int(np.argmax(moves[last:] > 0.9 * moves[last:].max()))
    # A load that came within a period is on for certain only at that period's end.
    start = int(np.searchsorted(day, days[peak + (peak > 0)] - 1e-9))
    if len(day) - start < _LEAST_READINGS or value[-1] - value[start] <= 20 * noise:
        return None
    thirds = np.diff(_evenly(day[start:], value[start:], 3)[1])
    slowing = thirds[0] > 1.1 * thirds[1] and thirds[1] > max(1.05 * thirds[2], 0)
    return start if slowing and thirds[2] > -0.05 * thirds[0] else None


def _evenly(day: Floats, value: Floats, periods: int) -> tuple[Floats, Floats]:
    days = np.linspace(day[0], day[-1], min(periods, len(day) - 1) + 1)
    return days, np.interp(days, day, value)


def _line(x: Floats, y: Floats) -> tuple[float, float, float]:
    """Slope, intercept and the share of variance explained."""
    dx, dy = x - x.mean(), y - y.mean()
    if not (dx.any() and dy.any()):
        return 0.0, float(y.mean()), 0.0
    slope = float(dx @ dy / (dx @ dx))
    return slope, float(y.mean() - slope * x.mean()), float(slope * (dx @ dy) / (dy @ dy))
