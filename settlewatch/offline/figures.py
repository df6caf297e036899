"""What the offline modules' plots have in common."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

lazy from matplotlib import rc_context
lazy from matplotlib.figure import Figure
lazy from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from settlewatch.domain.errors import InputError
from settlewatch.offline.saved import check_writable

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, RED, GREEN, GREY = "#0072B2", "#E69F00", "#D55E00", "#009E73", "#777777"

_STYLE: Any = {
    "text.parse_math": False,  # A user's column may be called "$ cost $".
    "axes.formatter.use_mathtext": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
    "legend.frameon": False,
}


def check_plot_path(path: Path | None) -> None:
    check_writable(path)
    if path is not None and path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{path}: a picture's name must end in .png, .svg or .pdf.")


@contextmanager
def saved_figure(path: Path, width_in: float, height_in: float) -> Iterator[Any]:
    """A figure that is saved when the block ends."""
    check_plot_path(path)
    with rc_context(_STYLE):
        figure = Figure(figsize=(width_in, height_in), layout="constrained")
        yield figure
        figure.savefig(path, dpi=130)


def plain_log_ticks(axis: Any) -> None:
    """Label a logarithmic axis 0.2, 0.5, 1 and so on, rather than in powers of ten."""
    axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axis.set_minor_formatter(NullFormatter())
