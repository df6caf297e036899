"""A building as its forecasts see it: a value a day for each series, and the limits ahead."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from settlewatch.config.limits import Conventions
from settlewatch.criteria.criterion import Period
from settlewatch.criteria.geometry import Layout
from settlewatch.criteria.inspections import Inspections
from settlewatch.criteria.limits import Rules
from settlewatch.domain.arrays import Floats, Indices
from settlewatch.domain.assessment import DailySeries

GRADES = (2, 3, 4)
LEAST_DAYS = 7
RECENT_DAYS = 40  # for which the criteria can be worked out in retrospect
AHEAD_DAYS = 365


@dataclass(frozen=True, kw_only=True)
class DailyBuilding:
    series: Sequence[DailySeries]
    daily: Floats  # (series, days), oldest first, with gaps bridged
    read: NDArray[np.bool_]  # (series, days): where a value was measured
    ages_days: Indices  # (series,): since the first value

    layout: Layout
    inspections: Inspections
    failed: frozenset[str]  # the points that are silent or faulty now
    references_mm: Mapping[str, float]  # the settlement of each reference that is trusted
    reference_moved: bool  # so the heave that the gauges have in common is left out

    stages: Sequence[tuple[int | None, Rules]]  # the limits now, and from later times
    # For each day from today to AHEAD_DAYS.
    stage: Indices
    works: NDArray[np.bool_]
    days_since_works: Floats

    grade: int
    floor: int = 1  # the grade that stands whatever the readings do
    grades: Mapping[Period, int] = frozendict()  # the worst that each kind of criterion now gives

    @property
    def conventions(self) -> Conventions:
        return self.layout.structure.conventions

    @property
    def unconfirmed(self) -> Floats:
        """Each series' jump that awaits its re-read."""
        return np.array([each.unconfirmed for each in self.series])

    @property
    def step_days(self) -> float:
        """Between the latest daily values."""
        gaps = np.diff(np.flatnonzero(self.read.any(axis=0))[-8:])
        return float(np.median(gaps)) if len(gaps) else self.read.shape[1]


def days_needed(conventions: Conventions) -> int:
    return max(conventions.slow_days, 2 * conventions.month_days, RECENT_DAYS) + RECENT_DAYS + 1
