"""Read a long history from the store a window at a time."""

from collections.abc import Iterator

from settlewatch.domain.record import Record
from settlewatch.domain.times import DAY_MS, HOUR_MS
from settlewatch.store.base import Store

_READINGS_PER_WINDOW = 100_000


def windows(
    store: Store, structure: str, start_ms: int | None, end_ms: int | None, now_ms: int
) -> Iterator[Record]:
    """Windows adapt to the density of the data. What is recent takes a single query."""
    last_ms = now_ms if end_ms is None else end_ms
    if start_ms is None or last_ms - start_ms > DAY_MS:
        if (span_ms := store.span_ms(structure)) is None:
            return
        start_ms = span_ms[0] if start_ms is None else max(start_ms, span_ms[0])
        last_ms = span_ms[1] + 1 if end_ms is None else min(end_ms, span_ms[1] + 1)
    width_ms = DAY_MS
    while start_ms + width_ms < last_ms:
        record = store.read(structure, start_ms, start_ms + width_ms)
        yield record
        start_ms += width_ms
        readings = sum(len(series.time_ms) for series in record.values())
        growth = min(8.0, _READINGS_PER_WINDOW / (readings + 1))
        width_ms = min(max(round(width_ms * growth), HOUR_MS), 128 * DAY_MS)
    yield store.read(structure, start_ms, end_ms)
