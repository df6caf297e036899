"""Registers to readings, and back for the simulator. No I/O."""

import math
import struct

from settlewatch.config.profile import Channel, Order, ValueType, converter_to
from settlewatch.domain.sweeps import Reading
from settlewatch.instruments import CHANNELS

_FORMATS = {
    "int16": ">h",
    "uint16": ">H",
    "int32": ">i",
    "uint32": ">I",
    "fixed32": ">i",
    "float32": ">f",
    "float64": ">d",
}
_SENTINELS = {
    "int16": (0x7FFF, 0x8000),
    "uint16": (0xFFFF,),
    "int32": (0x7FFF_FFFF, 0x8000_0000),
    "uint32": (0xFFFF_FFFF,),
    "fixed32": (0x7FFF_FFFF, 0x8000_0000),
}
# No instrument resolves this. Swapped words give such floats, which look like a steady zero.
_SMALLEST_FLOAT = 1e-20
_MAX_DECIMALS = 9


def reorder(data: bytes, order: Order | None) -> bytes:
    """From wire order to big-endian; it is its own inverse."""
    if order in (None, "ABCD"):
        return data
    if order == "DCBA":
        return data[::-1]
    swapped = bytes(data[index ^ 1] for index in range(len(data)))
    return swapped if order == "BADC" else swapped[::-1]


def raw_number(data: bytes, kind: ValueType) -> Reading:
    """The number in big-endian bytes, before any scale."""
    if kind in ("bcd16", "bcd32"):
        return _bcd(data.hex(), signed=kind == "bcd32")
    (number,) = struct.unpack(_FORMATS[kind], data)
    if not math.isfinite(number):
        return "not-a-number"
    if 0 < abs(number) < _SMALLEST_FLOAT:
        return "denormal"
    if kind == "float32":
        return _shortest(number, data)
    return number / 65536 if kind == "fixed32" else float(number)


def decode(name: str, channel: Channel, data: bytes, decimals: int = 0) -> Reading:
    """The channel's value in its own unit, or a quality code."""
    data = reorder(data, channel.order)
    sentinels = _SENTINELS.get(channel.type, ()) if channel.sentinels is None else channel.sentinels
    bits, mask = int.from_bytes(data), (1 << 8 * len(data)) - 1
    if any(bits == sentinel & mask for sentinel in sentinels):
        return "sentinel"
    raw = raw_number(data, channel.type)
    if isinstance(raw, str):
        return raw
    if decimals > _MAX_DECIMALS:
        return "out-of-range"
    value = raw * channel.scale / 10**decimals + channel.offset
    if channel.unit and (convert := converter_to(name, channel.unit)):
        try:
            value = convert(value)
        except ValueError:  # a sine beyond 1
            return "out-of-range"
    if value != raw:
        value = round(value, 10)  # 50320 x 0.01 is 503.2, not 503.20000000000005
    value = channel.sign * value + 0.0
    lowest, highest = channel.range or CHANNELS[name].possible
    return value if lowest <= value <= highest else "out-of-range"


def encode(channel: Channel, value: float | None) -> bytes:
    """The registers of a plainly scaled channel; what it cannot hold becomes its sentinel."""
    raw = math.nan if value is None else (value - channel.offset) / channel.scale
    try:
        data = struct.pack(_FORMATS[channel.type], raw if "float" in channel.type else round(raw))
    except ValueError, OverflowError, struct.error:
        data = _SENTINELS[channel.type][0].to_bytes(2 * channel.width)
    return reorder(data, channel.order)


def _bcd(digits: str, *, signed: bool) -> Reading:
    """A signed value starts with a nibble that is 0 for plus and 1 for minus."""
    sign, digits = (digits[0], digits[1:]) if signed else ("0", digits)
    if sign not in "01" or not digits.isdigit():
        return "bad-digits"
    return float(digits) * (-1 if sign == "1" else 1)


def _shortest(number: float, data: bytes) -> float:
    """512.3 rather than 512.2999877929688, where both are the same float32."""
    short = float(f"{number:.7g}")
    return short if struct.pack(">f", short) == data else number
