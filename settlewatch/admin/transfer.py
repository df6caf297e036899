"""Raw readings into the store from files, and out of it as CSV."""

import signal
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import tzinfo
from pathlib import Path

import numpy as np

from settlewatch.domain.errors import InputError
from settlewatch.domain.files import atomic_path
from settlewatch.domain.record import Record, Series
from settlewatch.domain.times import DAY_MS, HOUR_MS, iso
from settlewatch.recorded.cells.words import counted
from settlewatch.recorded.writing import COLUMNS, csv_blocks
from settlewatch.store.base import Store, StoreError
from settlewatch.store.windows import count_readings, windows


@dataclass(frozen=True)
class Conflict:
    structure: str
    point: str
    channel: str
    time_ms: int
    stored: float
    offered: float


@dataclass
class Plan:
    """What an import would do. Readings that are already stored are not written again."""

    records: dict[str, Record] = field(default_factory=dict)
    new: int = 0
    known: int = 0
    different: int = 0
    example: Conflict | None = None


def span_ms(record: Record) -> tuple[int, int]:
    ends = [
        int(time_ms)
        for series in record.values()
        for time_ms in (*series.time_ms[:1], *series.time_ms[-1:], *series.failed)
    ]
    return min(ends), max(ends)


def plan_import(store: Store, records: Mapping[str, Record]) -> Plan:
    plan = Plan()
    for structure, record in records.items():
        first_ms, last_ms = span_ms(record)
        wanted = {key: np.ones(len(series.value), bool) for key, series in record.items()}
        failed = {key: dict(series.failed) for key, series in record.items()}
        for stored in windows(store, structure, first_ms, last_ms + 1, first_width_ms=HOUR_MS):
            for key in sorted(stored.keys() & record.keys()):
                offered, old = record[key], stored[key]
                ours, theirs = _common(offered, old)
                same = offered.value[ours] == old.value[theirs]
                wanted[key][ours[same]] = False
                plan.different += int((~same).sum())
                if not same.all() and not plan.example:
                    at, old_at = ours[~same][0], theirs[~same][0]
                    values = float(old.value[old_at]), float(offered.value[at])
                    plan.example = Conflict(structure, *key, int(offered.time_ms[at]), *values)
                if failed[key]:  # a failure adds nothing where there is any reading
                    for time_ms in (*old.failed, *old.time_ms.tolist()):
                        failed[key].pop(time_ms, None)
        fresh = {
            key: Series(series.time_ms[wanted[key]], series.value[wanted[key]], failed[key])
            for key, series in record.items()
            if wanted[key].any() or failed[key]
        }
        if fresh:
            plan.records[structure] = fresh
        plan.new += count_readings(fresh)
        plan.known += count_readings(record) - count_readings(fresh)
    plan.new -= plan.different
    return plan


def clock_warnings(records: Mapping[str, Record], zone: tzinfo, now_ms: int) -> list[str]:
    last_ms = max(span_ms(record)[1] for record in records.values())
    if last_ms <= now_ms + DAY_MS:
        return []
    return [f"The readings run into the future, to {iso(last_ms, zone)}. Check the logger's clock."]


def refuse_conflicts(plan: Plan, zone: tzinfo) -> None:
    if first := plan.example:
        raise InputError(
            f"The files contradict {counted(plan.different, 'stored reading')}: {first.structure} "
            f"{first.point} {first.channel} at {iso(first.time_ms, zone)} is {first.stored!r} "
            f"in the store and {first.offered!r} in the files. Nothing was stored. Check the unit "
            "and the time zone, or give --replace if the files are right."
        )


def store_plan(store: Store, plan: Plan, note: Callable[[str], None]) -> None:
    """Write the planned readings. Call it from the main thread, which handles signals."""
    note(f"Storing {counted(plan.new + plan.different, 'reading')}")
    try:
        with _uninterrupted(note):
            store.write_records(plan.records)
    except StoreError as error:
        raise StoreError(
            f"{error} Then run the import again; it adds only what is missing."
        ) from None


@contextmanager
def _uninterrupted(note: Callable[[str], None]) -> Iterator[None]:
    """InfluxDB has no transactions, so a request to stop must not cut a write in half."""

    def decline(number: int, _: object) -> None:
        note("Finishing, so that no file is left half loaded. Repeat to stop at once.")
        signal.signal(number, before[signal.Signals(number)])

    before = {number: signal.signal(number, decline) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _common(offered: Series, stored: Series) -> tuple[np.ndarray, np.ndarray]:
    """Where each has the times that both have."""
    ours = offered.time_ms.searchsorted(stored.time_ms)
    theirs = np.flatnonzero(ours < len(offered.time_ms))
    theirs = theirs[offered.time_ms[ours[theirs]] == stored.time_ms[theirs]]
    return ours[theirs], theirs


def export_csv(
    store: Store,
    structures: Sequence[str],
    zone: tzinfo,
    start_ms: int | None = None,
    end_ms: int | None = None,
) -> Iterator[str]:
    """The CSV a block at a time. A store that is down fails before the header is given."""
    filled = [structure for structure in structures if store.span_ms(structure)]
    yield ",".join(COLUMNS) + "\n"
    for structure in filled:
        for record in windows(store, structure, start_ms, end_ms, first_width_ms=HOUR_MS):
            yield from csv_blocks(structure, record, zone)


def save_export(path: Path, data: Iterable[bytes]) -> None:
    """Write the file. A failed export leaves no part of one, and spares an earlier one."""
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise InputError(
            f"{path}: no file can be made there. Give --output a file in a folder that exists."
        )
    with atomic_path(path) as draft, draft.open("wb") as file:
        file.writelines(data)
