"""The store in one SQLite file. A row's key is its place in the order of arrival."""

import sqlite3
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path

import msgspec

from settlewatch.domain.journal import Entry
from settlewatch.domain.record import Record
from settlewatch.domain.sweeps import Sweep
from settlewatch.domain.text import Text
from settlewatch.store import sqlite_sweeps
from settlewatch.store.base import Arrivals, Refusal, Row, StoreError, in_effect_order, time_range
from settlewatch.store.layout import clean_fields
from settlewatch.store.schema import DocumentKind
from settlewatch.store.sqlite_file import SqliteFile

VERSION = 2  # 2: an alarm event's text is a key with values. Events of version 1 are still read.
SCHEMA = f"""{sqlite_sweeps.SCHEMA}
CREATE TABLE IF NOT EXISTS entry (
    arrival INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, structure TEXT NOT NULL, json BLOB);
CREATE INDEX IF NOT EXISTS entry_by_structure ON entry (structure);
CREATE TABLE IF NOT EXISTS result (
    measurement TEXT, structure TEXT, time_ms INTEGER, tags BLOB, fields BLOB,
    PRIMARY KEY (measurement, structure, time_ms, tags)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS result_by_time ON result (measurement, time_ms);
CREATE TABLE IF NOT EXISTS document (kind TEXT, key TEXT, body BLOB, PRIMARY KEY (kind, key));
"""
_SWEEPS_PER_BLOCK = 20_000

_decode_entry = msgspec.json.Decoder(Entry).decode
_encode = msgspec.msgpack.Encoder(order="sorted").encode
_decode = msgspec.msgpack.Decoder().decode


