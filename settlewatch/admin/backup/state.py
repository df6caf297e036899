"""The workers' state file in a backup: copy it, and tell which of two copies is further on."""

import sqlite3
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import msgspec

from settlewatch.domain.errors import InputError
from settlewatch.domain.times import now_ms
from settlewatch.engine.progress import Progress
from settlewatch.workers.state.file import FORMAT

_SENDING_MS = 5000


def copy_database(source: Path, target: Path) -> None:
    """One snapshot, while others go on writing."""
    with closing(_connect(source)) as live, closing(sqlite3.connect(target)) as copy:
        live.backup(copy)


def copy_state(source: Path, target: Path) -> None:
    """A message caught between its queueing and its sending would be sent again by a restore."""
    give_up_s = time.monotonic() + _SENDING_MS / 1000
    while True:
        copy_database(source, target)
        with closing(_connect(target)) as db:
            if not _unsent(db, now_ms() - _SENDING_MS) or time.monotonic() > give_up_s:
                db.executescript("DELETE FROM checkpoint; VACUUM")
                break
        time.sleep(0.5)
    if not summarise(target, source):
        raise sqlite3.DatabaseError("it is damaged")


def forget_caches(path: Path) -> None:
    """The workers then grade all readings again. Their alarms, and who was told, stay."""
    with closing(_connect(path)) as db:
        db.execute("DELETE FROM setting WHERE name IN ('cursor', 'cache')")


@dataclass(frozen=True)
class StateSummary:
    """How far a state has come. Each of the first four only grows while workers run."""

    judged_ms: dict[str, int]
    applied_entries: frozenset[str]
    messages: int
    incidents: frozenset[str]
    open_incidents: frozenset[str]
    unsent: int

    def covers(self, other: StateSummary) -> bool:
        return (
            all(self.judged_ms.get(name, ms - 1) >= ms for name, ms in other.judged_ms.items())
            and self.applied_entries >= other.applied_entries
            and self.messages >= other.messages
            and self.incidents >= other.open_incidents
        )


def summarise(path: Path, shown_as: Path) -> StateSummary | None:
    """Return None if the file is absent or damaged."""
    if not path.exists():
        return None
    with closing(_connect(path)) as db:
        try:
            if db.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
                raise InputError(f"{shown_as} is from a newer Settlewatch. Upgrade this one.")
            intact = db.execute("PRAGMA quick_check(1)").fetchone()[0] == "ok"
            return _summarise(db) if intact else None
        except msgspec.DecodeError:
            return None
        except sqlite3.DatabaseError as error:
            damage = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
            if error.sqlite_errorcode & 0xFF in damage:
                return None
            raise


def _summarise(db: sqlite3.Connection) -> StateSummary:
    rows = db.execute("SELECT id, progress FROM building")
    buildings = {name: msgspec.msgpack.decode(blob, type=Progress) for name, blob in rows}
    incidents = {name: each for p in buildings.values() for name, each in p.incidents.items()}
    count = "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'message'"
    return StateSummary(
        judged_ms={name: p.judged_ms for name, p in buildings.items() if p.judged_ms is not None},
        applied_entries=frozenset(entry for (entry,) in db.execute("SELECT entry FROM acted")),
        messages=db.execute(count).fetchone()[0] if _has_queue(db) else 0,
        incidents=frozenset(incidents),
        open_incidents=frozenset(name for name, each in incidents.items() if not each.cleared_ms),
        unsent=_unsent(db, 0),
    )


def _unsent(db: sqlite3.Connection, since_ms: int) -> int:
    query = "SELECT count(*) FROM message WHERE sent_ms IS NULL AND created_ms >= ?"
    return db.execute(query, (since_ms,)).fetchone()[0] if _has_queue(db) else 0


def _has_queue(db: sqlite3.Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM sqlite_master WHERE name = 'message'").fetchone())


def _connect(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=30, isolation_level=None)
