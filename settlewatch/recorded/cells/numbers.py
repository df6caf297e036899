"""Numbers from cells: decimal commas, thousands marks, typed units and loggers' placeholders."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from settlewatch.domain.arrays import Floats, Indices
from settlewatch.recorded.cells.units import is_unit
from settlewatch.recorded.cells.words import is_missing, quoted, text_of

_TYPED = str.maketrans("０１２３４５６７８９−–－＋．，’\u00a0\u202f\u2009", "0123456789---+.,'   ")
_NUMBER = re.compile(
    r"'?(?P<number>[-+]? ?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+|"
    r"[1-9][0-9]{0,2}(?P<group>[.,' ])[0-9]{3}(?:(?P=group)[0-9]{3})*"
    r"(?:(?!(?P=group))[.,][0-9]+)?)"
    r"(?:[eE][-+]?[0-9]{1,3})?) ?(?P<unit>[^\d\s.,:/-][^\d]{0,7})?"
)
# As accounting formats write them. "(3)" is more likely a footnote.
_NEGATIVE = re.compile(r"\(([0-9,.]+[.,][0-9]+)\)|([0-9][0-9,.]*)-")
# 1,234 may be over a thousand or a little over one.
_AMBIGUOUS = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_NINES = [
    float("9" * n + tail) for n in range(3, 10) for tail in ("", ".9", ".99", ".999", ".9999")
]
_CODES = [*_NINES, 6999, 7999, 8888, 88888, 888888, 32767, 32768, 65535, 2**31 - 1, 2**31]
_PLACEHOLDERS = np.array([*_CODES, *(-code for code in _CODES), -99.9, -99.99, -99.999])


class AmbiguousNumber(Exception):
    def __init__(self, cell: str, index: int) -> None:
        super().__init__(
            f"the mark in {quoted(cell)} could be for decimals or for thousands. "
            "Save the numbers without thousands marks, "
            "or for readings give --decimal point or comma."
        )
        self.index = index


@dataclass(frozen=True)
class Marks:
    """What is known of a file's decimal mark."""

    stated: str | None = None
    seen: str | None = None  # in cells that are unambiguous
    separator: str = ""


@dataclass(frozen=True)
class Numbers:
    value: Floats  # NaN where there is none
    unreadable: Indices  # cells with other text than a word for "missing"
    unit: str | None = None  # typed after the numbers
    bracketed: bool = False  # some were negative by their brackets


def split_number(text: str) -> tuple[str, str | None] | None:
    """A number's own characters and the unit typed after it; None for other text."""
    text = text if text.isascii() else text.translate(_TYPED)
    if negative := _NEGATIVE.fullmatch(text):
        text = "-" + (negative[1] or negative[2])
    match = _NUMBER.fullmatch(text)
    if not match or (match["unit"] and not is_unit(match["unit"])):
        return None
    return match["number"].replace(" ", "").replace("'", ""), match["unit"]


def decimal_mark(number: str) -> str | None:
    """The decimal mark that this number proves, if any."""
    if "." in number and "," in number:
        return "." if number.rfind(".") > number.rfind(",") else ","
    for mark, other in (".,", ",."):
        if number.count(mark) > 1:
            return other
        if mark in number and not _AMBIGUOUS.fullmatch(number):
            return mark
    return None


def to_numbers(column: pd.Series[Any], marks: Marks) -> Numbers:
    if column.dtype.kind in "fiu":
        value = column.to_numpy(np.float64, copy=True)
        value[np.isinf(value)] = np.nan
        return Numbers(value, np.empty(0, np.intp))
    cells = column.to_numpy(object)
    value, rows = _parsed_numbers(cells)
    index, distinct = pd.factorize(cells[rows])
    texts = list(map(text_of, distinct))
    parts = [split_number(text) for text in texts]
    units = [part[1] for part in parts if part and part[1]]
    unit = units[0] if units else None
    digits = [part[0] if part and part[1] in (None, unit) else None for part in parts]
    try:
        numbers = _to_floats(digits, marks)
    except AmbiguousNumber as error:
        error.index = int(rows[np.argmax(index == error.index)])
        raise
    value[rows] = numbers[index]
    value[np.isinf(value)] = np.nan
    bracketed = any(d and t[0] == "(" for d, t in zip(digits, texts, strict=True))
    bad = np.array([d is None and not is_missing(t) for d, t in zip(digits, texts, strict=True)])
    return Numbers(value, rows[bad[index]] if len(rows) else rows, unit, bracketed)


def _parsed_numbers(cells: NDArray[Any]) -> tuple[Floats, Indices]:
    """Return the cells that pandas already parsed as numbers, and the rows of the others.

    It parses by blocks, so most blocks hold only numbers.
    """
    value, rows = np.full(len(cells), np.nan), [np.empty(0, np.intp)]
    for start in range(0, len(cells), 8192):
        block = cells[start : start + 8192]
        if pd.api.types.infer_dtype(block, skipna=False) in ("floating", "integer"):
            value[start : start + 8192] = block
        else:
            rows.append(np.arange(start, start + len(block)))
            is_number = np.array([type(cell) in (float, int) for cell in block])
            value[rows[-1][is_number]] = block[is_number]
            rows[-1] = rows[-1][~is_number]
    return value, np.concatenate(rows)


def _to_floats(numbers: list[str | None], marks: Marks) -> Floats:
    proven = [decimal_mark(number) if number else None for number in numbers]
    in_column = {mark for mark in proven if mark}
    grouped = any(n and n.count(".") + n.count(",") > 1 for n in numbers)
    values = np.full(len(numbers), np.nan)
    for at, (number, mark) in enumerate(zip(numbers, proven, strict=True)):
        if number is None:
            continue
        if mark is None and ("." in number or "," in number):
            mark = _ambiguous_mark("." if "." in number else ",", in_column, grouped, marks)
            if mark is None:
                raise AmbiguousNumber(number, at)
        values[at] = float(number.replace("." if mark == "," else ",", "").replace(",", "."))
    return values


def _ambiguous_mark(own: str, in_column: set[str], grouped: bool, marks: Marks) -> str | None:
    """The decimal mark for a cell such as 1,234."""
    if marks.stated or own in in_column:
        return marks.stated or own
    if grouped:
        return next(iter(in_column))
    known = next(iter(in_column), marks.seen)
    if own == "," and known == "." and marks.separator == ",":
        return "."  # as a spreadsheet saves "1,234" among numbers with points
    if known is None and (own == "." or marks.separator == ";"):
        return own
    return own if known == own else None


def placeholders(value: Floats) -> NDArray[np.bool_]:
    """Mark the codes for no value, such as -9999, unless the series really comes near them."""
    found = np.zeros(len(value), bool)
    large = np.flatnonzero((value >= 999) | (value <= -99.9))
    found[large] = np.abs(value[large]) >= 1e30
    suspects = large[np.isin(value[large], _PLACEHOLDERS)]
    if not len(suspects):
        return found
    others = np.delete(np.where(found, np.nan, value), suspects)
    others = others[~np.isnan(others)]
    for code in np.unique(value[suspects]):
        if len(others):
            gap = np.abs(others - code).min()
            is_code = bool(gap > 0.5 * abs(code) or gap > max(0.1 * abs(code), np.ptp(others)))
        else:
            is_code = not 0 < code < 1000
        if is_code:
            found |= value == code
    return found
