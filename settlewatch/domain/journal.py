"""The journal: what people did and saw. It is only ever added to, and cannot be rebuilt."""

from typing import Literal

from msgspec import Struct

type Action = Literal[
    # On an alarm.
    "ack",
    "shelve",
    "unshelve",
    "sign-off",  # lets a grade of 3 or 4 fall to what the measurements now show
    # On the instruments.
    "refill",
    "replacement",  # `point` has a new gauge; its cumulative value carries over
    "survey",  # values: settlement_mm of `point`, or sliding_mm and 1 or 0 for continuing
    # On the building.
    "cracks",  # values: width_mm, and 1 or 0 for growing, new and parallel
    "appraisal",  # values: grade, a floor under the screening grade
    "works-started",
    "works-ended",
    "note",
    # Written by the service when the site file changes.
    "settings-changed",
]


class Entry(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str  # unique; writing the same id again changes nothing
    time_ms: int  # when it takes effect
    recorded_ms: int
    structure: str  # "" for the site
    action: Action
    author: str
    comment: str = ""
    point: str | None = None
    alarm: str | None = None
    until_ms: int | None = None
    values: dict[str, float] = {}
