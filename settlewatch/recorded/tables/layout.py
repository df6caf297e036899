"""Where a grid's header, units and data are, judged by the kinds of its cells."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from settlewatch.domain.errors import InputError
from settlewatch.recorded.cells import words
from settlewatch.recorded.cells.kinds import (
    CLOCK,
    DATE,
    EMPTY,
    MISSING,
    NUMBER,
    TEXT,
    VALUES,
    kind_of,
    kinds_of,
    kinds_under,
    padded,
)
from settlewatch.recorded.cells.numbers import decimal_mark, split_number
from settlewatch.recorded.tables.grid import HEAD_ROWS, Grid
from settlewatch.recorded.tables.headings import headings, is_unit_row
from settlewatch.recorded.writing import COLUMNS

_HEADER_ROWS = 12  # rows above the data that may be its header


@dataclass(frozen=True)
class Layout:
    start: int  # the first row below the header
    header: list[str] | None  # the cells of the header row
    parts: list[tuple[str, ...]]  # each column's headings, from the top; none if unnamed
    units: list[str | None]
    kinds: str  # a letter for each column
    preamble: list[str]
    decimal: str | None
    full_length: int  # the cells in a complete row
    numbers: int  # how many were seen


def find_layout(grid: Grid, header_row: int | None) -> Layout:
    rows = grid.head
    if header_row and header_row > len(rows):
        raise InputError(f"{grid.place}: there is no row {header_row}. Correct --header-row.")
    if own := _own_layout(rows):
        return own
    kinds = _leading_kinds(rows, header_row or 0)
    body = _body_rows(kinds, header_row or 0)
    if not body:
        raise InputError(
            f"{grid.place}: there are no rows of numbers"
            f"{f' in the first {len(rows):,} rows' if len(rows) >= HEAD_ROWS else ''}. "
            "Check that the export holds readings, in a table with a column for each."
        )
    profile = _column_kinds([kinds[at] for at in body])
    start = _first_data_row(rows, kinds, profile, body[0], header_row or 0)
    if header_row is None:
        header = _header_row(rows, kinds, profile, start)
        if header is None and _is_numbered_header(kinds, profile, start):
            header, start = start, start + 1
    else:
        header = header_row - 1 if header_row else None
    body = [at for at in body if at >= start] or body
    full_length = Counter(len(kinds[at]) for at in body).most_common(1)[0][0]
    width = max(full_length, len(kinds[header].rstrip()) if header is not None else 0)
    if header is None and not grid.spaced:
        width = max(len(kinds[at]) for at in body)
    profile = _column_kinds([kinds[at] for at in body]).ljust(width)[:width]
    parts: list[tuple[str, ...]] = [()] * width
    units: list[str | None] = [None] * width
    if header is not None:
        parts, units, start = headings(rows, profile, header, start)
    cells = [*zip(rows[at], kinds[at], strict=True) for at in body[:200]]
    return Layout(
        start,
        None if header is None else padded(rows[header], width),
        parts,
        units,
        profile,
        [" ".join(filter(None, row)) for row in rows[: start if header is None else header]],
        _decimal([cell for cell, kind in cells if kind == NUMBER]),
        full_length,
        sum(kinds[at].count(NUMBER) for at in body),
    )


def _own_layout(rows: list[list[str]]) -> Layout | None:
    """Return the layout of our own export, which may hold failed reads alone; else None."""
    if len(rows) < 2 or rows[0] != list(COLUMNS) or kind_of("".join(rows[1][:1])) != DATE:
        return None
    kinds = DATE + 3 * TEXT + NUMBER + TEXT
    decimal = _decimal([row[4] for row in rows[1:300] if len(row) > 4])
    return Layout(
        1, rows[0], [(name,) for name in COLUMNS], [None] * 6, kinds, [], decimal, 6, len(rows)
    )


def _leading_kinds(rows: list[list[str]], first: int) -> list[str]:
    """Return each row's kinds, stopping after a long run of like readings."""
    kinds: list[str] = []
    run = 0
    for row in rows:
        kinds.append(kinds_of(row))
        run = run + 1 if kinds[-2:-1] == kinds[-1:] and len(kinds) > first else 0
        if run >= 300 and DATE in kinds[-1] and NUMBER in kinds[-1] and EMPTY not in kinds[-1]:
            break
    return kinds


def _body_rows(kinds: list[str], first: int) -> list[int]:
    """Return the rows of the commonest shape: as many cells, and dates in the same place."""
    shapes: dict[tuple[int, int], list[int]] = {}
    for at, row in enumerate(kinds[first:], first):
        if NUMBER in row or (DATE in row and len(row.split(DATE, 1)[1].strip()) > 1):
            shapes.setdefault((len(row), row.find(DATE)), []).append(at)

    last = max((rows[-1] for rows in shapes.values()), default=0)

    def weight(shape: tuple[int, int]) -> tuple[float, int]:
        rows = shapes[shape]
        alike = Counter(kinds[at] for at in rows)
        values = sum(count * row.count(kind) for row, count in alike.items() for kind in VALUES)
        # A few readings may follow a long list of settings.
        dated = shape[1] >= 0 and len(rows) > 1
        return values * ((1000 if rows[-1] == last else 20) if dated else 1), rows[-1]

    if not shapes:
        return []
    length, date_at = max(shapes, key=weight)
    rows = shapes[length, date_at]
    if date_at >= 0:  # a logger may leave off empty cells at the end
        rows = sorted([*shapes[shape] for shape in shapes if shape[1] == date_at])
    return rows if any(NUMBER in kinds[at] for at in rows) else []


