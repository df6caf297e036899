"""One point's instrument: its raw readings, whether to believe them, and what they reduce to."""

from collections.abc import Mapping, Sequence
from datetime import tzinfo
from operator import sub

from msgspec import Struct, field

from settlewatch.assess.cadence import Cadence
from settlewatch.assess.fluids import Fluid, head_mm
from settlewatch.assess.signal import Scale, Signal
from settlewatch.config.structure import Point
from settlewatch.domain.sweeps import OK, TEMPERATURE, Reading
from settlewatch.domain.times import DAY_MS, HOUR_MS, MINUTE_MS
from settlewatch.instruments import Instrument

OUT_OF_RANGE = "out-of-range"
FROZEN = "frozen"

_PLACEHOLDERS = frozenset({-99999.0, -9999.0, 9999.0, 99999.0, -32768.0, 32767.0, 65535.0})
_LARGEST_READING = 1e9
_WET_HEAD_MM = 50
_COLDEST_C, _HOTTEST_C = -60, 80
_MAX_WARMING_C = 3.0  # from one logged reading to the next
_FROZEN_READINGS, _FROZEN_MS = 24, 6 * HOUR_MS


class Repeats(Struct):
    """Tells a stuck reading from a steady one: only a reading that used to flicker can stick."""

    count: int = 0
    since_ms: int = 0
    longest_ms: int = 0
    rising: bool = False
    reversal_share: float = 0.0
    repeat_share: float = 0.0

    def note(self, time_ms: int, values: list[float], before: list[float]) -> None:
        if values == before:
            self.count += 1
            return
        self.repeat_share += ((self.count > 0) - self.repeat_share) / 16
        if self.count and not self.stuck(time_ms):
            self.longest_ms = max(self.longest_ms, time_ms - self.since_ms)
        rising = values > before
        self.reversal_share += ((rising != self.rising) - self.reversal_share) / 16
        self.count, self.since_ms, self.rising = 0, time_ms, rising

    @property
    def flickers(self) -> bool:
        return self.reversal_share > 0.3

    @property
    def rare(self) -> bool:
        """Whether a run this long is out of the question for this reading's resolution."""
        return max(self.repeat_share, 0.03) ** self.count < 1e-3

    def stuck(self, time_ms: int) -> bool:
        if self.count < _FROZEN_READINGS or not self.flickers:
            return False
        return time_ms - self.since_ms >= max(_FROZEN_MS, min(3 * self.longest_ms, 3 * DAY_MS))


