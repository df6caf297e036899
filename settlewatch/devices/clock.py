"""Date sweeps by a wall clock that may step, or may have started in the past.

A sweep carries the time since boot, and is dated when the wall clock can be believed. Most
machines have a right clock that the kernel does not vouch for, so distrust needs evidence.
"""

import ctypes
import logging
import sys
import time
from collections import deque
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from settlewatch.domain.text import Text
from settlewatch.domain.times import DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS, now_ms

log = logging.getLogger(__name__)

EARLIEST_MS = 1_735_689_600_000  # 2025: older than this program
HOLD_MS = 2 * MINUTE_MS  # how long a time server gets, once the network is up
_SMALL_MS = MINUTE_MS  # a smaller error harms no reading
_STEP_MS = 100
_GRID_MS = 10
_TIME_ERROR = 5  # adjtimex: the clock is not synchronised


def ticks_ms() -> int:
    """The time since boot, suspension included. It never steps."""
    return time.clock_gettime_ns(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)) // 1_000_000


def boot_id() -> str:
    """Ticks are comparable within one boot. Without the kernel's id, within one process."""
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return f"process-{time.time_ns()}"


def has_battery_clock() -> bool:
    try:
        return Path("/sys/class/rtc/rtc0/hctosys").read_text().strip() == "1"
    except OSError:
        return False


def kernel_synced() -> bool:
    if sys.platform != "linux":
        return False
    # A zeroed `struct timex` only asks.
    return 0 <= ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(512)) < _TIME_ERROR


class ClockReading(NamedTuple):
    """One reading of the machine's clocks."""

    wall_ms: int
    ticks_ms: int
    synced: bool = False
    online: bool = True  # while nothing could be sent, holding readings costs nothing


def read_clocks(*, online: bool) -> ClockReading:
    while True:
        before_ms, wall_ms = ticks_ms(), now_ms()
        if ticks_ms() - before_ms <= 2:  # a pause between the two would look like a step
            return ClockReading(wall_ms, before_ms, kernel_synced(), online)


class SavedState(Struct, frozen=True):
    """What is kept between runs."""

    format: int = 1
    synced_boot: str | None = None  # the last boot in which a time server set the clock
    outlived_ms: int | None = None  # a newest reading that turned out to lie in the future


class Clock:
    """Decides whether the wall clock can be believed. No I/O: `observe` is given each reading."""

    def __init__(
        self,
        first: ClockReading,
        newest_ms: int | None,
        boot: str,
        saved: SavedState,
        *,
        battery: bool,
    ) -> None:
        self.boot, self.saved = boot, saved
        self.distrust_reason: Text | None = None
        self.holding = False
        self.steps = 0
        self._now = first
        self._offset_ms = first.wall_ms - first.ticks_ms
        self._newest_ms = newest_ms or 0
        self._used_ms = self._newest_ms  # the newest time given before the last step
        self._recent_ms: dict[str, deque[int]] = {}
        self._distrusted_at_ms = self._waiting_from_ms = first.ticks_ms
        self._onward_offset_ms = self._newest_ms + SECOND_MS - first.ticks_ms
        self._dated = False
        self._notice: tuple[Text, int] | None = None
        if first.wall_ms < EARLIEST_MS:
            self._distrust(Text("detail.clock_early"))
        elif first.wall_ms < self._newest_ms - _SMALL_MS and newest_ms != saved.outlived_ms:
            self._distrust(Text("detail.clock_behind"))
        elif saved.synced_boot not in (None, boot) and not battery:
            self._distrust(Text("detail.clock_unset"))
        self.observe(first)

    @property
    def fault(self) -> Text | None:
        if self.distrust_reason:
            fate = Text("detail.clock_held" if self.holding else "detail.clock_unverified")
            return Text.of("detail.clock", reason=self.distrust_reason, fate=fate)
        if self._notice and self._now.ticks_ms < self._notice[1]:
            return self._notice[0]
        return None

    def observe(self, now: ClockReading) -> None:
        self._now = now
        old_offset_ms, self._offset_ms = self._offset_ms, now.wall_ms - now.ticks_ms
        if abs(self._offset_ms - old_offset_ms) >= _STEP_MS:
            self._stepped(old_offset_ms)
        if now.synced and now.wall_ms >= EARLIEST_MS:
            self._trust()
        elif self.holding:
            if not now.online:
                self._waiting_from_ms = now.ticks_ms
            self.holding = now.ticks_ms - self._waiting_from_ms < HOLD_MS
        elif self.distrust_reason and now.wall_ms >= EARLIEST_MS and self._outlived():
            self._trust()
        if now.synced and self.saved.synced_boot != self.boot:
            self.saved = SavedState(synced_boot=self.boot, outlived_ms=self.saved.outlived_ms)

    def estimate_ms(self, at_ticks_ms: int) -> int:
        """By the wall clock; if that shows an impossible date, onward from the newest reading."""
        time_ms = at_ticks_ms + self._offset_ms
        onward_ms = at_ticks_ms + self._onward_offset_ms
        return onward_ms if time_ms < EARLIEST_MS <= onward_ms else time_ms

    def stamp(self, structure: str, time_ms: int) -> int:
        """A time that none of the structure's earlier sweeps has, so that none is overwritten.

        Times are multiples of 10 ms. Those that revisit the past are set off from that grid.
        """
        time_ms -= time_ms % _GRID_MS
        if time_ms <= self._used_ms:
            time_ms += 1 + self.steps % (_GRID_MS - 1)
        recent = self._recent_ms.setdefault(structure, deque(maxlen=16))
        while time_ms in recent:  # two buses, or a small slip of the clock
            time_ms += _GRID_MS
        recent.append(time_ms)
        self._newest_ms = max(self._newest_ms, time_ms)
        self._dated = True
        return time_ms

    def _outlived(self) -> bool:
        """A machine that never reports a time server would otherwise be distrusted for ever."""
        waited = self._now.ticks_ms - self._distrusted_at_ms >= DAY_MS
        return waited and self.saved.synced_boot is None

    def _stepped(self, old_offset_ms: int) -> None:
        step_ms, wall_ms = self._offset_ms - old_offset_ms, self._now.wall_ms
        self.steps += 1
        self._used_ms = self._newest_ms
        log.warning("The clock stepped by %+.1f s", step_ms / 1000)
        if abs(step_ms) < _SMALL_MS:
            return
        if self._dated and not self.holding:
            text = Text.of("detail.clock_stepped", minutes=f"{step_ms / MINUTE_MS:+.0f}")
            self._notice = text, self._now.ticks_ms + HOUR_MS
        if wall_ms >= max(EARLIEST_MS, self._newest_ms - _SMALL_MS):
            self._trust()
        elif not self.distrust_reason:
            self._onward_offset_ms = old_offset_ms
            self._distrust(Text("detail.clock_stepped_back"))

    def _distrust(self, reason: Text) -> None:
        self.distrust_reason, self.holding = reason, True
        self._distrusted_at_ms = self._waiting_from_ms = self._now.ticks_ms

    def _trust(self) -> None:
        if self.distrust_reason and self._now.wall_ms < self._newest_ms:
            self.saved = SavedState(synced_boot=self.saved.synced_boot, outlived_ms=self._newest_ms)
        self.distrust_reason, self.holding = None, False
