"""The results that are stored beside the readings, for dashboards, the page and reports."""

from collections.abc import Iterable, Iterator
from datetime import tzinfo
from statistics import median

import msgspec
from msgspec import Struct

from settlewatch.assess.assessor import Assessor
from settlewatch.domain.alarms import AlarmEvent
from settlewatch.domain.assessment import Assessment, Language
from settlewatch.domain.journal import Entry
from settlewatch.domain.outlook import Outlook
from settlewatch.domain.sweeps import Sweep
from settlewatch.domain.times import day_bounds_ms
from settlewatch.i18n.events import event_message
from settlewatch.store.base import Row

SITE = "_site"  # the structure under which the site's own rows are stored

_TRIGGER_LEVEL = {"unknown": -1.0, "green": 0.0, "amber": 1.0, "red": 2.0}
_DATA_LEVEL = {"good": 0.0, "degraded": 1.0, "unknown": 2.0}
_DAY_SAMPLES = 96

type Fields = dict[str, float | str]


class Spread(Struct, array_like=True):
    """One quantity through a day: exact extremes, and an even sample for the median."""

    low: float
    high: float
    sample: list[float] = []
    count: int = 0
    stride: int = 1

    def add(self, value: float) -> None:
        if value < self.low:
            self.low = value
        elif value > self.high:
            self.high = value
        if self.count % self.stride == 0:
            self.sample.append(value)
            if len(self.sample) > _DAY_SAMPLES:
                self.sample, self.stride = self.sample[::2], self.stride * 2
        self.count += 1


class Day(Struct, array_like=True):
    start_ms: int
    end_ms: int
    worst_grade: int = 0
    worst_trigger_level: float = -1.0
    points: dict[str, dict[str, Spread]] = {}


class Recorder:
    """Turns one structure's assessments into rows, and keeps the running day."""

    def __init__(self, structure: str, zone: tzinfo, day: Day | None) -> None:
        self.rows: list[Row] = []
        self.day = day
        self._structure, self._zone = structure, zone
        self._last: Assessment | None = None

    def before(self, time_ms: int, assessor: Assessor) -> None:
        """Close the running day if `time_ms` lies beyond it."""
        if self.day is None or time_ms >= self.day.end_ms:
            self.write_day(assessor)
            self.day = Day(*day_bounds_ms(time_ms, self._zone))

    def add(self, assessment: Assessment, cause: Sweep | Entry | None) -> None:
        self.rows.append(assessment_row(assessment))
        if cause is None or self.day is None or assessment.time_ms >= self.day.end_ms:
            return
        self._last = assessment
        self.day.worst_grade = max(self.day.worst_grade, assessment.grade or 0)
        trigger_level = _TRIGGER_LEVEL[assessment.trigger]
        self.day.worst_trigger_level = max(self.day.worst_trigger_level, trigger_level)
        if isinstance(cause, Sweep):
            self._add_points(assessment, cause, self.day)

    def _add_points(self, assessment: Assessment, sweep: Sweep, day: Day) -> None:
        for point in assessment.points:
            current = point.time_ms == sweep.time_ms
            if not current and point.id not in sweep.points:
                continue
            fields: Fields = {"quality": point.quality}
            if current:
                fields.update(point.values)
                if point.grade:
                    fields["grade"] = float(point.grade)
                spreads = day.points.setdefault(point.id, {})
                for quantity, value in point.values.items():
                    if quantity not in spreads:
                        spreads[quantity] = Spread(value, value)
                    spreads[quantity].add(value)
            self._put("point", sweep.time_ms, fields, point=point.id)

    def write_day(self, assessor: Assessor) -> None:
        if self.day is None or self._last is None:
            return
        start_ms = self.day.start_ms
        points: dict[str, dict[str, list[float]]] = {}
        readings = 0.0
        for point, spreads in self.day.points.items():
            count = float(max((spread.count for spread in spreads.values()), default=0))
            readings += count
            fields: Fields = {"count": count}
            for quantity, spread in spreads.items():
                values = median(spread.sample), spread.low, spread.high
                fields[quantity], fields[f"{quantity}_min"], fields[f"{quantity}_max"] = values
                points.setdefault(point, {})[quantity] = [round(value, 5) for value in values]
            self._put("day", start_ms, fields, point=point)
        closing = msgspec.json.encode(self._last).decode()
        self._put(
            "closing", start_ms, {"json": closing, "worst_grade": float(self.day.worst_grade)}
        )
        # The day once more as one row: InfluxDB reads years of it 30 times as fast.
        fields = {"points": msgspec.json.encode(points).decode(), "readings": readings}
        fields["worst_trigger_level"] = self.day.worst_trigger_level
        if self.day.worst_grade:
            fields["worst_grade"] = float(self.day.worst_grade)
        self._put("daily", start_ms, fields)
        for (point, quantity), limits in assessor.limits().items():
            for limit in reversed(limits):  # of two at one level, the first is written last
                level = f"grade{limit.grade}" if limit.grade else str(limit.trigger)
                fields = {"value": limit.value}
                self._put("limit", start_ms, fields, point=point, quantity=quantity, level=level)
        self._last = None

    def _put(self, measurement: str, time_ms: int, fields: Fields, **tags: str) -> None:
        self.rows.append(Row(measurement, self._structure, time_ms, fields, tags))


