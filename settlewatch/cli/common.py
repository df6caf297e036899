"""What the commands share: their set-up, usual arguments and ways of printing."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer
lazy import msgspec
lazy from rich import box
lazy from rich.console import Console
lazy from rich.table import Column, Table
lazy from rich.text import Text

SiteArgument = Annotated[Path, typer.Argument(metavar="SITE", help="The site file, or its folder.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]


def new_app(help: str | None = None) -> typer.Typer:
    """Plain help and tracebacks: Rich's are slow to load, and its tracebacks can show secrets."""
    return typer.Typer(
        help=help,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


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
