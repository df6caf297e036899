"""Any table as people save it: named columns, with the title, units and summary set apart."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd

from settlewatch.domain.errors import InputError
from settlewatch.recorded.cells import words
from settlewatch.recorded.cells.kinds import CLOCK, DATE, EMPTY, MISSING, NUMBER, TEXT, kind_of
from settlewatch.recorded.cells.numbers import Marks
from settlewatch.recorded.cells.units import split_unit
from settlewatch.recorded.cells.words import listed, plain, quoted
from settlewatch.recorded.options import ReadOptions
from settlewatch.recorded.tables import body
from settlewatch.recorded.tables.columns import Table
from settlewatch.recorded.tables.grid import Grid, read_bytes, text_grid
from settlewatch.recorded.tables.layout import Layout, find_layout
from settlewatch.recorded.tables.sections import join_sections
from settlewatch.recorded.tables.transposed import transposed
from settlewatch.recorded.tables.workbook import is_workbook, sheet_grids


def read_table(path: Path, sheet: str | None = None) -> pd.DataFrame:
    """The table in a file, with numbers as numbers and NaN for what is missing.

    A cell of other text in a column of numbers stays text, so that its user can refuse it.
    `attrs` has "notes" (what was left out), "units" (by column) and "rows" (a RowNumbers).
    """
    table = load_tables(Path(path), ReadOptions(sheet=sheet), as_series=False)[0]
    columns = {}
    for at, name in enumerate(table.names):
        values = _column(table, at)
        if table.parts[at] or not pd.isna(values).all():
            columns[name] = values
    frame = pd.DataFrame(columns)
    units = [u or split_unit(n)[1] for n, u in zip(table.names, table.units, strict=True)]
    frame.attrs = {
        "notes": table.notes,
        "units": {name: unit for name, unit in zip(table.names, units, strict=True) if unit},
        "rows": RowNumbers(table.frame.index),
    }
    return frame


def _column(table: Table, column: int) -> Any:
    cells = table.frame[column].to_numpy()
    if cells.dtype.kind in "iu":
        return cells
    if table.kinds[column] not in NUMBER + MISSING + EMPTY:
        codes, texts = table.texts(column)
        return pd.array([text or None for text in texts], dtype="str")[codes]
    numbers = table.numbers(column)
    if not len(numbers.unreadable):
        return numbers.value
    mixed = numbers.value.astype(object)
    mixed[numbers.unreadable] = cells[numbers.unreadable]
    return mixed


class RowNumbers:
    """The number in the file of each row of a frame. It is never copied, as pandas' attrs are."""

    def __init__(self, index: pd.Index[int]) -> None:
        self._index = index

    def __getitem__(self, position: int) -> int:
        return int(self._index[position])

    def __deepcopy__(self, memo: object) -> RowNumbers:
        return self


