"""The options for reading recorded files, which several commands share."""

import codecs
from datetime import datetime
from typing import Any

from click import Choice, option

from settlewatch.cli.shared.options import combined
from settlewatch.domain.errors import InputError
from settlewatch.recorded.options import DateOrder, ReadOptions
lazy from settlewatch.recorded.cells.units import fits_a_channel, is_unit
lazy from settlewatch.recorded.times.zones import parse_zone

reading_options = combined(
    option("--sheet", metavar="NAME", help="A sheet's name or number, or 'all'."),
    option("--timezone", metavar="ZONE", help="For times with no offset: Asia/Shanghai, +08:00."),
    option("--day-first", is_flag=True, help="01/02/2027 is 1 February."),
    option("--month-first", is_flag=True, help="01/02/2027 is 2 January."),
    option("--year-first", is_flag=True, help="27/01/02 is 2 January 2027."),
    option("--start-date", metavar="DATE", help="The date of day 0, for day numbers."),
    option("--time-column", metavar="COLUMN", help="Its name, or its number from 1."),
    option("--header-row", metavar="N", type=int, help="The header's row; 0 if there is none."),
    option(
        "--by", metavar="COLUMN", multiple=True, help="A column that names a long table's series."
    ),
    option(
        "--unit",
        metavar="[NAME=]UNIT",
        multiple=True,
        help="The unit where the file states none, or of one column; -mm reverses the sign.",
    ),
    option(
        "--missing",
        metavar="VALUE",
        multiple=True,
        help="A further placeholder for a missing value.",
    ),
    option(
        "--decimal",
        type=Choice(["point", "comma"]),
        help="The decimal mark, where 1,234 is ambiguous.",
    ),
    option("--encoding", metavar="NAME", help="For text in a rarer encoding, such as big5."),
)


def read_options(
    timezone: str | None,
    day_first: bool,
    month_first: bool,
    year_first: bool,
    start_date: str | None,
    header_row: int | None,
    unit: tuple[str, ...],
    decimal: str | None,
    encoding: str | None,
    **unchecked: Any,
) -> ReadOptions:
    """Check the values of `reading_options`, and return them as the readers take them."""
    flags: dict[DateOrder, bool] = {"day": day_first, "month": month_first, "year": year_first}
    orders = [order for order, given in flags.items() if given]
    if len(orders) > 1:
        raise InputError("Give only one of --day-first, --month-first and --year-first.")
    zone = parse_zone(timezone) if timezone else None
    if timezone and zone is None:
        raise InputError(
            f"--timezone {timezone!r} is unknown. Give one like Asia/Shanghai or +08:00."
        )
    if header_row is not None and header_row < 0:
        raise InputError("--header-row counts from 1. Give 0 if there is no header.")
    for text in unit:
        name = text.rpartition("=")[2].strip()
        if not (is_unit(name) or fits_a_channel(name)):
            raise InputError(
                f"--unit {text!r} is unknown. Give one like mm, m, ft, deg, mrad, mm/m or F."
            )
    return ReadOptions(
        zone=zone,
        encoding=_encoding(encoding) if encoding else None,
        header_row=header_row,
        decimal=None if decimal is None else "." if decimal == "point" else ",",
        date_order=orders[0] if orders else None,
        start_date=_start(start_date) if start_date else None,
        units=unit,
        **unchecked,
    )


def _encoding(name: str) -> str:
    try:
        return codecs.lookup(name).name
    except LookupError:
        raise InputError(
            f"--encoding {name!r} is unknown. Give one like gbk, big5 or cp1251."
        ) from None


def _start(text: str) -> datetime:
    try:
        start = datetime.fromisoformat(text)
    except ValueError:
        start = None
    if start is None or start.tzinfo:
        raise InputError(
            f"--start-date {text!r} cannot be used. Write it as 2027-01-31 or 2027-01-31T08:00, "
            "and give an offset with --timezone."
        )
    return start
