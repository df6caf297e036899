"""The ingester's inbox: messages go to disk as they come, and leave when they are stored.

So a burst or a database that is down costs no memory, and a sender with no id loses nothing.
"""

import fcntl
import secrets
import sqlite3
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import NamedTuple

import msgspec

from settlewatch.domain.health import Health
from settlewatch.domain.text import Text
from settlewatch.domain.times import now_ms
from settlewatch.ingest.faults import Fault
from settlewatch.ingest.mqtt.packets import Message
from settlewatch.ingest.spool.spool_file import COUNTERS, SpoolFile, counters, numbering
from settlewatch.store.sqlite_file import SqliteFile, used_bytes

VERSION = 1
SCHEMA = f"""{COUNTERS}
CREATE TABLE IF NOT EXISTS block (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, time_ms INTEGER, count INTEGER, messages BLOB);
{numbering("block")}
"""
BLOCK_BYTES = 500_000
FRESH_FIRST_MS = 5000  # a backlog older than this lets the newest block go ahead
_FULL_BYTES = BLOCK_BYTES * 4 // 5
_MEMORY_BLOCKS = 64

_decode = msgspec.msgpack.Decoder(list[Message]).decode


class Block(NamedTuple):
    seqs: list[int]  # empty for a block that the disk did not take
    messages: list[Message]


def inbox_files(data_dir: Path) -> list[SqliteFile]:
    return [SqliteFile(path, SCHEMA, VERSION) for path in sorted(data_dir.glob("inbox-*.sqlite"))]


def waiting_messages(db: sqlite3.Connection) -> int:
    return db.execute("SELECT coalesce(sum(count), 0) FROM block").fetchone()[0]


class Inbox:
    """One of the numbered inboxes in a folder. One process at a time holds each."""

    def __init__(self, path: Path, max_bytes: float, health: Health) -> None:
        """Raises BlockingIOError if it is held."""
        path.parent.mkdir(parents=True, exist_ok=True)
        self._holder = path.with_suffix(".lock").open("a")
        try:
            fcntl.flock(self._holder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            self._holder.close()
            raise
        self._file = SpoolFile(SqliteFile(path, SCHEMA, VERSION), "inbox", health)
        self._max_bytes = max_bytes
        self._full = Fault(health, "inbox-full")
        self._unsaved: deque[list[Message]] = deque()
        self._claiming = threading.Lock()
        self._claimed: set[int] = set()
        self.changed = threading.Event()

    @classmethod
    def first_free(cls, data_dir: Path, max_bytes: float, health: Health) -> Inbox:
        for number in count(1):
            try:
                return cls(data_dir / f"inbox-{number}.sqlite", max_bytes, health)
            except BlockingIOError:
                continue
        raise AssertionError

    def session(self) -> str:
        """A name that lasts as long as this inbox, for the broker to keep messages under."""

        def name(db: sqlite3.Connection) -> int:
            db.execute("INSERT OR IGNORE INTO counter VALUES ('session', ?)", (chosen,))
            return counters(db)["session"]

        chosen = secrets.randbits(48)
        return f"{self._file.write(name) or chosen:x}"

    def put(self, messages: list[Message]) -> bool:
        """False if there is room neither on disk nor in memory."""

        def save(db: sqlite3.Connection) -> bool:
            if used_bytes(db) > self._max_bytes:
                self._full.fail(Text("detail.inbox_full"))
                return False
            rows = [(now_ms(), len(block), msgspec.msgpack.encode(block)) for block in blocks]
            db.executemany("INSERT INTO block VALUES (NULL, ?, ?, ?)", rows)
            return True

        blocks = list(_blocks(messages))
        if self._file.write(save):
            self._file.usable()
            self._full.clear()
        elif len(self._unsaved) < _MEMORY_BLOCKS:
            self._unsaved.extend(blocks)
        else:
            return False
        self.changed.set()
        return True

    @contextmanager
    def taking(self, *, full: bool = False) -> Iterator[Block | None]:
        """The oldest messages that no other thread has, with the newest if the backlog is old.

        They stay in the inbox unless `done` is called. With `full`, a full block or nothing.
        """
        if self._unsaved and not full:
            yield Block([], self._unsaved[0])
            return
        with self._claiming:
            blocks = self._file.read(lambda db: _next_blocks(db, self._claimed, full)) or {}
            self._claimed.update(blocks)
        try:
            yield Block(list(blocks), self._unpack(blocks)) if blocks else None
        finally:
            with self._claiming:
                self._claimed.difference_update(blocks)

    def _unpack(self, blocks: dict[int, bytes]) -> list[Message]:
        messages = []
        for block in blocks.values():
            try:
                messages += _decode(block)
            except msgspec.DecodeError, TypeError:
                self._file.report_damage(Text("detail.block_unreadable"))
        return messages

    def done(self, taken: Block) -> bool:
        if not taken.seqs:
            self._unsaved.popleft()
            return True
        seqs = [(seq,) for seq in taken.seqs]
        gone = self._file.write(lambda db: db.executemany("DELETE FROM block WHERE seq = ?", seqs))
        return gone is not None

    def backlog(self) -> int:
        waiting = self._file.read(waiting_messages) or 0
        if not waiting:
            self._file.shrink()
        return waiting

    def close(self) -> None:
        self._file.file.close()
        self._holder.close()


def _blocks(messages: list[Message]) -> Iterator[list[Message]]:
    start = size = 0
    for end, (_, payload) in enumerate(messages, 1):
        size += len(payload) + 40
        if size >= BLOCK_BYTES or end == len(messages):
            yield messages[start:end]
            start, size = end, 0


def _next_blocks(db: sqlite3.Connection, claimed: set[int], full: bool) -> dict[int, bytes]:
    seqs, size, oldest_ms = [], 0, now_ms()
    rows = db.execute("SELECT seq, time_ms, length(messages) FROM block ORDER BY seq")
    while size < _FULL_BYTES and (row := rows.fetchone()):
        if row[0] not in claimed:
            seqs.append(row[0])
            size, oldest_ms = size + (row[2] or 0), min(oldest_ms, row[1])
    rows.close()
    if full and size < _FULL_BYTES:
        return {}
    if size >= _FULL_BYTES and not full and now_ms() - oldest_ms > FRESH_FIRST_MS:
        seqs += {*db.execute("SELECT max(seq) FROM block").fetchone()} - claimed
    query = "SELECT messages FROM block WHERE seq = ?"
    return {seq: db.execute(query, (seq,)).fetchone()[0] for seq in seqs}
