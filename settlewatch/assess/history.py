"""The measured history that the criteria on rates read, and how uncertain it is."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from settlewatch.assess.robust import allow_for_few, jitter
from settlewatch.assess.signal import Signal, as_vector
from settlewatch.config.limits import Conventions
from settlewatch.criteria.elementwise import Values
from settlewatch.domain.arrays import Floats
from settlewatch.domain.assessment import Uncertainty
from settlewatch.domain.times import DAY_MS
from settlewatch.instruments import Instrument

# These figures are our own choice.
_SIGMAS = 4.0
_MAX_MARGIN_MM = 0.75
# Where a daily cycle is left uncorrected, weather and seasons are left too. In units of that
# cycle's amplitude, a temperate climate changes by up to about this much in:
_SWINGS_PER_DAY, _SWINGS_PER_TWO_MONTHS, _SWINGS_PER_SEASON = 1.5, 2.5, 4.0


@dataclass(slots=True)
class MeasuredHistory:
    """One point's `criteria.criterion.History`, from the daily medians of its signals."""

    signals: Sequence[Signal]
    conventions: Conventions
    daily_rates: Sequence[Values]
    uncertainty: Uncertainty
    works: bool
    days_since_works: float

    @property
    def surveyed(self) -> bool:
        return self.signals[0].days.sparse

    @property
    def slow_change(self) -> Values | None:
        span = self.conventions.slow_days
        periods = [s.days.period(len(s.days) - 1, span, span, s.fit) for s in self.signals]
        return as_vector([p[1] for p in periods if p]) if all(periods) else None

    @property
    def two_months(self) -> tuple[Values, Values] | None:
        earlier, later = [], []
        for signal in self.signals:
            second = self._month_to(signal, len(signal.days) - 1)
            first = second and self._month_to(signal, second[0])
            if not first or not second:
                return None
            earlier.append(first[1])
            later.append(second[1])
        return as_vector(earlier), as_vector(later)

    def rolling_months(self) -> Floats:
        (signal,), span = self.signals, self.conventions.month_days
        days = signal.days
        middle, _ = self._month_to(signal, len(days) - 1) or (len(days), 0.0)
        times_ms, values = days.corrected(signal.fit, 0.0, max(middle - 2 * span, 0))
        months = []
        for end in range(len(values) - (len(days) - middle), len(values) - 1):
            start = bisect_right(times_ms, times_ms[end] - (span - 0.5) * DAY_MS) - 1
            if start >= 0:
                elapsed = round((times_ms[end] - times_ms[start]) / DAY_MS)
                months.append((values[end] - values[start]) * span / elapsed)
        return np.array(months)

    def _month_to(self, signal: Signal, end: int) -> tuple[int, float] | None:
        span, least = self.conventions.month_days, self.conventions.shortest_month_days
        return signal.days.period(end, span, least, signal.fit)


def latest_rates(signals: Sequence[Signal], count: int) -> list[Values]:
    """Return up to `count` daily rates, oldest first."""
    newest_first = zip(
        *(signal.days.rates()[: -count - 1 : -1] for signal in signals), strict=False
    )
    return [as_vector(rates) for rates in newest_first][::-1]


def remove_common_heave(rates: Mapping[str, list[float]]) -> None:
    """Gauges that share a reference all seem to heave when it sinks, so that part is taken off."""
    known = [own for own in rates.values() if own]
    for back in range(1, min(map(len, known)) + 1 if len(known) > 1 else 0):
        heave = min(sorted(own[-back] for own in known)[len(known) // 2], 0.0)
        for own in known:
            if own[-back] < 0:
                own[-back] = min(own[-back] - heave, 0.0)


def survey_scatter(signals: Iterable[Signal]) -> float:
    """Of all the surveyed points together, since each alone has too few readings to tell."""
    histories = [signal.days.rates() for signal in signals if signal.days.sparse]
    return allow_for_few(jitter(histories), max(map(len, histories), default=0) - 1)


def seasonal_uncertainty(signal: Signal) -> float:
    return _SWINGS_PER_SEASON * signal.days.swing()


def uncertainty_of(
    signals: Sequence[Signal], instrument: Instrument, shared_scatter: float, least_per_day: float
) -> Uncertainty:
    """Return what noise and weather may do, on the point's worst axis.

    For a day it is the largest of four standard deviations of the readings' noise, four of the
    rates' scatter, and 1.5 uncorrected daily swings. It is capped at the instrument's
    `max_rate_uncertainty`, or at twice that for surveys.
    """
    day, swing, scatter, cap = least_per_day, 0.0, 0.0, instrument.max_rate_uncertainty
    for signal in signals:
        days = signal.days
        own_swing, own_scatter, surveyed = days.swing(), days.scatter, days.sparse
        largest = max(
            min(_SIGMAS * days.rate_error(), cap),
            _SIGMAS * max(own_scatter, shared_scatter if surveyed else 0.0),
            _SWINGS_PER_DAY * own_swing,
        )
        day = max(day, min(largest, cap * (2 if surveyed else 1)))
        swing, scatter = max(swing, own_swing), max(scatter, own_scatter)
    margin = min(2 * scatter, _MAX_MARGIN_MM)
    return Uncertainty(day, _SWINGS_PER_TWO_MONTHS * swing, _SWINGS_PER_SEASON * swing, margin)


def value_two_months_ago(signal: Signal, conventions: Conventions) -> float:
    """From the baseline; zero while the record is shorter than that."""
    days, span = signal.days, 2 * conventions.month_days
    period = days.period(len(days) - 1, span, span, signal.fit)
    if period is None:
        return 0.0
    _, value, temperature_c = days[period[0]]
    return value - signal.fit.effect(temperature_c) - signal.zero
