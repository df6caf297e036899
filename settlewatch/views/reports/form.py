"""A report's headings, fields, table and advice in one language, for the page and the workbook."""

from collections import Counter
from typing import NamedTuple

from settlewatch.config.web import Instrument
from settlewatch.domain.times import DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS
from settlewatch.i18n import phrases
from settlewatch.views.drawings import main_quantity
from settlewatch.views.reports.content import Content, Result, Section
from settlewatch.views.wording import ABSENT, Wording, upper_first

type Field = tuple[str, str]

RESULT_HEADINGS = (
    "point",
    "quantity",
    "gauge_reading",
    "previous",
    "this",
    "change",
    "rate_per_day",
    "latest",
    "limit_total",
    "limit_rate",
    "availability_percent",
    "state",
)
_ADVISED_WITHIN_DAYS = 30


class Figure(NamedTuple):
    """A number in a table, which a workbook keeps as a number."""

    value: float | None
    decimals: int = 2
    exceeded: bool = False


def title(content: Content, w: Wording) -> str:
    return w("report_alarm" if content.bulletin else f"report_{content.period.kind}")


def dates(content: Content, w: Wording) -> str:
    first, last = content.period.first, content.period.last
    return str(first) if first == last else w("to", first=first, last=last)


def head(content: Content, w: Wording) -> list[Field]:
    issue = w("revision", n=content.revision) if content.revision else w("preview")
    return [
        (w("project"), content.form.project or ""),
        (w("number"), f"{content.number} ({issue})"),
        (w("organisation"), content.form.organisation),
        (w("period"), dates(content, w) + (f" ({w('interim')})" if content.interim else "")),
    ]


def bulletin(content: Content, w: Wording) -> list[Field]:
    event = content.bulletin
    if event is None:
        return []
    section = content.sections[0]
    cause = f"cause_{event.kind}" if event.kind != "structural" else f"cause_works_{section.works}"
    return [
        (w("time"), w.time(event.time_ms)),
        (w("place"), " · ".join(filter(None, (section.name, ", ".join(event.points))))),
        (w("severity"), f"{w(f'alarm_{event.kind}')} · {w(f'severity_{event.severity}')}"),
        (w("data"), event.text[w.language]),
        (w("likely_cause"), w(cause.lower())),
    ]


def fields(content: Content, section: Section, w: Wording) -> list[Field]:
    temperature = ""
    if section.temperature_c:
        low, high = (w.number(value, 1) for value in section.temperature_c)
        temperature = f"{w('gauge_temperature')} {w('to', first=low, last=high)} °C"
    works = upper_first(w("works_on" if section.works else "works_off"))
    intervals = Counter(r.interval_ms for r in section.results if r.interval_ms)
    return [
        (w("weather"), " · ".join(filter(None, (content.remarks.weather, temperature)))),
        (w("works"), " · ".join(filter(None, (works, content.remarks.works)))),
        (w("this_reading"), w.time(section.assessment.reading_ms if section.assessment else None)),
        (w("previous_reading"), w.time(section.previous_reading_ms)),
        (w("building"), w.facts(section.storeys, section.height_m, section.construction)),
        (w("interval"), _interval(intervals.most_common(1)[0][0], w) if intervals else ABSENT),
        (w("instruments"), "\n".join(map(_instrument, section.instruments))),
        (
            w("calibrated_until"),
            "\n".join(_calibration(i, content, w) for i in section.instruments),
        ),
    ]


