"""What the models expect. An outlook can warn early; it never changes a grade."""

from msgspec import Struct

from settlewatch.domain.assessment import Limit


class Step(Struct, frozen=True, kw_only=True):
    """A forecast value with its 90 % interval."""

    days: int
    time_ms: int
    median: float
    lower: float
    upper: float


class Derived(Struct, frozen=True, kw_only=True):
    """A slope, distortion, tilt or rate that follows from the points' values."""

    points: tuple[str, ...]
    unit: str


class TimeToLimit(Struct, frozen=True, kw_only=True):
    """Days from the outlook's origin; None where the limit is not reached in the time looked at."""

    limit: Limit
    days: float | None
    earliest_days: float | None
    latest_days: float | None
    confident: bool  # sure enough, and within 30 days, to raise a forecast alarm
    derived: Derived | None = None  # what the limit is on, if not the outlook's own quantity


class Outlook(Struct, frozen=True, kw_only=True):
    point: str
    quantity: str
    origin_ms: int  # the last value that the forecast saw
    origin_value: float
    model: str
    steps: tuple[Step, ...]  # 1, 3, 7 and 30 days ahead
    to_limits: tuple[TimeToLimit, ...]  # soonest first
    final_mm: dict[str, float] = {}  # final settlement by method, each only where valid
    inverse_velocity_days: float | None = None  # a sign of acceleration, not a collapse date


class GradeOutlook(Struct, frozen=True, kw_only=True):
    """The grade some days ahead, by both methods."""

    days: int
    indirect: int | None  # the criteria applied to the points' forecasts
    probabilities: tuple[float, ...] | None  # of grades 1 to 4, by the attention LSTM
    attention: tuple[float, ...] = ()  # its weight on each past day, oldest first


class TrackRecord(Struct, frozen=True, kw_only=True):
    """How stored forecasts did against what happened, beside repeating the last value."""

    days: int
    count: int
    error_mm: float
    naive_error_mm: float
    inside_share: float
