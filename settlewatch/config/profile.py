"""Sensor profiles: where a sensor keeps its values, and how to read them."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from settlewatch.config.base import Table
from settlewatch.domain.times import Duration
from settlewatch.instruments import CHANNELS
from settlewatch.instruments.units import PASCALS, UNITS, Converter, converter, water_head_mm

type Word = Annotated[int, Meta(ge=0, le=0xFFFF)]
type Order = Literal["ABCD", "CDAB", "BADC", "DCBA"]
type ValueType = Literal[
    "int16", "uint16", "bcd16", "int32", "uint32", "bcd32", "fixed32", "float32", "float64"
]

MAX_READ = 125  # registers; the protocol's limit
_FOLDER = Path(__file__).with_name("profiles")


@cache
def converter_to(channel: str, unit: str) -> Converter | None:
    """Return the function from a sensor's `unit` to the channel's, or None if there is none."""
    own = CHANNELS[channel]
    if own.head and unit in PASCALS and (from_mm := converter("mm", own.unit)):
        return lambda pressure: from_mm(pressure * water_head_mm(unit))
    return converter(unit, own.unit)


def units_of(channel: str) -> list[str]:
    """Return the units in which a sensor may report the channel."""
    units = dict.fromkeys((CHANNELS[channel].unit, *UNITS))
    return [unit for unit in units if converter_to(channel, unit)]


def width_of(kind: ValueType) -> int:
    """In registers."""
    return int(kind[-2:]) // 16


class Channel(Table, frozen=True, kw_only=True):
    """value = sign x (raw x scale / 10^decimals + offset), in `unit`."""

    register: Word
    function: Literal[3, 4] = 3
    type: ValueType
    order: Order | None = None
    scale: float = 1.0
    offset: float = 0.0
    decimals_register: Word | None = None
    unit: str | None = None
    sign: Literal[1, -1] = 1
    sentinels: tuple[int, ...] | None = None  # absent: the extremes of an integer type
    range: tuple[float, float] | None = None  # in the channel's own unit

    def __post_init__(self) -> None:
        if self.order is None and self.width > 1:
            raise ValueError(
                f'{self.type} needs an order; add order = "ABCD" (high word first) or "CDAB", '
                '"BADC", "DCBA". `settlewatch probe` shows all four'
            )
        if self.register + self.width > 0x10000:
            raise ValueError(f"{self.type} does not fit at register {self.register}; lower it")
        if self.scale == 0:
            raise ValueError("scale = 0 would make every reading the same; give the real step")
        if self.range and self.range[0] >= self.range[1]:
            raise ValueError("range is [lowest, highest]; put the lower value first")
        bits = 16 * self.width
        if any(not -(1 << bits - 1) <= raw < 1 << bits for raw in self.sentinels or ()):
            raise ValueError(f"a sentinel does not fit {self.type}; give raw values, unscaled")

    @property
    def width(self) -> int:
        return width_of(self.type)


class Write(Table, frozen=True, kw_only=True):
    register: Word
    value: Word | Literal["address"]
    function: Literal[6, 16] = 6


class Trigger(Table, frozen=True, kw_only=True):
    """A write that starts a measurement."""

    register: Word
    value: Word = 1
    function: Literal[6, 16] = 6
    wait: Duration = Duration("0s")

    def __post_init__(self) -> None:
        if self.wait.seconds > 30:
            raise ValueError('wait is too long; give at most "30s"')


class Expect(Table, frozen=True, kw_only=True):
    """A status or unit register that must hold one of `values` for the readings to count."""

    register: Word
    function: Literal[3, 4] = 3
    values: Annotated[tuple[Word, ...], Meta(min_length=1)]


class Profile(Table, frozen=True, kw_only=True):
    channels: dict[str, Channel]
    description: str = ""
    source: str = ""
    checked_on_hardware: bool = False
    baud: int | None = None  # the factory's settings, for people
    address: int | None = None
    max_read: Annotated[int, Meta(ge=1, le=MAX_READ)] = MAX_READ
    max_skip: Annotated[int, Meta(ge=0, le=MAX_READ)] = 0  # unused registers that a read may span
    gap: Duration = Duration("0s")
    warm_up: Duration | None = None  # after a silence: drop one reading, wait, and read again
    trigger: Trigger | None = None
    expect: tuple[Expect, ...] = ()
    set_address: tuple[Write, ...] = ()

    def __post_init__(self) -> None:
        if not self.channels:
            raise ValueError("there is no channel; add one, such as level_mm")
        if self.gap.seconds > 1:
            raise ValueError('gap is too long; give at most "1s"')
        if self.warm_up and self.warm_up.seconds > 30:
            raise ValueError('warm_up is too long; give at most "30s"')
        for name, channel in self.channels.items():
            if name not in CHANNELS:
                raise ValueError(f"unknown channel {name!r}; use {', '.join(CHANNELS)}")
            if channel.unit is not None and not converter_to(name, channel.unit):
                raise ValueError(
                    f"{name} cannot be in {channel.unit!r}; use {', '.join(units_of(name))}"
                )
            if channel.width > self.max_read:
                raise ValueError(f"{name} needs {channel.width} registers; raise max_read")
        if self.set_address and all(write.value != "address" for write in self.set_address):
            raise ValueError('set_address never writes the address; add value = "address"')
        self._check_overlaps()

    def _check_overlaps(self) -> None:
        owners: dict[tuple[int, int], str] = {}
        for name, channel in self.channels.items():
            for register in range(channel.register, channel.register + channel.width):
                other = owners.setdefault((channel.function, register), name)
                if other != name:
                    raise ValueError(
                        f"{other} and {name} both use register {register}; "
                        "a 32-bit value takes two registers"
                    )


def builtin_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def builtin_text(name: str) -> str:
    """The profile's file, which is written as a site file's `[profile.NAME]` table."""
    return (_FOLDER / f"{name}.toml").read_text(encoding="utf-8")


@cache
def builtin_profile(name: str) -> Profile | None:
    if name not in builtin_names():
        return None
    table = tomllib.loads(builtin_text(name))["profile"][name]
    return msgspec.convert(table, Profile, dec_hook=lambda _, text: Duration(text))
