"""Where a replay's readings come from: recorded files, or the site's store."""

from collections.abc import Iterator, Mapping
from itertools import takewhile
from typing import Protocol

from settlewatch.domain.journal import Entry
from settlewatch.domain.record import Record, sweeps_of
from settlewatch.domain.sweeps import Sweep
from settlewatch.domain.times import now_ms
from settlewatch.store.base import Store
from settlewatch.store.windows import windows


class Source(Protocol):
    def sweeps(self, structure: str, end_ms: int | None) -> Iterator[Sweep]: ...

    def entries(self, structure: str) -> list[Entry]: ...


class FromFiles:
    def __init__(self, records: Mapping[str, Record]) -> None:
        self._records = records

    def sweeps(self, structure: str, end_ms: int | None) -> Iterator[Sweep]:
        sweeps = sweeps_of(structure, self._records.get(structure, {}))
        return takewhile(lambda sweep: end_ms is None or sweep.time_ms < end_ms, sweeps)

    def entries(self, structure: str) -> list[Entry]:
        return []


class FromStore:
    def __init__(self, store: Store) -> None:
        self._store = store

    def sweeps(self, structure: str, end_ms: int | None) -> Iterator[Sweep]:
        for record in windows(self._store, structure, None, end_ms, now_ms()):
            yield from sweeps_of(structure, record)

    def entries(self, structure: str) -> list[Entry]:
        return self._store.entries(structure)
