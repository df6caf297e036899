"""The outbox's file: sweeps that wait for a receipt, were delivered, or wait for a good clock."""

import json
import sqlite3
import zlib
from collections.abc import Collection, Sequence
from itertools import takewhile
from pathlib import Path

from settlewatch.domain.times import now_ms
from settlewatch.ingest.spool.spool_file import COUNTERS, add_count, counters, numbering
from settlewatch.store.schema import Field
from settlewatch.store.sqlite_file import SqliteFile, used_bytes

VERSION = 1
SCHEMA = f"""{COUNTERS}
CREATE TABLE IF NOT EXISTS waiting (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, queued_ms INTEGER, time_ms INTEGER, crc INTEGER,
    body BLOB);
CREATE TABLE IF NOT EXISTS delivered (
    seq INTEGER PRIMARY KEY, delivered_ms INTEGER, time_ms INTEGER, crc INTEGER, body BLOB);
CREATE TABLE IF NOT EXISTS held (
    seq INTEGER PRIMARY KEY, boot_id TEXT, monotonic_ms INTEGER, sweep BLOB);
{numbering("waiting")}
CREATE TABLE IF NOT EXISTS tally (name TEXT PRIMARY KEY, count INTEGER);
""" + "".join(
    # Counting a long backlog would read all of it.
    f"""
INSERT OR IGNORE INTO tally VALUES ('{table}', 0);
CREATE TRIGGER IF NOT EXISTS {table}_in AFTER INSERT ON {table}
    BEGIN UPDATE tally SET count = count + 1 WHERE name = '{table}'; END;
CREATE TRIGGER IF NOT EXISTS {table}_out AFTER DELETE ON {table}
    BEGIN UPDATE tally SET count = count - 1 WHERE name = '{table}'; END;
"""
    for table in ("waiting", "held")
)
_AMONG = "seq IN (SELECT value FROM json_each(?))"

type Pending = tuple[int, bytes]  # time_ms, and the sweep as it is sent
type Held = tuple[str, int, bytes]  # boot id, monotonic_ms, and the sweep


def outbox_file(data_dir: Path) -> SqliteFile:
    return SqliteFile(data_dir / "outbox.sqlite", SCHEMA, VERSION)


def queue(db: sqlite3.Connection, sweeps: Sequence[Pending]) -> None:
    if not sweeps:
        return
    queued_ms = now_ms()
    db.executemany(
        "INSERT INTO waiting VALUES (NULL, ?, ?, ?, ?)",
        [(queued_ms, time_ms, zlib.crc32(body), body) for time_ms, body in sweeps],
    )
    db.execute(
        "INSERT INTO counter VALUES ('newest_ms', ?) "
        "ON CONFLICT DO UPDATE SET value = max(value, excluded.value)",
        (max(time_ms for time_ms, _ in sweeps),),
    )


def waiting(
    db: sqlite3.Connection, skip: Collection[int], after: int, newest: bool, max_bytes: int
) -> tuple[dict[int, bytes], list[int]]:
    """At least one sweep if there is one, by seq; and the seqs of any that fail their checksum."""
    found: dict[int, bytes] = {}
    damaged = []
    order = "DESC" if newest else "ASC"
    rows = db.execute(
        f"SELECT seq, crc, body FROM waiting WHERE seq > ? ORDER BY seq {order}", (after,)
    )
    for seq, crc, body in rows:
        if seq in skip:
            continue
        if not isinstance(body, bytes) or zlib.crc32(body) != crc:
            damaged.append(seq)
            continue
        max_bytes -= len(body) + 1
        if found and max_bytes < 0:
            break
        found[seq] = body
    rows.close()
    return dict(sorted(found.items())), damaged


def deliver(db: sqlite3.Connection, seqs: Collection[int]) -> None:
    among = json.dumps(list(seqs))
    db.execute(
        f"REPLACE INTO delivered SELECT seq, ?, time_ms, crc, body FROM waiting WHERE {_AMONG}",
        (now_ms(), among),
    )
    db.execute(f"DELETE FROM waiting WHERE {_AMONG}", (among,))


def drop(db: sqlite3.Connection, seqs: Collection[int]) -> None:
    gone = db.execute(f"DELETE FROM waiting WHERE {_AMONG}", (json.dumps(list(seqs)),))
    add_count(db, "dropped", gone.rowcount)


def forget_delivered(db: sqlite3.Connection, before_ms: int, limit: int = 20_000) -> int:
    """From the oldest up to the first that is still wanted, so that the cost is what is deleted."""
    rows = db.execute("SELECT seq, delivered_ms FROM delivered ORDER BY seq LIMIT ?", (limit,))
    last = max((seq for seq, _ in takewhile(lambda row: row[1] < before_ms, rows)), default=0)
    rows.close()
    return db.execute("DELETE FROM delivered WHERE seq <= ?", (last,)).rowcount


def cap(db: sqlite3.Connection, max_bytes: float) -> int:
    """Delivered sweeps go first, then held, then waiting; oldest first. Returns the unsent lost."""
    lost = 0
    for table in ("delivered", "held", "waiting"):
        while used_bytes(db) > max_bytes:
            gone = db.execute(
                f"DELETE FROM {table} WHERE seq IN (SELECT seq FROM {table} ORDER BY seq LIMIT 16)"
            ).rowcount
            if not gone:
                break
            lost += gone * (table != "delivered")
    if lost:
        add_count(db, "dropped", lost)
    return lost


def resend(file: SqliteFile, start_ms: int) -> int:
    """Queue delivered sweeps again, in blocks so that a running gateway is not held up."""
    with file.reading() as db:
        rows = db.execute("SELECT seq FROM delivered WHERE time_ms >= ? ORDER BY seq", (start_ms,))
        seqs = [seq for (seq,) in rows]
    for start in range(0, len(seqs), 2000):
        among = json.dumps(seqs[start : start + 2000])
        with file.writing() as db:
            db.execute(
                "INSERT INTO waiting SELECT NULL, ?, time_ms, crc, body FROM delivered "
                f"WHERE {_AMONG}",
                (now_ms(), among),
            )
            db.execute(f"DELETE FROM delivered WHERE {_AMONG}", (among,))
    return len(seqs)


def count(db: sqlite3.Connection, table: str) -> int:
    return db.execute("SELECT count FROM tally WHERE name = ?", (table,)).fetchone()[0]


def delivered_span(db: sqlite3.Connection) -> tuple[int, int | None]:
    """Return how many delivered sweeps are kept, and the time of the earliest."""
    return db.execute("SELECT count(*), min(time_ms) FROM delivered").fetchone()


def figures(db: sqlite3.Connection) -> dict[str, int | None]:
    oldest = db.execute("SELECT queued_ms FROM waiting ORDER BY seq LIMIT 1").fetchone()
    return {
        Field.OUTBOX_BACKLOG: count(db, "waiting"),
        Field.OUTBOX_OLDEST_AGE_S: max(0, now_ms() - oldest[0]) // 1000 if oldest else None,
        "outbox_held": count(db, "held"),
        "outbox_dropped": counters(db).get("dropped", 0),
    }