def assessment_row(assessment: Assessment) -> Row:
    fields: Fields = {
        "trigger": assessment.trigger,
        "data": assessment.data,
        "trigger_level": _TRIGGER_LEVEL[assessment.trigger],
        "data_level": _DATA_LEVEL[assessment.data],
        "reading_ms": float(assessment.reading_ms or 0),
        "fresh_until_ms": float(assessment.fresh_until_ms or 0),
        **assessment.values,
    }
    if assessment.grade:
        fields["grade"] = float(assessment.grade)
    if finding := assessment.governing:
        fields["criterion"], fields["points"] = finding.criterion, ", ".join(finding.points)
        fields["source"], fields["unit"] = finding.source, finding.unit
        fields["value"] = finding.value
        if finding.limit is not None:
            fields["limit"] = finding.limit
    return Row("assessment", assessment.structure, assessment.time_ms, fields)


def alarm_rows(events: Iterable[AlarmEvent], language: Language) -> Iterator[Row]:
    for event in events:
        fields: Fields = {
            "severity": event.severity,
            "cause": event.cause,
            "message": event_message(event, language),
            "json": msgspec.json.encode(event).decode(),
        }
        tags = {"kind": event.kind, "alarm": event.alarm, "event": event.event}
        yield Row("alarm", event.structure or SITE, event.time_ms, fields, tags)


def outlook_rows(structure: str, outlooks: Iterable[Outlook]) -> Iterator[Row]:
    for outlook in outlooks:
        tags = {"point": outlook.point, "quantity": outlook.quantity}
        origin: Fields = {
            "origin_ms": float(outlook.origin_ms),
            "origin_value": outlook.origin_value,
        }
        for step in outlook.steps:
            band: Fields = {"median": step.median, "lower": step.lower, "upper": step.upper}
            step_tags = tags | {"days": str(step.days)}
            yield Row("forecast", structure, step.time_ms, band | origin, step_tags)
        for ahead in outlook.to_limits[:1]:
            days = {
                "days_to_limit": ahead.days,
                "earliest_days": ahead.earliest_days,
                "latest_days": ahead.latest_days,
                "limit": ahead.limit.value,
            }
            fields: Fields = {key: value for key, value in days.items() if value is not None}
            fields["criterion"] = ahead.limit.criterion
            if derived := ahead.derived:
                fields["points"], fields["unit"] = ", ".join(derived.points), derived.unit
            yield Row("outlook", structure, outlook.origin_ms, fields, tags)
