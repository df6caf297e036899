"""One reduced quantity of one point, from each reading to the values that are judged."""

from bisect import bisect_left, insort
from collections.abc import Sequence
from datetime import tzinfo
from functools import cached_property

from msgspec import Struct, field

from settlewatch.assess.cadence import SURVEY_INTERVAL_MS, Cadence
from settlewatch.assess.confirm import Confirmer, Sample
from settlewatch.assess.day import Day
from settlewatch.assess.days import Days
from settlewatch.assess.robust import mean, median, middle
from settlewatch.assess.thermal import ThermalFit
from settlewatch.criteria.elementwise import Values
from settlewatch.domain.times import DAY_MS, MINUTE_MS, day_bounds_ms

_WINDOW_SIZE = 60
_MAX_SPACING_MS = 25 * MINUTE_MS  # a day of samples this far apart fits the window
_FASTER_THAN_SUN_MS = 5 * MINUTE_MS
_MAX_WIDENING = 1.7  # of the transient, so that a drop of 25 mm always shows


class Scale(Struct, frozen=True, gc=False):
    """A point's `step` and `transient`; `instruments.base.Instrument` explains them."""

    step: float
    transient: float


class Signal(Struct, dict=True):
    """`add` takes values from any fixed origin; the results are from the baseline."""

    confirmer: Confirmer = field(default_factory=Confirmer)
    fit: ThermalFit = field(default_factory=ThermalFit)
    days: Days = field(default_factory=Days)
    time_ms: int | None = None  # of the last accepted reading
    raw: float = 0.0  # that reading, before thermal correction
    latest: float = 0.0  # that reading, corrected
    median_of_three: float = 0.0  # of the last readings, corrected
    median_24h: float = 0.0  # corrected
    stepping: bool = False  # the two differ by more than sun can explain
    zero: float = 0.0  # the baseline
    learning_zero: bool = True
    learning_base_c: bool = True
    first_ms: int | None = None
    offset: float = 0.0  # carries the value over from a replaced instrument
    joining: list[float] | None = None  # a new instrument's first readings
    recent: list[float] = []
    window: list[Sample] = []
    corrected: list[float] = []  # the window's values; replace it through `_set_window`
    spacing_ms: int = 0
    day_ms: tuple[int, int] | None = None
    excursions: list[float] = []  # each recent day's largest departure
    summarised: bool = False  # today, up to the last reading
    disturbed_until_ms: int | None = None  # by a refill or a leak
    stepped_today: bool = False

    @cached_property
    def _ordered(self) -> list[float]:
        """`corrected`, kept in order: sorting it at each reading took a tenth of all the work."""
        return sorted(self.corrected)

    @property
    def judged(self) -> float:
        """A confirmed step counts at once, and a smaller change once it has lasted half a day."""
        return self.median_of_three if self.stepping else self.median_24h

    def add(self, sample: Sample, scale: Scale, cadence: Cadence, zone: tzinfo) -> None:
        if self.joining is not None and not self._join(self.joining, sample, cadence.sparse):
            return
        if self.offset:
            sample = (sample[0], sample[1] + self.offset, sample[2])
        accepted, stepped = self.confirmer.offer(
            sample, scale.step, 0.7 * scale.transient, cadence.sparse
        )
        if not accepted:
            return
        if stepped:
            self._note_step(accepted[0], scale, cadence)
        for each in accepted:
            self._take(each, cadence, zone)
        self._update(accepted[-1], scale, cadence.sparse)

    def replace_instrument(self, time_ms: int) -> None:
        """Carry the cumulative value over to the readings that follow."""
        if self.time_ms is not None:
            self.joining, self.learning_zero, self.confirmer.held = [], False, []
            self.skip_rates(time_ms)

    def skip_rates(self, time_ms: int) -> None:
        """The origin changes now, so no daily rate may span this moment."""
        self.days.no_rate_until_ms, self.days.anchor = time_ms + DAY_MS, None

    def shift(self, change: float, since_ms: int, until_ms: int) -> None:
        """Add what a survey shows to have been missed since `since_ms`."""
        if self.time_ms is None:
            return
        self.learning_zero = False
        self.raw += change
        self.latest += change
        self.median_of_three += change
        self.median_24h += change
        self.recent = [value + change for value in self.recent]
        window = [(time_ms, value + change, temp) for time_ms, value, temp in self.window]
        self._set_window(window, [value + change for value in self.corrected])
        self.confirmer.shift(change)
        self.days.shift(change, since_ms, until_ms)

    def assume(self, time_ms: int, value: float) -> None:
        """Take a forecast daily value as if it had been measured."""
        days = self.days
        days.close()
        day = Day(time_ms, time_ms, value + self.zero, None, {}, sparse=False)
        if before := days.previous:
            change = day.value - before.value + self.fit.effect(before.temperature_c)
            day.rate = change / max((time_ms - before.time_ms) / DAY_MS, 1)
        days.today, day.swing = day, days.swing()
        days.revision += 1
        self.time_ms, self.stepping = time_ms, False
        self.latest = self.median_of_three = self.median_24h = value
        self.confirmer.held = []

    def uncorrected(self, temperature_c: float | None) -> float:
        """What `add` would be given if nothing had moved."""
        return self.judged + self.zero + self.fit.effect(temperature_c) - self.offset

    def _join(self, readings: list[float], sample: Sample, sparse: bool) -> bool:
        readings.append(sample[1])
        if len(readings) < (1 if sparse else 3):
            return False
        self.offset += self.uncorrected(sample[2]) - median(readings)
        self.joining = None
        return True

    def _note_step(self, sample: Sample, scale: Scale, cadence: Cadence) -> None:
        self.recent = []
        if self.first_ms is None:
            return
        large = abs(sample[1] - self.zero - self.raw) > scale.transient
        self.stepped_today |= large
        if not self.learning_zero:
            return
        fast = cadence.usual_ms < _FASTER_THAN_SUN_MS
        logged = sample[0] - self.first_ms < SURVEY_INTERVAL_MS
        if logged and len(self.window) <= (1 if fast else 2):
            # A logger's very first readings, which too few others confirm, were the spike.
            self._set_window([], [])
            self.first_ms = None
        elif large or fast:
            self.learning_zero = False

    def _take(self, sample: Sample, cadence: Cadence, zone: tzinfo) -> None:
        time_ms, value, temperature_c = sample
        if self.first_ms is None:
            self.first_ms = time_ms
        if self.day_ms is None or time_ms >= self.day_ms[1]:
            self._close_day(cadence)
            self.day_ms = day_bounds_ms(time_ms, zone)
        if self.learning_base_c or self.learning_zero:
            self._learn_base(sample, self.first_ms, cadence.sparse)
        value -= self.fit.effect(temperature_c)
        self.recent.append(value)
        del self.recent[:-3]
        # Re-reads of a logger would give one moment too much weight in the medians.
        reread = cadence.rereads and not cadence.sparse and cadence.usual_ms > MINUTE_MS
        spacing_ms = max(self.spacing_ms, MINUTE_MS) if reread else self.spacing_ms
        if not self.window or time_ms - self.window[-1][0] >= spacing_ms:
            self._keep(sample, value, cadence.sparse)
        self.summarised = cadence.sparse or time_ms + cadence.usual_ms >= self.day_ms[1]
        if self.summarised:
            self._summarise(self.day_ms[0], cadence)

    def _learn_base(self, sample: Sample, first_ms: int, sparse: bool) -> None:
        """The baseline and its temperature come from the first 24 hours, or the first survey."""
        within_ms = SURVEY_INTERVAL_MS if sparse else DAY_MS
        first_day = sample[0] - first_ms < within_ms
        self.learning_zero &= first_day
        known_c = [temp for _, _, temp in (*self.window, sample) if temp is not None]
        if self.learning_base_c and known_c and (first_day or self.fit.base_c is None):
            self.fit.base_c = mean(known_c)
            self._recorrect()
        self.learning_base_c &= first_day or self.fit.base_c is None

    def _keep(self, sample: Sample, corrected: float, sparse: bool) -> None:
        window, ordered = self.window, self._ordered
        insort(ordered, corrected)
        window.append(sample)
        self.corrected.append(corrected)
        # After a gap the old day leaves by degrees, so that one sunny hour is not the median.
        least = 0 if sparse else len(window) - 2
        while sample[0] - window[0][0] >= DAY_MS and len(window) > least:
            del window[0], ordered[bisect_left(ordered, self.corrected.pop(0))]
        if len(window) > _WINDOW_SIZE:
            recent_ms = sample[0] - window[-_WINDOW_SIZE // 4][0]
            spacing_ms = max(2 * self.spacing_ms, recent_ms // (_WINDOW_SIZE // 8))
            self.spacing_ms = min(spacing_ms, _MAX_SPACING_MS)
            self._set_window(window[::2], self.corrected[::2])

    def _update(self, sample: Sample, scale: Scale, sparse: bool) -> None:
        median_of_three = self.recent[-1] if sparse else middle(sorted(self.recent))
        median_24h = median_of_three if sparse else middle(self._ordered)
        departure = abs(median_of_three - median_24h)
        self.stepping = departure > scale.transient and departure > self._widest(sample[0], scale)
        if self.learning_zero:
            self.zero = middle(self._ordered)
            self.learning_zero = not self.stepping
        self.time_ms = sample[0]
        self.raw, self.latest = sample[1] - self.zero, self.recent[-1] - self.zero
        self.median_of_three, self.median_24h = median_of_three - self.zero, median_24h - self.zero

    def _widest(self, time_ms: int, scale: Scale) -> float:
        """The transient of a point that has swung further before, or whose liquid is disturbed."""
        most = _MAX_WIDENING * scale.transient
        if self.disturbed_until_ms is not None and time_ms < self.disturbed_until_ms:
            return most
        return min(1.5 * max(self.excursions, default=0.0), most)

    def _summarise(self, start_ms: int, cadence: Cadence) -> None:
        if samples := [sample for sample in self.window if sample[0] >= start_ms]:
            self.days.summarise(start_ms, samples, self.fit, cadence.usual_ms, cadence.sparse)

    def _close_day(self, cadence: Cadence) -> None:
        if self.day_ms is None:
            return
        if not self.summarised:
            self._summarise(self.day_ms[0], cadence)
        counted = self.days.today is not None
        self.days.close()
        if counted and not self.stepped_today:
            self.days.fit_temperature(self.fit)
            self._recorrect()
        self.stepped_today = False
        if self.corrected:
            # Only what came back counts: a ramp or a step ends the day far from its start.
            low, high = sorted((self.corrected[0], self.corrected[-1]))
            excursion = max(max(self.corrected) - high, low - min(self.corrected))
            self.excursions = [*self.excursions[-29:], excursion]

    def _recorrect(self) -> None:
        effect = self.fit.effect
        self._set_window(self.window, [value - effect(temp) for _, value, temp in self.window])

    def _set_window(self, window: list[Sample], corrected: list[float]) -> None:
        self.window, self.corrected, self._ordered = window, corrected, sorted(corrected)


def as_vector(components: Sequence[float]) -> Values:
    """Return one component as it is, and two as x + iy."""
    return complex(*components) if len(components) > 1 else components[0]


def judged_value(signals: Sequence[Signal]) -> Values | None:
    """Return a point's value for the criteria. Once one axis steps, both are taken as they are."""
    x, y = signals[0], signals[-1]
    if x.time_ms is None or y.time_ms is None:
        return None
    if x is y:
        return x.judged
    if x.stepping or y.stepping:
        return complex(x.median_of_three, y.median_of_three)
    return complex(x.median_24h, y.median_24h)
