"""Run the product's poller, or a bare master, on a test line."""

import struct
import threading
import time
import tomllib
from contextlib import contextmanager

from settlewatch.config.bus import Bus
from settlewatch.config.load import convert
from settlewatch.config.site import Site
from settlewatch.devices.clock import ticks_ms
from settlewatch.devices.modbus.connect import connected, link_for
from settlewatch.devices.poller import Poller, polled_structure
from settlewatch.domain.health import Health
from settlewatch.domain.sweeps import Sweep
from settlewatch.i18n.english import in_english


def site_of(text):
    return convert(tomllib.loads(text), Site, "site.toml")


def gauge(level_mm, temperature_c=20.0):
    data = struct.pack(">ii", round(100 * level_mm), round(100 * temperature_c))
    return dict(enumerate(struct.unpack(">4H", data)))


def master_on(line):
    return connected(Bus(id="line", port=line.port, baud=line.baud))


@contextmanager
def running(parts):
    stop = threading.Event()
    threads = [threading.Thread(target=part, args=(stop,), daemon=True) for part in parts]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()


class Polled:
    def __init__(self):
        self.sweeps, self.health, self.urgent = [], Health("test"), set()
        self._offset_ms = time.time() * 1000 - ticks_ms()

    def take(self, structure, at_ms, points):
        self.sweeps.append(Sweep(structure, at_ms + self._offset_ms - 1, points))

    def levels(self, point):
        """Values and quality codes."""
        return [s.points[point]["level_mm"] for s in list(self.sweeps) if point in s.points]

    def values(self, point):
        return [level for level in self.levels(point) if not isinstance(level, str)]

    def faults(self):
        return {fault.cause: in_english(fault.text) for fault in self.health.report().faults}


@contextmanager
def polling(text, *, restarted=False, link=None):
    site, polled, listeners = site_of(text), Polled(), {}
    pollers = []
    for bus in site.buses:
        rounds = [
            polled_structure(s, bus, site.profiles, restarted=restarted) for s in site.structures
        ]
        rounds = [each for each in rounds if each.stations]
        own = link or link_for(bus, listeners)
        pollers.append(Poller(bus, own, rounds, polled.take, polled.health, polled.urgent))
    with running(part.run for part in [*listeners.values(), *pollers]):
        yield polled
