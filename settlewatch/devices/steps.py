"""When to read a structure again at once, so that a real drop is confirmed in seconds."""

from collections.abc import Mapping, Sequence

from settlewatch.config.bus import Bus
from settlewatch.config.structure import Point
from settlewatch.domain.sweeps import Reading
from settlewatch.instruments import Channel
from settlewatch.instruments.units import PASCALS, converter, water_head_mm

CONFIRMING_SWEEPS = 3  # grading needs two; the third covers a failed read
_MOST_IN_A_ROW = 4  # grading would take more for the usual interval; the rest follow the next sweep


def _smallest_step(bus: Bus, point: Point, channel: Channel) -> float:
    """Return the change between two raw readings that counts as a step."""
    instrument = point.instrument
    if instrument.bus_step_key:
        step = getattr(bus, instrument.bus_step_key)
    else:
        to_channel_unit = converter(instrument.quantity.unit, channel.unit)
        step = to_channel_unit(instrument.step) if to_channel_unit else instrument.step
    return step / water_head_mm(point.unit) if point.unit in PASCALS else step


class StepWatch:
    def __init__(self, bus: Bus, points: Sequence[Point], *, restarted: bool) -> None:
        """After a restart the last readings are not at hand, so any first one may be a step."""
        self._limits = {
            (point.id, channel.name): _smallest_step(bus, point, channel)
            for point in points
            for channel in point.instrument.channels
        }
        baselines = {(p.id, name): value for p in points for name, value in p.baseline.items()}
        self._last = {} if restarted else baselines
        self._failed: set[tuple[str, str]] = set()
        self._restarted = restarted
        self._wanted = 0
        self._in_a_row = 0

    @property
    def confirming(self) -> bool:
        return self._wanted > 0 and self._in_a_row < _MOST_IN_A_ROW

    def see(self, points: Mapping[str, Mapping[str, Reading]]) -> None:
        self._in_a_row = self._in_a_row + 1 if self.confirming else 0
        stepped = lost = False
        for point, readings in points.items():
            for name, value in readings.items():
                limit, last = self._limits.get((point, name)), self._last.get((point, name))
                if limit is None:
                    continue
                if isinstance(value, str):
                    lost |= (point, name) not in self._failed
                    self._failed.add((point, name))
                else:
                    self._failed.discard((point, name))
                    self._last[point, name] = value
                    stepped |= self._restarted if last is None else abs(value - last) >= limit
        if stepped:
            self._wanted = CONFIRMING_SWEEPS
        elif self._wanted and not lost:  # a sweep that has just lost a gauge confirms nothing
            self._wanted -= 1
