"""Alarms and the events in their lives."""

from typing import Literal, get_args

from msgspec import Struct

from settlewatch.domain.assessment import Trigger
from settlewatch.domain.text import Text

type AlarmKind = Literal["structural", "forecast", "instrument", "system"]
type Severity = Literal["advice", "warning", "alarm", "emergency"]

KINDS: tuple[AlarmKind, ...] = get_args(AlarmKind.__value__)
SEVERITY_RANK: dict[Severity, int] = {
    name: i for i, name in enumerate(get_args(Severity.__value__))
}

# In a journal entry's values: how many of the alarm's events its author had seen.
EVENTS_SEEN = "events_seen"


class AlarmEvent(Struct, frozen=True, kw_only=True):
    time_ms: int  # when it could first have been known
    structure: str  # "" for a system alarm, which belongs to the site
    kind: AlarmKind
    event: Literal["raised", "worsened", "cleared"]
    alarm: str  # the id of the incident
    cause: str
    severity: Severity
    points: tuple[str, ...]
    grade: int | None
    trigger: Trigger | None
    text: Text  # names the building, the points, the value and the limit


class Alarm(Struct, kw_only=True):
    """An open incident."""

    id: str
    structure: str
    kind: AlarmKind
    cause: str
    severity: Severity
    events: list[AlarmEvent]  # raised, then each worsening
    acknowledged_by: str | None = None
    acknowledged_ms: int | None = None
    shelved_until_ms: int | None = None
    needs_sign_off: bool = False
    recovering: bool = False  # the cause has gone, and the alarm clears if it stays away
    shelved_by: str | None = None
    comment: str = ""  # of the latest acknowledgement, shelving or sign-off

    def is_shelved(self, time_ms: int) -> bool:
        return self.shelved_until_ms is not None and time_ms < self.shelved_until_ms
