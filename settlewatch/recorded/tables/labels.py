"""Long tables: the columns that say whose reading a row holds."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from settlewatch.domain.arrays import Indices
from settlewatch.recorded.cells import words
from settlewatch.recorded.cells.groups import refine, rows_of_each
from settlewatch.recorded.cells.kinds import NUMBER, TEXT
from settlewatch.recorded.cells.words import listed, plain
from settlewatch.recorded.tables.columns import Table

MAX_SERIES = 100_000


@dataclass(frozen=True)
class Group:
    rows: Indices | slice  # in file order
    labels: tuple[str, ...]  # the cells of every label column
    name: str  # those that tell it from the other groups
    unit: str | None
    quantity: str = ""


def split_rows(table: Table, group: Indices) -> list[Indices]:
    check_count(table, int(group.max()) + 1)
    return rows_of_each(group)


def check_count(table: Table, series: int) -> None:
    if series > MAX_SERIES:
        raise table.error(
            f"the table would give more than {MAX_SERIES:,} series. "
            "Name the columns that tell its points apart with --by, or split the file."
        )


def find_groups(
    table: Table, time_ms: NDArray[np.int64], taken: Collection[int], by: tuple[str, ...]
) -> tuple[list[Group], list[int]]:
    """The groups of rows, and the columns that label them."""
    keys = [table.find(name, "--by") for name in by] or _label_columns(table, time_ms, taken)
    unit_columns = [
        at for at in table.of_kind(TEXT) if plain(table.names[at]) in ("unit", "units", "单位")
    ]
    columns = {at: table.texts(at) for at in keys + unit_columns[:1]}
    if not columns:
        return [Group(slice(None), (), "", None)], []
    group, naming = np.zeros(len(time_ms), np.intp), []
    for at in sorted(columns, key=lambda at: (at in unit_columns, not _is_named(table, at))):
        finer = refine(group, columns[at][0])
        if finer.max() > group.max() or plain(table.names[at]) in ("series", "point", "field"):
            naming.append(at)
        group = finer
    naming = naming or [at for at in keys if _is_named(table, at)][:1]
    quantities = [at for at in keys if words.QUANTITY.fullmatch(plain(table.names[at]))]
    # The quantity reads best after the place.
    naming.sort(key=lambda at: (at in quantities, at))
    groups = []
    for rows in split_rows(table, group):
        cells = {at: names[codes[rows[0]]] for at, (codes, names) in columns.items()}
        groups.append(
            Group(
                rows,
                tuple(cells[at] for at in keys),
                " ".join(cells[at] for at in naming if cells[at]),
                cells[unit_columns[0]] or None if unit_columns else None,
                cells[quantities[0]] if quantities else "",
            )
        )
    return groups, keys


def _is_named(table: Table, column: int) -> bool:
    return bool(words.LABEL.fullmatch(plain(table.names[column])))


def _label_columns(table: Table, time_ms: NDArray[np.int64], taken: Collection[int]) -> list[int]:
    """Return the columns named as labels or like ids, and any that part rows of the same time."""
    text = [at for at in table.of_kind(TEXT) if at not in taken]
    flags = [at for at in text if re.search("quality|flag|qc|status|状态", plain(table.names[at]))]
    text = [at for at in text if not words.REMARK.search(plain(table.names[at]))]
    is_influx = "_time" in table.names and any(line.startswith("#") for line in table.preamble)
    keys = [at for at in text if is_influx or _is_named(table, at) or _looks_like_ids(table, at)]
    numbered = [at for at in table.of_kind(NUMBER) if at not in taken and _may_be_ids(table, at)]
    others = [at for at in text if at not in keys]
    if others or numbered:
        moment = pd.factorize(time_ms)[0]
        for at in keys:
            moment = refine(moment, table.texts(at)[0])
        for at in others + numbered:
            repeats = len(moment) - 1 - moment.max()
            if repeats < 0.2 * len(moment):
                break
            codes, names = table.texts(at)
            finer = refine(moment, codes)
            if finer.max() - moment.max() >= 0.3 * repeats and 2 * len(names) <= len(codes):
                keys.append(at)
                moment = finer
    if unused := [
        table.names[at] for at in others + flags if at not in keys and len(table.texts(at)[1]) > 1
    ]:
        table.notes.append(
            f"The text in {listed(unused)} is not used. If it names series, give --by."
        )
    return sorted(keys)


def _looks_like_ids(table: Table, column: int) -> bool:
    _, names = table.texts(column)
    if len(names) == 1:
        return bool(names[0])
    coded = all(re.fullmatch(r"\S*\d\S*|\S+ \d+", name) for name in names[:1000])
    return coded and 2 * len(names) <= len(table.frame)


def _may_be_ids(table: Table, column: int) -> bool:
    """Whether a column has whole numbers, and is left of some readings or named for ids."""
    name = plain(table.names[column])
    if name == "table" or words.VALUE.fullmatch(name) or len(table.of_kind(NUMBER)) < 2:
        return False
    placed = column < table.of_kind(NUMBER)[-1] or name == "id" or _is_named(table, column)
    head = table.frame[column].iloc[:200].tolist()
    return placed and all(re.fullmatch(r"(?:\d+(?:\.0)?)?", words.text_of(cell)) for cell in head)
