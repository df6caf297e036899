"""The gateway role: pollers, dating, the outbox and the uplink. It imports nothing heavy."""

import logging
import queue
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress

import msgspec

from settlewatch.config.site import Site
from settlewatch.config.structure import Structure
from settlewatch.devices import clock
from settlewatch.devices.modbus.connect import Listeners, link_for
from settlewatch.devices.poller import Poller, polled_structure
from settlewatch.devices.sweeper import Points
from settlewatch.domain.errors import InputError
from settlewatch.domain.files import write_atomically
from settlewatch.domain.health import Health, Part
from settlewatch.domain.sweeps import Sweep
from settlewatch.ingest.spool.outbox import Outbox
lazy from settlewatch.ingest.uplink import Uplink

log = logging.getLogger(__name__)

_MOST_WAITING = 10_000  # sweeps; beyond this, the pollers wait for the disk
_SLICE_S = 0.5


@contextmanager
def gateway_parts(site: Site, health: Health) -> Iterator[dict[str, Part]]:
    """The role's parts by name, each to be run in a thread of its own."""
    if not site.buses:
        yield {}
        return
    with closing(Outbox(site, health)) as outbox:
        restarted = outbox.newest_ms() is not None
        recorder = Recorder(site, outbox, health)
        parts: dict[str, Part] = {"recorder": recorder.run}
        if site.mqtt:
            uplink = Uplink(site, outbox, health)
            parts["uplink"], recorder.online = uplink.run, lambda: uplink.connected
        listeners: Listeners = {}
        structures = _structures_by_bus(site)
        for bus in (bus for bus in site.buses if bus.id in structures):
            polled = [
                polled_structure(structure, bus, site.profiles, restarted=restarted)
                for structure in structures[bus.id]
            ]
            link = link_for(bus, listeners)
            poller = Poller(bus, link, polled, recorder.take, health, recorder.urgent)
            parts[f"bus:{bus.id}"] = poller.run
        parts |= {f"modems:{host}:{port}": each.run for (host, port), each in listeners.items()}
        try:
            yield parts
        finally:
            recorder.commit()


def _structures_by_bus(site: Site) -> dict[str, list[Structure]]:
    structures = defaultdict(list)
    for structure in site.structures:
        for bus_id in {point.device.bus for point in structure.points if point.device}:
            structures[bus_id].append(structure)
    return structures


class Recorder:
    """Dates sweeps and commits them to the outbox, so that no bus waits for the disk."""

    def __init__(
        self,
        site: Site,
        outbox: Outbox,
        health: Health,
        read_clocks: Callable[..., clock.ClockReading] = clock.read_clocks,
    ) -> None:
        self.urgent: set[str] = set()  # structures in alarm
        self.online: Callable[[], bool] = lambda: True
        self._outbox, self._health, self._read_clocks = outbox, health, read_clocks
        self._urgent_path = site.data_dir / "urgent.json"
        self._urgent_json = b"[]"
        self._saved_path = site.data_dir / "clock.json"
        self._saved = self._load_saved()
        self._clock = clock.Clock(
            read_clocks(online=True),
            outbox.newest_ms(),
            clock.boot_id(),
            self._saved,
            battery=clock.has_battery_clock(),
        )
        self._any_held = outbox.held() > 0
        self._waiting: queue.Queue[tuple[str, int, Points]] = queue.Queue(_MOST_WAITING)
        self._lock = threading.Lock()

    def take(self, structure: str, ticks_ms: int, points: Points) -> None:
        self._waiting.put((structure, ticks_ms, points))

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            self._health.beat("recorder", 120)
            self._read_urgent()
            self.commit(_SLICE_S)
            self._outbox.upkeep()

    def commit(self, wait_s: float = 0) -> None:
        """Commit what the pollers have read, waiting at most `wait_s` for the first sweep."""
        with self._lock:
            taken = []
            with suppress(queue.Empty):
                taken.append(self._waiting.get(timeout=wait_s))
                taken += [self._waiting.get_nowait() for _ in range(self._waiting.qsize())]
            self._watch_clock()
            sweeps = [
                (Sweep(structure, self._clock.estimate_ms(ticks_ms), points), ticks_ms)
                for structure, ticks_ms, points in taken
            ]
            if self._clock.holding:
                for sweep, ticks_ms in sweeps:
                    self._outbox.hold(sweep, self._clock.boot, ticks_ms)
                    self._any_held = True
                return
            if self._any_held:
                self._outbox.release(self._date)
                self._any_held = self._outbox.held() > 0
            if sweeps:
                self._outbox.append([self._date(s, self._clock.boot, at) for s, at in sweeps])

    def _date(self, sweep: Sweep, boot: str, ticks_ms: int) -> Sweep:
        """A sweep held in an earlier boot can keep only the time that it was given then."""
        same_boot = boot == self._clock.boot
        time_ms = self._clock.estimate_ms(ticks_ms) if same_boot else sweep.time_ms
        points = sweep.points
        if self._clock.distrust_reason or not same_boot:
            points = {name: {**point, "clock": "unverified"} for name, point in points.items()}
        return Sweep(sweep.structure, self._clock.stamp(sweep.structure, time_ms), points)

    def _watch_clock(self) -> None:
        self._clock.observe(self._read_clocks(online=self.online()))
        self._health.gauge("clock_steps", self._clock.steps)
        if fault := self._clock.fault:
            self._health.fail("clock", fault)
        else:
            self._health.recover("clock")
        if self._clock.saved != self._saved:
            self._saved = self._clock.saved
            with suppress(OSError):  # the outbox reports a full disk
                self._saved_path.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(self._saved_path, msgspec.json.encode(self._saved))

    def _load_saved(self) -> clock.SavedState:
        try:
            saved = msgspec.json.decode(self._saved_path.read_bytes(), type=clock.SavedState)
        except OSError, msgspec.DecodeError:
            return clock.SavedState()
        if saved.format > clock.SavedState().format:
            raise InputError(
                f"{self._saved_path} is from a newer Settlewatch. Upgrade, or delete the file."
            )
        return saved

    def _read_urgent(self) -> None:
        try:
            text = self._urgent_path.read_bytes() if self._urgent_path.exists() else b"[]"
            if text != self._urgent_json:
                ids = msgspec.json.decode(text, type=set[str])
                self._urgent_json = text
                self.urgent.intersection_update(ids)
                self.urgent.update(ids)
        except OSError, msgspec.DecodeError:
            pass  # caught while it is being written; the last list stands
