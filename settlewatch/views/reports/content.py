"""All that a report says, in no language. An issued report keeps this, to be made again from it."""

from hashlib import sha256
from typing import Literal

import msgspec
from msgspec import UNSET, Struct, UnsetType, field, structs

from settlewatch.config.web import Form, Instrument
from settlewatch.domain.alarms import AlarmEvent
from settlewatch.domain.assessment import Assessment, Limit
from settlewatch.domain.journal import Entry
from settlewatch.domain.outlook import Derived, Step
from settlewatch.instruments import INSTRUMENTS, Quantity
from settlewatch.views.drawings import Plan, Profile
from settlewatch.views.history import LimitLine
from settlewatch.views.reports.periods import Period
from settlewatch.views.thinning import Curve
from settlewatch.views.urgency import Level

# Older formats are still read. 1 held events with finished wording, and 1 and 2 held no marks.
FORMAT = 3
type Column = Literal["value", "rate_per_day", "latest"]
type Verdict = Literal["abnormal", "unknown", "normal"]


class Result(Struct, kw_only=True):
    """A point's line of the form. With no usable reading in the period, its values are absent."""

    point: str
    kind: str
    reference: bool
    level: Level
    quality: str
    gauge_reading: tuple[float, ...] = ()
    previous: float | None = None
    value: float | None = None
    change: float | None = None
    rate_per_day: float | None = None
    latest: float | None = None
    limit: float | None = None
    rate_limit: float | None = None
    readings: int = 0
    interval_ms: int | None = None
    availability: float | None = None  # 0 to 1; absent if no reading was due
    marks: tuple[Column, ...] | UnsetType = UNSET  # the figures that pass their limit

    @property
    def quantity(self) -> Quantity:
        return INSTRUMENTS[self.kind].quantity

    def is_marked(self, column: Column) -> bool:
        return column in (self._marks_of_format_2() if self.marks is UNSET else self.marks)

    def for_fingerprint(self) -> Result:
        """Without marks that format 2 showed too, so that an upgrade alone makes no revision."""
        same = self.marks == self._marks_of_format_2()
        return structs.replace(self, marks=UNSET) if same else self

    def _marks_of_format_2(self) -> tuple[Column, ...]:
        """Return what reports of formats 1 and 2 were issued with. This must never change."""
        figures: dict[Column, tuple[float | None, float | None]] = {
            "value": (self.value, self.limit),
            "rate_per_day": (self.rate_per_day, self.rate_limit),
            "latest": (self.latest, self.limit),
        }
        return tuple(
            column
            for column, (value, limit) in figures.items()
            if value is not None and limit and (value >= limit if limit > 0 else value <= limit)
        )


class PointForecast(Struct, kw_only=True):
    """A point's last forecast that was made within the period."""

    point: str
    quantity: str
    origin_ms: int
    steps: list[Step]
    limit: Limit | None = None
    derived: Derived | None = None
    days_to_limit: float | None = None


class Illustrations(Struct, kw_only=True):
    plan: Plan | None
    profiles: list[Profile]
    curves: list[Curve]  # daily values
    limits: list[LimitLine]


class Section(Struct, kw_only=True):
    """One building."""

    id: str
    name: str
    storeys: int | None
    height_m: float | None
    construction: str
    works: bool
    level: Level  # the worst in the period
    worst_grade: int | None
    assessment: Assessment | None  # at the end of the period
    previous_reading_ms: int | None
    temperature_c: tuple[float, float] | None
    instruments: list[Instrument]
    results: list[Result]
    forecasts: list[PointForecast] = field(name="expectations")  # as issued reports name it
    events: list[AlarmEvent]
    open_alarms: list[AlarmEvent]  # the last event of each
    entries: list[Entry]
    illustrations: Illustrations | None = field(default=None, name="pictures")

    @property
    def verdict(self) -> Verdict:
        return self.level if self.level in ("normal", "unknown") else "abnormal"


class Remarks(Struct, frozen=True, kw_only=True):
    """What only a person can say."""

    weather: str = ""
    works: str = ""
    notes: str = ""


class Content(Struct, kw_only=True):
    format: int = FORMAT
    number: str
    revision: int | None = None  # absent in a preview
    timezone: str
    period: Period
    interim: bool
    form: Form
    remarks: Remarks
    bulletin: AlarmEvent | None
    sections: list[Section]  # most urgent first

    @property
    def fingerprint(self) -> str:
        """A digest of what the report says, which neither its revision nor its format changes."""
        sections = [
            structs.replace(section, results=[each.for_fingerprint() for each in section.results])
            for section in self.sections
        ]
        said = structs.replace(self, revision=None, format=1, sections=sections)
        return sha256(msgspec.json.encode(said)).hexdigest()[:16]

    @property
    def name(self) -> str:
        return f"{self.number}-r{self.revision}"