class SqliteStore:
    def __init__(self, path: Path, *, create: bool = True) -> None:
        self._file = SqliteFile(path, SCHEMA, VERSION)
        if create and not path.exists():
            with self._transaction(write=True):
                pass

    @contextmanager
    def _transaction(self, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            with self._file.writing() if write else self._file.reading() as db:
                yield db
        except (sqlite3.Error, OSError) as error:
            text = Text.of("detail.sqlite", path=str(self._file.path), error=str(error))
            raise StoreError(text) from None

    def write(self, sweeps: Sequence[Sweep]) -> list[Refusal]:
        self._insert(sqlite_sweeps.pack_sweeps(sweeps))
        return []

    def write_records(self, records: Mapping[str, Record]) -> None:
        self._insert(
            chain.from_iterable(
                map(sqlite_sweeps.pack_record, records, records.values(), strict=True)
            )
        )

    def _insert(self, sweeps: Iterator[sqlite_sweeps.Packed]) -> None:
        """All or none."""
        block = list(islice(sweeps, _SWEEPS_PER_BLOCK))
        if block:
            with self._transaction(write=True) as db:
                while block:
                    sqlite_sweeps.insert(db, block)
                    block = list(islice(sweeps, _SWEEPS_PER_BLOCK))

    def read(
        self, structure: str, start_ms: int | None = None, end_ms: int | None = None
    ) -> Record:
        with self._transaction() as db:
            return sqlite_sweeps.select(db, structure, *time_range(start_ms, end_ms))

    def span_ms(self, structure: str) -> tuple[int, int] | None:
        with self._transaction() as db:
            span = db.execute(
                "SELECT (SELECT min(time_ms) FROM sweep WHERE structure = :id), "
                "(SELECT max(time_ms) FROM sweep WHERE structure = :id)",
                {"id": structure},
            ).fetchone()
        return None if span[0] is None else span

    def arrivals(self, cursor: str | None) -> Arrivals:
        with self._transaction() as db:
            last = db.execute(
                "SELECT (SELECT coalesce(max(arrival), 0) FROM sweep), "
                "(SELECT coalesce(max(arrival), 0) FROM entry)"
            ).fetchone()
            sweep, entry = last if cursor is None else _parse_cursor(cursor, last)
            earliest_ms = db.execute(
                "SELECT structure, min(time_ms) FROM sweep NOT INDEXED WHERE arrival > ? "
                "GROUP BY structure",
                (sweep,),
            ).fetchall()
            entries = db.execute("SELECT json FROM entry WHERE arrival > ?", (entry,)).fetchall()
        return Arrivals(
            "sqlite {} {}".format(*last),
            dict(earliest_ms),
            in_effect_order(_decode_entry(json) for (json,) in entries),
        )

    def append_entries(self, entries: Sequence[Entry]) -> None:
        with self._transaction(write=True) as db:
            db.executemany(
                "INSERT OR IGNORE INTO entry VALUES (?, ?, ?, ?)",
                [
                    (arrival, entry.id, entry.structure, msgspec.json.encode(entry))
                    for arrival, entry in enumerate(
                        entries, sqlite_sweeps.next_arrival(db, "entry")
                    )
                ],
            )

    def entries(self, structure: str | None = None) -> list[Entry]:
        where = "" if structure is None else "WHERE structure = :id"
        with self._transaction() as db:
            found = db.execute(f"SELECT json FROM entry {where}", {"id": structure})
            return in_effect_order(_decode_entry(json) for (json,) in found)

    def write_rows(self, rows: Sequence[Row]) -> None:
        packed = [
            (
                row.measurement,
                row.structure,
                int(row.time_ms),
                _encode({name: value for name, value in row.tags.items() if value}),
                _encode(clean_fields(row.fields)),
            )
            for row in rows
        ]
        if packed:
            with self._transaction(write=True) as db:
                _declare_version(db)
                db.executemany("REPLACE INTO result VALUES (?, ?, ?, ?, ?)", packed)

    def read_rows(
        self, measurement: str, structure: str | None, start_ms: int, end_ms: int
    ) -> list[Row]:
        # Left to itself, SQLite may walk every structure's rows in the range to find one's.
        where = "" if structure is None else "structure = :id AND"
        index = "result_by_time" if structure is None else "sqlite_autoindex_result_1"
        start_ms, end_ms = time_range(start_ms, end_ms)
        with self._transaction() as db:
            found = db.execute(
                f"SELECT structure, time_ms, fields, tags FROM result INDEXED BY {index} "
                f"WHERE measurement = :name AND {where} time_ms >= :start AND time_ms < :end "
                "ORDER BY time_ms",
                {"name": measurement, "id": structure, "start": start_ms, "end": end_ms},
            )
            return [Row(measurement, s, t, _decode(f), _decode(tags)) for s, t, f, tags in found]

    def put_documents(self, kind: str, documents: Mapping[str, bytes]) -> None:
        if documents:
            with self._transaction(write=True) as db:
                if kind != DocumentKind.WRITE_TEST:
                    _declare_version(db)
                db.executemany(
                    "REPLACE INTO document VALUES (?, ?, ?)",
                    [(kind, key, body) for key, body in documents.items()],
                )

    def documents(self, kind: str, keys: Collection[str] | None = None) -> dict[str, bytes]:
        where = "" if keys is None else "AND key IN (SELECT value FROM json_each(:keys))"
        values = {"kind": kind, "keys": msgspec.json.encode(list(keys or ())).decode()}
        with self._transaction() as db:
            return dict(
                db.execute(f"SELECT key, body FROM document WHERE kind = :kind {where}", values)
            )

    def close(self) -> None:
        self._file.close()


def _declare_version(db: sqlite3.Connection) -> None:
    """Make earlier releases refuse the file. Only results need this: they can read all else."""
    if db.execute("PRAGMA user_version").fetchone()[0] < VERSION:
        db.execute(f"PRAGMA user_version = {VERSION}")


def _parse_cursor(cursor: str, last: tuple[int, int]) -> tuple[int, int]:
    """A cursor from another store, or from before a restore, makes everything count as new."""
    match cursor.split():
        case ["sqlite", sweep, entry] if int(sweep) <= last[0] and int(entry) <= last[1]:
            return int(sweep), int(entry)
    return 0, 0
