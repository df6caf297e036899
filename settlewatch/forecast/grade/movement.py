"""A building's recent movement as one shape and one course, less noisy than any one series."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from settlewatch.domain.arrays import Floats
from settlewatch.forecast.daily_building import RECENT_DAYS, DailyBuilding
from settlewatch.instruments.tilt import TILT

_SHAPE_DAYS = 20
_LEVEL_DAYS = 3
_MM_PER_TILT = 5.0  # a tilt of 1 mm/m is taken to be as large as this settlement
_LEAST_NOISE_MM = 0.01


@dataclass(frozen=True)
class Movement:
    shape: Floats  # (series,): the series that moves most has 1 mm
    course_mm: Floats  # (RECENT_DAYS,): rising, and 0 today
    correction: Floats  # (series,): what takes each series' own noise out of today's value
    noise_mm: float  # of the course
    gauge_noise_mm: float  # of the series that moves most


def movement_of(building: DailyBuilding) -> Movement:
    """The first principal component of the last days, each series weighted by its noise."""
    mm = np.array([_MM_PER_TILT if each.quantity == TILT.name else 1 for each in building.series])
    daily, read = building.daily[:, -RECENT_DAYS:], building.read[:, -RECENT_DAYS:]
    any_read, step_days = np.any(read, axis=0, keepdims=True), building.step_days
    noise = _noise(daily, read) * step_days + _LEAST_NOISE_MM / mm
    noise = np.maximum(noise, 0.5 * np.median(noise * mm) / mm)
    whitened = (daily - daily[:, -1:]) / noise[:, None]
    ages = np.arange(_SHAPE_DAYS, 0, -1)
    recent = whitened[:, -_SHAPE_DAYS - 1 : -1]
    recent = (recent - whitened[:, -2:].mean(axis=1, keepdims=True)) / ages**0.75
    direction = np.linalg.eigh(recent @ recent.T)[1][:, -1]
    direction *= -1 if direction @ recent.sum(axis=1) > 0 else 1
    size_mm = abs(direction * noise * mm).max()
    shape, course_mm = direction * noise / size_mm, direction @ whitened * size_mm
    rest = (daily - np.outer(shape, course_mm))[:, -_LEVEL_DAYS:]
    noise_mm = float(_noise(course_mm[None], any_read)[0]) * step_days + _LEAST_NOISE_MM
    correction, own_mm = rest.mean(axis=1) - daily[:, -1], (noise * mm)[abs(shape * mm).argmax()]
    return Movement(shape, course_mm, correction, noise_mm, float(own_mm))


def _noise(daily: Floats, read: NDArray[np.bool_]) -> Floats:
    """From the kinks at the readings, in which a steady movement cancels."""
    kinks = np.sort(np.where(read[:, 1:-1], abs(np.diff(daily, 2)), np.inf))
    middle = kinks[np.arange(len(kinks)), read[:, 1:-1].sum(axis=1) // 2]
    return np.where(np.isfinite(middle), middle, 0) / 1.65
