"""What is carried from one pass to the next for each building. It is stored by field name."""

from msgspec import Struct, field

from settlewatch.domain.alarms import Alarm, AlarmEvent
from settlewatch.domain.assessment import TRIGGER_RANK, Assessment, rank_of
from settlewatch.domain.outlook import GradeOutlook, Outlook, TrackRecord
from settlewatch.domain.status import Summary
from settlewatch.engine.timeline import ForecastKey

_INCIDENTS_KEPT = 50
_GAP_PER_AGE = 4


class Checkpoint(Struct):
    """The core's state just after one sweep. A cache: raw readings can rebuild it."""

    time_ms: int
    sweeps: int  # how many led up to it
    assessor: bytes
    day: bytes


class Forecasts(Struct, frozen=True):
    request: int = 0
    time_ms: int = 0
    outlooks: tuple[Outlook, ...] = ()
    grade_outlooks: tuple[GradeOutlook, ...] = ()
    track_record: tuple[TrackRecord, ...] = ()


class Incident(Struct):
    """A structural alarm that people have been told of."""

    grade: int
    trigger_rank: int
    cleared_ms: int | None = None


class Progress(Struct):
    machine: bytes | None = None
    alarms: tuple[Alarm, ...] = ()
    summary: Summary | None = None
    incidents: dict[str, Incident] = {}
    judged_ms: int | None = None  # the last sweep that the alarm machine saw
    silence_ms: int | None = None  # the last silence that it saw
    next_change_ms: int | None = field(default=None, name="wake_ms")  # if nothing arrives
    forecast_key: ForecastKey | None = None
    forecast_request: int = 0  # counts up; a forecast is due until one answers it
    oldest_valid_request: int = 0  # earlier forecasts predate a change of grade or trigger
    forecasts: Forecasts = field(default_factory=Forecasts)

    def record_incidents(self, events: list[AlarmEvent]) -> None:
        for event in events:
            if event.kind != "structural":
                continue
            incident = self.incidents.setdefault(event.alarm, Incident(1, 0))
            incident.grade = max(incident.grade, event.grade or 1)
            incident.trigger_rank = max(
                incident.trigger_rank, TRIGGER_RANK[event.trigger or "green"]
            )
            incident.cleared_ms = event.time_ms if event.event == "cleared" else None
        self.incidents = dict(list(self.incidents.items())[-_INCIDENTS_KEPT:])

    def was_reported(self, assessment: Assessment) -> bool:
        """Whether an alarm at least this bad was open at that time or since."""
        grade, rank = rank_of(assessment)
        return (grade, rank) == (1, 0) or any(
            incident.grade >= grade
            and incident.trigger_rank >= rank
            and (incident.cleared_ms is None or incident.cleared_ms >= assessment.time_ms)
            for incident in self.incidents.values()
        )


def checkpoints_to_keep(sweep_counts: list[int]) -> set[int]:
    """Thin checkpoints out with age, so that late data costs work in proportion to its lateness."""
    newest, *older = sorted(sweep_counts, reverse=True)
    kept = [newest]
    for count, next_older in zip(older, [*older[1:], 0], strict=False):
        if kept[-1] - next_older > _GAP_PER_AGE * (newest - kept[-1]):
            kept.append(count)
    return set(kept)
