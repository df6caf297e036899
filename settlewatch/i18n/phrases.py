"""Findings, limits and instrument faults as Text, and in words."""

from functools import lru_cache
from math import copysign

from settlewatch.domain.assessment import ROUNDING, Finding, InstrumentFault, Language
from settlewatch.domain.outlook import Derived
from settlewatch.domain.text import Text, Value
from settlewatch.i18n.catalogue import name_of, render


def finding_text(finding: Finding) -> Text:
    """Return the criterion, points, value, limit and source, with no full stop."""
    if finding.criterion == "appraisal":
        return Text.of("finding.appraised", what=Text("criterion.appraisal"), grade=finding.grade)
    limit: Value = ""
    trigger: Value = ""
    if finding.limit is not None:
        limit = Text.of(
            "finding.limit",
            limit=amount_text(finding.limit, finding.unit),
            source=Text(f"source.{finding.source}"),
            recalled=Text("finding.recalled") if finding.recalled else "",
        )
    if finding.trigger_limit is not None:
        trigger = Text.of(
            "finding.trigger",
            trigger=Text(f"trigger.{finding.trigger}"),
            limit=amount_text(finding.trigger_limit, finding.unit),
        )
    standing = "latched" if finding.latched else "held" if is_held(finding) else ""
    return Text.of(
        "finding.measured",
        what=place_text(finding.criterion, finding.points),
        value=amount_text(_as_judged(finding), finding.unit),
        limit=limit,
        trigger=trigger,
        standing=standing and Text(f"finding.{standing}"),
    )


def fault_text(fault: InstrumentFault) -> Text:
    """Return what is wrong and what to do, in whole sentences."""
    figures = {name: _number(round(value, 1)) for name, value in fault.values.items()}
    text = Text.of(f"fault_message.{fault.cause}", **figures, points=fault.points)
    return Text.of("fault_message.after_jump", fault=text) if "after_jump" in figures else text


def place_text(criterion: str, points: tuple[str, ...]) -> Text:
    name = Text(f"criterion.{criterion}")
    return Text.of("finding.place", name=name, points=points) if points else name


def amount_text(value: float, unit: str) -> Text:
    return Text.of("finding.amount", value=_number(value), unit=Text(f"unit.{unit}"))


@lru_cache(4096)  # the page asks for each building's every few seconds
def describe_finding(finding: Finding, language: Language) -> str:
    return render(finding_text(finding), language)


def describe_fault(fault: InstrumentFault, language: Language) -> str:
    return render(fault_text(fault), language)


def describe_limit(criterion: str, value: float, derived: Derived, language: Language) -> str:
    limit, what = amount_text(value, derived.unit), place_text(criterion, derived.points)
    return render(Text.of("finding.limit_on", limit=limit, what=what), language)


def criterion_name(criterion: str, language: Language) -> str:
    return name_of(language, "criterion", criterion)


def reason_text(reason: str, language: Language) -> str:
    return name_of(language, "reason", reason)


def is_held(finding: Finding) -> bool:
    """Whether it is back within its limit, and only the dead band keeps its level."""
    return finding.exceeded and abs(_as_judged(finding)) < (finding.limit or 0)


def _as_judged(finding: Finding) -> float:
    """A value within rounding of a limit counts as that limit, so it is shown as that."""
    for limit in finding.limit, finding.trigger_limit:
        if limit and limit * (1 - ROUNDING) < abs(finding.value) < limit:
            return copysign(limit, finding.value)
    return finding.value


def _number(value: float) -> str:
    decimals = 1 if abs(value) >= 100 else 2 if abs(value) >= 0.2 else 3
    return f"{round(value, decimals) + 0.0:.{decimals}f}".rstrip("0").rstrip(".")
