"""Time zones that files state, and wall-clock times made into instants."""

import re
from collections.abc import Sequence
from datetime import UTC, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from settlewatch.domain.times import DAY_MS, HOUR_MS

_QUARTER_MS = HOUR_MS // 4
_OFFSET = r"([-+−]) ?(\d{1,2})(?::?([0-5]\d))?(?![\d.])"
_IN_NAME = re.compile(rf"(?<![a-z])(?:utc|gmt)(?![a-z])(?: ?{_OFFSET})?", re.I)
_IN_PREAMBLE = re.compile(r"(?:time[ _]?zone|时区|utc[ _]offset)[\s:：=,]*(.+)", re.I)


def parse_zone(text: str) -> tzinfo | None:
    """Parse an IANA name, "UTC", "+08:00" or "UTC+8"; None for other text."""
    if offset := re.fullmatch(rf"(?:utc|gmt)? ?{_OFFSET}|utc|gmt|z", text.strip(), re.I):
        return _fixed(offset)
    try:
        return ZoneInfo(text.strip())
    except KeyError, ValueError, OSError:
        return None


def _fixed(match: re.Match[str]) -> tzinfo | None:
    if not match[1]:
        return UTC
    offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
    return timezone(offset if match[1] == "+" else -offset) if int(match[2]) <= 14 else None


def stated_zone(heading: str, preamble: Sequence[str]) -> tzinfo | None:
    """The zone in a time column's heading, or in a "Time zone" line above the table."""
    if match := _IN_NAME.search(heading):
        return _fixed(match)
    if "北京时间" in heading:
        return ZoneInfo("Asia/Shanghai")
    for line in preamble:
        if stated := _IN_PREAMBLE.search(line):
            for word in re.findall(r"[A-Z][a-z]+/[A-Za-z_/-]+", stated[1]):
                if zone := parse_zone(word):
                    return zone
            if match := _IN_NAME.search(stated[1]) or re.match(_OFFSET, stated[1]):
                return _fixed(match)
    return None


def early_and_late_ms(
    wall_ms: NDArray[np.int64], zone: tzinfo
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Convert wall-clock times by the offsets before and after the nearest clock change.

    The second is later in an hour that comes twice, and earlier in one that the clocks skip.
    """
    if (offset := zone.utcoffset(None)) is not None:
        fixed_ms = wall_ms - round(offset.total_seconds() * 1000)
        return fixed_ms, fixed_ms
    if not len(wall_ms):
        return wall_ms, wall_ms
    day = wall_ms // DAY_MS
    starts = np.append(0, np.flatnonzero(day[1:] != day[:-1]) + 1)  # of each run on one day
    days, lengths = day[starts], np.diff(starts, append=len(day))
    days -= (first := days.min())
    midnights_ms = _offsets_ms(np.arange(first - 1, first + days.max() + 3) * DAY_MS, zone)[0]
    time_ms = np.subtract(wall_ms, np.repeat(midnights_ms[1:][days], lengths), out=day)
    rows = np.flatnonzero(np.repeat((midnights_ms[:-3] != midnights_ms[3:])[days], lengths))
    if not len(rows):
        return time_ms, time_ms
    # Clocks change on the quarter hour, so near a change one look-up serves each quarter.
    index, quarters = pd.factorize(wall_ms[rows] // _QUARTER_MS)
    late_ms = time_ms.copy()
    time_ms[rows], late_ms[rows] = (
        wall_ms[rows] - _offsets_ms(quarters * _QUARTER_MS, zone)[:, index]
    )
    return time_ms, late_ms


def _offsets_ms(wall_ms: NDArray[np.int64], zone: tzinfo) -> NDArray[np.int64]:
    """Return two rows of offsets: by the rule before a clock change, and by the one after."""
    wall = pd.DatetimeIndex(wall_ms.astype("datetime64[ms]"))
    local = wall.tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
    offsets_ms = np.tile(wall_ms - local.to_numpy("datetime64[ms]").view(np.int64), (2, 1))
    for at in np.flatnonzero(local.isna()).tolist():
        for fold in (0, 1):
            offset = zone.utcoffset(wall[at].to_pydatetime().replace(fold=fold)) or timedelta()
            offsets_ms[fold, at] = offset.total_seconds() * 1000
    return offsets_ms


def settle_repeated_hours(
    early_ms: NDArray[np.int64], late_ms: NDArray[np.int64]
) -> tuple[NDArray[np.int64], int]:
    """One series' times in file order, and how many could not be placed for certain.

    In the hour that comes twice, the second pass begins where the clock steps back.
    """
    ambiguous = np.flatnonzero(late_ms > early_ms)
    if not len(ambiguous):
        return early_ms, 0
    before, after = early_ms[:-1], early_ms[1:]
    if np.count_nonzero(after < before) > np.count_nonzero(after > before):  # newest first
        ambiguous = ambiguous[::-1]
    time_ms, unsure = early_ms.copy(), 0
    nights = np.flatnonzero(np.abs(np.diff(early_ms[ambiguous])) > 3 * HOUR_MS) + 1
    for night in np.split(ambiguous, nights):
        steps_ms = np.diff(early_ms[night])
        back = np.flatnonzero(steps_ms < 0)
        # Hourly readings, or a file sorted by the wall clock, repeat a time with no step back.
        second = night[back[0] + 1 :] if len(back) else night[1:][steps_ms == 0]
        time_ms[second] = late_ms[second]
        unsure += 0 if len(second) else len(night)
    return time_ms, unsure