def _column_kinds(rows: list[str]) -> str:
    alike = Counter(rows)
    width = max(map(len, alike))
    profile = ""
    for column in zip(*(row.ljust(width) for row in alike), strict=True):
        counts: Counter[str] = Counter()
        for cell, count in zip(column, alike.values(), strict=True):
            counts[cell] += count
        kind = max(DATE + CLOCK + NUMBER, key=counts.__getitem__)
        if counts[kind] and counts[kind] >= counts[TEXT]:
            profile += kind
        else:
            profile += TEXT if counts[TEXT] else MISSING if counts[MISSING] else EMPTY
    return profile


@lru_cache(maxsize=256)
def _fits(row: str, profile: str) -> bool:
    if DATE in profile:
        at = profile.index(DATE)
        return row[at : at + 1] == DATE and NUMBER in kinds_under(row, profile, NUMBER)
    cells = kinds_under(row, profile, NUMBER)
    return cells.count(NUMBER) > cells.count(TEXT)


def _first_data_row(
    rows: list[list[str]], kinds: list[str], profile: str, default: int, first: int
) -> int:
    fitting = [at for at in range(first, len(kinds)) if _fits(kinds[at], profile)] or [default]
    if first:
        return fitting[0]
    # Settings above the header, such as "Serial,1234", can look like data.
    for count, (at, following) in enumerate(pairwise(fitting), 1):
        between = range(at + 1, following)
        header = next((r for r in between if _names_columns(kinds[r], profile)), None)
        if header is not None and _ends_preamble(rows, kinds, fitting[:count], header):
            return following
    return fitting[0]


def _ends_preamble(rows: list[list[str]], kinds: list[str], above: list[int], header: int) -> bool:
    """Whether rows that look like data are settings, and not a table that a line interrupts."""
    labels = [rows[at][0] for at in above]
    if all(label.endswith((":", "：")) or re.match("#[^0-9]", label) for label in labels):
        return True
    first, filled = kinds[above[0]], len(kinds[header].replace(EMPTY, ""))
    is_named = any(_names_columns(row, first) for row in kinds[: above[0]])
    if DATE in first and is_named:
        return False
    if all(len(row.replace(EMPTY, "")) < filled for row in kinds[:header]):
        return True
    return len(above) <= 10 and (not is_named or not kinds[header - 1].strip())


def _names_columns(row: str, profile: str) -> bool:
    cells = kinds_under(row, profile, VALUES)
    return cells.count(TEXT) >= 0.8 * len(cells) and DATE not in row


def _header_row(rows: list[list[str]], kinds: list[str], profile: str, start: int) -> int | None:
    used = [at for at, kind in enumerate(profile) if kind != EMPTY]
    above = [at for at in range(start) if kinds[at].strip()]
    # The first readings may all be missing or have words in their place.
    above = [at for at in above if DATE not in kinds_under(kinds[at], profile, DATE)]
    scores: dict[int, float] = {}
    for at in above:
        cells = padded(rows[at], len(profile))
        named = {cells[c] for c in used if cells[c]}
        filled = sum(bool(cells[c]) for c in used)
        if TEXT not in kinds[at] or (filled < 2 <= len(used) and cells[used[0]]):
            continue  # a title
        timed = any(
            words.TIME.search(words.plain(cell))
            for cell, kind in zip(cells, profile, strict=True)
            if kind in DATE + CLOCK
        )
        if (at not in above[-_HEADER_ROWS:] and not timed) or 4 * filled < len(used):
            continue
        scores[at] = (
            (filled + len(named)) / 2
            + 2 * timed
            - 0.4 * kinds[at].count(NUMBER)
            - 0.2 * len(kinds[at][len(profile) :].replace(EMPTY, ""))
            - 2 * cells[used[0]].endswith((":", "："))
            - (len(used) if is_unit_row(cells, profile) else 0)
        )
    return max(reversed(scores), key=scores.__getitem__, default=None)


def _is_numbered_header(kinds: list[str], profile: str, start: int) -> bool:
    """Whether the row is a header with numbers for the points' names, as in "Day,1,2,3"."""
    return DATE not in profile and kinds_under(kinds[start], profile, NUMBER).startswith(TEXT)


def _decimal(cells: list[str]) -> str | None:
    numbers = filter(None, map(split_number, set(cells)))
    marks = Counter(filter(None, (decimal_mark(number) for number, _ in numbers)))
    return max(".,", key=marks.__getitem__) if marks else None
