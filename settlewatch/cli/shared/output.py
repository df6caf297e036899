"""Print results as JSON or tables, and remarks on standard error."""

import sys
from collections.abc import Iterable, Sequence

lazy import msgspec
lazy from rich import box
lazy from rich.console import Console
lazy from rich.table import Column, Table
lazy from rich.text import Text

lazy from settlewatch.config.site import Site
lazy from settlewatch.domain.times import iso


def print_json(document: object) -> None:
    """Structs, dataclasses and plain values; NaN becomes null."""
    print(msgspec.json.encode(document).decode())


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], title: str = "") -> None:
    """Cells are shown as text, never as markup, and are not cut short in a pipe."""
    columns = [Column(Text(name), overflow="fold") for name in header]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*map(Text, row))
    if title:
        print(title)
    Console(width=None if sys.stdout.isatty() else 160).print(table)


def note(message: str) -> None:
    """Progress and remarks go to standard error."""
    print(message, file=sys.stderr)


def printable(text: str) -> str:
    """People's words must not steer the terminal."""
    return "".join(c if c.isprintable() else " " for c in text)


def when(site: Site, time_ms: int | None) -> str:
    """Return the time in the site's zone, to the second."""
    return "never" if time_ms is None else iso(time_ms - time_ms % 1000, site.zone)
