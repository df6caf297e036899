"""Survey sheets with a row for each point and the dates across the top."""

from itertools import pairwise, zip_longest

import numpy as np

from settlewatch.recorded.cells import words
from settlewatch.recorded.cells.kinds import DATE, NUMBER, TEXT, kind_of
from settlewatch.recorded.cells.units import split_unit
from settlewatch.recorded.cells.words import plain
from settlewatch.recorded.tables.grid import Grid, check_size, make_grid, rows_of, to_csv
from settlewatch.recorded.tables.layout import Layout


def transposed(grid: Grid, layout: Layout) -> Grid | None:
    """Return the grid with rows and columns exchanged, if it is such a sheet."""
    for top, row in enumerate(grid.head[: layout.start + 1]):
        dates = [at for at, cell in enumerate(row) if kind_of(cell) == DATE]
        below = [layout.kinds[at : at + 1] for at in dates]
        over_numbers = DATE not in below and 2 * below.count(NUMBER) > len(dates)
        if len(dates) >= 2 and dates[0] and over_numbers:
            rows = [r for r in list(rows_of(grid.text, grid.separator))[top:] if any(r)]
            return _transpose(grid, rows, dates)
    return None


def _transpose(grid: Grid, rows: list[list[str]], dates: list[int]) -> Grid | None:
    check_size(grid.place, len(rows[0]), len(rows))
    columns = [list(column) for column in zip_longest(*rows, fillvalue="")]
    left = [column for column in columns[: dates[0]] if any(column[1:])]
    if not left or len(rows) < 2:
        return None
    labelled = [c for c in left if words.LABEL.fullmatch(plain(c[0]))]
    names = (labelled or [max(left, key=lambda c: sum(kind_of(x) == TEXT for x in c[1:]))])[0]
    unit = split_unit(names[0])[1]
    names = ["date", *(f"{name} ({unit})" if unit and name else name for name in names[1:])]
    block = columns[dates[0] : dates[-1] + 1]
    if all(kind_of(column[1].strip()) == TEXT for column in block):
        # Each date stands over several quantities, such as level, change and total.
        names[1] = "quantity"
        block = columns[dates[0] : dates[-1] + min(np.diff(dates))]
        for before, column in pairwise(block):
            column[0] = column[0] or before[0]
    titles = [[" ".join(row)] for row in grid.head[: grid.head.index([c.strip() for c in rows[0]])]]
    text = to_csv([*titles, names, *block], grid.separator)
    place = f"{grid.place} (turned, so that its columns count as rows)"
    return make_grid(place, text, grid.separator, grid.sheet)
