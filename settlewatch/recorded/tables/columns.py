"""A loaded table, and its columns as numbers or texts."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from settlewatch.domain.arrays import Indices
from settlewatch.domain.errors import InputError
from settlewatch.recorded.cells import words
from settlewatch.recorded.cells.groups import group_equal_rows
from settlewatch.recorded.cells.numbers import AmbiguousNumber, Marks, Numbers, to_numbers
from settlewatch.recorded.cells.units import split_unit
from settlewatch.recorded.cells.words import listed, plain, quoted


@dataclass
class Table:
    """A table with columns known by position, and the file's row numbers as the frame's index."""

    place: str
    sheet: str | None
    frame: pd.DataFrame
    names: list[str]
    parts: list[tuple[str, ...]]
    units: list[str | None]  # from a row of units
    kinds: list[str]
    preamble: list[str]
    marks: Marks
    notes: list[str] = field(default_factory=list)

    def of_kind(self, kinds: str) -> list[int]:
        return [at for at, kind in enumerate(self.kinds) if kind in kinds]

    def cell(self, index: Any, column: int) -> str:
        return words.text_of(self.frame[column].iloc[index])

    def numbers(self, column: int) -> Numbers:
        try:
            numbers = to_numbers(self.frame[column], self.marks)
        except AmbiguousNumber as error:
            raise self.error(f"in {quoted(self.names[column])}, {error}", error.index) from None
        if numbers.bracketed:
            self.notes.append(f"Numbers in brackets in {quoted(self.names[column])} are negative.")
        return numbers

    def texts(self, column: int, exact: bool = False) -> tuple[Indices, list[str]]:
        """A column as codes into its distinct texts, without the spaces around them.

        Unless `exact`, a slip of case, width or full stop is taken for the usual spelling.
        """
        codes, distinct = _factorize(self.frame[column])
        clean = list(map(words.text_of, distinct.tolist()))
        if self.frame[column].dtype.kind == "f":
            clean = [text.removesuffix(".0") for text in clean]
        if not exact:
            clean = words.usual_spellings(clean, np.bincount(codes, minlength=len(clean)).tolist())
        merged, names = pd.factorize(np.array(clean, dtype=object))
        return merged.take(codes), list(names)

    def find(self, name: str, option: str) -> int:
        """A column by its name, or its number from 1."""
        for same in (str, plain, lambda text: plain(split_unit(text)[0])):
            for at, own in enumerate(self.names):
                if same(own) == same(name):
                    return at
        number = name.lower().removeprefix("column").strip()
        if number.isdecimal() and 1 <= int(number) <= len(self.names):
            return int(number) - 1
        raise self.error(
            f"there is no column {quoted(name)}. Give {option} one of {listed(self.names)}."
        )

    def error(self, message: str, index: Any = None) -> InputError:
        row = "" if index is None else f", row {self.frame.index[index]}"
        return InputError(f"{self.place}{row}: {message}")


def _factorize(cells: pd.Series[Any]) -> tuple[Indices, NDArray[Any]]:
    """Return codes and distinct cells. Bytes are compared as integers, to spare many objects."""
    array = np.ascontiguousarray(cells.to_numpy())
    if array.dtype.kind != "S":
        return pd.factorize(array, use_na_sentinel=False)
    codes = group_equal_rows(array.view(np.uint8).reshape(len(array), array.itemsize))
    examples = np.zeros(codes.max(initial=-1) + 1, np.intp)
    examples[codes] = np.arange(len(codes))
    return codes, array[examples]
