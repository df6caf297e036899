"""Poll one bus for ever: when each structure is read, and keeping the link open."""

import logging
import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Container, Mapping
from contextlib import suppress
from dataclasses import dataclass

from settlewatch.config.bus import Bus, find_profile
from settlewatch.config.profile import Profile
from settlewatch.config.structure import Structure
from settlewatch.devices.clock import ticks_ms
from settlewatch.devices.modbus.links import Link, LinkError
from settlewatch.devices.modbus.master import NO_LINK, Master, Stopped
from settlewatch.devices.sensor import Sensor
from settlewatch.devices.steps import StepWatch
from settlewatch.devices.sweeper import LONGEST_BACKOFF_S, Points, Station, Sweeper
from settlewatch.domain.health import Health
from settlewatch.domain.sweeps import TEMPERATURE
from settlewatch.domain.text import Text
from settlewatch.i18n.english import in_english
from settlewatch.store.schema import Field

log = logging.getLogger(__name__)

REREAD_S = 2.0  # long enough for a knock or a passing lorry to be over
_SHORTEST_S = 0.01
_AFTER_FAILURE_S = 1.0  # between sweeps that read nothing
_SLICE_S = 0.5

# Takes a structure's id, `ticks_ms()` at the start of its sweep, and the readings.
type Sink = Callable[[str, int, Points], None]


@dataclass
class PolledStructure:
    """A structure's points on this bus, and their last sweep."""

    structure: str
    stations: list[Station]
    steps: StepWatch
    started_s: float = -math.inf
    all_failed: bool = False
    link_was_down: bool = False  # so the sweep is made up when it is back


def stations_of(structure: Structure, bus: Bus, profiles: Mapping[str, Profile]) -> list[Station]:
    stations = []
    for point in structure.points:
        if point.device and point.device.bus == bus.id:
            profile = find_profile(point.device.profile, profiles)
            names = [
                n for n in (*point.instrument.channel_names, TEMPERATURE) if n in profile.channels
            ]
            stations.append(Station(point.id, Sensor(point.device.address, profile, names)))
    return stations


def polled_structure(
    structure: Structure, bus: Bus, profiles: Mapping[str, Profile], *, restarted: bool
) -> PolledStructure:
    steps = StepWatch(bus, structure.points, restarted=restarted)
    return PolledStructure(structure.id, stations_of(structure, bus, profiles), steps)


def next_slot_s(started_s: float, interval_s: float, wall_offset_s: float) -> float:
    """The next whole multiple of the interval by the wall clock, as a monotonic time.

    However the wall clock steps, that is about one interval after the last start at most.
    """
    if interval_s <= _SHORTEST_S or started_s == -math.inf:
        return started_s + _SHORTEST_S
    slack_s = min(interval_s / 20, 1.0)
    slot = (started_s + wall_offset_s + slack_s) // interval_s + 1
    return slot * interval_s - wall_offset_s


class Poller:
    def __init__(
        self,
        bus: Bus,
        link: Link,
        structures: list[PolledStructure],
        sink: Sink,
        health: Health,
        urgent: Container[str] = (),
    ) -> None:
        self._bus, self._structures, self._sink = bus, structures, sink
        self._health, self._urgent = health, urgent
        self._name = f"bus:{bus.id}"
        self._master = Master(bus, link, least_gap_s=0)  # the sweeper widens it where needed
        self._master.trace = lambda direction, data: self._beat()
        self._sweeper = Sweeper(self._master)
        self._down_since_s: float | None = None
        self._open_after_s = 0.0
        self._reported: Counter[str] = Counter()

    def run(self, stop: threading.Event) -> None:
        self._master.stop = stop
        try:
            while not stop.is_set():
                try:
                    self._step()
                except Stopped:
                    return
                except Exception as error:
                    log.exception("Polling bus %r failed, and goes on", self._bus.id)
                    text = Text.of("detail.bus", bus=self._bus.id, problem=repr(error))
                    self._health.fail(self._name, Text.of("detail.see_log", problem=text))
                    self._master.close()
                    stop.wait(_AFTER_FAILURE_S)
        finally:
            self._master.close()

    def _beat(self) -> None:
        self._health.beat(self._name, 120)

    def _step(self) -> None:
        self._beat()
        self._keep_open()
        offset_s = time.time() - time.monotonic()
        due_s, index = min((self._due_s(r, offset_s), i) for i, r in enumerate(self._structures))
        wait_s = min(due_s - time.monotonic(), _SLICE_S)
        if wait_s <= 0:
            self._sweep(self._structures[index])
        elif not self._master.is_open:
            self._master.stop.wait(wait_s)
        else:
            with suppress(LinkError):
                self._master.listen(wait_s)
        self._report_link()

    def _interval_s(self, polled: PolledStructure) -> float:
        if polled.structure in self._urgent:
            return min(self._bus.interval.seconds, self._bus.alarm_interval.seconds)
        return self._bus.interval.seconds

    def _due_s(self, polled: PolledStructure, wall_offset_s: float) -> float:
        due_s = next_slot_s(polled.started_s, self._interval_s(polled), wall_offset_s)
        if polled.steps.confirming or (polled.link_was_down and self._is_steady()):
            due_s = min(due_s, polled.started_s + REREAD_S)
        return max(due_s, polled.started_s + 0.9 * _AFTER_FAILURE_S) if polled.all_failed else due_s

    def _is_steady(self) -> bool:
        return self._master.is_open and self._down_since_s is None

    def _sweep(self, polled: PolledStructure) -> None:
        spare_time = self._interval_s(polled) >= LONGEST_BACKOFF_S and not polled.steps.confirming
        polled.started_s, started_ms = time.monotonic(), ticks_ms()
        points = self._sweeper.sweep(polled.stations, spare_time=spare_time, burst=self._bus.burst)
        readings = [reading for point in points.values() for reading in point.values()]
        polled.all_failed = all(isinstance(reading, str) for reading in readings)
        polled.link_was_down = NO_LINK in readings
        polled.steps.see(points)
        self._sink(polled.structure, started_ms, points)
        self._report(time.monotonic() - polled.started_s)

    def _report(self, sweep_s: float) -> None:
        self._health.count("sweeps")
        self._health.gauge(Field.SWEEP_S, sweep_s)
        for name, count in (self._master.counts - self._reported).items():
            self._health.count(Field.BUS_PREFIX + name.partition("-")[0], count)
        self._reported = self._master.counts.copy()

    def _keep_open(self) -> None:
        now_s = time.monotonic()
        if self._master.is_open or now_s < self._open_after_s:
            return
        with suppress(LinkError):
            self._master.open()
            for station in (station for polled in self._structures for station in polled.stations):
                station.due_s = 0.0
        down_s = 0 if self._down_since_s is None else now_s - self._down_since_s
        self._open_after_s = time.monotonic() + 0.25 + min(down_s / 30, 2)

    def _report_link(self) -> None:
        """Called after the link was used, as one that opens and breaks at once is still down."""
        now_s = time.monotonic()
        if self._master.is_open:
            if self._down_since_s is not None:
                log.info("Bus %r is connected", self._bus.id)
            self._down_since_s = None
            self._health.recover(self._name)
        elif problem := self._master.problem:
            if self._down_since_s is None:
                self._down_since_s = now_s
                log.warning("Bus %r: %s", self._bus.id, in_english(problem))
            if now_s - self._down_since_s >= self._master.link.grace_s:
                text = Text.of("detail.bus", bus=self._bus.id, problem=problem)
                self._health.fail(self._name, text)
