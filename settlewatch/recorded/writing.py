"""Raw readings as the lines of our own CSV layout."""

from collections.abc import Iterator
from datetime import tzinfo

import numpy as np

from settlewatch.domain.record import Record
from settlewatch.domain.sweeps import OK
from settlewatch.domain.times import iso

COLUMNS = ("time", "structure", "point", "channel", "value", "quality")

_LINES_PER_BLOCK = 50_000
# A spreadsheet runs a cell that starts with one of these. The apostrophe is the escape itself.
_FORMULA_STARTS = tuple("=+-@'\t\r\n ")


def escape_cell(text: str) -> str:
    """Return a CSV cell that a spreadsheet shows as text."""
    if text.startswith(_FORMULA_STARTS):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if set(text) & set(',;"\t\r\n') else text


def unescape_cell(text: str) -> str:
    return text[1:] if text.startswith("'") and text[1:].startswith(_FORMULA_STARTS) else text


def csv_blocks(structure: str, record: Record, zone: tzinfo) -> Iterator[str]:
    """Lines in order of time, point and channel. `repr` gives back each float exactly."""
    times_ms, tails = [], []
    for (point, channel), series in sorted(record.items()):
        names = f",{escape_cell(structure)},{escape_cell(point)},{escape_cell(channel)},"
        times_ms += [series.time_ms, np.array(list(series.failed), dtype=np.int64)]
        tails += [f"{names}{value!r},{OK}\n" for value in series.value.tolist()]
        tails += [f"{names},{escape_cell(code)}\n" for code in series.failed.values()]
    if not tails:
        return
    distinct_ms, index = np.unique(np.concatenate(times_ms), return_inverse=True)
    stamps = [iso(time_ms, zone) for time_ms in distinct_ms.tolist()]
    order = np.argsort(index, kind="stable")
    for start in range(0, len(order), _LINES_PER_BLOCK):
        rows = order[start : start + _LINES_PER_BLOCK]
        pairs = zip(index[rows].tolist(), rows.tolist(), strict=True)
        yield "".join([stamps[t] + tails[row] for t, row in pairs])
