"""Serve a structure's sweeps as Modbus slaves, and write the site-file tables that read them."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import tomlkit
from msgspec import structs

from settlewatch.config.bus import Bus, Device
from settlewatch.config.profile import Channel, Profile, builtin_profile
from settlewatch.config.structure import Point, Structure
from settlewatch.devices.decode import encode
from settlewatch.devices.entries import toml_table
from settlewatch.devices.modbus.frames import Request
from settlewatch.devices.modbus.slaves import on_pseudo_terminal, on_tcp
from settlewatch.devices.sweeper import Points
from settlewatch.domain.errors import InputError, SettlewatchError
from settlewatch.domain.files import write_atomically
from settlewatch.domain.sweeps import TEMPERATURE, Sweep
from settlewatch.domain.times import DAY_MS, Duration, now_ms
from settlewatch.simulation.building import paper_structure
lazy from settlewatch.simulation.scenarios import SCENARIOS
lazy from settlewatch.simulation.world import World

type Source = Callable[[int], Sweep]

_BUS_ID = "rs485"
_IMAGE_BYTES = 32  # at least
_PASS_S = 5.0
_MARK = "# Written by `settlewatch simulate`, which replaces it while this line is here.\n"


@contextmanager
def serve(
    structure: Structure,
    source: Source,
    *,
    listen: str | None = None,
    link: Path | None = None,
    exact: Sequence[str] = (),
) -> Iterator[str]:
    """Serve the points as addresses 1, 2, ... and give the `port` that reaches them.

    `source` is given the time once for each pass of the master; a point that it leaves out is
    silent. `listen` is HOST:PORT for Modbus TCP; otherwise there is a pseudo-terminal, with
    `link` as a fixed name. `exact` names channels to serve as 64-bit floats, with every digit.
    """
    registers = _Slaves(structure, source, exact).registers
    with ExitStack() as stack:
        if listen:
            host, number = _host_and_port(listen)
            try:
                number = stack.enter_context(on_tcp(registers, host.strip("[]"), number))
            except OSError as error:
                raise SettlewatchError(
                    f"Cannot listen on {listen}: {error.strerror}. Choose another address."
                ) from None
            yield f"tcp://{host}:{number}"
        else:
            port = stack.enter_context(on_pseudo_terminal(registers))
            yield stack.enter_context(_linked(link, port)) if link else port


def scenario_source(
    structure: Structure, scenario: str, *, day: float, speed: float, seed: int
) -> Source:
    """Return a source that starts on `day` of a scenario, at `speed` times the real pace."""
    if scenario not in SCENARIOS:
        raise InputError(f"There is no scenario {scenario!r}. Use one of {', '.join(SCENARIOS)}.")
    if math.isnan(day + speed):
        raise InputError("--day and --speed must be ordinary numbers.")
    began_ms = now_ms()
    world = World(
        structure, SCENARIOS[scenario], start_ms=began_ms - round(day * DAY_MS), seed=seed
    )
    return lambda now: world.sweep(began_ms + round(speed * (now - began_ms)))


def series_source(
    point: str, values_by_channel: Mapping[str, Sequence[float]], at_end: Callable[[], None]
) -> Source:
    """Return a source that gives each pass the next values, so none is skipped, and then none."""

    def all_points() -> Iterator[Points]:
        for row in zip(*values_by_channel.values(), strict=True):
            yield {point: dict(zip(values_by_channel, row, strict=True))}
        at_end()

    rest = all_points()
    return lambda time_ms: Sweep("record", time_ms, next(rest, {}))


def site_toml(structure: Structure, port: str, interval: str, *, exact: Sequence[str] = ()) -> str:
    """The tables that read what `serve` serves."""
    bus = Bus(id=_BUS_ID, port=port, interval=Duration(interval))
    points, profiles = [], {}
    for address, point in enumerate(structure.points, 1):
        name, profile = _profile(point, exact)
        device = Device(bus=_BUS_ID, address=address, profile=name)
        points.append(structs.replace(point, device=device))
        if not builtin_profile(name):
            channels = {key: toml_table(channel) for key, channel in profile.channels.items()}
            profiles[name] = {"channels": channels}
    return tomlkit.dumps(
        {"bus": [toml_table(bus, always=("baud", "interval"))]}
        | ({"profile": profiles} if profiles else {})
        | {"structure": [toml_table(structs.replace(structure, points=tuple(points)))]}
    )


def write_site(path: Path, tables: str) -> None:
    """Write a site file with the tables of `site_toml`. It replaces only a file of its own."""
    path = path / "site.toml" if path.is_dir() else path
    try:
        if path.exists() and not path.read_bytes().startswith(_MARK.encode()):
            raise InputError(f"{path} exists, and is left as it is. Give --site a new name.")
        path.parent.mkdir(parents=True, exist_ok=True)
        head = tomlkit.dumps({"site": {"id": "simulated", "data_dir": "simulated-data"}})
        write_atomically(path, f"{_MARK}\n{head}\n{tables}".encode())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give --site another path.") from None


def paper_site_toml(port: str, interval: str) -> str:
    return site_toml(paper_structure(), port, interval)


def _profile(point: Point, exact: Sequence[str]) -> tuple[str, Profile]:
    if not exact and (profile := builtin_profile(f"simulated-{point.kind}")):
        return f"simulated-{point.kind}", profile
    channels = {
        name: Channel(register=4 * index, type="float64", order="ABCD")
        for index, name in enumerate(exact or (*point.instrument.channel_names, TEMPERATURE))
    }
    return f"exact-{point.kind}", Profile(channels=channels)


class _Slaves:
    """All slaves answer from one sweep, until the master comes round to one of them again."""

    def __init__(self, structure: Structure, source: Source, exact: Sequence[str]) -> None:
        self._source = source
        self._slaves = {
            address: (point.id, _profile(point, exact)[1])
            for address, point in enumerate(structure.points, 1)
        }
        self._sweep: Sweep | None = None
        self._taken_s = 0.0
        self._read: set[int] = set()

    def registers(self, request: Request) -> bytes | None:
        if request.address not in self._slaves:
            return None
        starts = request.register == 0
        over = request.address in self._read or time.monotonic() - self._taken_s > _PASS_S
        if self._sweep is None or (starts and over):
            self._sweep, self._read = self._source(now_ms()), set()
            self._taken_s = time.monotonic()
        point, profile = self._slaves[request.address]
        if starts:
            self._read.add(request.address)
        if point not in self._sweep.points:
            return None
        image = bytearray(_IMAGE_BYTES)
        for name, channel in profile.channels.items():
            value = self._sweep.points[point].get(name)
            data = encode(channel, None if isinstance(value, str) else value)
            image[2 * channel.register : 2 * channel.register + len(data)] = data
        return bytes(image)


def _host_and_port(listen: str) -> tuple[str, int]:
    host, _, port = listen.rpartition(":")
    if not (port.isascii() and port.isdigit() and len(port) <= 5 and int(port) <= 0xFFFF):
        raise InputError(f"{listen!r} is not an address. Write it as 127.0.0.1:5020.")
    return host or "127.0.0.1", int(port)


@contextmanager
def _linked(link: Path, terminal: str) -> Iterator[str]:
    """Replace only a link that an earlier simulator left behind."""
    if link.is_symlink() and str(link.readlink()).startswith(("/dev/pts/", "/dev/ttys")):
        link.unlink()
    try:
        link.symlink_to(terminal)
    except OSError as error:
        raise InputError(f"{link}: {error.strerror}. Choose another path for the link.") from None
    try:
        yield str(link.absolute())
    finally:
        if link.is_symlink() and str(link.readlink()) == terminal:
            link.unlink()
