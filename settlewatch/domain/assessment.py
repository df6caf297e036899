"""What the measurements say about one structure at one time."""

from typing import Any, Literal

from msgspec import Struct

type Trigger = Literal["green", "amber", "red", "unknown"]
type Rank = tuple[int, int]  # a grade, and 0 to 2 for the trigger
type DataState = Literal["good", "degraded", "unknown"]
type Language = str  # names a catalogue in i18n, as "en"

TRIGGER_RANK: dict[Trigger, int] = {"unknown": 0, "green": 0, "amber": 1, "red": 2}
LATCHED_FROM = 3  # this grade or a worse one stands until a sign-off, and turns the trigger red
ROUNDING = 5e-4  # of a limit: a value that was rounded in a file is neither above nor below it


class Finding(Struct, frozen=True, kw_only=True):
    """One criterion at its worst place, against the limit it passed or else the next one."""

    criterion: str
    points: tuple[str, ...]
    value: float
    limit: float | None
    unit: str
    grade: int
    trigger: Trigger
    source: str
    recalled: bool = False  # the limit needs a check against the printed standard
    trigger_limit: float | None = None  # where the trigger has another limit than the grade
    latched: bool = False  # no longer measured, but it stands until an engineer signs it off

    @property
    def exceeded(self) -> bool:
        """Whether it raises the grade or the trigger."""
        return self.grade > 1 or TRIGGER_RANK[self.trigger] > 0


class InstrumentFault(Struct, frozen=True, kw_only=True):
    """A confirmed fault. One alarm stands for each (cause, subject)."""

    cause: str
    subject: str  # a point, a circuit, or "" for the whole structure
    points: tuple[str, ...]
    since_ms: int
    values: dict[str, float] = {}


class PointState(Struct, frozen=True, kw_only=True):
    """A point's latest reduced values, keyed by quantity with its unit, as `settlement_mm`."""

    id: str
    time_ms: int | None  # of its last usable reading
    values: dict[str, float]
    quality: str  # "ok", or why the values cannot be trusted
    grade: int | None
    trigger: Trigger


class Assessment(Struct, frozen=True, kw_only=True):
    structure: str
    time_ms: int  # the moment that is judged
    reading_ms: int | None  # the last usable reading
    fresh_until_ms: int | None  # with nothing newer, the data state is unknown after this
    grade: int | None
    trigger: Trigger
    data: DataState
    governing: Finding | None  # what sets the grade or, at grade 1, the trigger
    findings: tuple[Finding, ...]  # every criterion that was evaluated, worst first
    not_evaluated: dict[str, str]  # criterion -> reason
    moved: tuple[str, ...]  # points beyond a limit or in a confirmed step
    points: tuple[PointState, ...]
    faults: tuple[InstrumentFault, ...]
    values: dict[str, float] = {}  # of the whole structure, such as total tilt and its direction


def rank_of(result: Finding | Assessment) -> Rank:
    return result.grade or 1, TRIGGER_RANK[result.trigger]


class Limit(Struct, frozen=True, kw_only=True):
    """A value of a point's quantity at which the grade or the trigger would rise."""

    criterion: str
    value: float  # signed, in the quantity's unit
    grade: int | None = None
    trigger: Trigger | None = None
    from_ms: int | None = None  # if a later stage of the site file brings it in,
    until_ms: int | None = None  # and if one replaces it

    def is_ahead(self, value: float, time_ms: int) -> bool:
        if self.until_ms is not None and time_ms >= self.until_ms:
            return False
        return value / self.value < 1 or (self.from_ms is not None and time_ms < self.from_ms)


class Uncertainty(Struct, frozen=True):
    """The change that noise and weather may cause at a point, in its quantity's unit.

    A smaller change is shown, and not graded. Each is a float, or an array for several points.
    """

    day: Any = 0.0
    two_months: Any = 0.0
    season: Any = 0.0
    margin: Any = 0.0  # is taken off a change over a month or more, for the noise at its two ends


type SeriesKey = tuple[str, str]  # a point and its quantity


class DailySeries(Struct, frozen=True, kw_only=True):
    """What a forecast starts from: one corrected quantity, a value a day, and the limits ahead."""

    point: str
    quantity: str
    time_ms: list[int]
    value: list[float]  # of a vector: its length
    limits: tuple[Limit, ...]  # not yet reached, nearest first
    direction: complex = 1  # of a vector, now: x + iy, of length 1
    unconfirmed: float = 0.0  # a jump in settlement that awaits its re-read
    surveyed: bool = False  # each reading is a survey in its own right
    uncertainty: Uncertainty = Uncertainty()
