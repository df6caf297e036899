"""A building on one day: its daily values, and what each criterion makes of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from settlewatch.config.limits import Conventions
from settlewatch.domain.arrays import Floats, Indices
from settlewatch.domain.assessment import Trigger

GRADES = (2, 3, 4)
TRIGGERS: tuple[Trigger, ...] = ("amber", "red")
LEAST_DAYS = 7
RECENT_DAYS = 40  # for which the criteria can be worked out in retrospect
AHEAD_DAYS = 365

# What a criterion takes from a quantity: its size, or its change over a day, over each day of a
# run, over the slow period, or in each of two months.
type Span = Literal["size", "day", "run", "slow", "months"]


@dataclass(frozen=True)
class Place:
    criterion: str
    points: tuple[str, ...]
    unit: str


@dataclass(frozen=True)
class Places:
    """Quantities that are judged alike, each a weighted sum of the tracks plus an offset."""

    names: list[Place]
    weights: Floats  # (places, tracks)
    offsets: Floats  # (places,)
    margins: Floats  # (places,): taken off a change before it is judged
    doubts: Floats  # (places,): a smaller change is put down to the weather
    ages_days: Floats  # (places,): since the first value
    # (stages, free or capped, GRADES and TRIGGERS, places); infinite where there is none
    limits: Floats
    capped: NDArray[np.bool_]  # on each day from today to AHEAD_DAYS, by the state of the works
    stage: Indices  # on each of those days
    from_ms: Sequence[int | None]  # (stages,): None for the present one

    def only(self, row: int) -> Places:
        one = slice(row, row + 1)
        columns = "names", "weights", "offsets", "margins", "doubts", "ages_days"
        parts = {name: getattr(self, name)[one] for name in columns}
        return replace(self, limits=self.limits[..., one], **parts)


@dataclass(frozen=True)
class Situation:
    tracks: list[tuple[str, str]]  # point and quantity
    daily: Floats  # (tracks, days), oldest first, with gaps bridged
    read: NDArray[np.bool_]  # (tracks, days): where a value was measured
    lost: NDArray[np.bool_]  # (tracks,): silent or faulty now
    unconfirmed: Floats  # (tracks,): a jump that awaits its re-read
    surveyed: bool  # read so seldom that a rate counts only after the next reading
    age_days: int  # since the first value
    places: dict[Span, Places]
    conventions: Conventions
    grade: int
    floor: int  # the grade that stands whatever the readings do
    grades: dict[Span, int]  # the worst that each kind of criterion now gives
    reference_moved: bool  # so the heave that the gauges have in common is left out

    @property
    def step_days(self) -> float:
        """Between the latest daily values."""
        gaps = np.diff(np.flatnonzero(self.read.any(axis=0))[-8:])
        return float(np.median(gaps)) if len(gaps) else self.read.shape[1]


def days_needed(conventions: Conventions) -> int:
    return max(conventions.slow_days, 2 * conventions.month_days, RECENT_DAYS) + RECENT_DAYS + 1
