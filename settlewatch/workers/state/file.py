"""The workers' own database: alarm state, their place in the store's arrivals, and checkpoints."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from zlib import crc32

import msgspec

from settlewatch.config.site import Site
from settlewatch.domain.alarms import AlarmEvent
from settlewatch.domain.errors import SettlewatchError
from settlewatch.engine.progress import Checkpoint, Progress, checkpoints_to_keep

FORMAT = 2  # 2: an alarm event's text is a key with values. Events of format 1 are still read.

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS setting (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS building (
    id TEXT PRIMARY KEY, settings BLOB, changed_ms INTEGER, progress BLOB);
CREATE TABLE IF NOT EXISTS checkpoint (
    structure TEXT, time_ms INTEGER, sweeps INTEGER, assessor BLOB, day BLOB, checksum INTEGER,
    PRIMARY KEY (structure, time_ms));
CREATE TABLE IF NOT EXISTS acted (entry TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS event (id INTEGER PRIMARY KEY, bound_for TEXT, json BLOB);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


def state_path(site: Site) -> Path:
    return site.data_dir / "state.sqlite"


def _checksum(checkpoint: Checkpoint) -> int:
    return crc32(msgspec.msgpack.encode(checkpoint))


class StateFile:
    """state.sqlite. Not thread-safe: the caller holds a lock."""

    def __init__(self, site: Site, *, read_only: bool = False) -> None:
        self.path = path = state_path(site)
        self.existed = path.exists()
        if not read_only:
            path.parent.mkdir(parents=True, exist_ok=True)
        target = ":memory:" if read_only and not self.existed else path
        self.db = sqlite3.connect(target, isolation_level=None, timeout=30, check_same_thread=False)
        try:
            self._prepare(path, read_only)
        except sqlite3.DatabaseError as error:
            raise SettlewatchError(
                f"{path}: {error}. If the file is damaged, restore a backup or move it away: "
                "grades are then rebuilt from the readings, and open alarms are sent again."
            ) from None

    def _prepare(self, path: Path, read_only: bool) -> None:
        (found,) = self.db.execute("PRAGMA user_version").fetchone()
        if found > FORMAT:
            raise SettlewatchError(f"{path} was written by a newer Settlewatch. Upgrade this one.")
        if found == 0:
            self.db.execute("PRAGMA journal_mode = WAL")
            self.db.executescript(_SCHEMA)
        elif found < FORMAT and not read_only:
            self.db.execute(f"PRAGMA user_version = {FORMAT}")
        if read_only:
            self.db.execute("BEGIN")  # one snapshot, while running workers go on writing

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self.db:
            self.db.execute("BEGIN IMMEDIATE")
            yield

    def get(self, name: str) -> str | bytes | None:
        row = self.db.execute("SELECT value FROM setting WHERE name = ?", (name,)).fetchone()
        return row[0] if row else None

    def set(self, name: str, value: str | bytes) -> None:
        self.db.execute("REPLACE INTO setting VALUES (?, ?)", (name, value))

    def buildings(self) -> dict[str, tuple[bytes, int | None, Progress]]:
        decode = msgspec.msgpack.Decoder(Progress).decode
        rows = self.db.execute("SELECT id, settings, changed_ms, progress FROM building")
        return {name: (settings, changed, decode(blob)) for name, settings, changed, blob in rows}

    def save(self, name: str, settings: bytes, changed_ms: int | None, progress: Progress) -> None:
        row = (name, settings, changed_ms, msgspec.msgpack.encode(progress))
        self.db.execute("REPLACE INTO building VALUES (?, ?, ?, ?)", row)

    def checkpoint(self, structure: str, before_ms: int | None) -> tuple[Checkpoint | None, bool]:
        """The last one before that time, and whether it is damaged."""
        row = self.db.execute(
            "SELECT checksum, time_ms, sweeps, CAST(assessor AS BLOB), CAST(day AS BLOB)"
            " FROM checkpoint WHERE structure = ?1"
            " AND (?2 IS NULL OR time_ms < ?2) ORDER BY time_ms DESC LIMIT 1",
            (structure, before_ms),
        ).fetchone()
        if row is None:
            return None, False
        found = Checkpoint(*row[1:])
        return found, _checksum(found) != row[0]

    def replace_checkpoints(
        self, structure: str, start: Checkpoint | None, newer: Sequence[Checkpoint]
    ) -> None:
        self.db.execute(
            "DELETE FROM checkpoint WHERE structure = ?1 AND (?2 IS NULL OR time_ms > ?2)",
            (structure, start.time_ms if start else None),
        )
        if not newer:
            return
        self.db.executemany(
            "INSERT INTO checkpoint VALUES (?, ?, ?, ?, ?, ?)",
            [(structure, *msgspec.structs.astuple(each), _checksum(each)) for each in newer],
        )
        query = "SELECT sweeps FROM checkpoint WHERE structure = ?"
        counts = [count for (count,) in self.db.execute(query, (structure,))]
        self.db.executemany(
            "DELETE FROM checkpoint WHERE structure = ? AND sweeps = ?",
            [(structure, count) for count in set(counts) - checkpoints_to_keep(counts)],
        )

    def applied_entries(self) -> frozenset[str]:
        """Return the ids of the journal entries that the alarm machines have had."""
        return frozenset(entry for (entry,) in self.db.execute("SELECT entry FROM acted"))

    def add_applied_entries(self, entries: Sequence[str]) -> None:
        self.db.executemany("REPLACE INTO acted VALUES (?)", [(entry,) for entry in entries])

    def add_events(self, bound_for: str, events: Sequence[AlarmEvent]) -> None:
        rows = [(bound_for, msgspec.json.encode(event)) for event in events]
        self.db.executemany("INSERT INTO event (bound_for, json) VALUES (?, ?)", rows)

    def events(self, bound_for: str) -> dict[int, AlarmEvent]:
        """Those still to be passed on, oldest first."""
        query = "SELECT id, json FROM event WHERE bound_for = ? ORDER BY id"
        rows = self.db.execute(query, (bound_for,))
        return {number: msgspec.json.decode(text, type=AlarmEvent) for number, text in rows}

    def drop_events(self, bound_for: str, last: int) -> None:
        self.db.execute("DELETE FROM event WHERE bound_for = ? AND id <= ?", (bound_for, last))

    def close(self) -> None:
        self.db.close()
