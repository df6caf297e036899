"""A report's headings, fields, table and advice in one language, for the page and the workbook."""

from collections import Counter
from typing import NamedTuple

from settlewatch.config.web import Instrument
from settlewatch.domain.times import DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS
from settlewatch.i18n import phrases
from settlewatch.i18n.catalogue import upper_first
from settlewatch.instruments import INSTRUMENTS
from settlewatch.views.quantities import coarse_decimals
from settlewatch.views.reports.content import Content, Result, Section
from settlewatch.views.wording import ABSENT, Wording

type Field = tuple[str, str]

RESULT_HEADINGS = (
    "points.point",
    "report.quantity",
    "report.gauge_reading",
    "report.previous",
    "report.this",
    "report.change",
    "report.rate_per_day",
    "report.latest",
    "report.limit_total",
    "report.limit_rate",
    "report.availability_percent",
    "building.state",
)
_ADVISED_WITHIN_DAYS = 30


class Figure(NamedTuple):
    """A number in a table, which a workbook keeps as a number."""

    value: float | None
    decimals: int = 2
    exceeded: bool = False


def title(content: Content, w: Wording) -> str:
    return w("report_title.alarm" if content.bulletin else f"report_title.{content.period.kind}")


def dates(content: Content, w: Wording) -> str:
    first, last = content.period.first, content.period.last
    return str(first) if first == last else w("report.to", first=first, last=last)


def head(content: Content, w: Wording) -> list[Field]:
    issue = w("report.revision", n=content.revision) if content.revision else w("report.preview")
    return [
        (w("report.project"), content.form.project or ""),
        (w("report.number"), f"{content.number} ({issue})"),
        (w("report.organisation"), content.form.organisation),
        (
            w("report.period"),
            dates(content, w) + (f" ({w('report.interim')})" if content.interim else ""),
        ),
    ]


def bulletin(content: Content, w: Wording) -> list[Field]:
    event = content.bulletin
    if event is None:
        return []
    section = content.sections[0]
    works = "works" if section.works else "no_works"
    cause = works if event.kind == "structural" else event.kind
    return [
        (w("time.title"), w.time(event.time_ms)),
        (w("report.place"), " · ".join(filter(None, (section.name, ", ".join(event.points))))),
        (
            w("report.severity"),
            f"{w(f'alarm_kind.{event.kind}')} · {w(f'severity.{event.severity}')}",
        ),
        (w("building.data"), w.detail(event)),
        (w("report.likely_cause"), w(f"likely_cause.{cause}")),
    ]


def fields(content: Content, section: Section, w: Wording) -> list[Field]:
    temperature = ""
    if section.temperature_c:
        low, high = (w.number(value, 1) for value in section.temperature_c)
        temperature = f"{w('report.gauge_temperature')} {w('report.to', first=low, last=high)} °C"
    works = upper_first(w("building.works_on" if section.works else "building.works_off"))
    intervals = Counter(r.interval_ms for r in section.results if r.interval_ms)
    return [
        (w("report.weather"), " · ".join(filter(None, (content.remarks.weather, temperature)))),
        (w("report.works"), " · ".join(filter(None, (works, content.remarks.works)))),
        (
            w("report.this_reading"),
            w.time(section.assessment.reading_ms if section.assessment else None),
        ),
        (w("report.previous_reading"), w.time(section.previous_reading_ms)),
        (w("building.title"), w.facts(section.storeys, section.height_m, section.construction)),
        (
            w("report.interval"),
            _interval(intervals.most_common(1)[0][0], w) if intervals else ABSENT,
        ),
        (w("report.instruments"), "\n".join(map(_instrument, section.instruments))),
        (
            w("report.calibrated_until"),
            "\n".join(_calibration(i, content, w) for i in section.instruments),
        ),
    ]


