"""What an alarm event says, in each language."""

from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Concatenate

from settlewatch.alerts.words import LANGUAGES, cause_name, listed, say, sentences
from settlewatch.domain.alarms import Alarm
from settlewatch.domain.assessment import (
    TRIGGER_RANK,
    Assessment,
    Finding,
    InstrumentFault,
    Language,
    Limit,
)
from settlewatch.domain.outlook import Outlook, TimeToLimit
from settlewatch.i18n import phrases

MAX_FINDINGS = 3
MAX_FORECASTS = 3
STILL_MM = 1.0


def label(id: str, name: str | None) -> str:
    """People know a building by its name, and commands by its id."""
    return f"{name} ({id})" if name and id and name != id else name or id


def exceeded(assessment: Assessment) -> list[Finding]:
    """The findings behind an alarm: what sets the grade, what sets the trigger, then the rest."""
    found = [f for f in assessment.findings if f.grade > 1 or TRIGGER_RANK[f.trigger]]
    found.sort(key=lambda f: (f != assessment.governing, -TRIGGER_RANK[f.trigger]))
    return found


def moved_mm(assessment: Assessment) -> dict[str, float | None]:
    """The points that moved, furthest first, without the still ends of a slope."""
    known = {point.id: point.values.get("settlement_mm") for point in assessment.points}
    moved = sorted(assessment.moved, key=lambda point: -abs(known.get(point) or 0))
    return {
        point: value_mm
        for point in moved
        if (value_mm := known.get(point)) is None or abs(value_mm) >= STILL_MM
    }


def _in_each_language[**P](
    write: Callable[Concatenate[Language, P], list[str]],
) -> Callable[Concatenate[str, P], dict[Language, str]]:
    """Turn a writer of sentences into one of a whole text about a named subject."""

    @wraps(write)
    def text(name: str, /, *args: P.args, **kwargs: P.kwargs) -> dict[Language, str]:
        return {
            language: say(
                language,
                "about",
                name=name,
                text=sentences(language, write(language, *args, **kwargs)),
            )
            for language in LANGUAGES
        }

    return text


@_in_each_language
def movement(language: Language, assessment: Assessment, stepped: Sequence[str]) -> list[str]:
    parts = [say(language, "step", points=listed(language, stepped))] if stepped else []
    trigger = phrases.trigger_name(assessment.trigger, language)
    parts.append(say(language, "level", grade=assessment.grade or 1, trigger=trigger))
    moved = [
        point if value_mm is None else f"{point} {value_mm:.1f} mm"
        for point, value_mm in moved_mm(assessment).items()
    ]
    if moved:
        parts.append(say(language, "moved", points=listed(language, moved)))
    found = exceeded(assessment)
    found[1:] = [f for f in found[1:] if not phrases.is_held(f)]
    described = (phrases.describe_finding(finding, language) for finding in found[:MAX_FINDINGS])
    return parts + [text[0].upper() + text[1:] if language == "en" else text for text in described]


@_in_each_language
def returned(language: Language) -> list[str]:
    return [say(language, "returned")]


@_in_each_language
def signed_off(language: Language, alarm: Alarm) -> list[str]:
    return [say(language, "signed-off", author=alarm.acknowledged_by), alarm.comment]


@_in_each_language
def expected(language: Language, sure: Sequence[tuple[Outlook, TimeToLimit]]) -> list[str]:
    """The first point to reach each level, soonest first, and then the other points by name."""
    first: dict[tuple[object, object], tuple[Outlook, TimeToLimit]] = {}
    for outlook, way in sorted(sure, key=lambda pair: pair[1].days or 0):
        first.setdefault((way.limit.grade, way.limit.trigger), (outlook, way))
    shown = list(first.values())
    del shown[MAX_FORECASTS - 1 : -1]
    parts = [_expectation(language, outlook, way) for outlook, way in shown]
    others = {outlook.point for outlook, _ in sure} - {outlook.point for outlook, _ in shown}
    if others:
        parts.append(say(language, "also", points=listed(language, sorted(others))))
    return [*parts, say(language, "only-forecast")]


def _expectation(language: Language, outlook: Outlook, way: TimeToLimit) -> str:
    unit = "mm/m" if outlook.quantity.endswith("_mm_per_m") else "mm"
    days = max(1, round(way.days or 0))
    when = say(language, "in-a-day" if days == 1 else "in-days", days=days)
    if way.earliest_days is not None and way.latest_days is not None:
        early, late = round(way.earliest_days), round(way.latest_days)
        when += say(language, "between", early=early, late=late) if early < late else ""
    limit, derived = way.limit, way.derived
    return say(
        language,
        "expected-derived" if derived else "expected",
        point=outlook.point,
        quantity=phrases.quantity_name(outlook.quantity, language).lower(),
        value=f"{outlook.origin_value:.1f} {unit}",
        what=phrases.place_name(limit.criterion, derived.points if derived else (), language),
        limit=phrases.amount(limit.value, derived.unit if derived else unit, language),
        level=_limit_level(language, limit),
        when=when,
    )


def _limit_level(language: Language, limit: Limit) -> str:
    names = [say(language, "grade", grade=limit.grade)] if limit.grade else []
    if limit.trigger:
        names.append(phrases.trigger_name(limit.trigger, language))
    level = listed(language, names)
    return level if limit.from_ms is None else say(language, "later-stage", level=level)


@_in_each_language
def forecast_over(language: Language, came_true: bool) -> list[str]:
    return [say(language, "came-true" if came_true else "not-expected")]


@_in_each_language
def instrument_fault(language: Language, fault: InstrumentFault) -> list[str]:
    return [phrases.describe_fault(fault, language)]


@_in_each_language
def instrument_over(language: Language, cause: str, points: Sequence[str]) -> list[str]:
    where = say(language, "at", points=listed(language, points)) if points else ""
    name = phrases.fault_name(cause, language)
    return [say(language, "instrument-over", cause=name, where=where)]


@_in_each_language
def system_fault(language: Language, cause: str, details: Mapping[str, str]) -> list[str]:
    senders = listed(language, list(details))
    return [
        say(language, "system", cause=cause_name(language, cause), senders=senders),
        *dict.fromkeys(details.values()),
    ]


@_in_each_language
def system_over(language: Language, cause: str) -> list[str]:
    return [say(language, "system-over", cause=cause_name(language, cause))]
