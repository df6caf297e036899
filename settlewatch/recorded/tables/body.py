"""The rows below the header, as a frame. Every row that is left out is counted in the notes."""

import csv
import io
import re
import warnings
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from settlewatch.domain.errors import InputError
from settlewatch.recorded.cells import words
from settlewatch.recorded.cells.kinds import CLOCK, DATE, TEXT, kind_of
from settlewatch.recorded.cells.words import at_rows, counted
from settlewatch.recorded.tables.grid import Grid, check_size, rows_of
from settlewatch.recorded.tables.layout import Layout

# The parser takes these at speed. Other words for "missing" are sorted out after it.
_MISSING = ["", "NAN", "NaN", "nan", "NA", "N/A", "n/a", "null", "NULL", "#N/A", "/"]
_SAMPLE = 1 << 18
_SUMMARY_ROWS = 40


def read_body(
    grid: Grid, layout: Layout, text_columns: Collection[int], decimal: str, notes: list[str]
) -> pd.DataFrame:
    """Parse the rows into columns numbered from 0, indexed by the row's number in the file."""
    text, start = grid.text, _start_of_row(grid, layout.start)
    if grid.spaced:
        text, start = _without_short_rows(text[start:], layout, notes), 0
    data = grid.encoded or text.encode(errors="replace")
    data_start = len(text[:start].encode(errors="replace"))
    blocks = np.array_split(np.frombuffer(data, np.uint8)[data_start:], len(data) // _SAMPLE + 1)
    lines = sum(int(np.count_nonzero(block == ord("\n"))) for block in blocks)
    widths = _text_widths(grid, layout, text_columns)
    frame = _parse(data, data_start, lines, grid, layout, widths, decimal)
    if cut := [at for at in widths if _is_cut(frame[at].to_numpy(), layout.kinds[at])]:
        widths |= dict.fromkeys(cut, 0)
        frame = _parse(data, data_start, lines, grid, layout, widths, decimal)
    frame.index = pd.RangeIndex(layout.start + 1, layout.start + 1 + len(frame))
    if len(frame) < lines + (not text.endswith("\n")):
        _check_quotes(text[start:], grid, layout)
    last = text[text.rfind("\n") + 1 :]
    if last.strip() and len(frame) > 1 and _is_cut_short(last, grid, layout):
        notes.append(f"Left out the last row ({frame.index[-1]}), which is cut short.")
        frame = frame.iloc[:-1]
    return frame


def _start_of_row(grid: Grid, row: int) -> int:
    """Return a row's offset in the text. A quoted cell may hold line ends: rows are not lines."""
    sample = grid.text[: 1 << 20] if row else ""
    reader = rows_of(sample, grid.separator)
    for _ in range(row):
        next(reader)
    lines = sample.split("\n", reader.line_num)[: reader.line_num]
    return min(len(sample), sum(len(line) + 1 for line in lines))


def _text_widths(grid: Grid, layout: Layout, text_columns: Collection[int]) -> dict[int, int]:
    """Return the bytes to read for each text column, or 0 to read objects, which is far slower."""
    widths = {}
    times = [at for at, kind in enumerate(layout.kinds) if kind in DATE + CLOCK]
    for at in {*text_columns, *times}:
        cells = {row[at] for row in grid.head[layout.start :] if at < len(row)}
        width = (max((len(cell.encode()) for cell in cells), default=0) + 10) // 8 * 8
        widths[at] = width if width <= 64 else 0
    return widths


def _is_cut(cells: Any, kind: str) -> bool:
    """Whether a cell may have been too long. Among dates, only another date would matter."""
    if cells.dtype.kind != "S":
        return False
    full = cells[np.flatnonzero(cells.view(np.uint8)[cells.itemsize - 1 :: cells.itemsize])]
    return any(kind != DATE or re.search(rb"\d", cell) for cell in full)


def _without_short_rows(text: str, layout: Layout, notes: list[str]) -> str:
    """Blank the rows that lack a cell: between spaces, nothing tells which one is missing."""
    lines = text.split("\n")
    short = [
        at for at, line in enumerate(lines) if line and line.count("\t") + 1 < layout.full_length
    ]
    for at in short:
        lines[at] = ""
    note_dropped(notes, [layout.start + 1 + at for at in short], "with fewer cells than the others")
    return "\n".join(lines)


def _parse(
    data: bytes,
    start: int,
    rows: int,
    grid: Grid,
    layout: Layout,
    widths: dict[int, int],
    decimal: str,
) -> pd.DataFrame:
    width = max(len(layout.kinds), *map(len, grid.head[layout.start :]), 1)
    types: dict[Any, Any] = {at: f"S{size}" if size else object for at, size in widths.items()}
    stream, missing = io.BytesIO(data), _MISSING + _summary_words(grid, layout)
    while True:
        check_size(grid.place, rows, width)
        stream.seek(start)
        blanks: Any = {at: [] if at in types else missing for at in range(width)}
        try:
            with warnings.catch_warnings():
                # Only the blocks that hold words become text, which keeps the rest fast.
                warnings.simplefilter("ignore", pd.errors.DtypeWarning)
                return pd.read_csv(
                    stream,
                    sep=grid.separator,
                    names=range(width),
                    index_col=False,
                    dtype=types,
                    decimal=decimal,
                    na_values=blanks,
                    keep_default_na=False,
                    skip_blank_lines=False,
                    skipinitialspace=f"{grid.separator} " in grid.text[:_SAMPLE],  # it is slow
                )
        except pd.errors.ParserError as error:
            wider = re.search(r"Expected \d+ fields in line \d+, saw (\d+)", str(error))
            if not wider:
                row = re.search(r"starting at row (\d+)", str(error))
                raise _open_quote(grid, layout.start + 1 + int(row[1] if row else 0)) from None
            width = max(int(wider[1]), width + width // 4)


def _summary_words(grid: Grid, layout: Layout) -> list[str]:
    """Return the words in summary rows, to read as missing so that columns stay numeric."""
    at, names = layout.kinds.find(DATE), layout.header or ()
    found = []
    for line in grid.text[-20_000:].split("\n")[-_SUMMARY_ROWS:]:
        row = line.split(grid.separator)
        if 0 <= at < len(row) and words.SUMMARY.fullmatch(words.plain(row[at])):
            found += [c for c in row if kind_of(c.strip()) in TEXT + DATE and c not in names]
    return found


def _check_quotes(text: str, grid: Grid, layout: Layout) -> None:
    """Refuse stray quotes, two of which would swallow the rows between them."""
    row_number = layout.start
    try:
        for row_number, row in enumerate(rows_of(text, grid.separator), layout.start + 1):
            for cell in row:
                if "\n" in cell and cell.count(grid.separator) >= max(1, layout.full_length - 1):
                    raise _open_quote(grid, row_number)
    except csv.Error:
        raise _open_quote(grid, row_number + 1) from None


def _open_quote(grid: Grid, row: int) -> InputError:
    return InputError(f'{grid.place}, row {row}: a quote (") is not closed. Close or remove it.')


def _is_cut_short(line: str, grid: Grid, layout: Layout) -> bool:
    """Whether the last line lacks cells, as in a file copied while the logger was writing."""
    short = [row for row in grid.head[layout.start : -1] if 1 < len(row) < layout.full_length]
    return not short and line.count(grid.separator) + 1 < layout.full_length


def note_dropped(notes: list[str], rows: Any, why: str) -> None:
    if len(rows):
        notes.append(f"Left out {counted(len(rows), 'row')} {why} ({at_rows(rows)}).")


def is_one_of(cells: pd.Series[Any], texts: list[str]) -> Any:
    """Which cells are one of the texts."""
    array = cells.to_numpy()
    if array.dtype.kind != "S":
        return cells.isin([*texts, *(text.encode() for text in texts)]).to_numpy()
    wanted = np.array([text.encode() for text in texts], array.dtype)
    first_bytes = np.ascontiguousarray(array).view(np.uint8)[:: array.itemsize]
    found = np.zeros(len(array), bool)
    for text in set(wanted.tolist()):
        rows = np.flatnonzero(first_bytes == text[0])
        found[rows] |= array[rows] == text
    return found


def is_blank(frame: pd.DataFrame) -> Any:
    """Mark the empty rows. Numeric columns go first, so a full table needs only one column read."""
    blank = np.ones(len(frame), bool)
    for column in sorted(frame, key=lambda column: "fS".find(frame[column].dtype.kind) % 3):
        cells = frame[column].to_numpy()
        if cells.dtype.kind in "fiu":
            blank &= np.isnan(cells)
        elif cells.dtype.kind == "S":
            blank[blank] = np.strings.strip(cells[blank]) == b""
        else:
            blank[blank] = [not words.text_of(cell) for cell in cells[blank].tolist()]
        if not blank.any():
            break
    return blank


def without_summary(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Drop the totals, extremes and footnotes below the data."""
    tail = frame.iloc[1:].iloc[-_SUMMARY_ROWS:].to_numpy(object).tolist()
    count = 0
    while count < len(tail) and _is_summary(tail[-1 - count], frame):
        count += 1
    note_dropped(notes, frame.index[len(frame) - count :], "of summary or remarks below the data")
    return frame.iloc[: len(frame) - count]


def _is_summary(row: list[Any], frame: pd.DataFrame) -> bool:
    cells = list(map(words.text_of, row))
    filled = [at for at, cell in enumerate(cells) if cell]
    if not filled or kind_of(cells[filled[0]]) != TEXT:
        return False
    at = filled[0]
    if len(filled) == 1 and (len(cells[at]) > 15 or not cells[at][0].isalnum()):
        return True
    # A word that other rows have too is a label.
    is_summary = words.SUMMARY.fullmatch(words.plain(cells[at]))
    return bool(is_summary) and is_one_of(frame.iloc[:, at], [cells[at]]).sum() <= 1
