"""Read a long history from the store a window at a time."""

from collections.abc import Iterator

from settlewatch.domain.journal import Entry
from settlewatch.domain.record import Record, sweeps_of
from settlewatch.domain.sweeps import Sweep
from settlewatch.domain.times import DAY_MS, SECOND_MS
from settlewatch.store.base import Store

_READINGS_PER_WINDOW = 100_000
_WIDEST_MS = 128 * DAY_MS


def windows(
    store: Store,
    structure: str,
    start_ms: int | None = None,
    end_ms: int | None = None,
    now_ms: int | None = None,
    *,
    first_width_ms: int = DAY_MS,
) -> Iterator[Record]:
    """Yield the readings in pieces of about equal size, whatever their cadence.

    With `now_ms`, an open range that starts recently takes a single query. A narrow first window
    costs more queries, and less memory where readings are dense.
    """
    last_ms = now_ms if end_ms is None else end_ms
    if start_ms is None or last_ms is None or last_ms - start_ms > first_width_ms:
        if (span_ms := store.span_ms(structure)) is None:
            return
        start_ms = span_ms[0] if start_ms is None else max(start_ms, span_ms[0])
        last_ms = span_ms[1] + 1 if end_ms is None else min(end_ms, span_ms[1] + 1)
    width_ms = first_width_ms
    while start_ms + width_ms < last_ms:
        record = store.read(structure, start_ms, start_ms + width_ms)
        yield record
        start_ms += width_ms
        filled = count_readings(record) / _READINGS_PER_WINDOW
        width_ms = next_width_ms(width_ms, filled, _WIDEST_MS)
    yield store.read(structure, start_ms, end_ms)


def next_width_ms(width_ms: int, filled: float, widest_ms: int) -> int:
    """Return the width that fills a window, given the share of the last one that was filled."""
    return min(max(round(width_ms / max(filled, 1 / 8)), SECOND_MS), widest_ms)


def count_readings(record: Record) -> int:
    return sum(len(series.value) + len(series.failed) for series in record.values())


class FromStore:
    """A site's stored readings and journal, as the source of a replay."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def sweeps(self, structure: str, end_ms: int | None) -> Iterator[Sweep]:
        for record in windows(self._store, structure, None, end_ms):
            yield from sweeps_of(structure, record)

    def entries(self, structure: str) -> list[Entry]:
        return self._store.entries(structure)
