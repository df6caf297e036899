"""A building's state and alarms, as text."""

from collections.abc import Iterable

from settlewatch.cli.shared.output import print_table, when
from settlewatch.config.site import Site
from settlewatch.config.structure import Structure
from settlewatch.domain.alarms import Alarm, AlarmEvent
from settlewatch.domain.assessment import PointState
from settlewatch.domain.outlook import Outlook
from settlewatch.domain.status import Status
from settlewatch.i18n import phrases
from settlewatch.i18n.catalogue import name_of
from settlewatch.i18n.events import event_message
from settlewatch.instruments import QUANTITIES, Quantity
from settlewatch.views.quantities import brief_decimals, coarse_decimals

_RATE_UNIT = "mm/day"  # heads the column of rates. A rate in another unit names its own.


def print_status(site: Site, structure: Structure, status: Status) -> None:
    assessment = status.assessment
    grade = assessment.grade
    grade_text = f"grade {grade} ({name_of('en', 'grade', grade)})" if grade else "no grade yet"
    print(
        f"{structure.name or structure.id}: {grade_text}, trigger {assessment.trigger}, "
        f"data {assessment.data}; last reading {when(site, assessment.reading_ms)}"
    )
    if assessment.governing:
        print(f"Governed by: {phrases.describe_finding(assessment.governing, 'en')}")
    outlooks = {(outlook.point, outlook.quantity): outlook for outlook in status.outlooks}
    print_table(
        ["point", "movement", _RATE_UNIT, "grade", "quality", "forecast, 30 days", "next limit"],
        (_point_row(point, outlooks) for point in assessment.points),
    )
    for ahead in status.grade_outlooks:
        chances = ", ".join(f"{g}: {p:.0%}" for g, p in enumerate(ahead.probabilities or (), 1))
        learned = f"; by the LSTM, trained on simulated data, {chances}" if chances else ""
        print(f"Grade in {ahead.days} days: {ahead.indirect or '?'} by the forecasts{learned}")
    if grade and assessment.not_evaluated:
        names = (phrases.criterion_name(name, "en") for name in assessment.not_evaluated)
        print(f"Not evaluated: {'; '.join(names)}")


def _point_row(point: PointState, outlooks: dict[tuple[str, str], Outlook]) -> list[str]:
    quantity = next((q for q in QUANTITIES.values() if q.name in point.values), None)
    outlook = outlooks.get((point.id, quantity.name)) if quantity else None
    return [
        point.id,
        _value_cell(point, quantity),
        _value_cell(point, quantity and quantity.rate).removesuffix(f" {_RATE_UNIT}"),
        str(point.grade or ""),
        point.quality,
        *(_outlook_cells(outlook) if outlook else ("", "")),
    ]


def _value_cell(point: PointState, quantity: Quantity | None) -> str:
    if quantity is None or quantity.name not in point.values:
        return ""
    return f"{point.values[quantity.name]:z.{brief_decimals(quantity.name)}f} {quantity.unit}"


def _outlook_cells(outlook: Outlook) -> tuple[str, str]:
    step, style = outlook.steps[-1], f"z.{coarse_decimals(outlook.quantity)}f"
    band = f"{step.median:{style}} ({step.lower:{style}} to {step.upper:{style}})"
    ahead = next((each for each in outlook.to_limits if each.days is not None), None)
    if ahead is None:
        return band, ""
    limit = f"{ahead.limit.value:.3g}"
    if ahead.derived:
        limit = phrases.describe_limit(
            ahead.limit.criterion, ahead.limit.value, ahead.derived, "en"
        )
    if ahead.limit.from_ms is not None:
        limit += ", in a later stage,"
    return band, f"{limit} in about {ahead.days:.0f} days"


def print_alarms(site: Site, alarms: Iterable[Alarm]) -> None:
    for alarm in alarms:
        answer = f", acknowledged by {alarm.acknowledged_by}" if alarm.acknowledged_by else ""
        since = when(site, alarm.events[0].time_ms)
        print(f"Alarm {alarm.id} ({alarm.kind}, since {since}{answer}):")
        print(f"  {event_message(alarm.events[-1], site.site.language)}")


def print_events(site: Site, events: Iterable[AlarmEvent]) -> None:
    print_table(
        ["time", "kind", "event", "message"],
        (
            [when(site, e.time_ms), e.kind, e.event, event_message(e, site.site.language)]
            for e in events
        ),
    )
