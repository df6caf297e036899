"""The interface that both stores give. Methods are thread-safe; ranges are [start, end)."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Protocol

from msgspec import Struct

from settlewatch.domain.errors import SettlewatchError
from settlewatch.domain.journal import Entry
from settlewatch.domain.sweeps import Sweep
from settlewatch.i18n.english import TextError
lazy from settlewatch.domain.record import Record

# The times that InfluxDB can hold, from 1678 to 2261.
FIRST_MS, END_MS = -9_200_000_000_000, 9_200_000_000_000

type Fields = dict[str, float | str]


class StoreError(TextError, SettlewatchError):
    """The store is down, full or set up wrongly. The caller keeps its data and tries again."""


class Refusal(Struct, frozen=True):
    """Readings that the store will never take."""

    sweep: Sweep
    reason: str


class Row(Struct, frozen=True, gc=False):
    """A result. The same measurement, structure, tags and time replaces the earlier row."""

    measurement: str
    structure: str
    time_ms: int
    fields: Fields
    tags: dict[str, str] = {}


class Arrivals(Struct, frozen=True):
    cursor: str
    earliest_ms: dict[str, int]  # structure -> the oldest reading time among those that arrived
    entries: list[Entry]


class Store(Protocol):
    def write(self, sweeps: Sequence[Sweep]) -> list[Refusal]:
        """Store durably, and note the arrival.

        Sweeps of one time are merged: the later reading wins, but no code replaces a value.
        """

    def write_records(self, records: Mapping[str, Record]) -> None:
        """The same in bulk, by structure."""

    def read(
        self, structure: str, start_ms: int | None = None, end_ms: int | None = None
    ) -> Record:
        """Raw readings."""

    def span_ms(self, structure: str) -> tuple[int, int] | None:
        """The times of the first and the last reading."""

    def arrivals(self, cursor: str | None) -> Arrivals:
        """What arrived since `cursor`, from any machine: once, or twice after a fault.

        With no cursor, only the cursor for "from now on" is given. With one from another store,
        or from before a restore, everything counts as new.
        """

    def append_entries(self, entries: Sequence[Entry]) -> None: ...

    def entries(self, structure: str | None = None) -> list[Entry]:
        """The journal of one structure or of all, in order of effect."""

    def write_rows(self, rows: Sequence[Row]) -> None: ...

    def read_rows(
        self, measurement: str, structure: str | None, start_ms: int, end_ms: int
    ) -> list[Row]:
        """The rows of one structure or of all, in time order."""

    def put_documents(self, kind: str, documents: Mapping[str, bytes]) -> None:
        """Replace small JSON documents, by key."""

    def documents(self, kind: str, keys: Collection[str] | None = None) -> dict[str, bytes]: ...

    def close(self) -> None: ...


def time_range(start_ms: int | None, end_ms: int | None) -> tuple[int, int]:
    start_ms = FIRST_MS if start_ms is None else start_ms
    end_ms = END_MS if end_ms is None else end_ms
    return int(min(max(start_ms, FIRST_MS), END_MS)), int(min(max(end_ms, FIRST_MS), END_MS))


def in_effect_order(entries: Iterable[Entry]) -> list[Entry]:
    return sorted(entries, key=lambda entry: (entry.time_ms, entry.recorded_ms, entry.id))
