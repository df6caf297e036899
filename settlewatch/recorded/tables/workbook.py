"""The sheets of an xlsx or xls workbook, as grids."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from settlewatch.domain.errors import InputError
from settlewatch.recorded.cells.words import listed, plain, quoted
from settlewatch.recorded.tables.grid import MAX_FILE_BYTES, Grid, check_size, make_grid, to_csv

MAX_SHEET_CELLS = 20_000_000

_ZIP, _XLS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
# The address of a cell that has content; one that only has a style ends in "/>".
_CELL = re.compile(rb"""\sr=["']([A-Za-z]{1,7})(\d{1,10})["'][^<>]*(?<!/)>""")


def is_workbook(data: bytes) -> bool:
    return data.startswith((_ZIP, _XLS))


def sheet_grids(data: bytes, place: str, sheet: str | None) -> Iterator[Grid]:
    """The sheet asked for, or every visible one."""
    try:
        if data.startswith(_ZIP):
            _check_archive(data, place)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for name in _wanted(workbook, place, sheet):
            yield make_grid(f"{place}, sheet {quoted(name)}", _as_text(workbook, name), ",", name)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(
            f"{place}: the workbook cannot be opened ({error}). It may be damaged or have a "
            "password. Save it again as xlsx or CSV."
        ) from None


def _check_archive(data: bytes, place: str) -> None:
    """Refuse an archive that unpacks hugely, or has a far-off cell that would fill the memory."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = archive.infolist()
        if not any(member.filename.lower().endswith("workbook.xml") for member in members):
            raise InputError(
                f"{place}: this archive is not an xlsx workbook. Unpack it, "
                "or save it as xlsx or CSV."
            )
        if sum(member.file_size for member in members) > MAX_FILE_BYTES:
            raise InputError(
                f"{place}: the workbook unpacks to more than {MAX_FILE_BYTES >> 20} MB. "
                "Split it, or save the sheet as CSV."
            )
        for member in members:
            with archive.open(member) as part:  # reading it also proves its stated size
                check_size(place, *_extent(part), MAX_SHEET_CELLS)


def _extent(part: Any) -> tuple[int, int]:
    rows, letters, rest = 0, {b"A"}, b""
    while block := part.read(1 << 22):
        if cells := _CELL.findall(rest + block):
            columns, numbers = zip(*cells, strict=True)
            letters.update(columns)
            rows = max(rows, *map(int, set(numbers)))
        rest = block[-256:]
    last = max((name.upper() for name in letters), key=lambda name: (len(name), name))
    return rows, sum((code - 64) * 26**place for place, code in enumerate(reversed(last)))


def _wanted(workbook: CalamineWorkbook, place: str, sheet: str | None) -> list[str]:
    sheets = [s for s in workbook.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
    names = [s.name for s in sheets]
    if sheet in names:
        return [str(sheet)]
    if sheet is None or sheet == "all":
        return [s.name for s in sheets if s.visible == SheetVisibleEnum.Visible]
    if alike := [name for name in names if plain(name) == plain(sheet)]:
        return alike[:1]
    if sheet.isdecimal() and 1 <= int(sheet) <= len(names):
        return [names[int(sheet) - 1]]
    raise InputError(
        f"{place}: there is no sheet {quoted(sheet)}. Give one of {listed(names, 40)}."
    )


def _as_text(workbook: CalamineWorkbook, name: str) -> str:
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        # A date or a point's name merged down several rows belongs to each; a reading does not.
        if top < len(rows) and left < len(rows[top]) and not isinstance(rows[top][left], float):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    return to_csv((map(_cell, row) for row in rows), ",")


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return int(value) if value.is_integer() and abs(value) < 1e18 else value
    if isinstance(value, str):
        return value.replace("\r", " ").replace("\n", " ")
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    if isinstance(value, datetime) and value.microsecond in (1000, 999_000):
        return (value + timedelta(milliseconds=1)).replace(microsecond=0)  # a filled series drifts
    return value