def result_cells(result: Result, w: Wording) -> list[str | Figure]:
    decimals = 3 if result.kind == "tilt" else 2
    gauge: str | Figure = " / ".join(f"{w.number(v, 4)}°" for v in result.gauge_reading)
    if result.kind != "tilt" or not result.gauge_reading:
        gauge = Figure(next(iter(result.gauge_reading), None))
    state = w(f"level_{result.level}")
    return [
        result.point,
        upper_first(w("reference")) if result.reference else w.quantity(main_quantity(result.kind)),
        gauge,
        Figure(result.previous, decimals),
        Figure(result.value, decimals, _reaches(result.value, result.limit)),
        Figure(result.change, decimals),
        Figure(result.rate_per_day, decimals, _reaches(result.rate_per_day, result.rate_limit)),
        Figure(result.latest, decimals, _reaches(result.latest, result.limit)),
        Figure(result.limit, 1),
        Figure(result.rate_limit, 1),
        Figure(None if result.availability is None else 100 * result.availability, 0),
        state if result.quality == "ok" else f"{state} ({w.named('quality', result.quality)})",
    ]


def advice(section: Section, w: Wording) -> list[str]:
    """What was found, then what to do about it."""
    assessment, lines = section.assessment, []
    if assessment is None or assessment.reading_ms is None:
        return [w("no_readings"), w("advice_unknown")]
    if assessment.data == "unknown":
        lines.append(w("stale"))
    passed = [f for f in assessment.findings if f.grade > 1 or f.trigger in ("amber", "red")]
    lines += [upper_first(phrases.describe_finding(f, w.language)) for f in passed]
    if section.verdict == "normal":
        lines.append(w("within_limits"))
    elif section.verdict == "abnormal" and not passed:
        lines.append(w("passed_earlier"))
    if section.worst_grade and section.worst_grade != assessment.grade:
        lines.append(w("worst_grade", n=section.worst_grade))
    lines += [upper_first(phrases.describe_fault(f, w.language)) for f in assessment.faults]
    lines += [
        w(
            "advice_forecast",
            point=e.point,
            value=w.limit(e.quantity, e.limit, e.derived),
            days=w.days(e.days_to_limit),
        )
        for e in section.expectations
        if e.limit and e.days_to_limit is not None and e.days_to_limit <= _ADVISED_WITHIN_DAYS
    ]
    lines.append(w(f"advice_{section.level}"))
    if section.worst_grade == 3:
        lines.append(w("advice_grade3"))
    if assessment.data == "unknown" and section.level != "unknown":
        lines.append(w("advice_unknown"))
    return lines


def signatures(content: Content, w: Wording) -> list[Field]:
    roles = ("observer", "calculator", "checker", "in_charge")
    return [(w(role), getattr(content.form, role)) for role in roles]


def grade(section: Section, w: Wording) -> str:
    assessment = section.assessment
    return w.grade(assessment.grade, assessment.data == "unknown") if assessment else w.grade(None)


def summary_cells(section: Section, w: Wording) -> list[str]:
    assessment = section.assessment
    finding = assessment.governing if assessment else None
    return [
        section.name,
        w(f"verdict_{section.verdict}"),
        grade(section, w),
        upper_first(
            phrases.trigger_name(assessment.trigger if assessment else "unknown", w.language)
        ),
        upper_first(phrases.describe_finding(finding, w.language)) if finding else "",
    ]


def _reaches(value: float | None, limit: float | None) -> bool:
    if value is None or limit is None:
        return False
    return value >= limit if limit > 0 else value <= limit


def _interval(interval_ms: int, w: Wording) -> str:
    if interval_ms >= DAY_MS:
        return w.days(interval_ms / DAY_MS)
    for key, unit_ms in (("n_hours", HOUR_MS), ("n_minutes", MINUTE_MS)):
        if interval_ms >= unit_ms:
            return w(key, n=f"{interval_ms / unit_ms:.2g}")
    return w("n_seconds", n=f"{interval_ms / SECOND_MS:.2g}")


def _instrument(instrument: Instrument) -> str:
    points = f"({', '.join(instrument.points)})" if instrument.points else ""
    return " ".join(filter(None, (instrument.model, instrument.serial, points)))


def _calibration(instrument: Instrument, content: Content, w: Wording) -> str:
    until = instrument.calibrated_until
    if until is None:
        return ""
    return f"{until} ({w('expired')})" if until < content.period.last else str(until)
