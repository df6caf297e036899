"""Joined downloads, which repeat the header, perhaps with other columns."""

from collections import Counter
from itertools import zip_longest

import numpy as np
import pandas as pd

from settlewatch.domain.errors import InputError
from settlewatch.recorded.cells import words
from settlewatch.recorded.cells.kinds import DATE, NUMBER, TEXT, kind_of
from settlewatch.recorded.cells.units import is_unit
from settlewatch.recorded.cells.words import plain
from settlewatch.recorded.tables import body
from settlewatch.recorded.tables.columns import Table


def join_sections(table: Table, header: list[str]) -> None:
    """Drop the repeated headers, and align the columns below each by name."""
    frame = table.frame
    anchors = [at for at in table.of_kind(DATE) + table.of_kind(NUMBER) if header[at]]
    if not anchors or frame[anchors[0]].dtype.kind in "fiu":
        return
    names = [header[anchors[0]]] + [name for name in header if words.TIME.search(plain(name))]
    repeats = np.flatnonzero(body.is_one_of(frame[anchors[0]], names))
    if not len(repeats):
        return
    frame = frame.astype({at: object for at in frame if frame[at].dtype.kind == "S"})
    sections = [frame.iloc[: repeats[0]]]
    for start, end in zip(repeats, [*repeats[1:], len(frame)], strict=True):
        cells = list(map(words.text_of, frame.iloc[start]))
        section = frame.iloc[start + 1 : end]
        if any(cell and cell != own for cell, own in zip_longest(cells, header)):
            section = _aligned(table, header, cells, section)
        sections.append(section)
    body.note_dropped(table.notes, frame.index[repeats], "with the header again")
    width = max(len(table.names), frame.columns.size)
    table.frame = pd.concat(sections).reindex(columns=range(width))


def _aligned(
    table: Table, header: list[str], cells: list[str], section: pd.DataFrame
) -> pd.DataFrame:
    named = [at for at, cell in enumerate(cells) if cell]
    if len({cells[at] for at in named}) < len(named) or any(len(p) > 1 for p in table.parts):
        raise InputError(
            f"{table.place}, row {section.index.min() - 1}: another table begins here. "
            "Save each table in a file or sheet of its own."
        )
    for at in named:
        if cells[at] not in header:
            kinds = Counter(kind_of(words.text_of(cell)) for cell in section[at].iloc[:50])
            header.append(cells[at])
            table.names.append(cells[at])
            table.parts.append((cells[at],))
            table.kinds.append(TEXT if kinds[TEXT] > kinds[NUMBER] else NUMBER)
            first = words.text_of(section[at].iloc[0]) if len(section) else ""
            table.units.append(first if is_unit(first) else None)
    return section[named].astype(object).set_axis([header.index(cells[at]) for at in named], axis=1)
