"""Dates and times as text, taken apart into numeric fields.

Cells that differ only in their digits share a shape. Each shape is matched once, and its digits
are then read for all cells at a time, so every spelling is as fast as ISO 8601.
"""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from settlewatch.domain.times import DAY_MS
from settlewatch.recorded.cells.groups import group_equal_rows, rows_of_each
from settlewatch.recorded.cells.words import text_of

# How a date's three numbers are to be taken.
UNREADABLE, CLOCK_ONLY, YEAR_MONTH_DAY, YEAR_LAST, SHORT_YEAR = range(5)
NO_OFFSET = 9999

_LONGEST = 48
_BLOCK = 1 << 15
_ZERO = ord("0")
_NARROW = str.maketrans("０１２３４５６７８９－／．", "0123456789-/.")
_SHAPE = str.maketrans("123456789０１２３４５６７８９－／．", "0" * 19 + "-/.")

_MONTH_NAMES = (
    "january januar janvier enero ene januari",
    "february februar février febrero februari",
    "march märz mrz mars marzo maart mrt",
    "april avril abril",
    "may mai mayo mei",
    "june juni juin junio",
    "july juli juillet julio",
    "august août agosto augustus",
    "september septembre septiembre",
    "october oktober octobre octubre",
    "november novembre noviembre",
    "december dezember décembre diciembre",
)
# Left out because they have several meanings: CST, IST, BST.
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9}
_ZONE_HOURS |= {"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}

_NAME = r"(?P<name>[^\W\d_]{3,10})\.?"
_DAY = r"(?P<c>00?)(?:st|nd|rd|th)?"
_DATES = (
    (YEAR_MONTH_DAY, r"(?P<a>0000) ?[-/.年] ?(?P<b>00?) ?[-/.月] ?(?P<c>00?) ?[日号]?"),
    (YEAR_MONTH_DAY, r"(?P<a>00)年(?P<b>00?)月(?P<c>00?)[日号]?"),
    (YEAR_LAST, r"(?P<a>00?)(?P<mark>[-/.]) ?(?P<b>00?)(?P=mark) ?(?P<c>0000)"),
    (SHORT_YEAR, r"(?P<a>00?)(?P<mark>[-/.])(?P<b>00?)(?P=mark)(?P<c>00?)"),
    (YEAR_MONTH_DAY, rf"{_DAY}[-/. ]{{0,2}}{_NAME}[-/, ]{{0,2}}(?P<a>0000|00)"),
    (YEAR_MONTH_DAY, rf"{_NAME}[-/ ]{_DAY}[-/, ]{{1,2}}(?P<a>0000|00)"),
    (YEAR_MONTH_DAY, rf"(?P<a>0000)[-/ ]{_NAME}[-/ ]{_DAY}"),
    (YEAR_MONTH_DAY, r"(?P<a>0000)(?P<b>00)(?P<c>00)(?=[t _]0)"),
    (YEAR_MONTH_DAY, r"(?P<a>0000)(?:[-/](?P<b>00)|年(?P<month>00?)月)$"),
    (YEAR_MONTH_DAY, rf"{_NAME}[- ](?P<a>0000)$"),
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_ZONE = (
    rf" ?(?P<zone>{'|'.join(_ZONE_HOURS)})?"
    r"(?: ?(?P<sign>[-+])(?P<oh>00?):?(?P<om>00)?(?: [a-z]{3,4})?)?"
)
_HALF = r" ?(?P<half>[ap]\.? ?m\.?)?"
_COLONS = r"(?P<early>上午|下午)? ?(?P<h>00?)[:：时h](?P<m>00?)(?:[:：分](?:(?P<s>00?)秒?)?)?"
_FRACTION = r"(?:(?<=:00)[.,](?P<f>0{1,9}))?"
_CLOCK = re.compile(_COLONS + _FRACTION + _HALF + _ZONE)
# Without colons, digits are a time of day only after a date.
_CLOCKS_AFTER_DATE = (
    _CLOCK,
    re.compile(r"(?P<h>00?)[-.](?P<m>00)(?:[-.](?P<s>00))?" + _HALF),
    re.compile(r"(?P<h>00)(?:(?P<m>00)(?:(?P<s>00)(?:\.(?P<f>0{1,9}))?)?)?" + _ZONE),
    re.compile(r"(?P<h>00?)(?:[时点]| ?(?P<half>[ap]m))"),
)
_DATE_PATTERNS = [(form, re.compile(rf"'?{_WEEKDAY}{date}(?!0)")) for form, date in _DATES]
_BETWEEN = re.compile(r"(?:[t_, -]|at ){0,4}")


@dataclass(frozen=True)
class Shape:
    form: int
    spans: dict[str, tuple[int, int]]
    month: int = 0  # given by name
    dotted: bool = False
    afternoon: bool | None = None
    offset_sign: int = 0
    offset_min: int = NO_OFFSET  # given by name


@dataclass(frozen=True)
class Stamps:
    form: NDArray[np.int8]
    date: NDArray[np.int16]  # three rows, as `form` says
    clock_ms: NDArray[np.int32]
    offset_min: NDArray[np.int16]
    dotted: NDArray[np.bool_]


def shape_of(text: str) -> Shape | None:
    return _match(text.translate(_SHAPE)) if len(text) <= _LONGEST else None


@lru_cache(maxsize=4096)
def _match(shape: str) -> Shape | None:
    text = re.sub(r"\s", " ", shape.lower()).rstrip()
    if len(shape.lower()) != len(shape) or "0" not in text:
        return None
    start = len(text) - len(text.lstrip())
    if clock := _CLOCK.fullmatch(text, start):
        return _shape_of_matches(CLOCK_ONLY, clock)
    for form, pattern in _DATE_PATTERNS:
        if not (date := pattern.match(text, start)):
            continue
        if date.end() == len(text):
            return _shape_of_matches(form, date)
        between = _BETWEEN.match(text, date.end())
        for clock_pattern in _CLOCKS_AFTER_DATE:
            if between and (clock := clock_pattern.fullmatch(text, between.end())):
                return _shape_of_matches(form, date, clock)
    return None


def _shape_of_matches(form: int, *matches: re.Match[str]) -> Shape | None:
    words = {name: text for m in matches for name, text in m.groupdict().items() if text}
    spans = {
        "b" if name == "month" else name: m.span(name)
        for m in matches
        for name, text in m.groupdict().items()
        if text and text[0] == "0"
    }
    month = _month(words["name"]) if "name" in words else 0
    if "name" in words and not month:
        return None
    half = words.get("half") or words.get("early")
    return Shape(
        form,
        spans,
        month,
        dotted=words.get("mark") == ".",
        afternoon=half[0] in "p下" if half else None,
        offset_sign={"+": 1, "-": -1}.get(words.get("sign", ""), 0),
        offset_min=_ZONE_HOURS[words["zone"]] * 60 if "zone" in words else NO_OFFSET,
    )


def _month(name: str) -> int:
    months = [
        number
        for number, names in enumerate(_MONTH_NAMES, 1)
        if any(full.startswith(name) for full in names.split())
    ]
    return months[0] if len(months) == 1 else 0


def parse_stamps(cells: NDArray[Any]) -> Stamps:
    """Parse cells that are UTF-8 bytes of a fixed width or, more slowly, objects."""
    count = len(cells)
    stamps = Stamps(
        np.zeros(count, np.int8),
        np.zeros((3, count), np.int16),
        np.zeros(count, np.int32),
        np.full(count, NO_OFFSET, np.int16),
        np.zeros(count, np.bool_),
    )
    for start in range(0, count, _BLOCK):
        codes = _byte_matrix(cells[start : start + _BLOCK])
        digits = codes - np.uint8(_ZERO)
        shapes = codes - digits * (digits < 10).view(np.uint8)
        for rows in _rows_by_shape(shapes):
            first = shapes[0 if isinstance(rows, slice) else rows[0]]
            if shape := _shape_in_bytes(first.tobytes().rstrip(b"\0")):
                place = (
                    slice(start, start + len(codes)) if isinstance(rows, slice) else start + rows
                )
                _fill(stamps, place, shape, digits[rows])
    return stamps


def _byte_matrix(cells: NDArray[Any]) -> NDArray[np.uint8]:
    if cells.dtype.kind != "S" or b"\xef" in cells.tobytes():  # full-width digits begin so
        texts = (text_of(cell)[: _LONGEST + 1].translate(_NARROW) for cell in cells.tolist())
        cells = np.array([text.encode() for text in texts], dtype="S")
    return np.ascontiguousarray(cells).view(np.uint8).reshape(len(cells), -1)


@lru_cache(maxsize=4096)
def _shape_in_bytes(data: bytes) -> Shape | None:
    text = data.decode(errors="replace")
    if not (shape := shape_of(text)):
        return None
    offsets = [len(text[:at].encode()) for at in range(len(text) + 1)]
    return replace(shape, spans={k: (offsets[a], offsets[b]) for k, (a, b) in shape.spans.items()})


def _rows_by_shape(shapes: NDArray[np.uint8]) -> list[Any]:
    if np.array_equal(shapes[1:].ravel(), shapes[:-1].ravel()):
        return [slice(None)]
    return rows_of_each(group_equal_rows(shapes))


def _fill(stamps: Stamps, rows: Any, shape: Shape, digits: NDArray[np.uint8]) -> None:
    def number(name: str, default: int = 0, most: int = 4) -> Any:
        start, end = shape.spans.get(name, (0, 0))
        if not end:
            return default
        value = digits[:, start].astype(np.int16)
        for place in range(start + 1, min(end, start + most)):
            value *= 10
            value += digits[:, place]
        return value

    def width(name: str) -> int:
        start, end = shape.spans.get(name, (0, 0))
        return end - start

    first = number("a")
    if shape.form == YEAR_MONTH_DAY and width("a") == 2:
        first = full_year(first)
    for field, value in enumerate((first, number("b", shape.month or 1), number("c", 1))):
        stamps.date[field, rows] = value
    hour, minute, second = number("h"), number("m"), number("s")
    if shape.afternoon is not None:
        hour = np.where(
            hour > 12, hour if shape.afternoon else 99, hour % 12 + 12 * shape.afternoon
        )
    milli = number("f", most=3) * 10 ** max(0, 3 - width("f"))
    clock_ms = (np.asarray(hour * 60 + minute, np.int32) * 60 + second) * 1000 + milli
    valid = (minute < 60) & (second <= 60) & (clock_ms <= DAY_MS)  # 24:00 ends the day
    offset_min = shape.offset_min
    if shape.offset_sign:
        offset_min = shape.offset_sign * (number("oh") * 60 + number("om"))
        valid = valid & (abs(offset_min) <= 14 * 60)
    stamps.form[rows] = valid * np.int8(shape.form)
    stamps.clock_ms[rows] = clock_ms
    stamps.offset_min[rows] = offset_min
    stamps.dotted[rows] = shape.dotted


def full_year(year: NDArray[np.int16]) -> NDArray[np.int16]:
    """Expand two-digit years to 1969 to 2068, as POSIX does."""
    return (year + np.where(year < 69, 2000, 1900)).astype(np.int16)
