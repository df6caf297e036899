"""Serve a structure's sweeps as Modbus slaves, and write the site-file tables that read them."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from msgspec import structs

from settlewatch.config.bus import Bus, Device, find_profile
from settlewatch.config.profile import Channel, Profile
from settlewatch.config.structure import Point, Structure
from settlewatch.devices.decode import encode
from settlewatch.devices.entries import structure_toml, table_toml
from settlewatch.devices.frames import Request
from settlewatch.devices.slaves import on_pseudo_terminal, on_tcp
from settlewatch.domain.errors import InputError, SettlewatchError
from settlewatch.domain.sweeps import TEMPERATURE, Sweep
from settlewatch.domain.times import Duration, now_ms
from settlewatch.simulation.building import paper_structure

type Source = Callable[[int], Sweep]

_BUS_ID = "rs485"
_IMAGE_BYTES = 32
_PASS_S = 5.0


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
    `link` as a lasting name. `exact` names channels to serve as 64-bit floats, with every digit.
    """
    registers = _Instruments(structure, source, exact).registers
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


def one_by_one(sweeps: Iterable[Sweep], at_end: Callable[[], None] = lambda: None) -> Source:
    """A source that gives each pass the next sweep, so that none is skipped, and then silence."""

    def all_of_them() -> Iterator[Sweep]:
        yield from sweeps
        at_end()

    rest = all_of_them()
    return lambda time_ms: next(rest, Sweep("", time_ms, {}))


def site_toml(structure: Structure, port: str, interval: str, *, exact: Sequence[str] = ()) -> str:
    """The tables that read what `serve` serves."""
    bus = Bus(id=_BUS_ID, port=port, interval=Duration(interval))
    tables = [table_toml("[[bus]]", bus, always=("baud", "interval"))]
    points, profiles = [], {}
    for address, point in enumerate(structure.points, 1):
        name, profile = _profile(point, exact)
        device = Device(bus=_BUS_ID, address=address, profile=name)
        points.append(structs.replace(point, device=device))
        if name.startswith("exact-"):
            profiles[name] = profile
    for name, profile in profiles.items():
        tables += [
            table_toml(f"[profile.{name}.channels.{key}]", channel)
            for key, channel in profile.channels.items()
        ]
    return "\n".join([*tables, structure_toml(structs.replace(structure, points=tuple(points)))])


def paper_site_toml(port: str, interval: str) -> str:
    return site_toml(paper_structure(), port, interval)


def _profile(point: Point, exact: Sequence[str]) -> tuple[str, Profile]:
    if not exact and point.kind in ("level", "tilt"):
        return f"simulated-{point.kind}", find_profile(f"simulated-{point.kind}", {})
    channels = {
        name: Channel(register=4 * index, type="float64", order="ABCD")
        for index, name in enumerate(exact or (*point.instrument.channel_names, TEMPERATURE))
    }
    return f"exact-{point.kind}", Profile(channels=channels)


class _Instruments:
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
