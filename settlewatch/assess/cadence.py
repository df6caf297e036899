"""How often a point is usually read, learnt from its readings."""

from msgspec import Struct

from settlewatch.domain.times import HOUR_MS, SECOND_MS

SURVEY_INTERVAL_MS = 6 * HOUR_MS  # at this or more, each reading is a survey in its own right
MIN_SILENCE_MS = 20 * SECOND_MS
_GAPS_KEPT = 12
_MAX_REREADS, _REREAD_RATIO = 4, 20
_SLOWEST_POLL_MS = 2 * HOUR_MS


class Cadence(Struct):
    last_ms: int | None = None
    gaps_ms: list[int] = []
    usual_ms: int = 0  # 0 until there are two readings
    silence_ms: int = 0  # a longer pause is a fault
    sparse: bool = False
    slowest_ms: int = 0
    rereads: int = 0

    def note(self, time_ms: int) -> None:
        last_ms, self.last_ms = self.last_ms, time_ms
        if last_ms is None or time_ms <= last_ms:
            return
        gaps_ms, gap_ms = self.gaps_ms, time_ms - last_ms
        # A poller reads again at once after a jump or a restart, which is no new interval.
        self.rereads = self.rereads + 1 if gap_ms * _REREAD_RATIO < self.usual_ms else 0
        if 0 < self.rereads <= _MAX_REREADS:
            return
        if len(gaps_ms) <= _MAX_REREADS and gap_ms > _REREAD_RATIO * self.usual_ms:
            gaps_ms.clear()
        gaps_ms.append(gap_ms)
        if len(gaps_ms) > _GAPS_KEPT and gaps_ms.pop(0) == gaps_ms[-1]:
            return
        ordered = sorted(gaps_ms)
        self.usual_ms = ordered[len(ordered) // 2]
        # A pause that recurs is part of the schedule, as with bursts of readings or free weekends.
        pause_ms = ordered[-2] if len(ordered) > 2 else 0
        self.sparse = max(self.usual_ms, pause_ms) >= SURVEY_INTERVAL_MS
        # Polling speeds up during an alarm, and its return to normal is no silence.
        established = len(ordered) > _MAX_REREADS
        if established and self.usual_ms <= _SLOWEST_POLL_MS:
            self.slowest_ms = max(self.slowest_ms, self.usual_ms)
        poll_ms = self.slowest_ms if established else _SLOWEST_POLL_MS
        intervals = 4 if self.usual_ms >= SURVEY_INTERVAL_MS else 6
        self.silence_ms = max(
            intervals * self.usual_ms, pause_ms * 3 // 2, poll_ms * 5 // 2, MIN_SILENCE_MS
        )
