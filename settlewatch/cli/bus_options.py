"""What the commissioning commands share: naming a bus, addresses and registers."""

import re
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer
lazy from rich.console import Console
lazy from rich.progress import Progress

from settlewatch.config.bus import Bus, Device, find_profile
from settlewatch.config.load import convert, load_site
from settlewatch.config.profile import Profile
from settlewatch.config.site import Site
from settlewatch.domain.errors import InputError

TARGET_HELP = "A serial port, a URL such as tcp://HOST:502, or a site file."
TargetArgument = Annotated[str, typer.Argument(metavar="PORT|SITE", help=TARGET_HELP)]
BusOption = Annotated[str | None, typer.Option("--bus", help="Which of a site's buses.")]
BaudOption = Annotated[int | None, typer.Option(help="By default the site's, or 9600.")]
ParityOption = Annotated[str | None, typer.Option(help="none, even or odd.")]
StopBitsOption = Annotated[int | None, typer.Option(help="1 or 2.")]
RegistrationOption = Annotated[str | None, typer.Option(help="Of a modem that dials in.")]
FunctionOption = Annotated[int, typer.Option(min=3, max=4, help="3: holding; 4: input registers.")]

_UNUSED_TABLES = ("mqtt", "influxdb", "notify", "web", "report", "alarms")


class Target(NamedTuple):
    bus: Bus
    site: Site | None

    def profile(self, name: str) -> Profile:
        return named_profile(name, self.site)

    def devices(self) -> dict[str, Device]:
        """The site's devices on this bus, by the names of their points."""
        named = devices_of(self.site) if self.site else {}
        return {name: device for name, device in named.items() if device.bus == self.bus.id}


def named_profile(name: str, site: Site | None) -> Profile:
    try:
        return find_profile(name, site.profiles if site else {})
    except ValueError as error:
        raise InputError(f"--profile: {error}.") from None


def read_site(path: Path) -> Site:
    return load_site(path, without=_UNUSED_TABLES)


def devices_of(site: Site) -> dict[str, Device]:
    """A point is named STRUCTURE/POINT if the site has several structures."""
    several = len(site.structures) > 1
    return {
        f"{structure.id}/{point.id}" if several else point.id: point.device
        for structure in site.structures
        for point in structure.points
        if point.device
    }


def find_target(target: str, bus_id: str | None, point: str | None = None, **line: Any) -> Target:
    """The bus that is meant, with the line settings that were given in place of its own."""
    path, site = Path(target), None
    tables: dict[str, Any] = {"id": bus_id or "rs485", "port": target}
    if "://" not in target and (path.suffix == ".toml" or path.is_dir() or path.is_file()):
        site = read_site(path)
        device = devices_of(site).get(point or "")
        bus = _pick_bus(site, target, device.bus if device else bus_id)
        keys = ("id", "port", "baud", "parity", "stop_bits", "registration")
        tables = {key: getattr(bus, key) for key in keys}
    tables |= {key: value for key, value in line.items() if value is not None}
    return Target(convert(tables, Bus, target), site)


def parse_number(text: str, what: str, lowest: int, highest: int) -> int:
    if re.fullmatch(r"0[xX][0-9a-fA-F]{1,8}|[0-9]{1,9}", text := text.strip()):
        number = int(text, 16 if "x" in text.lower() else 10)
        if lowest <= number <= highest:
            return number
    raise InputError(f"{text!r} is not {what}. Give {lowest} to {highest}, or hex as in 0x50.")


def parse_addresses(text: str) -> list[int]:
    """From a list of addresses and ranges, as in 1-16,0x50."""
    addresses: set[int] = set()
    for part in text.split(","):
        ends = [parse_number(end, "an address", 1, 255) for end in part.split("-", 1)]
        addresses.update(range(min(ends), max(ends) + 1))
    return sorted(addresses)


def progress_bar() -> Progress:
    return Progress(console=Console(stderr=True), redirect_stdout=False)


def _pick_bus(site: Site, source: str, bus_id: str | None) -> Bus:
    buses = [bus for bus in site.buses if bus_id in (None, bus.id)]
    if len(buses) == 1:
        return buses[0]
    if not site.buses:
        raise InputError(f"{source}: there is no [[bus]]. Add one, or give the port itself.")
    names = ", ".join(bus.id for bus in site.buses[:20])
    raise InputError(f"{source}: say which bus with --bus; it has {names}.")