class Sensor(Struct):
    signals: list[Signal]  # one for each component of its quantity
    cadence: Cadence = field(default_factory=Cadence)
    repeats: Repeats = field(default_factory=Repeats)
    heard_ms: int | None = None  # the last number from it
    time_ms: int | None = None  # the last number that was believed
    quality: str = OK
    fault: str | None = None  # frozen or out of range, once that is confirmed
    implausible: int = 0
    count: int = 0
    reading: list[float] = []
    first: list[float] = []  # in the channels' unit, like the next two
    origin: list[float] = []
    change: list[float] = []
    base: list[float] = []  # the first instrument's origin
    waiting_axis: tuple[int, int, float] | None = None  # its index, time_ms and angle
    single_axis: bool = False
    temperature_c: float | None = None
    temperature_ms: int = 0
    past_temperatures: list[tuple[int, float]] = []  # past temperatures, for a stated lag
    grouped_until_ms: int | None = None

    @property
    def baseline(self) -> float:
        """The first instrument's reading that means no movement."""
        return self.base[0] + self.signals[0].zero

    def read(
        self, point: Point, time_ms: int, readings: Mapping[str, Reading], fluid: Fluid
    ) -> bool:
        """Take the point's part of a sweep. Return whether `change` is new and believed."""
        if TEMPERATURE in readings:
            self._read_temperature(point, time_ms, readings[TEMPERATURE])
        instrument = point.instrument
        reading = self._complete(point, instrument.channel_names, time_ms, readings)
        if reading is None:
            return False
        self.heard_ms = time_ms
        values = reading
        if point.unit != "mm":
            values = [head_mm(reading[0], point.unit, fluid, self._liquid_c(self.temperature_c))]
        if not self._plausible(instrument, reading, values):
            self.quality = OUT_OF_RANGE
            self.implausible += 1
            if self.implausible >= (1 if self.cadence.sparse else 3):
                self.fault = OUT_OF_RANGE
            return False
        self.repeats.note(time_ms, reading, self.reading)
        self.reading, self.implausible = reading, 0
        if self.repeats.count and (
            self.fault == FROZEN or (not self.cadence.sparse and self.repeats.stuck(time_ms))
        ):
            self.quality = self.fault = FROZEN
            return False
        if self.count < 3:
            self._set_origin(point, values, fluid)
        self.quality, self.fault, self.time_ms = OK, None, time_ms
        self.change = [*map(sub, values, self.origin)]  # noqa: B912 (`strict` is slow)
        if point.invert:
            channels = zip(point.instrument.channel_names, self.change, strict=True)
            self.change = [-value if name in point.invert else value for name, value in channels]
        return True

    def reduce(
        self, point: Point, values: list[float], zone: tzinfo, nearby_c: float | None = None
    ) -> None:
        """Pass on the last reading's reduced values. `nearby_c` stands in for a thermometer."""
        instrument, time_ms = point.instrument, self.time_ms or 0
        transient = instrument.transient if point.transient is None else point.transient
        scale = Scale(instrument.step, transient)
        lagged = self.past_temperatures
        temperature_c = lagged[0][1] if lagged else self.temperature_c
        if temperature_c is None:
            temperature_c = nearby_c
        for axis, value in enumerate(instrument.reduce(values, point)):
            self.signals[axis].add((time_ms, value, temperature_c), scale, self.cadence, zone)

    def replace(self, time_ms: int) -> None:
        self.count, self.first, self.origin, self.reading = 0, [], [], []
        self.repeats = Repeats()
        for signal in self.signals:
            signal.replace_instrument(time_ms)

    def _complete(
        self, point: Point, channels: Sequence[str], time_ms: int, readings: Mapping[str, Reading]
    ) -> list[float] | None:
        """All of the point's channels as numbers, or None."""
        values = []
        for channel in channels:
            value = readings.get(channel)
            if isinstance(value, str):
                self.quality = value
                return None
            if value is not None:
                values.append(value)
        if values and len(channels) > 1:
            values = self._both_axes(point, time_ms, readings, values)
        if not values:
            return None
        self.cadence.note(time_ms)
        return values

    def _both_axes(
        self, point: Point, time_ms: int, readings: Mapping[str, Reading], values: list[float]
    ) -> list[float]:
        """The axes may come in separate sweeps, and some sensors have only one."""
        if len(values) == 1:
            channels = point.instrument.channel_names
            axis = int(channels[1] in readings)
            waiting, self.waiting_axis = self.waiting_axis, (axis, time_ms, values[0])
            if waiting and waiting[0] == axis and (self.single_axis or self.time_ms is None):
                self.single_axis = True
                values.insert(1 - axis, point.baseline.get(channels[1 - axis], 0.0))
                return values
            if waiting is None or waiting[0] == axis or time_ms - waiting[1] > HOUR_MS:
                return []
            values.insert(1 - axis, waiting[2])
        if self.single_axis:
            self.replace(time_ms)
        self.waiting_axis, self.single_axis = None, False
        return values

    def _plausible(self, instrument: Instrument, reading: list[float], values: list[float]) -> bool:
        for number in reading:
            if not abs(number) < _LARGEST_READING or number in _PLACEHOLDERS:
                return False
        if self.count < 3:
            return True
        # A dry gauge, or a time-out that a logger wrote down as zero.
        if instrument.hydrostatic and reading[0] == 0 and abs(self.first[0]) > _WET_HEAD_MM:
            return False
        travel, first = instrument.travel, self.first
        return abs(values[0] - first[0]) <= travel and abs(values[-1] - first[-1]) <= travel

    def _set_origin(self, point: Point, values: list[float], fluid: Fluid) -> None:
        self.count += 1
        self.first = values
        if self.origin:
            return
        self.origin = values
        channels = point.instrument.channel_names
        if self.time_ms is None and channels[0] in point.baseline:
            liquid_c = self._liquid_c(point.baseline.get(TEMPERATURE, self.temperature_c))
            self.origin = [
                head_mm(point.baseline[c], point.unit, fluid, liquid_c) for c in channels
            ]
        self.base = self.base or self.origin

    @staticmethod
    def _liquid_c(temperature_c: float | None) -> float:
        return 20.0 if temperature_c is None else temperature_c

    def _read_temperature(self, point: Point, time_ms: int, value: Reading) -> None:
        if isinstance(value, str) or not _COLDEST_C <= value <= _HOTTEST_C:
            return
        last_c, last_ms, self.temperature_ms = self.temperature_c, self.temperature_ms, time_ms
        if last_c is not None and (self.heard_ms or last_ms) - last_ms > DAY_MS:
            # The correction stood still while the thermometer was dead, and now catches up.
            for signal in self.signals:
                signal.skip_rates(time_ms)
        # A spike in the thermometer must not become a step in the corrected value.
        logged = time_ms - last_ms <= HOUR_MS
        if last_c is not None and logged and abs(value - last_c) > _MAX_WARMING_C:
            value = last_c + (_MAX_WARMING_C if value > last_c else -_MAX_WARMING_C)
        self.temperature_c = value
        if point.thermal and point.thermal.lag.ms:
            if (
                not self.past_temperatures
                or time_ms - self.past_temperatures[-1][0] >= 5 * MINUTE_MS
            ):
                self.past_temperatures.append((time_ms, value))
            while (
                len(self.past_temperatures) > 1
                and self.past_temperatures[1][0] <= time_ms - point.thermal.lag.ms
            ):
                del self.past_temperatures[0]


def new_sensor(point: Point) -> Sensor:
    signals = [Signal() for _ in point.instrument.channel_names]
    for axis, signal in enumerate(signals):
        if point.instrument.channel_names[0] in point.baseline:
            signal.learning_zero, signal.confirmer.value = False, 0.0
        if TEMPERATURE in point.baseline:
            signal.learning_base_c, signal.fit.base_c = False, point.baseline[TEMPERATURE]
        if point.thermal:
            per_c = point.thermal.per_c
            signal.fit.per_c = per_c[axis] if isinstance(per_c, tuple) else per_c
            signal.fit.stated = True
    return Sensor(signals)
