"""What `forecast` and `backtest` share: reading the series, and checking their options."""

import math
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path
from typing import Any

from click import argument, option

from settlewatch.cli.shared.options import PATH, combined
from settlewatch.cli.shared.output import note
from settlewatch.cli.shared.reading import read_options, reading_options
from settlewatch.domain.errors import InputError
from settlewatch.domain.times import DAY_MS, iso, parse_time
lazy from settlewatch.forecast.series.history import History, read_history
lazy from settlewatch.recorded.picking import measured, pick
lazy from settlewatch.recorded.series import read_series

# `read_chosen` takes these.
series_options = combined(
    argument("file", type=PATH, help="A recorded file, as `inspect` reads it."),
    option("--series", metavar="NAME", multiple=True, help="Only this series; may be repeated."),
    option("--until", metavar="TIME", help="Leave out later readings."),
    reading_options,
)
plot_option = option("--plot", type=PATH, help="Draw to a .png, .svg or .pdf file.")

MOST_DAYS = 36_500
_MOST_PLOTTED = 24


@dataclass(frozen=True)
class Chosen:
    name: str
    unit: str | None
    zone: tzinfo
    last_ms: int
    history: History

    def time(self, days_after_last: float) -> str:
        return iso(self.last_ms + round(days_after_last * DAY_MS), self.zone)

    def show(self, number: float) -> str:
        """With enough decimals to tell a thousandth of the series' range."""
        size = float(self.history.value.max() - self.history.value.min()) or 1.0
        return f"{number:z.{min(max(3 - math.floor(math.log10(size)), 0), 12)}f}"

    @property
    def title(self) -> str:
        return (
            self.name if not self.unit or self.unit in self.name else f"{self.name} ({self.unit})"
        )


def read_chosen(
    file: Path, series: tuple[str, ...], until: str | None, **reading: Any
) -> list[Chosen]:
    """The named series, or else all that are neither temperatures nor counters."""
    recorded = read_series(file, read_options(**reading))
    for remark in recorded.notes:
        note(remark)
    until_ms = parse_time(until, recorded.zone) if until else math.inf
    chosen = []
    for name in dict.fromkeys(series or [one.name for one in measured(recorded)]):
        one = pick(recorded, name)
        kept = one.time_ms <= until_ms
        if not kept.any():
            note(f"Left out {one.name!r}, which starts after --until.")
            continue
        temperature_c = None if one.temperature_c is None else one.temperature_c[kept]
        times = one.time_ms[kept].astype("datetime64[ms]")
        history, _ = read_history(times, one.value[kept], temperature_c)
        chosen.append(Chosen(one.name, one.unit, one.zone, int(one.time_ms[kept][-1]), history))
    if not chosen:
        raise InputError(f"{file}: there are no readings up to {until}. Give a later --until.")
    return chosen


def parse_days(text: str | None) -> list[float]:
    try:
        days = sorted({float(part) for part in text.split(",")}) if text else []
    except ValueError:
        days = [math.nan]
    if not all(0 < day <= MOST_DAYS for day in days):
        raise InputError(
            f"--days {text!r} cannot be used. Give numbers above 0 and up to {MOST_DAYS}, "
            "as in 1,7,30."
        )
    return days


def check_plot(path: Path | None, series: int) -> None:
    if path is None:
        return
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"--plot {path}: end the name in .png, .svg or .pdf.")
    if not path.parent.is_dir():
        raise InputError(f"--plot {path}: there is no folder {path.parent}. Create it first.")
    if series > _MOST_PLOTTED:
        raise InputError(
            f"--plot draws up to {_MOST_PLOTTED} series, and there are {series}. "
            "Choose some with --series."
        )