def load_tables(path: Path, options: ReadOptions, as_series: bool = True) -> list[Table]:
    """One table, or with the sheet "all" one for each sheet that has data.

    With `as_series`, columns that name points stay text, so that "007" is not 7.
    """
    data = read_bytes(path)
    if not is_workbook(data):
        grid = text_grid(data, str(path), options.encoding)
        del data
        return [_load(*_with_layout(grid, options, as_series), options, as_series)]
    sheets, errors = [], []
    for grid in sheet_grids(data, str(path), options.sheet):
        try:
            sheets.append(_with_layout(grid, options, as_series))
        except InputError as error:
            errors.append(error)
    if not sheets:
        raise errors[0] if errors else InputError(f"{path}: no sheet is visible. Give --sheet.")
    if options.sheet is not None:
        return [_load(grid, layout, options, as_series) for grid, layout in sheets]
    # A cover sheet has a few numbers too.
    dated = [sheet for sheet in sheets if as_series and DATE in sheet[1].kinds] or sheets
    most = max(layout.numbers for _, layout in dated)
    grid, layout = next(s for s in dated if s[1].numbers >= min(most, max(4, most // 10)))
    table = _load(grid, layout, options, as_series)
    if others := [str(other.sheet) for other, _ in sheets if other is not grid]:
        table.notes.append(
            f"Read the sheet {quoted(grid.sheet)} only. There are numbers in {listed(others)} too; "
            f"give --sheet NAME{' or --sheet all' if as_series else ''}."
        )
    return [table]


def _with_layout(grid: Grid, options: ReadOptions, as_series: bool) -> tuple[Grid, Layout]:
    layout = find_layout(grid, options.header_row)
    if as_series and (exchanged := transposed(grid, layout)):
        return exchanged, find_layout(exchanged, None)
    return grid, layout


def _load(grid: Grid, layout: Layout, options: ReadOptions, as_series: bool) -> Table:
    kinds, names = list(layout.kinds), _names(layout.parts)
    _check_split_decimals(grid, layout)
    plain_names = [*map(plain, names)]
    for at, name in enumerate(names):
        named = as_series and _is_label(name, plain_names) and kinds[at] not in DATE + CLOCK
        if named or plain(name) in map(plain, options.by) or str(at + 1) in options.by:
            kinds[at] = TEXT
    if grid.sheet:  # a sheet's own numbers are exact; only numbers typed as text can be ambiguous
        marks, decimal = Marks(options.decimal, "," if layout.decimal == "," else None), "."
    else:
        marks = Marks(options.decimal, layout.decimal, grid.separator)
        decimal = marks.stated or marks.seen or "."
    notes: list[str] = []
    texts = [at for at, kind in enumerate(kinds) if kind == TEXT]
    frame = body.read_body(
        grid, layout, texts, "." if decimal == grid.separator else decimal, notes
    )
    table = Table(
        grid.place, grid.sheet, frame, names, list(layout.parts), list(layout.units), kinds,
        layout.preamble, marks, notes,
    )  # fmt: skip
    if layout.header is None:
        notes.append(
            f"There is no header, so columns go by position; data begins in row {layout.start + 1}."
        )
    else:
        if any(layout.preamble):
            notes.append(
                f"The header is row {len(layout.preamble) + 1}; no readings are taken above it."
            )
        join_sections(table, layout.header)
    _drop_odd_rows(table)
    if table.frame.empty:
        raise table.error("there are no rows below the header. Check that the export holds data.")
    return table


def _is_label(name: str, names: list[str]) -> bool:
    """Whether a column names things, even if in digits. "Gauge" alone may as well be readings."""
    name = plain(name)
    if name != "quality" and not words.LABEL.fullmatch(name):
        return False
    is_id = re.search(r"(?:id|name|no|nr|number|code|号|名称?)$|^(?:point|测点)$", name)
    return bool(is_id) or any(other and words.VALUE.fullmatch(other) for other in names)


def _names(parts: list[tuple[str, ...]]) -> list[str]:
    names = [" ".join(part) or f"column {at}" for at, part in enumerate(parts, 1)]
    counts = Counter(names)
    return [
        f"{name} (column {at})" if counts[name] > 1 else name for at, name in enumerate(names, 1)
    ]


def _check_split_decimals(grid: Grid, layout: Layout) -> None:
    """Refuse unquoted decimal commas between commas, which would read as twice the columns."""
    if grid.separator != "," or grid.sheet or layout.decimal or layout.header is None:
        return
    header = grid.head[len(layout.preamble)]
    rows = grid.head[layout.start :]
    long = [at for at, row in enumerate(rows) if any(c.isdigit() for c in row[len(header) :])]
    if 2 * len(long) > len(rows):
        raise InputError(
            f"{grid.place}, row {layout.start + long[0] + 1}: there are more cells than the header "
            "has names, as if commas were both separator and decimal mark. "
            "Save the file with semicolons, or name every column."
        )


def _drop_odd_rows(table: Table) -> None:
    frame, width = table.frame, len(table.names)
    if frame.columns.size > width:
        long = ~body.is_blank(frame.iloc[:, width:])
        # A remark beside a row does it no harm; a further number makes all its cells ambiguous.
        extras = frame.iloc[long, width:].to_numpy(object)
        long[long] = [
            any(kind_of(words.text_of(c)) in NUMBER + DATE + CLOCK for c in row) for row in extras
        ]
        body.note_dropped(
            table.notes, frame.index[long], "with more cells than the table has columns"
        )
        frame = frame.iloc[~long, :width]
    blank = body.is_blank(frame)
    table.frame = body.without_summary(frame[~blank] if blank.any() else frame, table.notes)
