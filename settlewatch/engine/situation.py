"""From an assessor to what looks ahead for a whole building: daily values, and limits on them."""

from collections import defaultdict
from collections.abc import Sequence
from math import inf

import numpy as np
from numpy.typing import NDArray

from settlewatch.assess.assessor import Assessor
from settlewatch.assess.criteria import UNITS, Rule
from settlewatch.assess.judge import LATCHED_FROM
from settlewatch.assess.sums import Sum, lost_points, sums_of
from settlewatch.assess.tracks import SETTLEMENT, TILT
from settlewatch.domain.arrays import Indices
from settlewatch.domain.assessment import TRIGGER_RANK, Assessment, Track
from settlewatch.domain.times import DAY_MS
from settlewatch.forecast.situation import (
    AHEAD_DAYS,
    GRADES,
    LEAST_DAYS,
    TRIGGERS,
    Place,
    Places,
    Situation,
    Span,
    days_needed,
)

# The other criteria rest on inspections or on cracks, and are taken to stay as they are.
_SPANS: dict[str, Span] = {
    **dict.fromkeys(("settlement", "slope", "sagging", "hogging"), "size"),
    **dict.fromkeys(("tilt_change", "total_tilt"), "size"),
    "daily_rate": "day",
    "sustained_rate": "run",
    "tilt_rate": "run",
    "slow_rate": "slow",
    "monthly_rate": "months",
    "tilt_growth": "months",
}
# The worst grade of a monthly rate during works, and of daily rates without them.
_CAPS = {"monthly_rate": 2, "daily_rate": 1, "sustained_rate": 1}
_LEAST_VALUES = 3


def latest(assessor: Assessor) -> Assessment:
    """The state at the last usable reading."""
    return assessor.at(assessor.at(0).reading_ms or 0)


def situation_of(assessor: Assessor, now: Assessment) -> Situation | None:
    """None without a grade, or without a week of settlement or tilt."""
    tracks = [track for track in assessor.tracks() if track.quantity in (SETTLEMENT, TILT)]
    if now.grade is None or max((len(t.value) for t in tracks), default=0) < _LEAST_VALUES:
        return None
    last_ms = max(track.time_ms[-1] for track in tracks)
    age_days = round((last_ms - min(track.time_ms[0] for track in tracks)) / DAY_MS)
    if age_days < LEAST_DAYS:
        return None
    conventions = assessor.structure.conventions
    day = np.arange(1 - days_needed(conventions), 1)
    read = [(np.array(track.time_ms) - last_ms) / DAY_MS for track in tracks]
    daily = np.array([np.interp(day, at, t.value) for at, t in zip(read, tracks, strict=True)])
    if reference_moved := any(fault.cause == "reference-moved" for fault in now.faults):
        rows = [track.quantity == SETTLEMENT for track in tracks]
        daily[rows] -= np.minimum(np.median(daily[rows], axis=0), 0) if any(rows) else 0
    grades: dict[Span, int] = {}
    floor = now.grade if now.grade >= LATCHED_FROM else 1
    for finding in now.findings:
        if span := _SPANS.get(finding.criterion):
            grades[span] = max(grades.get(span, 1), finding.grade)
        else:
            floor = max(floor, finding.grade)
    sums, lost = sums_of(assessor.structure, now, tracks, daily[:, -1]), lost_points(now)
    return Situation(
        tracks=[(track.point, track.quantity) for track in tracks],
        daily=daily,
        read=np.array([np.isin(day, at.round().astype(int), kind="table") for at in read]),
        lost=np.array([track.point in lost for track in tracks]),
        unconfirmed=np.array([track.unconfirmed for track in tracks]),
        surveyed=all(track.surveyed for track in tracks),
        age_days=age_days,
        places=_with_limits(assessor, sums, tracks, last_ms),
        conventions=conventions,
        grade=now.grade,
        floor=floor,
        grades=grades,
        reference_moved=reference_moved,
    )


def _with_limits(
    assessor: Assessor, sums: Sequence[Sum], tracks: Sequence[Track], time_ms: int
) -> dict[Span, Places]:
    allowances = {track.point: track.allowances for track in tracks}
    ages_days = np.array([round((time_ms - track.time_ms[0]) / DAY_MS) for track in tracks])
    from_ms, stages = zip(*assessor.rules_ahead(), strict=True)
    rows = defaultdict(list)
    for criterion, points, weights, offset in sums:
        if any(rules := [each.at(criterion, points) for each in stages]):
            margin, doubt = allowances.get(points[0], {}).get(criterion, (0.0, 0.0))
            tops = 4, _CAPS.get(criterion, 4)
            limits = [[_limits(rule, top) for top in tops] for rule in rules]
            name = Place(criterion, points, UNITS[criterion])
            age_days = ages_days[abs(weights).argmax()]
            rows[_SPANS[criterion]].append((name, weights, offset, margin, doubt, age_days, limits))
    day_ms = time_ms + DAY_MS * np.arange(AHEAD_DAYS + 1)
    works, lately = _works(assessor, day_ms)
    stage = np.searchsorted(from_ms[1:], day_ms, "right")
    places = {}
    for span, found in rows.items():
        names, *columns = zip(*found, strict=True)
        weights, offsets, margins, doubts, ages, table = map(np.array, columns)
        table, capped = np.moveaxis(table, 0, -1), lately if span == "months" else ~works
        places[span] = Places(
            list(names), weights, offsets, margins, doubts, ages, table, capped, stage, from_ms
        )
    return places


def _limits(rule: Rule | None, top: int) -> list[float]:
    """The least value that gives each of GRADES or a worse one, and each of TRIGGERS."""
    if rule is None:
        return [inf] * (len(GRADES) + len(TRIGGERS))
    grades = [(min(grade, top), threshold.value) for grade, threshold in rule.grades]
    triggers = {rank: threshold.value for rank, threshold in rule.triggers}
    return [
        *(min([x for grade, x in grades if grade >= level], default=inf) for level in GRADES),
        *(triggers.get(TRIGGER_RANK[trigger], inf) for trigger in TRIGGERS),
    ]


def _works(assessor: Assessor, day_ms: Indices) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """For each day ahead: whether works are on, and whether they were in the last two months."""
    since_ms, on = map(np.array, zip(*assessor.works_ahead(), strict=True))
    stage = np.maximum(np.searchsorted(since_ms, day_ms, "right") - 1, 0)
    memory_ms = 2 * assessor.structure.conventions.month_days * DAY_MS
    return on[stage], on[stage] | (day_ms - since_ms[stage] < memory_ms)
