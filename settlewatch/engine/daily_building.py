"""From an assessor to the building that forecasts of its grade and limits start from."""

from dataclasses import replace

import numpy as np

from settlewatch.assess.assessor import Assessor
from settlewatch.criteria import CRITERIA, RATE_CRITERIA
from settlewatch.criteria.criterion import Period
from settlewatch.domain.assessment import LATCHED_FROM, Assessment
from settlewatch.domain.times import DAY_MS
from settlewatch.forecast.daily_building import AHEAD_DAYS, LEAST_DAYS, DailyBuilding, days_needed
from settlewatch.forecast.paths import size_places
from settlewatch.instruments.settlement import SETTLEMENT
from settlewatch.instruments.tilt import TILT

_LEAST_VALUES = 3
_FAILED = "silent", "frozen", "out-of-range"


def daily_building(assessor: Assessor) -> DailyBuilding | None:
    """None without a grade, or without a week of settlement or tilt.

    Other quantities say nothing of how the building as a whole moves, and are taken to stay put.
    """
    now = assessor.latest()
    series = [s for s in assessor.daily_series() if s.quantity in (SETTLEMENT.name, TILT.name)]
    if now.grade is None or max((len(s.value) for s in series), default=0) < _LEAST_VALUES:
        return None
    last_ms = max(each.time_ms[-1] for each in series)
    ages_days = np.array([round((last_ms - each.time_ms[0]) / DAY_MS) for each in series])
    if ages_days.max() < LEAST_DAYS:
        return None
    day = np.arange(1 - days_needed(assessor.structure.conventions), 1)
    read = [(np.array(each.time_ms) - last_ms) / DAY_MS for each in series]
    daily = np.array([np.interp(day, at, s.value) for at, s in zip(read, series, strict=True)])
    if reference_moved := any(fault.cause == "reference-moved" for fault in now.faults):
        rows = [each.quantity == SETTLEMENT.name for each in series]
        daily[rows] -= np.minimum(np.median(daily[rows], axis=0), 0) if any(rows) else 0
    stages, ahead_ms = assessor.rules_ahead(), last_ms + DAY_MS * np.arange(AHEAD_DAYS + 1)
    since_ms, works = map(np.array, zip(*assessor.works_ahead(), strict=True))
    phase = np.maximum(np.searchsorted(since_ms, ahead_ms, "right") - 1, 0)
    building = DailyBuilding(
        series=series,
        daily=daily,
        read=np.array([np.isin(day, at.round().astype(int), kind="table") for at in read]),
        ages_days=ages_days,
        layout=assessor.layout,
        inspections=assessor.inspections,
        failed=frozenset(point.id for point in now.points if point.quality in _FAILED),
        references_mm=assessor.references_mm,
        reference_moved=reference_moved,
        stages=stages,
        stage=np.searchsorted([from_ms or 0 for from_ms, _ in stages[1:]], ahead_ms, "right"),
        works=works[phase],
        days_since_works=np.where(works[phase], 0, (ahead_ms - since_ms[phase]) / DAY_MS),
        grade=now.grade,
    )
    return _with_standing_grades(building, assessor, now)


def _with_standing_grades(
    building: DailyBuilding, assessor: Assessor, now: Assessment
) -> DailyBuilding:
    """Add the grade that each kind of criterion now gives, and the one that no path can lower."""
    findings = [finding for finding in now.findings if finding.grade > 1]
    sizes = size_places(building, building.daily[:, -1:, None]) if findings else ()
    movable = {*RATE_CRITERIA, *(places.criterion for places in sizes)}
    floor, grades = _latched_by_tomorrow(assessor, now), dict[Period, int]()
    for finding in findings:
        if finding.criterion in movable:
            period = CRITERIA[finding.criterion].period
            grades[period] = max(grades.get(period, 1), finding.grade)
        else:
            floor = max(floor, finding.grade)
    return replace(building, floor=floor, grades=grades)


def _latched_by_tomorrow(assessor: Assessor, now: Assessment) -> int:
    """A step counts as a daily rate only at the end of a day, and what it then gives may latch."""
    grade = now.grade
    if assessor.stepping and (rank := assessor.verdicts_if([now.time_ms + DAY_MS], {})[0].rank):
        grade = rank[0]
    return grade if grade and grade >= LATCHED_FROM else 1
