"""One pass over a structure's sensors on a bus, with retries, and back-off from silent ones."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median_low

from settlewatch.devices.modbus.links import LinkError
from settlewatch.devices.modbus.master import BUSY, NO_LINK, SAFE_GAP_S, TIMEOUT, UNANSWERED, Master
from settlewatch.devices.sensor import Readings, Sensor

type Points = dict[str, Readings]

FIRST_BACKOFF_S = 1.0
LONGEST_BACKOFF_S = 10.0  # at this interval or more, a silent sensor is tried in every sweep
_EXTRA_WAIT_S = 1.0
_LONG_WAIT_EVERY_S = 60.0
_RETRY_GAP_S = 0.02  # some sensors miss a request that closely follows another's reply
_WIDE_GAP_SWEEPS = 500
_WORTH_A_RETRY = (*UNANSWERED, BUSY)


@dataclass
class Station:
    """A point's sensor, and how it has been answering."""

    point: str
    sensor: Sensor
    tried: bool = False
    heard: bool = False
    backoff_s: float = 0.0  # zero while it answers
    due_s: float = 0.0
    gap_s: float = 0.0  # the silence that it needs before a request
    first_tries: int = _WIDE_GAP_SWEEPS  # sweeps since it last needed a retry

    def missed(self) -> None:
        """It answered only the retry, which follows a longer silence; so allow it more."""
        again = self.first_tries == 0
        self.gap_s = max(self.gap_s, _RETRY_GAP_S if again else SAFE_GAP_S)
        self.first_tries = 0

    def answered(self) -> None:
        self.heard = True
        self.first_tries += 1
        if self.first_tries == _WIDE_GAP_SWEEPS:  # the misses may have been noise
            self.gap_s = SAFE_GAP_S


class Sweeper:
    def __init__(self, master: Master) -> None:
        self._master = master
        self._started_s = 0.0
        self._long_wait_after_s = time.monotonic() + _LONG_WAIT_EVERY_S

    def sweep(self, stations: list[Station], *, spare_time: bool, burst: int = 1) -> Points:
        """Every point's readings or quality codes. With time to spare, every sensor is tried."""
        self._master.next_sweep()
        self._started_s = time.monotonic()
        passes = [self._pass(stations, spare_time)]
        answering = [station for station in stations if not station.backoff_s]
        passes += (self._pass(answering, False) for _ in range(burst - 1))
        return passes[0] if burst == 1 else _median(passes)

    def _pass(self, stations: list[Station], spare_time: bool) -> Points:
        points: Points = {}
        try:
            if self._master.is_open:
                for station, readings in self._reads(stations, spare_time):
                    points[station.point] = readings
        except LinkError:
            pass  # the master has closed the link, and the poller opens it again
        missing = TIMEOUT if self._master.is_open else NO_LINK
        return {s.point: points.get(s.point) or s.sensor.failed(missing) for s in stations}

    def _reads(
        self, stations: list[Station], spare_time: bool
    ) -> Iterator[tuple[Station, Readings]]:
        """Sensors that answer go first, so that they are read as close together as can be."""
        silent = sorted((s for s in stations if s.backoff_s), key=lambda s: s.due_s)
        failed: list[tuple[Station, Readings]] = []
        for station in (s for s in stations if not s.backoff_s):
            extra_wait_s = None if station.tried else self._first_extra_wait_s(stations)
            station.tried = True
            readings = station.sensor.read(
                self._master, extra_wait_s=extra_wait_s, gap_s=station.gap_s
            )
            yield station, readings
            if any(code in _WORTH_A_RETRY for code in readings.values()):
                failed.append((station, readings))
            else:
                station.answered()
        for station, readings in failed:
            yield station, self._retry(station, readings, spare_time)
        for station in silent:
            if spare_time or station.due_s <= time.monotonic():
                timeouts = self._master.counts[TIMEOUT]
                yield station, self._probe(station, spare_time)
                # On a busy bus, one wasted time-out a sweep is enough.
                if self._master.counts[TIMEOUT] > timeouts and not spare_time:
                    return

    def _first_extra_wait_s(self, stations: list[Station]) -> float:
        """Nothing is known of this sensor yet. Once some have failed, the rest get less time."""
        failures = sum(station.tried and not station.heard for station in stations)
        return max(_EXTRA_WAIT_S / (1 + failures), self._master.link.least_wait_s)

    def _retry(self, station: Station, readings: Readings, spare_time: bool) -> Readings:
        least_s, timeouts = self._master.link.least_wait_s, self._master.counts[TIMEOUT]
        unheard = TIMEOUT in readings.values()
        for extra_wait_s in (2 * least_s, 5 * least_s) if spare_time else (2 * least_s,):
            gap_s = 5 * _RETRY_GAP_S if BUSY in readings.values() else _RETRY_GAP_S
            again = station.sensor.read(self._master, extra_wait_s=extra_wait_s, gap_s=gap_s)
            readings = {
                name: old if old not in _WORTH_A_RETRY or again[name] == TIMEOUT else again[name]
                for name, old in readings.items()
            }
            if not any(code in _WORTH_A_RETRY for code in readings.values()):
                if unheard:
                    station.missed()
                break
        self._note(station, readings, timed_out=self._master.counts[TIMEOUT] > timeouts)
        return readings

    def _probe(self, station: Station, spare_time: bool) -> Readings:
        """Now and then wait longer: the sensor may be slow, its replies lost in other traffic."""
        extra_wait_s = None
        if time.monotonic() >= self._long_wait_after_s:
            self._long_wait_after_s = time.monotonic() + (0 if spare_time else _LONG_WAIT_EVERY_S)
            extra_wait_s = _EXTRA_WAIT_S
        timeouts = self._master.counts[TIMEOUT]
        readings = station.sensor.read(self._master, extra_wait_s=extra_wait_s, gap_s=_RETRY_GAP_S)
        self._note(station, readings, timed_out=self._master.counts[TIMEOUT] > timeouts)
        return readings

    def _note(self, station: Station, readings: Readings, *, timed_out: bool) -> None:
        """A read that was put off, because a late reply may yet come, adds no back-off."""
        if any(code != TIMEOUT for code in readings.values()):
            station.backoff_s, station.heard = 0.0, True
        elif timed_out:
            station.backoff_s = min(2 * station.backoff_s or FIRST_BACKOFF_S, LONGEST_BACKOFF_S)
            station.due_s = self._started_s + station.backoff_s


def _median(passes: list[Points]) -> Points:
    """Always a value that was really read; a channel with none keeps its first code."""
    points = passes[0]
    for point, readings in points.items():
        for name in readings:
            found = (each[point][name] for each in passes if point in each)
            if values := [value for value in found if not isinstance(value, str)]:
                readings[name] = median_low(values)
    return points
