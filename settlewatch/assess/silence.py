"""Which points have gone quiet, and until when the data can be called current."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from settlewatch.assess.circuit import Circuit
from settlewatch.assess.sensor import Sensor
from settlewatch.config.structure import Point
from settlewatch.domain.assessment import InstrumentFault
from settlewatch.domain.times import DAY_MS, HOUR_MS

# Before a point's interval is known. A lone reading grows stale long before it is a fault.
_POLLED_SILENCE_MS, _SURVEYED_SILENCE_MS = 12 * HOUR_MS, 400 * DAY_MS
_STALE_LOGGED_MS, _STALE_SURVEY_MS = 12 * HOUR_MS, 35 * DAY_MS


class _Schedule(NamedTuple):
    """When a point was last heard, how often it is read, and how long it may pause."""

    heard_ms: int
    usual_ms: int
    silence_ms: int


class Silence:
    """Worked out after each sweep, and then asked about any later time."""

    def __init__(
        self,
        points: Sequence[Point],
        sensors: dict[str, Sensor],
        circuits: Sequence[Circuit],
        first_ms: int | None,
    ) -> None:
        self._points, self._sensors = points, sensors
        self._schedules: dict[str, tuple[int, int, int]] = {}
        self._stale_ms: dict[str, int] = {}
        for point in points if first_ms is not None else ():
            sensor = sensors[point.id]
            cadence = sensor.cadence
            if cadence.usual_ms and sensor.heard_ms is not None and not point.silent_after:
                self._schedules[point.id] = sensor.heard_ms, cadence.usual_ms, cadence.silence_ms
            elif schedule := self._assumed_schedule(point, first_ms or 0):
                self._schedules[point.id] = schedule
        schedules = set(self._schedules.values())
        deadlines_ms = {schedule: _deadline_ms(schedule, schedules) for schedule in schedules}
        self.deadlines_ms = {
            name: deadlines_ms[schedule] for name, schedule in self._schedules.items()
        }
        self.first_deadline_ms = min(deadlines_ms.values(), default=None)
        self.fresh_until_ms = self._fresh_until_ms(circuits)

    def silent(self, time_ms: int) -> list[str]:
        if self.first_deadline_ms is None or time_ms <= self.first_deadline_ms:
            return []
        return [name for name, deadline_ms in self.deadlines_ms.items() if time_ms > deadline_ms]

    def together(self, time_ms: int) -> list[str]:
        """The silent points that stopped with another: a dead link, not dead sensors."""
        silent = self.silent(time_ms)
        heard = sorted((self._schedules[name][0], name) for name in silent)
        grouped = set()
        for (first_ms, first), (second_ms, second) in pairwise(heard):
            if second_ms - first_ms < max(self._schedules[second][1], 1):
                grouped |= {first, second}
        return [
            name
            for name in silent
            if name in grouped or time_ms <= (self._sensors[name].grouped_until_ms or -DAY_MS)
        ]

    def faults(self, time_ms: int) -> list[InstrumentFault]:
        silent = self.silent(time_ms)
        if not silent:
            return []
        together = self.together(time_ms)
        references = {point.id for point in self._points if point.reference}
        groups = [("link-silent", "", together)] if together else []
        groups += [
            ("reference-silent" if name in references else "silent", name, [name])
            for name in silent
            if name not in together
        ]
        return [
            InstrumentFault(
                cause=cause,
                subject=subject,
                points=tuple(names),
                since_ms=max(self._schedules[name][0] for name in names),
                values={"after_jump": 1.0} if any(map(self._was_jumping, names)) else {},
            )
            for cause, subject, names in groups
        ]

    def next_change_ms(self, after_ms: int) -> int | None:
        if self.first_deadline_ms is not None and after_ms <= self.first_deadline_ms:
            ends_ms = [self.first_deadline_ms]
        else:
            ends_ms = list(self.deadlines_ms.values())
            ends_ms += [
                until_ms
                for name in self.silent(after_ms)
                if (until_ms := self._sensors[name].grouped_until_ms) is not None
            ]
        ends_ms += self._stale_ms.values()
        return min((end_ms + 1 for end_ms in ends_ms if end_ms >= after_ms), default=None)

    def _assumed_schedule(self, point: Point, first_ms: int) -> _Schedule | None:
        """Until a point has a schedule of its own, it is expected to keep that of its like."""
        sensor = self._sensors[point.id]
        heard_ms = first_ms if sensor.heard_ms is None else sensor.heard_ms
        if point.silent_after:
            return _Schedule(heard_ms, sensor.cadence.usual_ms, point.silent_after.ms)
        instrument = point.instrument
        wired = instrument.logged or point.device is not None
        peers = [
            self._sensors[other.id].cadence
            for other in self._points
            if self._sensors[other.id].cadence.usual_ms
            and (
                (instrument.hydrostatic and other.instrument.hydrostatic)
                or (point.device and other.device)
            )
        ]
        if not peers and sensor.heard_ms is None:
            peers = [
                self._sensors[other.id].cadence
                for other in self._points
                if self._sensors[other.id].cadence.usual_ms and (wired or other.kind == point.kind)
            ]
        if peers:
            slowest = max(peers, key=lambda cadence: cadence.silence_ms)
            return _Schedule(heard_ms, slowest.usual_ms, slowest.silence_ms)
        if point.device:
            return _Schedule(heard_ms, HOUR_MS, _POLLED_SILENCE_MS)
        if sensor.heard_ms is None:
            return None
        self._stale_ms[point.id] = heard_ms + (
            _STALE_LOGGED_MS if instrument.logged else _STALE_SURVEY_MS
        )
        return _Schedule(heard_ms, HOUR_MS, _SURVEYED_SILENCE_MS)

    def _fresh_until_ms(self, circuits: Sequence[Circuit]) -> int | None:
        """The gauges decide if there are any, and else the points that are read most often."""
        until_ms = []
        for circuit in circuits:
            if gauges_ms := [self._until_ms(n) for n in circuit.gauges if self._was_read(n)]:
                links_ms = [self._until_ms(n) for n in circuit.links if n in self.deadlines_ms]
                until_ms.append(min([max(gauges_ms), *links_ms]))
        if not until_ms:
            waits_ms = {
                n: schedule[2] for n, schedule in self._schedules.items() if self._was_read(n)
            }
            longest_ms = 4 * min(waits_ms.values(), default=0)
            until_ms = [self._until_ms(name) for name, ms in waits_ms.items() if ms <= longest_ms]
        return max(until_ms, default=None)

    def _was_jumping(self, name: str) -> bool:
        """A failure of the ground may cut the cable before the step is confirmed."""
        return any(signal.confirmer.held for signal in self._sensors[name].signals)

    def _was_read(self, name: str) -> bool:
        return self._sensors[name].time_ms is not None

    def _until_ms(self, name: str) -> int:
        sensor = self._sensors[name]
        if sensor.fault:
            return (sensor.time_ms or self._schedules[name][0]) - 1
        return self._stale_ms.get(name) or self.deadlines_ms[name]

    def last_until_ms(self) -> int | None:
        """Until when any point at all is current."""
        return max(map(self._until_ms, filter(self._was_read, self.deadlines_ms)), default=None)


def _deadline_ms(own: tuple[int, int, int], schedules: set[tuple[int, int, int]]) -> int:
    """Points that stop within one round of each other become silent at the same moment."""
    heard_ms, usual_ms, silence_ms = own
    deadline_ms = heard_ms + silence_ms
    for other_heard_ms, _, other_silence_ms in schedules:
        if abs(other_heard_ms - heard_ms) < usual_ms and other_silence_ms <= 1.5 * silence_ms:
            deadline_ms = max(deadline_ms, other_heard_ms + other_silence_ms)
    return deadline_ms
