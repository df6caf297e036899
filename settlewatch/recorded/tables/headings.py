"""Names and units from a header of one or several rows."""

import re
from collections.abc import Sequence

from settlewatch.recorded.cells.kinds import (
    DATE,
    MISSING,
    NUMBER,
    TEXT,
    VALUES,
    kind_of,
    kinds_under,
    padded,
)
from settlewatch.recorded.cells.units import is_unit, split_unit


def is_unit_row(cells: Sequence[str], profile: str) -> bool:
    filled = [c for c, kind in zip(cells, profile, strict=True) if c and kind in NUMBER + MISSING]
    known = sum(is_unit(cell) or cell[0] in "([（" for cell in filled)
    return (known > 0 and 2 * known >= len(filled)) or cells[0] == "TS"


def headings(
    rows: list[list[str]], profile: str, header: int, start: int
) -> tuple[list[tuple[str, ...]], list[str | None], int]:
    """Each column's headings and unit, and the row at which the data begins."""
    width = len(profile)
    names = padded(rows[header], width)
    if re.match(r"#\D", names[0]):
        names[0] = names[0][1:].strip()  # a header written as a comment
    layers, units, end = [names], [""] * width, header + 1
    for at in range(header + 1, start):
        cells = padded(rows[at], width)
        kinds = "".join(map(kind_of, cells))
        if DATE in kinds_under(kinds, profile, DATE) or NUMBER in kinds:
            break
        if not any(units) and is_unit_row(cells, profile):
            units = [re.sub(r"^[(\[（](.*)[)\]）]$", r"\1", cell) for cell in cells]
        elif not any(units) and _lacks_names(layers, profile) and TEXT in kinds:
            layers.append(cells)
        elif not any(units) and TEXT in kinds_under(kinds, profile, NUMBER):
            break  # perhaps data: it is judged, and counted, with the rest
        end = at + 1
    if len(layers) == 1 and header and _lacks_names(layers, profile):
        above = padded(rows[header - 1], width)
        if any(above[1:]):
            layers.insert(0, above)
    if len(layers) == 1 and header and not any(units):
        return _stack(layers), _group_units(padded(rows[header - 1], width), names), end
    return _stack(layers), [unit if unit.strip("-") else None for unit in units], end


def _group_units(above: list[str], names: list[str]) -> list[str | None]:
    """The unit of a heading such as "Settlement (m)" that stands over several points."""
    return [
        split_unit(parts[0])[1] if any(above[1:]) and parts and not split_unit(name)[1] else None
        for name, parts in zip(names, _stack([above, names]), strict=True)
    ]


def _lacks_names(layers: list[list[str]], profile: str) -> bool:
    names = [
        p for p, kind in zip(zip(*layers, strict=True), profile, strict=True) if kind in VALUES
    ]
    return len(set(names)) < len(names) or not all(map(any, names))


def _stack(layers: list[list[str]]) -> list[tuple[str, ...]]:
    """A heading in an upper row also covers the empty cells to its right."""
    filled = [list(layer) for layer in layers]
    for layer, below in zip(filled, layers[1:], strict=False):
        for at in range(1, len(layer)):
            if not layer[at] and below[at] and below[at - 1]:
                layer[at] = layer[at - 1]
    return [
        tuple(dict.fromkeys(" ".join(part.split()) for part in column if part))
        for column in zip(*filled, strict=True)
    ]
