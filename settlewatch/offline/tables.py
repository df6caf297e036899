"""Columns of users' tables, whatever their case and spacing, with errors that name the place."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from settlewatch.domain.arrays import Floats
from settlewatch.domain.errors import InputError


class RowError(InputError):
    """A fault in one row. `naming` turns the row's position into its number in the file."""

    def __init__(self, row: int | np.integer[Any], column: str | None, problem: str) -> None:
        self.row = int(row)
        self.detail = f", column {column!r}: {problem}" if column else f": {problem}"
        super().__init__(f"Data row {self.row + 1}{self.detail}")


def plain(name: object) -> str:
    """A name without its case, spaces and punctuation: "Height (m)" matches "height_m"."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", str(name)).casefold())


def match(names: Iterable[str], wanted: str) -> str | None:
    """Return the exact name if it is there, else the only one that is spelt nearly so."""
    names = list(names)
    if wanted in names:
        return wanted
    alike = [name for name in names if plain(name) == plain(wanted)]
    if len(alike) > 1:
        raise InputError(f"The columns {alike} could each be {wanted!r}. Rename all but one.")
    return alike[0] if alike else None


def require(table: pd.DataFrame, wanted: str) -> str:
    found = match(table.columns, wanted)
    if found is None:
        names = [str(name) for name in table.columns]
        hint = "".join(f" Did you mean {near!r}?" for near in get_close_matches(wanted, names, 1))
        raise InputError(
            f"There is no column {wanted!r}.{hint} The columns are: {', '.join(names[:40])}."
        )
    return found


def texts(table: pd.DataFrame, column: str) -> list[str]:
    """A column's cells as trimmed text; a blank cell is "", and 7.0 is "7"."""
    return [
        "" if pd.isna(cell) else f"{cell:.15g}" if isinstance(cell, float) else str(cell).strip()
        for cell in table[column].tolist()
    ]


def parsed(table: pd.DataFrame, column: str) -> Floats:
    """A column as floats, NaN wherever a cell is not a finite number."""
    if table[column].dtype.kind in "mM":
        return np.full(len(table), np.nan)
    values = pd.to_numeric(table[column], errors="coerce").to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


def numbers(table: pd.DataFrame, column: str) -> Floats:
    """A column as floats. A blank cell is NaN; any other text is an error."""
    values = parsed(table, column)
    for row in np.flatnonzero(np.isnan(values) & table[column].notna().to_numpy()):
        if cell := str(table[column].iloc[row]).strip():
            problem = f"{cell[:40]!r} is not a number. Correct it or leave the cell blank."
            raise RowError(row, column, problem)
    return values


def optional_numbers(table: pd.DataFrame, wanted: str) -> Floats:
    """Like `numbers`, but all NaN if the table has no such column."""
    found = match(table.columns, wanted)
    return np.full(len(table), np.nan) if found is None else numbers(table, found)


def reject(bad: NDArray[np.bool_], values: Floats, column: str, remedy: str) -> None:
    """Raise RowError for the first bad row, with its value and the remedy."""
    for row in np.flatnonzero(bad)[:1]:
        raise RowError(row, column, f"{values[row]:g} {remedy}.")


@contextmanager
def naming(source: Path | str, table: pd.DataFrame | None = None) -> Iterator[None]:
    """Put the file's name before any complaint about its contents."""
    try:
        yield
    except InputError as error:
        if isinstance(error, RowError) and table is not None and "rows" in table.attrs:
            number = table.attrs["rows"][error.row]
            raise InputError(f"{source}, row {number}{error.detail}") from None
        raise InputError(f"{source}: {error}") from None
