"""The documents that workers keep in the store, so that any machine can show the current state."""

from collections.abc import Mapping

from msgspec import Struct

from settlewatch.domain.alarms import Alarm
from settlewatch.domain.assessment import Assessment, DataState, Finding, Trigger
from settlewatch.domain.outlook import GradeOutlook, Outlook, TrackRecord
from settlewatch.domain.text import Text


class Status(Struct, frozen=True, kw_only=True):
    """Document `status`, keyed by structure."""

    assessment: Assessment
    alarms: tuple[Alarm, ...]
    outlooks: tuple[Outlook, ...] = ()
    grade_outlooks: tuple[GradeOutlook, ...] = ()
    track_record: tuple[TrackRecord, ...] = ()


class Summary(Struct, frozen=True, kw_only=True):
    """Document `summary`, keyed by structure: a line of the list of buildings."""

    id: str
    grade: int | None
    trigger: Trigger
    data: DataState
    governing: Finding | None
    reading_ms: int | None
    fresh_until_ms: int | None  # readers must show "unknown" after this: the workers may be down
    limit_ms: int | None  # when the first limit is expected to be reached
    open_alarms: int
    unacknowledged: int


def never_graded(structure: str) -> Summary:
    return Summary(
        id=structure,
        grade=None,
        trigger="unknown",
        data="unknown",
        governing=None,
        reading_ms=None,
        fresh_until_ms=None,
        limit_ms=None,
        open_alarms=0,
        unacknowledged=0,
    )


class SiteStatus(Struct, frozen=True, kw_only=True):
    """Document `site`, key `workers`: rewritten after each good pass, at most twice a minute."""

    time_ms: int
    fresh_until_ms: int  # after this the workers are presumed down
    alarms: tuple[Alarm, ...]  # system alarms
    off: Mapping[str, str | Text] = {}  # feature -> why it is off; version 0.1 stored English
