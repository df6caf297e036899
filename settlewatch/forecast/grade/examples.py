"""Labelled days, and how well a model does on them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.typing import NDArray

from settlewatch.domain.arrays import Floats32, Integers
from settlewatch.forecast.daily_building import GRADES
from settlewatch.forecast.grade.required_rates import HORIZONS_DAYS

UNKNOWN = 0


@dataclass(frozen=True)
class Examples:
    """One entry for each day of each building."""

    sequence: Floats32  # (days, GRADES, STEPS, channels)
    summary: Floats32  # (days, GRADES, values)
    day: Integers  # the local date, as an ordinal
    grade: Integers
    floor: Integers
    coming: Integers  # (days, HORIZONS_DAYS): the grade that was then measured, or UNKNOWN

    def __len__(self) -> int:
        return len(self.day)

    def where(self, wanted: NDArray[np.bool_]) -> Examples:
        return Examples(*(getattr(self, field.name)[wanted] for field in fields(self)))

    def before(self, day: int) -> Examples:
        """What could be known before `day`: later outcomes are left out too."""
        known = self.day[:, None] + HORIZONS_DAYS < day
        return replace(self, coming=self.coming * known).where(self.day + min(HORIZONS_DAYS) < day)

    @property
    def asked(self) -> NDArray[np.bool_]:
        """(days, GRADES, HORIZONS_DAYS): the outcome is known, and was not certain."""
        return (self.floor[:, None] < GRADES)[:, :, None] & (self.coming != UNKNOWN)[:, None]

    @property
    def reached(self) -> NDArray[np.bool_]:
        return self.coming[:, None] >= np.array(GRADES)[:, None]


def join(parts: Sequence[Examples]) -> Examples:
    return Examples(
        *(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(Examples))
    )


@dataclass(frozen=True)
class Score:
    log_loss: float
    rises: int  # days after which the grade was higher at the first horizon
    missed_rises: int
    false_rises: int


def score(examples: Examples, at_least: Floats32) -> Score:
    """`at_least` is from `model.chances`. A rise is expected when it is more likely than not."""
    given = np.where(examples.reached, at_least, 1 - at_least)[examples.asked]
    known = examples.coming[:, 0] != UNKNOWN
    rose = examples.coming[:, 0] > examples.grade
    expected = known & (chance_of_rise(examples, at_least)[:, 0] > 0.5)
    return Score(
        log_loss=float(-np.log(np.maximum(given, 1e-6)).mean()) if given.size else 0.0,
        rises=int(rose.sum()),
        missed_rises=int((rose & ~expected).sum()),
        false_rises=int((expected & ~rose).sum()),
    )


def chance_of_rise(examples: Examples, at_least: Floats32) -> Floats32:
    """(days, HORIZONS_DAYS)"""
    return (at_least * (examples.grade[:, None] < GRADES)[:, :, None]).max(axis=1)
