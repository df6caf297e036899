"""What a person can say about a file that the file does not say itself."""

from dataclasses import dataclass
from datetime import date, tzinfo
from typing import Literal

type DateOrder = Literal["day", "month", "year"]  # the field that comes first


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """None means "work it out from the file"."""

    zone: tzinfo | None = None  # for times without an offset; overrides a zone in the header
    sheet: str | None = None  # a name, a number from 1, or "all"
    encoding: str | None = None
    header_row: int | None = None  # from 1; 0 for none
    decimal: Literal[".", ","] | None = None
    time_column: str | None = None
    date_order: DateOrder | None = None
    start_date: date | None = None  # day 0 of elapsed times
    by: tuple[str, ...] = ()  # the columns that name the series of a long table
    units: tuple[str, ...] = ()  # "ft" where the file states none; "NAME=ft" for one column
    missing: tuple[str, ...] = ()  # further placeholders
