"""One quantity's history of daily medians and rates."""

import struct
from bisect import bisect_left
from collections.abc import Sequence
from functools import partial
from math import isnan, nan, sqrt

from msgspec import Struct

from settlewatch.assess.confirm import Sample
from settlewatch.assess.day import Day, compare, day_of, days_between, is_dark, swing_of
from settlewatch.assess.robust import allow_for_few, jitter, median
from settlewatch.assess.thermal import ThermalFit
from settlewatch.criteria.elementwise import agreed
from settlewatch.domain.times import DAY_MS, HOUR_MS

DAYS_KEPT = 400
_RATES_KEPT, _NOISES_KEPT = 30, 14
_ANCHOR_DAYS = 3
_MEDIAN_OVER_MEAN = 1.25  # their standard errors
# Packed, since the history is most of the saved state: time_ms, value, temperature_c.
_ROW, _TIME = struct.Struct("<qff"), struct.Struct("<q")


class Days(Struct):
    rows: bytearray = bytearray()
    previous: Day | None = None
    today: Day | None = None  # once its last expected reading is in
    # While `previous` is not whole: an earlier day, and the change that the rates have shown since.
    anchor: Day | None = None
    shown: float = 0.0
    past_rates: list[float] = []
    scatter: float = 0.0  # the standard deviation of a rate that is due to noise and weather
    swings: list[float] = []
    noises: list[float] = []
    hour_counts: list[int] = []
    hours_today: int = 0
    no_rate_until_ms: int | None = None
    revision: int = 0

    def summarise(
        self, start_ms: int, samples: Sequence[Sample], fit: ThermalFit, usual_ms: int, sparse: bool
    ) -> None:
        """Set `today` if the samples cover enough of it."""
        day = day_of(start_ms, samples, fit, sparse)
        self.hours_today = len(day.hours)
        usual_hours = (
            median(self.hour_counts)
            if len(self.hour_counts) >= 3
            else DAY_MS / max(usual_ms, HOUR_MS)
        )
        # One survey before the logger was installed is a full day as well.
        lone = len(samples) == 1 and self.previous is None
        if sparse or lone or len(day.hours) >= usual_hours / 2:
            if not (self.no_rate_until_ms and start_ms < self.no_rate_until_ms):
                self._set_rate(day, fit, usual_hours)
            day.swing, day.whole = swing_of(day, fit), len(day.hours) >= usual_hours and not sparse
            self.today = day
            self.revision += 1

    def _set_rate(self, day: Day, fit: ThermalFit, usual_hours: float) -> None:
        if self.previous and (change := compare(self.previous, day, fit, usual_hours)):
            days = days_between(self.previous, day)
            day.rate, day.noise = change.size / days, change.noise
            day.weight = change.hours * days**2
        # A step can hide in the hours that were not read, and then shows against an earlier day.
        if self.anchor and (change := compare(self.anchor, day, fit, usual_hours)):
            days = days_between(self.anchor, day)
            missed = agreed(change.size / days, change.size - self.shown)
            if day.rate is None or abs(missed) > abs(day.rate):
                day.rate, day.weight = missed, change.hours * days**2

    def _move_anchor(self, day: Day) -> None:
        anchor, before = self.anchor, self.previous
        if day.whole or not before or day.start_ms < (self.no_rate_until_ms or day.start_ms):
            self.anchor = None
            return
        if not anchor or not anchor.whole or days_between(anchor, day) > _ANCHOR_DAYS:
            self.anchor, self.shown = before, 0.0
        self.shown += (day.rate or 0.0) * days_between(before, day)

    def close(self) -> None:
        self.hour_counts = [*self.hour_counts[-6:], self.hours_today]
        if day := self.today:
            temperature_c = nan if day.temperature_c is None else day.temperature_c
            self.rows += _ROW.pack(day.time_ms, day.value, temperature_c)
            del self.rows[: -DAYS_KEPT * _ROW.size]
            self.past_rates = self.rates()[-_RATES_KEPT:]
            self.scatter = jitter([self.past_rates]) if len(self.past_rates) >= 6 else 0.0
            self.swings = [*self.swings[-6:], day.swing]
            self.noises = self._noises()[-_NOISES_KEPT:]
            self._move_anchor(day)
            self.previous, self.today = day, None
            self.revision += 1

    def fit_temperature(self, fit: ThermalFit) -> None:
        """Let the fit learn from the day just closed."""
        day = self.previous
        if day is None or day.temperature_c is None:
            return
        recent = [self[index] for index in range(max(len(self) - 3, 0), len(self))]
        successive = round((recent[-1][0] - recent[0][0]) / DAY_MS) == 2
        days = [(value, temp) for _, value, temp in recent if temp is not None and successive]
        trend = median(self.past_rates[-5:]) / 24 if self.past_rates else 0.0
        night = [
            (value - trend * hour, temp)
            for hour, (value, temp) in day.hours.items()
            if temp is not None and is_dark(hour)
        ]
        fit.learn(night, days, self.scatter)
        self.revision += 1

    def shift(self, change: float, since_ms: int, until_ms: int) -> None:
        """Spread a correction evenly over the time in which it built up."""
        for index in range(len(self.rows) // _ROW.size):
            time_ms, value, temperature_c = _ROW.unpack_from(self.rows, index * _ROW.size)
            share = min(max((time_ms - since_ms) / max(until_ms - since_ms, 1), 0.0), 1.0)
            _ROW.pack_into(
                self.rows, index * _ROW.size, time_ms, value + share * change, temperature_c
            )
        for day in filter(None, (self.anchor, self.previous, self.today)):
            day.value += change
            day.hours = {hour: (value + change, temp) for hour, (value, temp) in day.hours.items()}
        self.revision += 1

    def __len__(self) -> int:
        return len(self.rows) // _ROW.size + (self.today is not None)

    def __getitem__(self, index: int) -> Sample:
        if self.today and index * _ROW.size == len(self.rows):
            return self.today.time_ms, self.today.value, self.today.temperature_c
        time_ms, value, temperature_c = _ROW.unpack_from(self.rows, index * _ROW.size)
        return time_ms, value, None if isnan(temperature_c) else temperature_c

    def corrected(
        self, fit: ThermalFit, zero: float, first: int = 0
    ) -> tuple[list[int], list[float]]:
        rows = list(_ROW.iter_unpack(self.rows[first * _ROW.size :]))
        if self.today:
            rows.append(self[len(self) - 1])
        values = [value - zero - fit.effect(c if c == c else None) for _, value, c in rows]
        return [row[0] for row in rows], values

    def rates(self) -> list[float]:
        if self.today and self.today.rate is not None:
            return [*self.past_rates, self.today.rate]
        return self.past_rates

    def latest_rate(self) -> float | None:
        if self.today and self.today.rate is not None:
            return self.today.rate
        return self.past_rates[-1] if self.past_rates else None

    def period(
        self, end: int, days: int, least_days: int, fit: ThermalFit
    ) -> tuple[int, float] | None:
        """The start of the period nearest to `days` long, and the change in it scaled to `days`."""
        if end < 1:
            return None
        end_ms, end_value, end_c = self[end]
        # There is at most one row a day, which bounds the search. With no gaps it ends at once.
        offsets = range(0, end * _ROW.size, _ROW.size)
        start_of_row = partial(_TIME.unpack_from, self.rows)
        wanted = (end_ms - days * DAY_MS,)
        low, high = max(end - days - 2, 0), min(max(end - days + 1, 0), end - 1)
        high = high if start_of_row(offsets[high]) >= wanted else end
        after = bisect_left(offsets, wanted, low, high, key=start_of_row)
        start = span = None
        for index in range(max(after - 1, 0), min(after + 1, end)):
            own = round((end_ms - start_of_row(offsets[index])[0]) / DAY_MS)
            if own >= least_days and (span is None or abs(own - days) < abs(span - days)):
                start, span = index, own
        if start is None or span is None:
            return None
        _, value, temperature_c = self[start]
        change = end_value - fit.effect(end_c) - value + fit.effect(temperature_c)
        return start, change * days / span

    @property
    def sparse(self) -> bool:
        day = self.today or self.previous
        return day is not None and day.sparse

    def swing(self) -> float:
        swings = [*self.swings, self.today.swing] if self.today else self.swings
        return median(swings) if swings else 0.0

    def rate_error(self) -> float:
        """What the readings' noise alone does to the latest rate: more, the fewer they are."""
        day = self.today if self.today and self.today.rate is not None else self.previous
        if not day or not day.weight or not (noises := self._noises()):
            return 0.0
        return _MEDIAN_OVER_MEAN * allow_for_few(median(noises), len(noises)) / sqrt(day.weight)

    def _noises(self) -> list[float]:
        noise = self.today.noise if self.today else None
        return self.noises if noise is None else [*self.noises, noise]
