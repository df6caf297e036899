"""One incident: its alarm, what people did about it, and how long its cause has been gone."""

from base64 import b32encode
from hashlib import blake2s

from msgspec import Struct

from settlewatch.domain.alarms import EVENTS_SEEN, Alarm, AlarmKind
from settlewatch.domain.assessment import TRIGGER_RANK, Trigger
from settlewatch.domain.journal import Entry

READINGS_TO_CLEAR = 3  # the fewest normal ones in a row


class Level(Struct, frozen=True, array_like=True):
    """A grade and a trigger. They rise apart, so neither level need be above the other."""

    grade: int = 1
    trigger: Trigger = "green"

    def passes(self, other: Level) -> bool:
        return self.grade > other.grade or TRIGGER_RANK[self.trigger] > TRIGGER_RANK[other.trigger]

    def worst(self, other: Level) -> Level:
        trigger = max(self.trigger, other.trigger, key=TRIGGER_RANK.__getitem__)
        return Level(max(self.grade, other.grade), trigger)


NORMAL = Level()


class Peak(Struct, array_like=True):
    """A point's largest movement during an incident."""

    size_mm: float
    seen_ms: int
    named_ms: int | None = None  # when an event last named the point


class Incident(Struct, kw_only=True):
    alarm: Alarm
    hold_ms: int  # how long the cause must be gone before the alarm clears
    level: Level = NORMAL  # the worst so far
    points: tuple[str, ...] = ()  # of a system alarm: the senders
    peaks: dict[str, Peak] = {}
    calm_ms: int = 0  # how long the cause has been gone
    calm_count: int = 0  # and for how many readings
    signed_off: bool = False  # and not yet followed by an assessment of fresh data
    entries: list[str] = []

    def restart_clear_delay(self) -> None:
        self.calm_ms = self.calm_count = 0
        self.alarm.recovering = False

    def count_normal_reading(self, observed_ms: int) -> bool:
        """Count one, made `observed_ms` after the last, and return whether the alarm may clear."""
        if self.calm_count:
            self.calm_ms += observed_ms
        self.calm_count += 1
        self.alarm.recovering = True
        return self.calm_count >= READINGS_TO_CLEAR and self.calm_ms >= self.hold_ms

    def act(self, entry: Entry) -> None:
        if entry.id in self.entries:
            return
        self.entries.append(entry.id)
        alarm = self.alarm
        if entry.action == "unshelve":
            self.unshelve()
        elif self._was_seen(entry):
            alarm.comment = entry.comment
            if entry.action == "shelve":
                alarm.shelved_until_ms, alarm.shelved_by = entry.until_ms, entry.author
                return
            alarm.acknowledged_by, alarm.acknowledged_ms = entry.author, entry.time_ms
            if entry.action == "sign-off":
                self.signed_off, alarm.needs_sign_off = True, False

    def unshelve(self) -> None:
        self.alarm.shelved_until_ms = self.alarm.shelved_by = None

    def _was_seen(self, entry: Entry) -> bool:
        """An answer doesn't cover a worsening that its author could not have known of."""
        if EVENTS_SEEN in entry.values:
            return entry.values[EVENTS_SEEN] >= len(self.alarm.events)
        return entry.time_ms >= self.alarm.events[-1].time_ms


class Closed(Struct, frozen=True):
    """What is remembered of a cause's last incident, to damp one that comes and goes."""

    time_ms: int
    calm_ms: int
    hold_ms: int
    shelved_until_ms: int | None
    shelved_by: str | None


def alarm_id(structure: str, kind: AlarmKind, key: str, time_ms: int) -> str:
    """The same live and in replay; 40 bits keep a site's alarms apart."""
    digest = blake2s(f"{structure}\n{kind}\n{key}\n{time_ms}".encode(), digest_size=5).digest()
    return b32encode(digest).decode().lower()
