"""The alarm history, and the health of the processes that watch the site."""

from collections.abc import Iterable

import msgspec

from settlewatch.domain.alarms import AlarmEvent
from settlewatch.domain.assessment import Language
from settlewatch.domain.health import HealthReport
from settlewatch.i18n.events import event_message
from settlewatch.store.base import Fields, Row, Store
from settlewatch.store.schema import SITE, Field, Measurement, Tag


def alarm_row(event: AlarmEvent, language: Language) -> Row:
    """The message is for dashboards, which cannot put an event into words."""
    fields: Fields = {
        Field.SEVERITY: event.severity,
        Field.CAUSE: event.cause,
        Field.MESSAGE: event_message(event, language),
        Field.JSON: msgspec.json.encode(event).decode(),
    }
    tags = {Tag.KIND: event.kind, Tag.ALARM: event.alarm, Tag.EVENT: event.event}
    return Row(Measurement.ALARM, event.structure or SITE, event.time_ms, fields, tags)


def write_alarm_events(store: Store, events: Iterable[AlarmEvent], language: Language) -> None:
    store.write_rows([alarm_row(event, language) for event in events])


def read_alarm_events(
    store: Store, structure: str | None, start_ms: int, end_ms: int, *, alarm: str | None = None
) -> list[AlarmEvent]:
    """Return a building's events, the system's for "", or all for None. `alarm` picks one id."""
    rows = store.read_rows(
        Measurement.ALARM, SITE if structure == "" else structure, start_ms, end_ms
    )
    return [
        msgspec.json.decode(str(row.fields[Field.JSON]), type=AlarmEvent)
        for row in rows
        if alarm in (None, row.tags[Tag.ALARM])
    ]


def health_row(report: HealthReport) -> Row:
    fields: Fields = {**report.figures, Field.FAULTS: float(len(report.faults))}
    return Row(Measurement.HEALTH, SITE, report.time_ms, fields, {Tag.SENDER: report.sender})
