"""Collect the rows that a building's assessments give, and the statistics of its day."""

from datetime import tzinfo
from statistics import median

from msgspec import Struct

from settlewatch.assess.assessor import Assessor
from settlewatch.domain.assessment import Assessment
from settlewatch.domain.journal import Entry
from settlewatch.domain.sweeps import Sweep
from settlewatch.domain.times import day_bounds_ms
from settlewatch.store.base import Row
from settlewatch.store.results.days import day_rows, limit_rows
from settlewatch.store.results.sweeps import assessment_row, point_row
from settlewatch.store.schema import TRIGGER_LEVELS

_DAY_SAMPLES = 96


class DayStatistics(Struct, array_like=True):
    """One quantity through a day: exact extremes, and an even sample for the median."""

    low: float
    high: float
    sample: list[float] = []
    count: int = 0
    stride: int = 1

    def add(self, value: float) -> None:
        if value < self.low:
            self.low = value
        elif value > self.high:
            self.high = value
        if self.count % self.stride == 0:
            self.sample.append(value)
            if len(self.sample) > _DAY_SAMPLES:
                self.sample, self.stride = self.sample[::2], self.stride * 2
        self.count += 1


class Day(Struct, array_like=True):
    start_ms: int
    end_ms: int
    worst_grade: int = 0
    worst_trigger_level: float = -1.0
    points: dict[str, dict[str, DayStatistics]] = {}


class Recorder:
    """Turns one structure's assessments into rows, and keeps the running day."""

    def __init__(self, structure: str, zone: tzinfo, day: Day | None) -> None:
        self.rows: list[Row] = []
        self.day = day
        self._structure, self._zone = structure, zone
        self._last: Assessment | None = None

    def before(self, time_ms: int, assessor: Assessor) -> None:
        """Close the running day if `time_ms` lies beyond it."""
        if self.day is None or time_ms >= self.day.end_ms:
            self.write_day(assessor)
            self.day = Day(*day_bounds_ms(time_ms, self._zone))

    def add(self, assessment: Assessment, cause: Sweep | Entry | None) -> None:
        self.rows.append(assessment_row(assessment))
        if cause is None or self.day is None or assessment.time_ms >= self.day.end_ms:
            return
        self._last = assessment
        self.day.worst_grade = max(self.day.worst_grade, assessment.grade or 0)
        trigger_level = TRIGGER_LEVELS[assessment.trigger]
        self.day.worst_trigger_level = max(self.day.worst_trigger_level, trigger_level)
        if isinstance(cause, Sweep):
            self._add_points(assessment, cause, self.day)

    def _add_points(self, assessment: Assessment, sweep: Sweep, day: Day) -> None:
        for point in assessment.points:
            if point.time_ms == sweep.time_ms:
                statistics = day.points.setdefault(point.id, {})
                for quantity, value in point.values.items():
                    if quantity not in statistics:
                        statistics[quantity] = DayStatistics(value, value)
                    statistics[quantity].add(value)
            elif point.id not in sweep.points:
                continue
            self.rows.append(point_row(self._structure, sweep.time_ms, point))

    def write_day(self, assessor: Assessor) -> None:
        day = self.day
        if day is None or self._last is None:
            return
        points = {
            point: (
                max((each.count for each in statistics.values()), default=0),
                {name: (median(s.sample), s.low, s.high) for name, s in statistics.items()},
            )
            for point, statistics in day.points.items()
        }
        worst = day.worst_grade, day.worst_trigger_level
        self.rows += day_rows(day.start_ms, self._last, points, *worst)
        self.rows += limit_rows(self._structure, day.start_ms, assessor.limits())
        self._last = None
