"""How urgent a state looks. Old data keeps a bad state in sight, and never shows a good one."""

from typing import Literal, get_args

from msgspec import structs

from settlewatch.domain.assessment import Assessment, Finding, Trigger

type Level = Literal["critical", "danger", "warning", "unknown", "normal"]
LEVELS: tuple[Level, ...] = get_args(Level.__value__)


def level_of(grade: int | None, trigger: Trigger, governing: Finding | None = None) -> Level:
    last_known = governing.trigger if trigger == "unknown" and governing else trigger
    if grade == 4:
        return "critical"
    if grade == 3 or last_known == "red":
        return "danger"
    if grade == 2 or last_known == "amber":
        return "warning"
    return "unknown" if grade is None or trigger == "unknown" else "normal"


def expired(fresh_until_ms: int | None, time_ms: int) -> bool:
    return fresh_until_ms is None or time_ms > fresh_until_ms


def as_stale(assessment: Assessment) -> Assessment:
    """The grades stay as the last known; all that claims to be current becomes unknown."""
    points = tuple(
        structs.replace(p, trigger="unknown", quality="stale" if p.quality == "ok" else p.quality)
        for p in assessment.points
    )
    return structs.replace(assessment, trigger="unknown", data="unknown", points=points)
