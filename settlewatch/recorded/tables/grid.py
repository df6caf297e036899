"""A file as grids of cells: one for delimited text, or one for each sheet of a workbook."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
lazy from _csv import Reader

import charset_normalizer

from settlewatch.domain.errors import InputError
from settlewatch.recorded.cells.numbers import split_number
from settlewatch.recorded.cells.stamps import shape_of

MAX_FILE_BYTES = 512 << 20
MAX_COLUMNS = 5000
MAX_CELLS = 100_000_000
HEAD_ROWS = 2000  # the header is looked for in these
_HEAD_CHARACTERS = 1 << 20

# GB 2312 is the everyday part of GBK. The rest would claim a Latin-1 "°C" as a Chinese character.
_ENCODINGS = ["ascii", "utf_8", "gb2312", "cp1252", "utf_16", "utf_16_le", "utf_16_be"]
_LINE = re.compile(r".*\n|.+")
_SEPARATORS = "\t;,|，"
# Runs of spaces, but not inside "Date Time", "2027-01-31 8:00 PM" or "Level (mm)".
_SPACED_CELL = re.compile(
    r'"[^"]*"|(?:date +time\b|\d+[-/.]\d+[-/.]\d+ +\d+:\S+(?: [ap]m\b)?|\S+)'
    r"(?: [(\[][^)\]]*[)\]])?",
    re.I,
)


@dataclass(frozen=True)
class Grid:
    """Delimited text. Sheets take this form too, so that one set of rules reads both."""

    place: str  # for messages
    text: str
    separator: str
    head: list[list[str]]
    sheet: str | None = None
    encoded: bytes | None = None  # the text in UTF-8, where the file already is just that
    spaced: bool = False  # the file's separator was spaces, so an empty cell leaves no trace


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            too_large = path.stat().st_size > MAX_FILE_BYTES
            data = b"" if too_large else file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give the path of a recorded file.") from None
    if too_large or len(data) > MAX_FILE_BYTES:
        raise InputError(
            f"{path}: a file may hold at most {MAX_FILE_BYTES >> 20} MB. Split it into several."
        )
    return data


def text_grid(data: bytes, place: str, encoding: str | None) -> Grid:
    # Tables look chaotic beside prose. That is no ground to reject an encoding, least of all UTF-8.
    matches = charset_normalizer.from_bytes(
        data, cp_isolation=[encoding] if encoding else _ENCODINGS, threshold=10
    )
    match = max(matches, key=lambda match: match.encoding == "utf_8", default=None)
    if match is None:
        raise InputError(
            f"{place}: this is not text in {encoding or 'a usual encoding'}. "
            "Save it as CSV in UTF-8, or name its encoding, as in --encoding gbk."
        )
    text = _tidy(str(match))
    if not text or text.isspace():
        raise InputError(f"{place}: the file is empty. Export it again.")
    if len(re.findall("[\x01-\x08\x0e-\x19]", text[:4096])) > 8:
        raise InputError(f"{place}: this is a binary file, not a table. Export it as CSV or xlsx.")
    separator = _separator(text)
    if separator == " ":
        text = "\n".join("\t".join(_SPACED_CELL.findall(line)) for line in text.split("\n"))
        return replace(make_grid(place, text, "\t"), spaced=True)
    grid = make_grid(place, text, separator)
    is_unchanged = grid.text is str(match) and data.isascii() and len(text) == len(data)
    return replace(grid, encoded=data) if is_unchanged else grid


def to_csv(rows: Iterable[Iterable[object]], separator: str) -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(rows)
    return text.getvalue()


def make_grid(place: str, text: str, separator: str, sheet: str | None = None) -> Grid:
    if separator == "，":
        text, separator = text.replace("，", ","), ","
    return Grid(place, text, separator, _head(text, separator, place), sheet)


def _tidy(text: str) -> str:
    """Unify the line ends, and drop the padding that loggers leave after a power cut."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    for padding in "\0\x1a\ufeff":
        if padding in text:
            text = text.replace(padding, "")
    return text


def rows_of(text: str, separator: str) -> Reader:
    lines = (line[0] for line in _LINE.finditer(text))  # lazily: most callers want a few
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _head(text: str, separator: str, place: str) -> list[list[str]]:
    sample = text[:_HEAD_CHARACTERS]
    rows: list[list[str]] = []
    try:
        for row in islice(rows_of(sample, separator), HEAD_ROWS):
            rows.append([cell.strip() for cell in row])
    except csv.Error:
        raise InputError(
            f"{place}, row {len(rows) + 1}: a cell is longer than 128 KB. "
            "Close the quote that opens there, or export the table as CSV."
        ) from None
    check_size(place, 0, max(map(len, rows), default=0))
    return rows[:-1] if len(sample) < len(text) and 1 < len(rows) < HEAD_ROWS else rows


def check_size(place: str, rows: int, columns: int, most_cells: int = MAX_CELLS) -> None:
    if columns > MAX_COLUMNS or rows * columns > most_cells:
        raise InputError(
            f"{place}: the table spans {columns:,} columns{f' and {rows:,} rows' if rows else ''}; "
            f"the limits are {MAX_COLUMNS:,} columns and {most_cells:,} cells. "
            "Delete stray cells, or split the file."
        )


def _separator(text: str) -> str:
    """Return the separator that cuts the most lines into equally many numbers and dates."""
    if stated := re.match(r'"?sep=([\t;,|])', text, re.I):
        return stated[1]
    head = text[:_HEAD_CHARACTERS].split("\n", HEAD_ROWS)[:HEAD_ROWS]
    lines = [line[:4000] for line in head if line.strip()]
    lines = lines[:10] + lines[10:-30][:: len(lines) // 30 + 1] + lines[10:][-30:]
    scores = {mark: _score(lines, mark) for mark in _SEPARATORS + " "}
    best = max(_SEPARATORS, key=scores.__getitem__)
    if scores[" "][0] > 1.5 * scores[best][0]:
        return " "
    # One column of decimal commas: its heading has no comma.
    headed = len(lines) > 1 and "," not in lines[0] and not split_number(lines[0].strip())
    if headed and all(split_number(line.strip()) for line in lines[1:]):
        return ";"
    return best if scores[best] > (0, 0) else ","


def _score(lines: list[str], mark: str) -> tuple[float, int]:
    """How much of the lines' text becomes whole values, and how many lines are equally wide."""
    if mark == " ":
        rows = [_SPACED_CELL.findall(line) for line in lines]
    else:
        rows = [next(rows_of(line, mark)) for line in lines if mark in line]
    rows = [row for row in rows if len(row) > 1]
    if not rows:
        return 0, 0
    values = sum(
        len(cell) + 1
        for row in rows
        for cell in (cell.strip().rstrip(",;" if mark == "\t" else "") for cell in row)
        if split_number(cell) or shape_of(cell)
    )
    return values, Counter(map(len, rows)).most_common(1)[0][1]