def result_cells(result: Result, w: Wording) -> list[str | Figure]:
    quantity, decimals = result.quantity, result.quantity.decimals
    state = w(f"level.{result.level}")
    return [
        result.point,
        upper_first(w("points.reference")) if result.reference else w.quantity(quantity.name),
        _gauge_reading(result, w),
        Figure(result.previous, decimals),
        Figure(result.value, decimals, result.is_marked("value")),
        Figure(result.change, decimals),
        Figure(result.rate_per_day, decimals, result.is_marked("rate_per_day")),
        Figure(result.latest, decimals, result.is_marked("latest")),
        Figure(result.limit, coarse_decimals(quantity.name)),
        Figure(result.rate_limit, coarse_decimals((quantity.rate or quantity).name)),
        Figure(None if result.availability is None else 100 * result.availability, 0),
        state if result.quality == "ok" else f"{state} ({w.named('quality', result.quality)})",
    ]


def advice(section: Section, w: Wording) -> list[str]:
    """What was found, then what to do about it."""
    assessment, lines = section.assessment, []
    if assessment is None or assessment.reading_ms is None:
        return [w("building.no_readings"), w("advice.unknown")]
    if assessment.data == "unknown":
        lines.append(w("building.stale"))
    passed = [f for f in assessment.findings if f.exceeded]
    lines += [upper_first(phrases.describe_finding(f, w.language)) for f in passed]
    if section.verdict == "normal":
        lines.append(w("building.within_limits"))
    elif section.verdict == "abnormal" and not passed:
        lines.append(w("report.passed_earlier"))
    if section.worst_grade and section.worst_grade != assessment.grade:
        lines.append(w("report.worst_grade", n=section.worst_grade))
    lines += [upper_first(phrases.describe_fault(f, w.language)) for f in assessment.faults]
    lines += [
        w(
            "advice.forecast",
            point=e.point,
            value=w.limit(e.quantity, e.limit, e.derived),
            days=w.days(e.days_to_limit),
        )
        for e in section.forecasts
        if e.limit and e.days_to_limit is not None and e.days_to_limit <= _ADVISED_WITHIN_DAYS
    ]
    lines.append(w(f"advice.{section.level}"))
    if section.worst_grade == 3:
        lines.append(w("advice.grade3"))
    if assessment.data == "unknown" and section.level != "unknown":
        lines.append(w("advice.unknown"))
    return lines


def signatures(content: Content, w: Wording) -> list[Field]:
    roles = ("observer", "calculator", "checker", "in_charge")
    return [(w(f"report.{role}"), getattr(content.form, role)) for role in roles]


def grade(section: Section, w: Wording) -> str:
    assessment = section.assessment
    return w.grade(assessment.grade, assessment.data == "unknown") if assessment else w.grade(None)


def summary_cells(section: Section, w: Wording) -> list[str]:
    assessment = section.assessment
    finding = assessment.governing if assessment else None
    return [
        section.name,
        w(f"verdict.{section.verdict}"),
        grade(section, w),
        upper_first(w.named("trigger", assessment.trigger if assessment else "unknown")),
        upper_first(phrases.describe_finding(finding, w.language)) if finding else "",
    ]


def _gauge_reading(result: Result, w: Wording) -> str | Figure:
    """Return a number for an instrument with one channel, and text with units for one with more."""
    channels = INSTRUMENTS[result.kind].channels
    if len(channels) == 1 or not result.gauge_reading:
        return Figure(next(iter(result.gauge_reading), None), channels[0].decimals)
    pairs = zip(result.gauge_reading, channels, strict=False)
    return " / ".join(w.with_unit(w.number(value, c.decimals), c.unit) for value, c in pairs)


def _interval(interval_ms: int, w: Wording) -> str:
    if interval_ms >= DAY_MS:
        return w.days(interval_ms / DAY_MS)
    for key, unit_ms in (("time.n_hours", HOUR_MS), ("time.n_minutes", MINUTE_MS)):
        if interval_ms >= unit_ms:
            return w(key, n=f"{interval_ms / unit_ms:.2g}")
    return w("time.n_seconds", n=f"{interval_ms / SECOND_MS:.2g}")


def _instrument(instrument: Instrument) -> str:
    points = f"({', '.join(instrument.points)})" if instrument.points else ""
    return " ".join(filter(None, (instrument.model, instrument.serial, points)))


def _calibration(instrument: Instrument, content: Content, w: Wording) -> str:
    until = instrument.calibrated_until
    if until is None:
        return ""
    return f"{until} ({w('report.expired')})" if until < content.period.last else str(until)
