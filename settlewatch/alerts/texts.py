"""What an alarm event says. Each text starts with the name of its building or site."""

from collections.abc import Mapping, Sequence

from settlewatch.domain.alarms import Alarm
from settlewatch.domain.assessment import TRIGGER_RANK, Assessment, Finding, InstrumentFault, Limit
from settlewatch.domain.outlook import Outlook, TimeToLimit
from settlewatch.domain.text import Text, Value
from settlewatch.i18n import phrases
from settlewatch.instruments import QUANTITIES
from settlewatch.instruments.settlement import SETTLEMENT

MAX_FINDINGS = 3
MAX_FORECASTS = 3
STILL_MM = 1.0


def label(id: str, name: str | None) -> str:
    """People know a building by its name, and commands by its id."""
    return f"{name} ({id})" if name and id and name != id else name or id


def exceeded(assessment: Assessment) -> list[Finding]:
    """The findings behind an alarm: what sets the grade, what sets the trigger, then the rest."""
    found = [f for f in assessment.findings if f.exceeded]
    found.sort(key=lambda f: (f != assessment.governing, -TRIGGER_RANK[f.trigger]))
    return found


def moved_mm(assessment: Assessment) -> dict[str, float | None]:
    """The points that moved, furthest first, without the still ends of a slope."""
    known = {point.id: point.values.get(SETTLEMENT.name) for point in assessment.points}
    moved = sorted(assessment.moved, key=lambda point: -abs(known.get(point) or 0))
    return {
        point: value_mm
        for point in moved
        if (value_mm := known.get(point)) is None or abs(value_mm) >= STILL_MM
    }


def movement(name: str, assessment: Assessment, stepped: tuple[str, ...]) -> Text:
    parts = [Text.of("event.step", points=stepped)] if stepped else []
    trigger = Text(f"trigger.{assessment.trigger}")
    parts.append(Text.of("event.level", grade=assessment.grade or 1, trigger=trigger))
    moved = tuple(
        point if mm is None else Text.of("event.movement", point=point, value=f"{mm:.1f}")
        for point, mm in moved_mm(assessment).items()
    )
    if moved:
        parts.append(Text.of("event.moved", points=moved))
    found = exceeded(assessment)
    found[1:] = [f for f in found[1:] if not phrases.is_held(f)]
    for finding in found[:MAX_FINDINGS]:
        parts.append(Text.of("event.finding", finding=phrases.finding_text(finding)))
    return _about(name, *parts)


def returned(name: str) -> Text:
    return _about(name, Text("event.returned"))


def signed_off(name: str, alarm: Alarm) -> Text:
    author = alarm.acknowledged_by or ""
    return _about(name, Text.of("event.signed_off", author=author), alarm.comment)


def expected(name: str, confident: Sequence[tuple[Outlook, TimeToLimit]]) -> Text:
    """Name the first point to reach each level, soonest first, and then list the other points."""
    first: dict[tuple[object, object], tuple[Outlook, TimeToLimit]] = {}
    for outlook, to_limit in sorted(confident, key=lambda pair: pair[1].days or 0):
        first.setdefault((to_limit.limit.grade, to_limit.limit.trigger), (outlook, to_limit))
    shown = list(first.values())
    del shown[MAX_FORECASTS - 1 : -1]
    parts = [_expectation(outlook, to_limit) for outlook, to_limit in shown]
    others = {outlook.point for outlook, _ in confident} - {outlook.point for outlook, _ in shown}
    if others:
        parts.append(Text.of("event.also", points=tuple(sorted(others))))
    return _about(name, *parts, Text("event.only_forecast"))


def forecast_over(name: str, came_true: bool) -> Text:
    return _about(name, Text("event.came_true" if came_true else "event.not_expected"))


def instrument_fault(name: str, fault: InstrumentFault) -> Text:
    return _about(name, phrases.fault_text(fault))


def instrument_over(name: str, cause: str, points: tuple[str, ...]) -> Text:
    where = Text.of("event.at", points=points) if points else ""
    return _about(name, Text.of("event.instrument_over", cause=Text(f"fault.{cause}"), where=where))


def system_fault(name: str, cause: str, details: Mapping[str, str | Text]) -> Text:
    """Name the cause and its senders, then give each different detail once."""
    fault = Text.of("event.system", cause=_system_cause(cause), senders=tuple(details))
    return _about(name, fault, *dict.fromkeys(details.values()))


def system_over(name: str, cause: str) -> Text:
    return _about(name, Text.of("event.system_over", cause=_system_cause(cause)))


def _about(name: str, *sentences: str | Text) -> Text:
    return Text.of("event.about", name=name, text=sentences)


def _expectation(outlook: Outlook, to_limit: TimeToLimit) -> Text:
    unit = QUANTITIES[outlook.quantity].unit
    days = max(1, round(to_limit.days or 0))
    between: Value = ""
    if to_limit.earliest_days is not None and to_limit.latest_days is not None:
        early, late = round(to_limit.earliest_days), round(to_limit.latest_days)
        between = Text.of("event.between", early=early, late=late) if early < late else ""
    limit, derived = to_limit.limit, to_limit.derived
    value = f"{outlook.origin_value:.1f}"
    return Text.of(
        "event.expected_derived" if derived else "event.expected",
        point=outlook.point,
        quantity=Text(f"quantity.{outlook.quantity}"),
        value=Text.of("finding.amount", value=value, unit=Text(f"unit.{unit}")),
        what=phrases.place_text(limit.criterion, derived.points) if derived else "",
        limit=phrases.amount_text(limit.value, derived.unit if derived else unit),
        level=_limit_level(limit),
        when=Text("event.in_a_day") if days == 1 else Text.of("event.in_days", days=days),
        between=between,
    )


def _limit_level(limit: Limit) -> Value:
    names = [Text.of("grade.number", n=limit.grade)] if limit.grade else []
    if limit.trigger:
        names.append(Text(f"trigger.{limit.trigger}"))
    level = tuple(names)
    return level if limit.from_ms is None else Text.of("event.later_stage", level=level)


def _system_cause(cause: str) -> Text:
    """Put a cause such as "disk-low" or "bus:east" into words."""
    name, colon, subject = cause.partition(":")
    text = Text("system_fault." + name.replace("-", " ").replace("_", " "))
    return Text.of("event.system_cause", cause=text, subject=subject) if colon else text
