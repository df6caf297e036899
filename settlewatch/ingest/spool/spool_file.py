"""A SQLite file that must not stop its owner: a full disk or damage is a fault, not an error."""

import sqlite3
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from settlewatch.domain.health import Health
from settlewatch.domain.text import Text
from settlewatch.domain.times import now_ms
from settlewatch.ingest.faults import Fault
from settlewatch.store.sqlite_file import SqliteFile

type Job[T] = Callable[[sqlite3.Connection], T]
DAMAGE_HOLD_S = 3600  # long enough for the alarm to reach people

COUNTERS = "CREATE TABLE IF NOT EXISTS counter (name TEXT PRIMARY KEY, value INTEGER NOT NULL);"


class SpoolFile:
    def __init__(self, file: SqliteFile, name: str, health: Health) -> None:
        self.file, self.path, self._name = file, file.path, Text(f"detail.{name}")
        self._unusable = Fault(health, f"{name}-unwritable")
        self._damaged = Fault(health, f"{name}-corrupt", hold_s=DAMAGE_HOLD_S)
        self._replacing = threading.Lock()

    def read[T](self, job: Job[T]) -> T | None:
        """The job's result, or None if the file cannot be read."""
        return self._attempt(job, write=False)

    def write[T](self, job: Job[T]) -> T | None:
        """The job's result once it is committed, or else None. The job may run twice."""
        return self._attempt(job, write=True)

    def shrink(self) -> None:
        with suppress(sqlite3.Error, OSError):
            self.file.shrink()

    def report_damage(self, damage: Text) -> None:
        self._damaged.fail(Text.of("detail.file_damaged", file=self._name, damage=damage))

    def _attempt[T](self, job: Job[T], *, write: bool, again: bool = True) -> T | None:
        inode = self.file.inode()
        try:
            with self.file.writing() if write else self.file.reading() as db:
                result = job(db)
        except (sqlite3.Error, OSError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            damaged = code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
            if again and damaged and self._replace(inode):
                return self._attempt(job, write=write, again=False)
            self._unusable.fail(
                Text.of(
                    "detail.file_unwritable", file=self._name, path=str(self.path), error=str(error)
                )
            )
            return None
        self._damaged.clear()
        return result

    def usable(self) -> None:
        """Call after a write that needed new space; a delete can succeed on a full disk."""
        self._unusable.clear()

    def _replace(self, inode: int | None) -> bool:
        """Move the damaged file away and start a new one with the rows that can still be read."""
        with self._replacing:
            if self.file.inode() != inode:
                return True
            kept = self.path.with_name(f"{self.path.name}.corrupt-{now_ms()}")
            try:
                for suffix in ("-wal", "-shm", ""):
                    with suppress(FileNotFoundError):
                        Path(f"{self.path}{suffix}").rename(f"{kept}{suffix}")
                self.file.close()
                with self.file.writing() as db:
                    _salvage(kept, db)
            except sqlite3.Error, OSError:
                return False
            self.report_damage(Text.of("detail.file_replaced", path=str(kept)))
            return True


def _salvage(path: Path, db: sqlite3.Connection) -> None:
    """Read each table from both ends, as far as the damage."""
    tables = db.execute(
        "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
    ).fetchall()
    with closing(sqlite3.connect(path)) as damaged:
        for (table,) in tables:
            for order in ("ASC", "DESC"):
                with suppress(sqlite3.DatabaseError):
                    rows = damaged.execute(f"SELECT * FROM {table} ORDER BY rowid {order}")
                    marks = ", ".join("?" * len(rows.description))
                    db.executemany(f"INSERT OR IGNORE INTO {table} VALUES ({marks})", rows)


def numbering(table: str) -> str:
    """Start a table's numbers from the clock: those of a replaced file may still await receipts."""
    return (
        f"INSERT INTO sqlite_sequence SELECT '{table}', CAST(julianday() * 864e8 AS INTEGER) "
        f"WHERE NOT EXISTS (SELECT * FROM sqlite_sequence WHERE name = '{table}');"
    )


def add_count(db: sqlite3.Connection, name: str, amount: int) -> None:
    db.execute(
        "INSERT INTO counter VALUES (?, ?) "
        "ON CONFLICT DO UPDATE SET value = value + excluded.value",
        (name, amount),
    )


def counters(db: sqlite3.Connection) -> dict[str, int]:
    return dict(db.execute("SELECT name, value FROM counter"))
