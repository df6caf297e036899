"""The alarm register of one structure: open an incident, raise or worsen it, and clear it."""

from typing import Literal

from msgspec import Struct

from settlewatch.alerts.incident import Closed, Incident, alarm_id
from settlewatch.domain.alarms import Alarm, AlarmEvent, AlarmKind, Severity
from settlewatch.domain.assessment import Trigger
from settlewatch.domain.text import Text
from settlewatch.domain.times import DAY_MS, MINUTE_MS

# A cause that is back within this time is flapping: it must next stay away twice as long.
FLAPPING_WITHIN_MS: dict[AlarmKind, int] = {
    "structural": 15 * DAY_MS,
    "forecast": 30 * DAY_MS,
    "instrument": DAY_MS,
    "system": 30 * MINUTE_MS,
}


class AlarmRegister(Struct):
    """Incidents are keyed by kind, and within a kind by their cause and subject."""

    structure: str
    incidents: dict[AlarmKind, dict[str, Incident]]
    closed: dict[AlarmKind, dict[str, Closed]]
    grade: int | None = None  # as last assessed
    trigger: Trigger | None = None

    def open(self, kind: AlarmKind, key: str, cause: str, time_ms: int, hold_ms: int) -> Incident:
        """Return a new incident, with no event yet."""
        alarm = Alarm(
            id="", structure=self.structure, kind=kind, cause=cause, severity="advice", events=[]
        )
        if last := self.closed[kind].pop(key, None):
            time_ms = max(time_ms, last.time_ms + 1)
            quiet_ms = last.calm_ms + time_ms - last.time_ms
            if quiet_ms <= FLAPPING_WITHIN_MS[kind]:
                hold_ms = max(hold_ms, last.hold_ms, 2 * quiet_ms)
            # A gauge under repair comes and goes; movement is always announced.
            if kind in ("instrument", "system") and time_ms < (last.shelved_until_ms or 0):
                alarm.shelved_until_ms, alarm.shelved_by = last.shelved_until_ms, last.shelved_by
        alarm.id = alarm_id(self.structure, kind, key, time_ms)
        incident = self.incidents[kind][key] = Incident(alarm=alarm, hold_ms=hold_ms)
        return incident

    def raise_or_worsen(
        self,
        incident: Incident,
        time_ms: int,
        severity: Severity,
        points: tuple[str, ...],
        text: Text,
    ) -> AlarmEvent:
        """Raise the alarm or, if it stands, worsen it, which needs a new answer."""
        alarm = incident.alarm
        alarm.severity = severity
        if alarm.events:
            alarm.acknowledged_by = alarm.acknowledged_ms = None
            alarm.comment = ""
            incident.signed_off = False
            incident.unshelve()
        incident.points = tuple(dict.fromkeys(incident.points + points))
        event = self._event(alarm, "worsened" if alarm.events else "raised", time_ms, points, text)
        alarm.events.append(event)
        return event

    def clear(self, kind: AlarmKind, key: str, time_ms: int, text: Text) -> AlarmEvent:
        incident = self.incidents[kind].pop(key)
        alarm = incident.alarm
        event = self._event(alarm, "cleared", time_ms, incident.points, text)
        self.closed[kind][key] = Closed(
            event.time_ms,
            incident.calm_ms,
            incident.hold_ms,
            alarm.shelved_until_ms,
            alarm.shelved_by,
        )
        return event

    def _event(
        self,
        alarm: Alarm,
        event: Literal["raised", "worsened", "cleared"],
        time_ms: int,
        points: tuple[str, ...],
        text: Text,
    ) -> AlarmEvent:
        if alarm.events:  # a backlog can be older than the silence that it ends
            time_ms = max(time_ms, alarm.events[-1].time_ms)
        return AlarmEvent(
            time_ms=time_ms,
            structure=self.structure,
            kind=alarm.kind,
            event=event,
            alarm=alarm.id,
            cause=alarm.cause,
            severity=alarm.severity,
            points=() if alarm.kind == "system" else points,
            grade=self.grade,
            trigger=self.trigger,
            text=text,
        )
