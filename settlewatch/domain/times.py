"""Times are integer Unix milliseconds inside, and ISO 8601 with an offset outside."""

import re
import time
from datetime import date, datetime, timedelta, tzinfo
from functools import lru_cache

from settlewatch.domain.errors import InputError

SECOND_MS = 1000
MINUTE_MS = 60 * SECOND_MS
HOUR_MS = 60 * MINUTE_MS
DAY_MS = 24 * HOUR_MS

_UNIT_MS = {"ms": 1, "s": SECOND_MS, "m": MINUTE_MS, "h": HOUR_MS, "d": DAY_MS, "w": 7 * DAY_MS}
_PART = re.compile(r"(\d{1,9}(?:\.\d{1,9})?) ?(ms|[smhdw]) ?")


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def to_datetime(time_ms: int, zone: tzinfo) -> datetime:
    return datetime.fromtimestamp(time_ms / 1000, zone)


def iso(time_ms: int, zone: tzinfo) -> str:
    precision = "milliseconds" if time_ms % 1000 else "seconds"
    return to_datetime(time_ms, zone).isoformat(timespec=precision)


def to_ms(moment: date, zone: tzinfo) -> int:
    """A date means its start; a time without an offset is in `zone`."""
    if not isinstance(moment, datetime):
        moment = datetime(moment.year, moment.month, moment.day)
    return round(moment.replace(tzinfo=moment.tzinfo or zone).timestamp() * 1000)


def parse_time(text: str, zone: tzinfo) -> int:
    try:
        return to_ms(datetime.fromisoformat(text), zone)
    except ValueError:
        raise InputError(
            f"{text!r} is not a time. Write it as 2027-01-31 or 2027-01-31T08:00."
        ) from None


@lru_cache(maxsize=16)  # every point of a sweep asks for the same time
def day_bounds_ms(time_ms: int, zone: tzinfo) -> tuple[int, int]:
    """The start of the local day that holds `time_ms`, and the start of the next."""
    day = to_datetime(time_ms, zone).date()
    return to_ms(day, zone), to_ms(day + timedelta(days=1), zone)


class Duration:
    """A length of time written as "500ms", "10s", "30m", "1h30m", "1d" or "2w"."""

    __slots__ = ("ms", "text")

    def __init__(self, text: str) -> None:
        if not isinstance(text, str) or not text or _PART.sub("", text.lower()):
            raise InputError(
                f'{text!r} is not a duration; give a number and a unit, as in "10s" or "30m"'
            )
        self.text = text
        self.ms = round(sum(float(n) * _UNIT_MS[unit] for n, unit in _PART.findall(text.lower())))

    @property
    def seconds(self) -> float:
        return self.ms / 1000

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Duration) and other.ms == self.ms

    def __hash__(self) -> int:
        return hash(self.ms)

    def __repr__(self) -> str:
        return f"Duration({self.text!r})"

    def __str__(self) -> str:
        return self.text
