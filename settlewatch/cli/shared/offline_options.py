"""What the offline commands share."""

from pathlib import Path

from click import IntRange, option
lazy import pandas as pd

from settlewatch.cli.shared.options import PATH
from settlewatch.cli.shared.output import note
from settlewatch.domain.errors import InputError
lazy from settlewatch.offline.figures import check_plot_path
lazy from settlewatch.offline.saved import check_writable
lazy from settlewatch.recorded.tables.loading import read_table

sheet_option = option("--sheet", help="The sheet of a workbook.")
plot_option = option("--plot", type=PATH, help="Write a picture: .png, .svg or .pdf.")
seed_option = option(
    "--seed", type=IntRange(0, 2**31 - 1000), default=0, help="Seed of random choices."
)
group_option = option("--group", help="A column whose rows belong together, and share a fold.")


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
