"""Messages that were set aside, kept on disk with the reason until they are fed in or cleared."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from settlewatch.domain.times import now_ms
from settlewatch.ingest.spool.spool_file import COUNTERS, add_count, counters
from settlewatch.store.sqlite_file import SqliteFile

VERSION = 1
MAX_BYTES_PER_KIND = 200_000_000  # each kind apart, so that junk never pushes out real readings
SCHEMA = f"""{COUNTERS}
CREATE TABLE IF NOT EXISTS rejected (
    number INTEGER PRIMARY KEY AUTOINCREMENT, time_ms INTEGER, sender TEXT, kind TEXT, reason TEXT,
    payload BLOB);
CREATE INDEX IF NOT EXISTS rejected_by_kind ON rejected (kind);
"""
_SIZE = "length(payload) + length(sender) + length(reason) + 50"

type NewRejection = tuple[str, str, str, bytes]  # sender, kind, reason, payload


class Rejected(Struct):
    number: int
    time_ms: int
    sender: str
    kind: str
    reason: str
    payload: bytes


class Group(Struct):
    """How many share a cause, and the latest of them."""

    count: int
    number: int
    time_ms: int
    sender: str
    kind: str
    reason: str


def rejected_file(data_dir: Path) -> SqliteFile:
    return SqliteFile(data_dir / "rejected.sqlite", SCHEMA, VERSION)


def add(db: sqlite3.Connection, rejections: Sequence[NewRejection]) -> int:
    (last,) = db.execute("SELECT coalesce(max(number), 0) FROM rejected").fetchone()
    db.executemany(f"INSERT INTO rejected VALUES (NULL, {now_ms()}, ?, ?, ?, ?)", rejections)
    _account(db, "number > ?", (last,), 1)
    for name, size in counters(db).items():
        if name.startswith("bytes:") and size > MAX_BYTES_PER_KIND:
            _evict(db, name.removeprefix("bytes:"), size - MAX_BYTES_PER_KIND)
    return len(rejections)


def _evict(db: sqlite3.Connection, kind: str, surplus_bytes: int) -> None:
    oldest = db.execute(
        f"SELECT number, {_SIZE} FROM rejected WHERE kind = ? ORDER BY number", (kind,)
    )
    while surplus_bytes > 0 and (row := oldest.fetchone()):
        last, surplus_bytes = row[0], surplus_bytes - row[1]
    oldest.close()
    add_count(db, "dropped", remove(db, "kind = ? AND number <= ?", (kind, last)))


def replace(db: sqlite3.Connection, old: Sequence[Rejected], new: Sequence[NewRejection]) -> None:
    numbers = json.dumps([entry.number for entry in old])
    remove(db, "number IN (SELECT value FROM json_each(?))", (numbers,))
    add(db, new)


def clear(file: SqliteFile, blocks: Iterable[Sequence[Rejected]]) -> int:
    count = 0
    for block in blocks:
        with file.writing() as db:
            replace(db, block, [])
        file.shrink()
        count += len(block)
    return count


def _account(db: sqlite3.Connection, where: str, values: Sequence[object], sign: int) -> None:
    for kind, count, size in db.execute(
        f"SELECT +kind, count(*), sum({_SIZE}) FROM rejected WHERE {where} GROUP BY +kind", values
    ).fetchall():
        add_count(db, f"count:{kind}", sign * count)
        add_count(db, f"bytes:{kind}", sign * size)


def remove(db: sqlite3.Connection, where: str, values: Sequence[object] = ()) -> int:
    _account(db, where, values, -1)
    return db.execute(f"DELETE FROM rejected WHERE {where}", values).rowcount


def select(file: SqliteFile, kind: str | None, number: int | None) -> Iterator[list[Rejected]]:
    """In blocks of a few megabytes, oldest first, up to the last that is there now."""
    with file.reading() as db:
        (last,) = db.execute("SELECT coalesce(max(number), 0) FROM rejected").fetchone()
    after, last = (0, last) if number is None else (number - 1, number)
    while True:
        block, size = [], 0
        with file.reading() as db:
            rows = db.execute(
                "SELECT * FROM rejected NOT INDEXED WHERE number > ? AND number <= ? "
                "AND kind = coalesce(?, kind) ORDER BY number LIMIT 5000",
                (after, last, kind),
            )
            while size < 4_000_000 and (row := rows.fetchone()):
                block.append(Rejected(*row))
                size += len(block[-1].payload)
            rows.close()
        if not block:
            return
        yield block
        after = block[-1].number


def groups(db: sqlite3.Connection, kind: str | None, number: int | None) -> list[Group]:
    """The commonest causes, at most 100 of them."""
    rows = db.execute(
        "SELECT count(*) AS n, max(number), time_ms, sender, kind, reason FROM rejected "
        "WHERE kind = coalesce(?, kind) AND number = coalesce(?, number) "
        "GROUP BY sender, kind, iif(kind IN ('time', 'refused'), '', reason) "
        "ORDER BY n DESC LIMIT 100",
        (kind, number),
    )
    return [Group(*row) for row in rows]


def figures(db: sqlite3.Connection) -> dict[str, int]:
    found = counters(db)
    kinds = {
        name.replace("count:", "set_aside_"): count
        for name, count in found.items()
        if name.startswith("count:") and count
    }
    return {"set_aside": sum(kinds.values()), **kinds, "set_aside_dropped": found.get("dropped", 0)}
