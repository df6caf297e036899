"""The order of arrival in InfluxDB, which has no transactions and no counter. No clock decides it.

Notes are numbered, and a note's number is its place on the time axis. A writer takes the highest
number plus one. Writers race, so a note may be stored behind a higher one: readers therefore look
`OVERLAP` numbers back, and a writer that finds its note further back than that writes it again.

Each write has an opening note before it and a closing note after it. Readers report the closing
note, or the opening one if its writer seems to have died in between.
"""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
from msgspec import Struct

from settlewatch.domain.errors import SettlewatchError
from settlewatch.domain.journal import Entry
from settlewatch.domain.times import now_ms
from settlewatch.store.base import END_MS
from settlewatch.store.influx_client import TIMEOUT_S, InfluxClient
from settlewatch.store.influx_lines import line, literal, series_key

FORMAT = 2  # of the whole store. 2: an alarm event's text is a key with values.
_JOURNAL_FORMAT = 1  # so that an entry from an upgraded machine does not stop a running service
OVERLAP = 64
ABANDONED_MS = 3 * TIMEOUT_S * 1000

# A stamp is a note's number, then its writer's. They begin in 2109, out of reach of retention.
_WRITER_BITS = 26
_FIRST = 4_400_000_000_000_000_000 >> _WRITER_BITS
_END_NS = END_MS * 1_000_000
_NEWEST = "ORDER BY time DESC LIMIT 1"


class Note(Struct, omit_defaults=True):
    earliest_ms: dict[str, int] = {}
    entries: list[str] = []  # their ids
    closes: int | None = None  # the stamp of the opening note


class Cursor(Struct, forbid_unknown_fields=True):
    seen: list[int]  # the stamps within the overlap
    unclosed: dict[int, int]  # stamp -> when this reader first saw it


class ArrivalLog:
    def __init__(self, client: InfluxClient, site: str) -> None:
        self._client = client
        self._key = series_key("arrival", {"site": site})
        self._source = f"FROM arrival WHERE site = {literal(site)}"
        self._writer = secrets.randbits(_WRITER_BITS)
        self._lock = threading.Lock()
        self._highest = _FIRST
        self._checked_s = -1e9
        self._format_declared = False

    def declare_format(self) -> None:
        """Make the newest note one of this format, so that earlier releases refuse the store."""
        if not self._format_declared:
            newest = next(self._formats(_FIRST, _NEWEST), None)
            if newest and newest[1] < FORMAT:
                with self.noting({}, []):
                    pass
            self._format_declared = True

    @contextmanager
    def noting(self, earliest_ms: dict[str, int], entries: list[Entry]) -> Iterator[None]:
        note = Note(earliest_ms, [entry.id for entry in entries])
        if time.monotonic() - self._checked_s > 0.25:
            self._catch_up(self._highest)
        note.closes = self._append(note)
        yield
        while True:
            number = self._append(note) >> _WRITER_BITS
            if self._catch_up(number) - number < OVERLAP:
                return

    def _append(self, note: Note) -> int:
        with self._lock:
            self._highest += 1
            stamp = self._highest << _WRITER_BITS | self._writer
        fields: dict[str, float | str] = {
            "format": _JOURNAL_FORMAT if note.entries else FORMAT,
            "json": msgspec.json.encode(note).decode(),
        }
        self._client.write_all([line(self._key, fields, stamp)], "ns")
        return stamp

    def _catch_up(self, known: int) -> int:
        highest = self._newest(known)
        with self._lock:
            self._highest = max(self._highest, highest)
        self._checked_s = time.monotonic()
        return highest

    def _newest(self, known: int) -> int:
        stamps = self._stamps(known, _NEWEST)
        return next(stamps, known << _WRITER_BITS) >> _WRITER_BITS

    def _stamps(self, first: int, tail: str = "") -> Iterator[int]:
        return (stamp for stamp, _ in self._formats(first, tail))

    def _formats(self, first: int, tail: str) -> Iterator[tuple[int, int]]:
        """Yield each note's stamp and format, from the note numbered `first` on."""
        head, start = f"SELECT format {self._source}", first << _WRITER_BITS
        for table in self._client.select(head, start, _END_NS, tail, unit="ns", newest_first=True):
            for stamp, version in table.values:
                if version > FORMAT:
                    raise SettlewatchError(
                        "This InfluxDB database was written by a newer Settlewatch. "
                        "Upgrade this one."
                    )
                yield stamp, version

    def _notes(self, stamps: set[int]) -> Iterator[tuple[int, Note]]:
        if stamps:
            head = f"SELECT json {self._source}"
            for table in self._client.select(head, min(stamps), max(stamps) + 1, unit="ns"):
                for stamp, json in table.values:
                    if stamp in stamps:
                        yield stamp, msgspec.json.decode(json, type=Note)

    def now(self) -> str:
        """The cursor for "from now on", which will still report the writes that are under way."""
        stamps = set(self._stamps(self._newest(_FIRST) - OVERLAP))
        return self._advance(Cursor([], {}), stamps)[0]

    def since(self, text: str) -> tuple[str, Note] | None:
        """The next cursor and the sum of the notes; None if `text` is not from these notes."""
        try:
            cursor = msgspec.json.decode(text, type=Cursor)
        except msgspec.DecodeError:
            return None
        first = (max(cursor.seen) >> _WRITER_BITS) - OVERLAP if cursor.seen else _FIRST
        stamps = set(self._stamps(first))
        return self._advance(cursor, stamps) if stamps.issuperset(cursor.seen) else None

    def _advance(self, cursor: Cursor, stamps: set[int]) -> tuple[str, Note]:
        total, time_ms = Note(), now_ms()
        unclosed = dict(cursor.unclosed)
        for stamp, note in self._notes(stamps.difference(cursor.seen)):
            if note.closes is None:
                unclosed[stamp] = time_ms
            else:
                unclosed.pop(note.closes, None)
                _add(total, note)
        for stamp in [s for s, ms in unclosed.items() if abs(time_ms - ms) > ABANDONED_MS]:
            del unclosed[stamp]
            for _, note in self._notes({stamp}):
                _add(total, note)
        first = (max(stamps, default=0) >> _WRITER_BITS) - OVERLAP
        seen = sorted(stamp for stamp in stamps if stamp >> _WRITER_BITS >= first)
        return msgspec.json.encode(Cursor(seen, unclosed)).decode(), total


def _add(total: Note, note: Note) -> None:
    for structure, time_ms in note.earliest_ms.items():
        total.earliest_ms[structure] = min(time_ms, total.earliest_ms.get(structure, time_ms))
    total.entries += note.entries
