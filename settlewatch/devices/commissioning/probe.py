"""Look at one sensor's registers, and measure how reliably a bus answers."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from statistics import median
from typing import Any, NamedTuple, get_args

from msgspec import Struct

from settlewatch.config.profile import Order, Profile, ValueType, width_of
from settlewatch.devices.decode import raw_number, reorder
from settlewatch.devices.modbus.frames import Request
from settlewatch.devices.modbus.master import UNANSWERED, Master
from settlewatch.devices.modbus.plan import blocks_of, cover
from settlewatch.devices.sensor import Sensor
from settlewatch.domain.sweeps import Reading

_EXTRA_WAIT_S = 1.0
_COUNTS = (8, 4, 2, 1)

type Sensors = dict[str, tuple[int, Profile | None]]  # by name: address, and profile if known


class Decoding(NamedTuple):
    register: int
    type: ValueType
    by_order: dict[Order, Reading]


class ErrorRate(Struct):
    name: str
    tries: int
    failures: dict[str, int]
    error_percent: float
    median_ms: float | None  # of a good read, wire time included


def examine(
    master: Master,
    address: int,
    profile: Profile | None,
    function: int,
    register: int,
    count: int | None,
) -> dict[str, Any]:
    """Return one sensor's frames, their decodings and failures, and its profile's readings."""
    frames: list[dict[str, str]] = []

    def trace(direction: str, data: bytes) -> None:
        if direction == "sent" or not frames:
            frames.append({"sent": "", "received": ""})
        frames[-1][direction] = f"{frames[-1][direction]} {data.hex(' ').upper()}".strip()

    result: dict[str, Any] = {"frames": frames, "decodings": [], "failures": []}
    reads = [(function, register, count)]
    if profile:
        sensor = Sensor(address, profile, profile.channels)
        result["readings"] = sensor.read(master, extra_wait_s=_EXTRA_WAIT_S)
        reads = [cover(block) for block in blocks_of(profile, profile.channels)]
    master.trace = trace
    for read in reads:
        data = read_registers(master, address, *read)
        if isinstance(data, str):
            result["failures"].append(data)
        else:
            result["decodings"] += (each._asdict() for each in decodings(data, read[1]))
    return result | line_state(master)


def line_state(master: Master) -> dict[str, Any]:
    return {
        "echo": bool(master.echoes),
        "stray_bytes": master.noise_bytes,
        "late_replies": master.counts["late"],
    }


def read_registers(
    master: Master, address: int, function: int, register: int, count: int | None
) -> bytes | str:
    """Without a count, the most registers, up to eight, that the sensor will give."""
    outcome: bytes | str = "exception-2"
    for amount in [count] if count else _COUNTS:
        if register + amount <= 0x10000:
            request = Request(address, function, register, amount)
            outcome = master.ask(request, extra_wait_s=_EXTRA_WAIT_S)
            if isinstance(outcome, bytes):
                break
    return outcome


def decodings(data: bytes, first_register: int) -> Iterator[Decoding]:
    """Every type at every register, in every byte order that is different for it."""
    for offset in range(len(data) // 2):
        for kind in get_args(ValueType.__value__):
            width = width_of(kind)
            value = data[2 * offset : 2 * (offset + width)]
            if len(value) == 2 * width:
                orders = get_args(Order.__value__) if width > 1 else ("ABCD", "BADC")
                by_order = {order: raw_number(reorder(value, order), kind) for order in orders}
                if set(by_order.values()) != {"bad-digits"}:
                    yield Decoding(first_register + offset, kind, by_order)


def error_rates(
    master: Master,
    sensors: Sensors,
    read: Request,
    tries: int,
    progress: Callable[[], None] = lambda: None,
) -> list[ErrorRate]:
    """Read each sensor `tries` times with no retries: by its profile, or else with `read`.

    The values are thrown away, so a late reply does no harm and no read is put off for one.
    """
    failures: dict[str, Counter[str]] = {name: Counter() for name in sensors}
    times_ms: dict[str, list[float]] = {name: [] for name in sensors}
    for _ in range(tries):
        for name, (address, profile) in sensors.items():
            progress()
            if _given_up(failures[name], times_ms[name]):
                continue
            master.forget_outstanding()
            started_s = time.monotonic()
            if failure := _failure(master, read._replace(address=address), profile):
                failures[name][failure] += 1
            else:
                times_ms[name].append(1000 * (time.monotonic() - started_s))
    return [_error_rate(name, failures[name], times_ms[name]) for name in sensors]


def _failure(master: Master, read: Request, profile: Profile | None) -> str | None:
    if profile:
        sensor = Sensor(read.address, profile, profile.channels)
        outcomes: list[object] = list(sensor.read(master, extra_wait_s=_EXTRA_WAIT_S / 2).values())
    else:
        outcomes = [master.ask(read, extra_wait_s=_EXTRA_WAIT_S / 2)]
    return next((outcome for outcome in outcomes if isinstance(outcome, str)), None)


def _given_up(failures: Counter[str], times_ms: list[float]) -> bool:
    return not times_ms and sum(failures[code] for code in UNANSWERED) >= 5


def _error_rate(name: str, failures: Counter[str], times_ms: list[float]) -> ErrorRate:
    tries = failures.total() + len(times_ms)
    usual_ms = round(median(times_ms), 1) if times_ms else None
    return ErrorRate(
        name, tries, dict(failures), round(100 * failures.total() / tries, 2), usual_ms
    )
