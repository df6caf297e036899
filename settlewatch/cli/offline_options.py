"""What the offline commands share."""

from pathlib import Path
from typing import Annotated

import typer
lazy import pandas as pd

from settlewatch.cli.common import note
from settlewatch.domain.errors import InputError
lazy from settlewatch.offline.figures import check_plot_path
lazy from settlewatch.offline.saved import check_writable
lazy from settlewatch.recorded.tables.loading import read_table

SheetOption = Annotated[str | None, typer.Option(help="The sheet of a workbook.")]
PlotOption = Annotated[Path | None, typer.Option(help="Write a picture: .png, .svg or .pdf.")]
SeedOption = Annotated[int, typer.Option(min=0, max=2**31 - 1000, help="Seed of random choices.")]
GroupOption = Annotated[
    str | None, typer.Option(help="A column whose rows belong together, and share a fold.")
]


def open_table(path: Path, sheet: str | None = None, plot: Path | None = None) -> pd.DataFrame:
    """Read a table, having first checked that the picture can be written."""
    check_plot_path(plot)
    table = read_table(path, sheet)
    for remark in table.attrs["notes"]:
        note(f"{path}: {remark}")
    return table


def check_output(path: Path, *sources: Path) -> None:
    check_writable(path)
    if path.resolve() in [source.resolve() for source in sources]:
        raise InputError(f"{path}: this would overwrite the input. Name another file.")


def split_names(text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]


def cell(value: float | None, form: str = ".3f") -> str:
    return "-" if value is None or value != value else format(value, form)
