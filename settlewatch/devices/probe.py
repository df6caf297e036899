"""Look at one sensor's registers, and measure how reliably a bus answers."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from statistics import median
from typing import NamedTuple, get_args

from msgspec import Struct

from settlewatch.config.profile import Order, ValueType, width_of
from settlewatch.devices.decode import raw_number, reorder
from settlewatch.devices.frames import Request
from settlewatch.devices.master import UNANSWERED, Master
from settlewatch.domain.sweeps import Reading

PATIENCE_S = 1.0
_COUNTS = (8, 4, 2, 1)


class Decoding(NamedTuple):
    register: int
    type: ValueType
    by_order: dict[Order, Reading]


class Tally(Struct):
    name: str
    tries: int
    failures: dict[str, int]
    error_percent: float
    median_ms: float | None  # of a good read, wire time included


def read_registers(
    master: Master, address: int, function: int, register: int, count: int | None
) -> bytes | str:
    """Without a count, the most registers, up to eight, that the sensor will give."""
    outcome: bytes | str = "exception-2"
    for amount in [count] if count else _COUNTS:
        if register + amount <= 0x10000:
            request = Request(address, function, register, amount)
            outcome = master.ask(request, patience_s=PATIENCE_S)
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
    reads: Mapping[str, Callable[[], str | None]],
    tries: int,
    progress: Callable[[], None] = lambda: None,
) -> list[Tally]:
    """Call each read, which gives its failure or None, `tries` times with no retries.

    The values are thrown away, so a late reply does no harm and no read is put off for one.
    """
    failures: dict[str, Counter[str]] = {name: Counter() for name in reads}
    times_ms: dict[str, list[float]] = {name: [] for name in reads}
    for _ in range(tries):
        for name, read in reads.items():
            progress()
            if _given_up(failures[name], times_ms[name]):
                continue
            master.forgive()
            started_s = time.monotonic()
            if failure := read():
                failures[name][failure] += 1
            else:
                times_ms[name].append(1000 * (time.monotonic() - started_s))
    return [_tally(name, failures[name], times_ms[name]) for name in reads]


def _given_up(failures: Counter[str], times_ms: list[float]) -> bool:
    return not times_ms and sum(failures[code] for code in UNANSWERED) >= 5


def _tally(name: str, failures: Counter[str], times_ms: list[float]) -> Tally:
    tries = failures.total() + len(times_ms)
    usual_ms = round(median(times_ms), 1) if times_ms else None
    return Tally(name, tries, dict(failures), round(100 * failures.total() / tries, 2), usual_ms)
