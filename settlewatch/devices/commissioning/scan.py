"""Find the sensors on a bus, and their baud rate and parity. It only reads."""

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from itertools import groupby, product

import tomlkit
from msgspec import structs

from settlewatch.config.bus import Bus, Device, Parity
from settlewatch.config.profile import builtin_names, builtin_profile
from settlewatch.config.structure import Point
from settlewatch.devices.entries import toml_table
from settlewatch.devices.modbus.connect import connected
from settlewatch.devices.modbus.frames import Request
from settlewatch.devices.modbus.master import CORRUPT, TIMEOUT, UNANSWERED, Master
from settlewatch.devices.sensor import Readings, Sensor
from settlewatch.instruments import INSTRUMENTS

BAUDS = (9600, 4800, 19200, 38400, 115200, 57600, 2400, 1200)  # the commonest first
PARITIES: tuple[Parity, ...] = ("none", "even", "odd")
_LIKELY = (1, 2, 3, 4, 5, 6, 7, 8, 0x50, 100, 247)  # factory settings, and the first few
_GAP_S = 0.015  # what the fussiest known sensor needs
_EXTRA_WAIT_S = 1.0

# Takes the line settings being tried, the addresses tried so far, and those planned.
type Progress = Callable[[Bus, int, int], None]


@dataclass
class Found:
    address: int
    bus: Bus
    garbled: bool = False  # something answers, but never cleanly
    fits: dict[str, Readings] = field(default_factory=dict)  # by built-in profile


def line_settings(bus: Bus, bauds: Sequence[int], parities: Sequence[Parity]) -> list[Bus]:
    """Behind a converter or modem, the line's settings are that device's affair."""
    if bus.endpoint:
        return [bus]
    return [structs.replace(bus, baud=b, parity=p) for p, b in product(parities, bauds)]


def site_entries(found: Sequence[Found], profile: str | None, channels: Collection[str]) -> str:
    """Return site-file entries for the sensors that answer cleanly. `channels` are `profile`'s."""
    entries = []
    by_setting = groupby((each for each in found if not each.garbled), lambda each: each.bus)
    for index, (bus, sensors) in enumerate(by_setting):
        if index:
            bus = structs.replace(bus, id=f"{bus.id[:60]}-{index + 1}")
            entries.append("# These have other line settings: change them, or use another port.")
        always = () if bus.endpoint else ("baud",)
        entries.append(tomlkit.dumps({"bus": [toml_table(bus, always=always)]}))
        if not index:
            entries.append(tomlkit.dumps({"structure": [{"id": "house"}]}))
        entries += (_point_entry(each, bus, profile, channels) for each in sensors)
    return "\n".join(entries)


def _point_entry(found: Found, bus: Bus, profile: str | None, channels: Collection[str]) -> str:
    """A wrong map can give plausible values, so the choice of profile is left to a person."""
    read = set(channels) or {name for readings in found.fits.values() for name in readings}
    kinds = [kind for kind, each in INSTRUMENTS.items() if read.intersection(each.channel_names)]
    device = Device(bus=bus.id, address=found.address, profile=profile or "CHOOSE")
    table = toml_table(Point(id=f"A{found.address}", kind=[*kinds, *INSTRUMENTS][0], device=device))
    for name, readings in found.fits.items():
        if profile in (None, name):
            values = ", ".join(f"{key} {value:g}" for key, value in readings.items())
            table.add(tomlkit.comment(f"as {name}: {values}"))
    points = tomlkit.aot()
    points.append(table)
    return tomlkit.dumps({"structure": {"point": points}})


class Scan:
    def __init__(
        self,
        addresses: Sequence[int],
        *,
        function: int = 3,
        register: int = 0,
        progress: Progress = lambda bus, done, planned: None,
        connect: Callable[[Bus], AbstractContextManager[Master]] = connected,
    ) -> None:
        self.found: dict[int, Found] = {}
        self._addresses, self._read = addresses, (function, register, 1)
        self._progress, self._connect = progress, connect
        self._done = self._planned = 0

    def run(self, settings: Sequence[Bus], *, thorough: bool = False) -> None:
        """Try likely addresses at every setting, and the rest where something answered.

        If nothing did, try the rest at each setting until something does.
        """
        likely = [a for a in self._addresses if a in _LIKELY]
        rest = [a for a in self._addresses if a not in _LIKELY]
        if len(settings) == 1 or len(rest) < len(_LIKELY):
            likely, rest = list(self._addresses), []
        self._planned = len(settings) * len(likely) + len(rest)
        waiting = []
        for bus in settings:
            if self._try(bus, likely):
                self._try(bus, rest)
            else:
                waiting.append(bus)
        enough = any(not found.garbled for found in self.found.values())
        for bus in waiting:
            if enough and not thorough:
                return
            enough |= self._try(bus, rest)

    def _try(self, bus: Bus, addresses: Sequence[int]) -> bool:
        """Whether a sensor not known before answers cleanly."""
        known = {address for address, found in self.found.items() if not found.garbled}
        self._done += sum(address in known for address in addresses)
        unknown = [address for address in addresses if address not in known]
        self._planned = max(self._planned, self._done + len(unknown))
        if not unknown:
            return False
        with self._connect(bus) as master:
            noisy = {address for address in unknown if self._answers(master, bus, address)}
            master.listen(2 * master.link.least_wait_s)
            # A slow sensor's reply is received while later addresses are being asked.
            for address in unknown:
                if address in noisy or master.delay_s(address) is not None:
                    self._confirm(master, bus, address)
        return any(a in self.found and not self.found[a].garbled for a in unknown)

    def _answers(self, master: Master, bus: Bus, address: int) -> bool:
        self._done += 1
        self._progress(bus, self._done, self._planned)
        request, extra_wait_s = Request(address, *self._read), master.link.least_wait_s / 4
        return master.ask(request, gap_s=_GAP_S, extra_wait_s=extra_wait_s) != TIMEOUT

    def _confirm(self, master: Master, bus: Bus, address: int) -> None:
        outcomes = []
        for _ in range(3):
            request = Request(address, *self._read)
            outcomes.append(master.ask(request, gap_s=_GAP_S, extra_wait_s=_EXTRA_WAIT_S / 4))
            if outcomes[-1] not in UNANSWERED:
                self.found[address] = Found(address, bus, fits=_fitting_profiles(master, address))
                return
        if outcomes.count(CORRUPT) > 1:
            self.found.setdefault(address, Found(address, bus, garbled=True))


def _fitting_profiles(master: Master, address: int) -> dict[str, Readings]:
    """What each built-in profile makes of the sensor. A fit is no proof: wrong maps fit too."""
    fits = {}
    for name in builtin_names():
        profile = builtin_profile(name)
        if profile and not profile.trigger:  # a trigger is a write
            readings = Sensor(address, profile, profile.channels).read(master)
            if not any(isinstance(reading, str) for reading in readings.values()):
                fits[name] = readings
    return fits
