"""Find the bus and the sensors that a commissioning command is pointed at."""

from pathlib import Path
from typing import Any, NamedTuple

from settlewatch.config.bus import Bus, Device, find_profile
from settlewatch.config.load import convert, load_site
from settlewatch.config.profile import Profile
from settlewatch.config.site import Site
from settlewatch.config.structure import Point, Structure
from settlewatch.domain.errors import InputError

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

    def profile_at(self, *addresses: int, given: str | None = None) -> Profile | None:
        """Return the `given` profile, or else that of the first address that the site lists."""
        listed = {device.address: device.profile for device in self.devices().values()}
        name = given or next((listed[each] for each in addresses if each in listed), None)
        return self.profile(name) if name else None


def named_profile(name: str, site: Site | None) -> Profile:
    try:
        return find_profile(name, site.profiles if site else {})
    except ValueError as error:
        raise InputError(f"--profile: {error}.") from None


def read_site(path: Path) -> Site:
    return load_site(path, without=_UNUSED_TABLES)


def point_name(site: Site, structure: Structure, point: Point) -> str:
    """Return the point's id, as STRUCTURE/POINT if the site has several structures."""
    return f"{structure.id}/{point.id}" if len(site.structures) > 1 else point.id


def devices_of(site: Site) -> dict[str, Device]:
    return {
        point_name(site, structure, point): point.device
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


def _pick_bus(site: Site, source: str, bus_id: str | None) -> Bus:
    buses = [bus for bus in site.buses if bus_id in (None, bus.id)]
    if len(buses) == 1:
        return buses[0]
    if not site.buses:
        raise InputError(f"{source}: there is no [[bus]]. Add one, or give the port itself.")
    names = ", ".join(bus.id for bus in site.buses[:20])
    raise InputError(f"{source}: say which bus with --bus; it has {names}.")
