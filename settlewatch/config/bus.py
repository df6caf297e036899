"""Buses and the devices on them."""

import os
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Annotated, Literal, NamedTuple
from urllib.parse import urlsplit

from msgspec import Meta

from settlewatch.config.base import Table, check_id, check_unique
from settlewatch.config.profile import Profile, builtin_names, builtin_profile
from settlewatch.domain.times import Duration
from settlewatch.instruments import CHANNELS, INSTRUMENTS
from settlewatch.instruments.units import MM_OF_WATER, PASCALS

__all__ = ["Bus", "Device", "Endpoint", "Parity", "Profile", "check_devices", "find_profile"]

type Parity = Literal["none", "even", "odd"]
MAX_REGISTRATION_BYTES = 128
_SCHEMES = ("tcp", "rtu-tcp", "tcp-listen", "rtu-listen")


class Endpoint(NamedTuple):
    scheme: str
    host: str
    port: int

    @property
    def listens(self) -> bool:
        return self.scheme.endswith("-listen")


class Device(Table, frozen=True, kw_only=True):
    bus: str
    address: int
    profile: str
    shared: bool = False  # one sensor serves several points, such as two buildings' reference

    def __post_init__(self) -> None:
        if not 1 <= self.address <= 255:
            raise ValueError(
                f"address {self.address} cannot be read; give 1 to 255. "
                "`settlewatch scan` finds the addresses"
            )


class Bus(Table, frozen=True, kw_only=True):
    id: str
    port: str
    baud: Annotated[int, Meta(ge=300, le=4_000_000)] = 9600
    parity: Parity = "none"
    stop_bits: Literal[1, 2] = 1
    registration: str | None = None
    interval: Duration = Duration("30m")
    alarm_interval: Duration = Duration("5m")
    burst: Annotated[int, Meta(ge=1, le=25)] = 1
    step_mm: Annotated[float, Meta(gt=0)] = 2.0
    step_deg: Annotated[float, Meta(gt=0)] = 0.02
    step_crack_mm: Annotated[float, Meta(gt=0)] = 0.2

    def __post_init__(self) -> None:
        check_id(self.id)
        if not self.port.strip() or "\0" in self.port:
            raise ValueError('port is not a path or an address; give one such as "/dev/ttyUSB0"')
        endpoint = self.endpoint
        listens = bool(endpoint and endpoint.listens)
        if listens and not 1 <= len(self.registration_bytes) <= MAX_REGISTRATION_BYTES:
            raise ValueError(
                "a modem that dials in needs a registration: the packet that it sends first, "
                f'of up to {MAX_REGISTRATION_BYTES} bytes, as text or as "hex:01 A2"'
            )
        if self.registration is not None and not listens:
            raise ValueError(
                'registration is for a port such as "rtu-listen://0.0.0.0:9000"; '
                "remove it or change the port"
            )

    @property
    def endpoint(self) -> Endpoint | None:
        """None for a serial port."""
        if "://" not in self.port:
            return None
        try:
            url = urlsplit(self.port)
            port = url.port or (502 if url.scheme == "tcp" and url.port is None else 0)
            plain = url.path in ("", "/") and not (url.query or url.username)
            if url.scheme in _SCHEMES and url.hostname and port and plain:
                url.hostname.encode("idna")
                return Endpoint(url.scheme, url.hostname, port)
        except ValueError:
            pass
        raise ValueError(
            'port must be a path such as "/dev/ttyUSB0", or SCHEME://HOST:PORT '
            f"with one of the schemes {', '.join(_SCHEMES)}"
        )

    @property
    def registration_bytes(self) -> bytes:
        text = self.registration or ""
        try:
            return bytes.fromhex(text[4:]) if text.startswith("hex:") else text.encode()
        except ValueError:
            raise ValueError('registration is not hexadecimal; write it as "hex:01 A2"') from None

    @property
    def character_s(self) -> float:
        return (9 + (self.parity != "none") + self.stop_bits) / self.baud


def find_profile(name: str, own: Mapping[str, Profile]) -> Profile:
    """The site's own profile comes before a built-in one of the same name."""
    if profile := own.get(name) or builtin_profile(name):
        return profile
    raise ValueError(
        f"there is no profile {name!r}; add [profile.NAME.channels] to the site file, "
        f"or use one of {', '.join([*own, *builtin_names()])}"
    )


def check_devices(
    buses: Sequence[Bus],
    profiles: Mapping[str, Profile],
    devices: Sequence[tuple[str, str, Device]],
) -> None:
    """Check each device, given with its place in the file and its point's kind."""
    _check_buses(buses)
    bus_ids = {bus.id for bus in buses}
    users: dict[tuple[str, int], tuple[str, Device]] = {}
    for place, kind, device in devices:
        try:
            _check_device(kind, device, bus_ids, profiles)
        except ValueError as error:
            raise ValueError(f"{place}: {error}") from None
        first_place, first = users.setdefault((device.bus, device.address), (place, device))
        if first is not device and not (first.shared or device.shared):
            raise ValueError(
                f"{place}: address {device.address} on bus {device.bus!r} is also that of "
                f"{first_place}; give each sensor its own, or add shared = true to the device "
                "if one sensor serves both"
            )


def check_head_unit(unit: str, profile: Profile) -> None:
    """A pressure must become a head once: by the profile or by the point, not by both."""
    for name, channel in profile.channels.items():
        if CHANNELS[name].head and channel.unit and unit in PASCALS and unit != MM_OF_WATER:
            raise ValueError(
                f"its profile already turns {channel.unit} into mm, so unit = {unit!r} would "
                f'convert twice; write unit = "{MM_OF_WATER}"'
            )


def _check_device(
    kind: str, device: Device, bus_ids: set[str], profiles: Mapping[str, Profile]
) -> None:
    if device.bus not in bus_ids:
        others = f", or use one of {', '.join(sorted(bus_ids)[:20])}" if bus_ids else ""
        raise ValueError(f"there is no bus {device.bus!r}; add a [[bus]] with that id{others}")
    channels = find_profile(device.profile, profiles).channels
    wanted = INSTRUMENTS[kind].channel_names
    if not any(name in channels for name in wanted):
        raise ValueError(
            f"profile {device.profile!r} has no {' or '.join(wanted)}, which a {kind} "
            "point needs; add the channel, or change the kind or the profile"
        )


def _check_buses(buses: Sequence[Bus]) -> None:
    check_unique((bus.id for bus in buses), "bus id")
    check_unique((os.path.normpath(bus.port) for bus in buses if not bus.endpoint), "serial port")
    modems = sorted(
        (endpoint[1:], bus.registration_bytes, bus.id)
        for bus in buses
        if (endpoint := bus.endpoint) and endpoint.listens
    )
    for (port, packet, name), (next_port, next_packet, next_name) in pairwise(modems):
        if port == next_port and next_packet.startswith(packet):
            raise ValueError(
                f"the registration of bus {next_name!r} starts with that of bus {name!r}, so "
                "their modems cannot be told apart; use each modem's IMEI"
            )
