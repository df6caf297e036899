"""The liquid of a circuit. What moves all gauges and the reference alike is not the building."""

from msgspec import Struct

from settlewatch.criteria.elementwise import agreed
from settlewatch.domain.times import DAY_MS, HOUR_MS, MINUTE_MS

SETTLING_MS = 3 * HOUR_MS
_REFILL_MM = 5.0
_LEAK_MM, _TIGHT_MM = 6.0, 2.0  # a day
_SPACING_MS = 50 * MINUTE_MS
_LOGGED_WITHIN_MS = 12 * HOUR_MS


class Liquid(Struct):
    history: list[tuple[int, float, float]] = []  # time_ms, the reference, the gauges' median
    recent: list[tuple[float, float]] = []
    refill_ms: int | None = None
    refill_mm: float = 0.0
    logged_ms: int | None = None
    fall_mm_per_day: float = 0.0
    leaking: bool = False
    leak_ms: int | None = None
    fastest_fall_mm_per_day: float = 0.0  # of a leak that still shows in the daily rates
    loss_mm: float = 0.0

    def note(self, time_ms: int, reference_mm: float, gauges_mm: float) -> bool:
        """Take the changes of head since the baseline. Return whether the liquid is disturbed."""
        history = self.history
        self.recent = [*self.recent[-2:], (reference_mm, gauges_mm)]
        if not history:
            history.append((time_ms, reference_mm, gauges_mm))
            return False
        # Three readings must show a change, and the history must lie before all of them.
        _, reference_before, gauges_before = history[max(len(history) - 3, 0)]
        rising = agreed(reference_mm - reference_before, gauges_mm - gauges_before) > _REFILL_MM
        if rising and not self._settling(time_ms) and len(self.recent) == 3:
            rise_mm = min(min(r - reference_before, g - gauges_before) for r, g in self.recent)
            if rise_mm > _REFILL_MM:
                self.refill_ms, self.refill_mm = time_ms, rise_mm
                history[:] = [(time_ms, reference_mm, gauges_mm)]
        if time_ms - history[-1][0] >= _SPACING_MS:
            self._watch_fall(time_ms)
            history.append((time_ms, reference_mm, gauges_mm))
        return rising or self.leaking

    def unlogged_refill(self, time_ms: int) -> bool:
        if self.refill_ms is None or not self._settling(time_ms):
            return False
        return self.logged_ms is None or abs(self.refill_ms - self.logged_ms) > _LOGGED_WITHIN_MS

    def _settling(self, time_ms: int) -> bool:
        return self.refill_ms is not None and time_ms - self.refill_ms < SETTLING_MS

    def _watch_fall(self, time_ms: int) -> None:
        """Compare with the same hour of the day before, so that the daily cycle cancels."""
        history = self.history
        while len(history) > 3 and time_ms - history[2][0] >= DAY_MS:
            del history[0]
        # The lowest of the oldest and the highest of the newest, so that no spike is a leak.
        reference_mm = max(reference for reference, _ in self.recent)
        gauges_mm = max(gauges for _, gauges in self.recent)
        fall_mm = min(
            agreed(reference - reference_mm, gauges - gauges_mm)
            for _, reference, gauges in history[:3]
        )
        days = (time_ms - history[0][0]) / DAY_MS
        self.fall_mm_per_day = fall_mm / max(days, 1)
        limit_mm = _TIGHT_MM if self.leaking else _LEAK_MM * (1 if days >= 1 else 2)
        self.leaking = self.fall_mm_per_day > limit_mm
        if self.leaking:
            self.leak_ms = time_ms
            self.fastest_fall_mm_per_day = max(self.fastest_fall_mm_per_day, self.fall_mm_per_day)
        elif self.leak_ms is not None and time_ms - self.leak_ms > 3 * DAY_MS:
            self.leak_ms, self.fastest_fall_mm_per_day = None, 0.0
        self.loss_mm = -agreed(reference_mm, gauges_mm)
