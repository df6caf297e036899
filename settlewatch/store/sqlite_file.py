"""A versioned SQLite file that several threads and processes share. Commits are durable."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from settlewatch.domain.errors import SettlewatchError

BUSY_S = 30
_SETTINGS = (
    "PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF; PRAGMA journal_size_limit = 8388608"
)


class SqliteFile:
    def __init__(self, path: Path, schema: str, version: int) -> None:
        self.path, self._schema, self._version = path, schema, version
        self._writing = threading.Lock()  # SQLite's own wait for a writer sleeps in coarse steps
        self._idle: list[tuple[sqlite3.Connection, int | None]] = []

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """One snapshot. A file that does not exist reads as empty, and is not made."""
        if self.inode() is None:
            with closing(sqlite3.connect(":memory:")) as empty:
                empty.executescript(self._schema)
                yield empty
        else:
            with self._connection() as db, db:
                db.execute("BEGIN")
                yield db

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with self._writing, self._connection() as db, db:
            db.execute("BEGIN IMMEDIATE")
            yield db

    def shrink(self) -> None:
        """Give free pages back to the file system."""
        with self._writing, self._connection() as db:
            db.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(PASSIVE)")

    def close(self) -> None:
        idle, self._idle = self._idle, []
        for db, _ in idle:
            db.close()

    def inode(self) -> int | None:
        try:
            return self.path.stat().st_ino
        except FileNotFoundError, NotADirectoryError:
            return None

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        db = self._reuse() or self._connect()
        inode = self.inode()
        try:
            yield db
        except BaseException:
            db.close()
            raise
        self._idle.append((db, inode))

    def _reuse(self) -> sqlite3.Connection | None:
        """An idle connection, unless another process has put a new file in this one's place."""
        while True:
            try:
                db, inode = self._idle.pop()
            except IndexError:
                return None
            if inode == self.inode():
                return db
            db.close()

    def _connect(self) -> sqlite3.Connection:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        db = sqlite3.connect(
            self.path, timeout=BUSY_S, isolation_level=None, check_same_thread=False
        )
        try:
            db.executescript(_SETTINGS)
            (version,) = db.execute("PRAGMA user_version").fetchone()
            if version > self._version:
                raise SettlewatchError(
                    f"{self.path} was written by a newer Settlewatch. Upgrade this one."
                )
            if version == 0:
                self._create(db)
        except BaseException:
            db.close()
            raise
        return db

    def _create(self, db: sqlite3.Connection) -> None:
        deadline_s = time.monotonic() + BUSY_S
        while True:
            try:
                db.executescript("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:
                # A change of journal mode does not wait for another process that is doing the same.
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline_s:
                    raise
                time.sleep(0.02)
        db.executescript(
            f"BEGIN IMMEDIATE; {self._schema} PRAGMA user_version = {self._version}; COMMIT"
        )


@contextmanager
def opened(file: SqliteFile) -> Iterator[SqliteFile]:
    """For a command: the file is closed afterwards, and its errors become one message."""
    try:
        with closing(file):
            yield file
    except sqlite3.Error as error:
        raise SettlewatchError(
            f"{file.path}: {error}. Check the disk and the folder's permissions. "
            "The service sets a damaged file aside when it next uses it."
        ) from None


def used_bytes(db: sqlite3.Connection) -> int:
    return db.execute(
        "SELECT (page_count - freelist_count) * page_size "
        "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
    ).fetchone()[0]
