"""Raw readings in SQLite: one row a sweep, its values packed in the order of a shared layout."""

import sqlite3
import time
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from hashlib import blake2b
from math import isfinite, nan
from typing import NamedTuple

import msgspec
import numpy as np

from settlewatch.domain.record import Record, sweeps_of
from settlewatch.domain.sweeps import Reading, Sweep
from settlewatch.store.layout import Layout, Piece, checked, flatten, join_series, keys_of

SCHEMA = """
CREATE TABLE IF NOT EXISTS layout (id INTEGER PRIMARY KEY, keys BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS sweep (
    arrival INTEGER PRIMARY KEY, structure TEXT NOT NULL, time_ms INTEGER NOT NULL,
    layout INTEGER NOT NULL, numbers BLOB NOT NULL, codes BLOB, UNIQUE (structure, time_ms));
"""
type Key = tuple[str, str]


class Keys(NamedTuple):
    id: int  # a hash of `json`, so that processes agree on it without asking
    json: bytes


class Packed(NamedTuple):
    structure: str
    time_ms: int
    keys: Keys
    numbers: bytes  # float64; NaN where there is no value
    codes: bytes | None  # JSON: position -> quality code


def _keys(keys: Iterable[Key]) -> Keys:
    json = msgspec.json.encode(list(keys))
    return Keys(int.from_bytes(blake2b(json, digest_size=8).digest(), signed=True), json)


@lru_cache(4096)
def _layout_keys(layout: Layout) -> Keys:
    return _keys(keys_of(layout))


def _pack_readings(readings: Sequence[Reading]) -> tuple[bytes, bytes | None]:
    try:
        if isfinite(sum(readings)):  # type: ignore[arg-type]
            return array("d", readings).tobytes(), None  # type: ignore[type-var]
    except TypeError:
        pass
    readings = list(map(checked, readings))
    codes = {i: code for i, code in enumerate(readings) if isinstance(code, str)}
    numbers = array("d", [nan if isinstance(value, str) else value for value in readings])
    return numbers.tobytes(), msgspec.json.encode(codes) if codes else None


def pack_sweeps(sweeps: Iterable[Sweep]) -> Iterator[Packed]:
    for sweep in sweeps:
        layout, readings = flatten(sweep)
        if readings:
            keys = _layout_keys(layout)
            yield Packed(sweep.structure, int(sweep.time_ms), keys, *_pack_readings(readings))


def pack_record(structure: str, record: Record) -> Iterator[Packed]:
    if not record:
        return
    all_ms = np.concatenate(
        [part for s in record.values() for part in (s.time_ms, np.fromiter(s.failed, np.int64))]
    )
    times_ms = np.unique(all_ms)
    sparse = len(times_ms) * len(record) > 2 * len(all_ms)
    if sparse or not all(np.isfinite(series.value).all() for series in record.values()):
        yield from pack_sweeps(sweeps_of(structure, record))
        return
    numbers = np.full((len(times_ms), len(record)), nan)
    codes: dict[int, dict[int, str]] = defaultdict(dict)
    for i, series in enumerate(record.values()):
        numbers[times_ms.searchsorted(series.time_ms), i] = series.value
        for time_ms, code in series.failed.items():
            codes[time_ms][i] = code
    keys = _keys(record)
    for time_ms, row in zip(times_ms.tolist(), numbers, strict=True):
        failed = msgspec.json.encode(codes[time_ms]) if time_ms in codes else None
        yield Packed(structure, time_ms, keys, row.tobytes(), failed)


def next_arrival(db: sqlite3.Connection, table: str) -> int:
    """Rises with each commit. It follows the clock so that it also rises past a restored copy."""
    (last,) = db.execute(f"SELECT coalesce(max(arrival), 0) FROM {table}").fetchone()
    return max(last + 1, time.time_ns() // 1000)


def insert(db: sqlite3.Connection, sweeps: Sequence[Packed]) -> None:
    first = next_arrival(db, "sweep")
    db.executemany("INSERT OR IGNORE INTO layout VALUES (?, ?)", {sweep.keys for sweep in sweeps})
    added = db.executemany(
        "INSERT OR IGNORE INTO sweep VALUES (?, ?, ?, ?, ?, ?)",
        [
            (arrival, structure, time_ms, keys.id, numbers, codes)
            for arrival, (structure, time_ms, keys, numbers, codes) in enumerate(sweeps, first)
        ],
    ).rowcount
    if added < len(sweeps):
        new = {a for (a,) in db.execute("SELECT arrival FROM sweep WHERE arrival >= ?", (first,))}
        for arrival, sweep in enumerate(sweeps, first):
            if arrival not in new:
                _merge(db, arrival, sweep)


def _merge(db: sqlite3.Connection, arrival: int, sweep: Packed) -> None:
    """Join a sweep to the stored one of its time. A resend changes nothing, and is no arrival."""
    stored = db.execute(
        "SELECT keys, numbers, codes FROM sweep JOIN layout ON layout = id "
        "WHERE structure = ? AND time_ms = ?",
        sweep[:2],
    ).fetchone()
    if stored == (sweep.keys.json, sweep.numbers, sweep.codes):
        return
    before = _unpack(*stored)
    after = before | {
        key: reading
        for key, reading in _unpack(sweep.keys.json, sweep.numbers, sweep.codes).items()
        if isinstance(reading, float) or not isinstance(before.get(key), float)
    }
    if after != before:
        keys, readings = zip(*sorted(after.items()), strict=True)
        layout = _keys(keys)
        db.execute("INSERT OR IGNORE INTO layout VALUES (?, ?)", layout)
        db.execute(
            "REPLACE INTO sweep VALUES (?, ?, ?, ?, ?, ?)",
            (arrival, *sweep[:2], layout.id, *_pack_readings(readings)),
        )


_decode_keys = msgspec.json.Decoder(list[Key]).decode
_decode_codes = msgspec.json.Decoder(dict[int, str]).decode


def _unpack(keys: bytes, numbers: bytes, codes: bytes | None) -> dict[Key, Reading]:
    failed = _decode_codes(codes) if codes else {}
    return {
        key: value if value == value else failed[i]
        for i, (key, value) in enumerate(zip(_decode_keys(keys), array("d", numbers), strict=True))
        if value == value or i in failed
    }


def select(db: sqlite3.Connection, structure: str, start_ms: int, end_ms: int) -> Record:
    by_layout = defaultdict(list)
    for row in db.execute(
        "SELECT layout, time_ms, numbers, codes FROM sweep "
        "WHERE structure = ? AND time_ms >= ? AND time_ms < ? ORDER BY time_ms",
        (structure, start_ms, end_ms),
    ):
        by_layout[row[0]].append(row)
    pieces: dict[Key, list[Piece]] = defaultdict(list)
    failed: dict[Key, dict[int, str]] = defaultdict(dict)
    for layout, rows in by_layout.items():
        (json,) = db.execute("SELECT keys FROM layout WHERE id = ?", (layout,)).fetchone()
        keys = _decode_keys(json)
        _, times, numbers, all_codes = zip(*rows, strict=True)
        times_ms = np.array(times, np.int64)
        columns = np.frombuffer(b"".join(numbers)).reshape(len(rows), len(keys)).T
        for key, column in zip(keys, columns, strict=True):
            pieces[key].append((times_ms, column))
        for time_ms, codes in zip(times, all_codes, strict=True):
            if codes:
                for i, code in _decode_codes(codes).items():
                    failed[keys[i]][time_ms] = code
    joined = {key: join_series(pieces[key], failed[key]) for key in sorted(pieces)}
    return {key: series for key, series in joined.items() if series}
