"""Where a replay's readings come from: recorded files, or `store.windows.FromStore`."""

from collections.abc import Iterator, Mapping
from itertools import takewhile
from typing import Protocol

from settlewatch.domain.journal import Entry
from settlewatch.domain.record import Record, sweeps_of
from settlewatch.domain.sweeps import Sweep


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
