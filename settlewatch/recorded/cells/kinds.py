"""The kind of a cell, as one letter, so that the kinds of a row are a string."""

from functools import lru_cache

from settlewatch.recorded.cells import words
from settlewatch.recorded.cells.numbers import split_number
from settlewatch.recorded.cells.stamps import CLOCK_ONLY, shape_of

EMPTY, MISSING, NUMBER, DATE, CLOCK, TEXT = " ?ndct"
VALUES = NUMBER + DATE + CLOCK
_SHAPE = str.maketrans("23456789", "1" * 8)


def kinds_of(row: list[str]) -> str:
    return _kinds_of_shapes("\0".join(row).translate(_SHAPE))


@lru_cache(maxsize=256)
def _kinds_of_shapes(row: str) -> str:
    return "".join(map(kind_of, row.split("\0")))


def kind_of(cell: str) -> str:
    return _kind_of_shape(cell[:80].translate(_SHAPE))


@lru_cache(maxsize=1 << 14)
def _kind_of_shape(cell: str) -> str:
    if not cell:
        return EMPTY
    if split_number(cell):
        return NUMBER
    if shape := shape_of(cell):
        return CLOCK if shape.form == CLOCK_ONLY else DATE
    return MISSING if words.is_missing(cell) else TEXT


def kinds_under(row: str, profile: str, kinds: str) -> str:
    """Return the kinds of a row's cells in the columns that are of the given kinds."""
    return "".join(
        cell for cell, kind in zip(row.ljust(len(profile)), profile, strict=False) if kind in kinds
    )


def padded(row: list[str], width: int) -> list[str]:
    return (row + [""] * width)[:width]
