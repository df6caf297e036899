"""The grade 7 and 30 days ahead, directly and indirectly. Neither changes the measured grade."""

from collections.abc import Sequence

import numpy as np

from settlewatch.assess.assessor import Assessor
from settlewatch.domain.outlook import GradeOutlook, Outlook
from settlewatch.domain.times import DAY_MS
from settlewatch.engine.daily_building import daily_building
from settlewatch.forecast.grade import weights as stored
from settlewatch.forecast.grade.inputs import MOST_STEP_DAYS
from settlewatch.forecast.grade.model import coming_grade
from settlewatch.forecast.grade.required_rates import HORIZONS_DAYS

# A path is straight between its knots, so judging every day would add cost and little else.
_JUDGED_DAYS = (1, 2, 3, 7, 13, 19, 25, 30)
_DIGITS = 4

type Paths = dict[tuple[str, str], tuple[Sequence[int], Sequence[float]]]  # times in ms, and values


def grade_outlooks(
    assessor: Assessor, outlooks: Sequence[Outlook], weights: bytes | None
) -> tuple[GradeOutlook, ...]:
    """Empty while there is no grade or the data is unknown. No `weights`: the shipped ones."""
    now = assessor.latest()
    if now.grade is None or now.data == "unknown":
        return ()
    coming = None
    if (building := daily_building(assessor)) and building.step_days <= MOST_STEP_DAYS:
        coming = coming_grade(stored.decode(weights) if weights else stored.shipped(), building)
    indirect = grades_along(assessor, paths_of(outlooks))
    return tuple(
        GradeOutlook(
            days=days,
            indirect=indirect.get(days),
            probabilities=_plain(coming.probabilities[index].tolist()) if coming else None,
            attention=_plain(coming.attention.tolist()) if coming else (),
        )
        for index, days in enumerate(HORIZONS_DAYS)
    )


def paths_of(outlooks: Sequence[Outlook]) -> Paths:
    return {
        (outlook.point, outlook.quantity): (
            [outlook.origin_ms, *(step.time_ms for step in outlook.steps)],
            [outlook.origin_value, *(step.median for step in outlook.steps)],
        )
        for outlook in outlooks
    }


def grades_along(assessor: Assessor, paths: Paths, days: int = _JUDGED_DAYS[-1]) -> dict[int, int]:
    """Return the grade by days ahead, up to `days`, if the points follow these paths."""
    if not paths:
        return {}
    origin_ms = max(time_ms[0] for time_ms, _ in paths.values())
    judged_ms = [origin_ms + day * DAY_MS for day in _JUDGED_DAYS if day <= days]
    values = {key: np.interp(judged_ms, *path).tolist() for key, path in paths.items()}
    verdicts = zip(_JUDGED_DAYS, assessor.verdicts_if(judged_ms, values), strict=False)
    return {day: verdict.rank[0] for day, verdict in verdicts if verdict.rank}


def _plain(values: list[float]) -> tuple[float, ...]:
    return tuple(round(value, _DIGITS) for value in values)
