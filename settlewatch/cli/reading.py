"""The options for reading recorded files, which several commands share."""

import codecs
import functools
import inspect
from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any, Literal

import typer

from settlewatch.domain.errors import InputError
from settlewatch.recorded.options import DateOrder, ReadOptions
lazy from settlewatch.recorded.cells.units import fits_a_channel, is_unit
lazy from settlewatch.recorded.times.zones import parse_zone


def _option(name: str, metavar: str | None, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help, show_default=False)


def read_options(
    sheet: Annotated[
        str | None, _option("--sheet", "NAME", "A sheet's name or number, or 'all'.")
    ] = None,
    timezone: Annotated[
        str | None,
        _option("--timezone", "ZONE", "For times with no offset: Asia/Shanghai, +08:00."),
    ] = None,
    day_first: Annotated[bool, _option("--day-first", None, "01/02/2027 is 1 February.")] = False,
    month_first: Annotated[
        bool, _option("--month-first", None, "01/02/2027 is 2 January.")
    ] = False,
    year_first: Annotated[
        bool, _option("--year-first", None, "27/01/02 is 2 January 2027.")
    ] = False,
    start_date: Annotated[
        str | None, _option("--start-date", "DATE", "The date of day 0, for day numbers.")
    ] = None,
    time_column: Annotated[
        str | None, _option("--time-column", "COLUMN", "Its name, or its number from 1.")
    ] = None,
    header_row: Annotated[
        int | None, _option("--header-row", "N", "The header's row; 0 if there is none.")
    ] = None,
    by: Annotated[
        list[str] | None, _option("--by", "COLUMN", "A column that names a long table's series.")
    ] = None,
    unit: Annotated[
        list[str] | None,
        _option(
            "--unit",
            "[NAME=]UNIT",
            "The unit where the file states none, or of one column; -mm reverses the sign.",
        ),
    ] = None,
    missing: Annotated[
        list[str] | None,
        _option("--missing", "VALUE", "A further placeholder for a missing value."),
    ] = None,
    decimal: Annotated[
        Literal["point", "comma"] | None,
        _option("--decimal", "point|comma", "The decimal mark, where 1,234 is ambiguous."),
    ] = None,
    encoding: Annotated[
        str | None, _option("--encoding", "NAME", "For text in a rarer encoding, such as big5.")
    ] = None,
) -> ReadOptions:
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
    for text in unit or ():
        name = text.rpartition("=")[2].strip()
        if not (is_unit(name) or fits_a_channel(name)):
            raise InputError(
                f"--unit {text!r} is unknown. Give one like mm, m, ft, deg, mrad, mm/m or F."
            )
    return ReadOptions(
        zone=zone,
        sheet=sheet,
        encoding=_encoding(encoding) if encoding else None,
        header_row=header_row,
        decimal=None if decimal is None else "." if decimal == "point" else ",",
        time_column=time_column,
        date_order=orders[0] if orders else None,
        start_date=_start(start_date) if start_date else None,
        by=tuple(by or ()),
        units=tuple(unit or ()),
        missing=tuple(missing or ()),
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


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the shared options in place of its parameter `options: ReadOptions`.

    Put it below `@app.command()`. An option whose name the command uses itself is left out.
    """
    own = dict(inspect.signature(command).parameters)
    del own["options"]
    shared = {n: p for n, p in inspect.signature(read_options).parameters.items() if n not in own}

    @functools.wraps(command)
    def with_options(**arguments: Any) -> None:
        options = read_options(**{name: arguments.pop(name) for name in shared})
        command(**arguments, options=options)

    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (own | shared).values()]
    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {p.name: p.annotation for p in parameters}
    return with_options
