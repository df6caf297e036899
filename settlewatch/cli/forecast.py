"""settlewatch forecast FILE"""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

from click import command, option

from settlewatch.cli.shared import series_input
from settlewatch.cli.shared.options import json_option
from settlewatch.cli.shared.output import note, print_json, print_table
from settlewatch.cli.shared.series_input import Chosen, check_plot, parse_days, read_chosen
from settlewatch.domain.errors import InputError
lazy from settlewatch.forecast.limits.arrival import Arrival
lazy from settlewatch.forecast.series.prediction import check_model
lazy from settlewatch.forecast.series_outlook import SeriesOutlook, series_outlook
lazy from settlewatch.views.forecast_plots import Panel, draw_forecasts


@command()
@option("--days", metavar="LIST", help="Days ahead.  [default: 1,3,7,30]")
@option(
    "--limit",
    metavar="VALUE",
    multiple=True,
    type=float,
    help="Give the days until this value; may be repeated.",
)
@option(
    "--model",
    metavar="NAME",
    default="auto",
    help="auto, bls, lstm, last-value, straight-line or damped-trend.",
)
@series_input.plot_option
@json_option
@series_input.series_options
def app(
    days: str | None,
    limit: tuple[float, ...],
    model: str,
    plot: Path | None,
    as_json: bool,
    **reading: Any,
) -> None:
    """Forecast each series of a recorded file, with a 90 % interval."""
    check_model(model)
    ahead, limits = parse_days(days), list(limit)
    if not all(map(math.isfinite, limits)):
        raise InputError("--limit must be a finite number, in the series' own unit.")
    chosen = read_chosen(**reading)
    check_plot(plot, len(chosen))
    results = [(one, series_outlook(one.history, model, ahead, limits)) for one in chosen]
    if as_json:
        print_json({"series": [_document(*result) for result in results]})
    else:
        for result in results:
            _print(*result)
    if plot:
        panels = [(Panel(c.title, c.last_ms, c.zone, c.history), p) for c, p in results]
        draw_forecasts(panels, plot)
        note(f"Wrote {plot}")


def _document(one: Chosen, ahead: SeriesOutlook) -> dict[str, object]:
    steps = ahead.steps
    return {
        "name": one.name,
        "unit": one.unit,
        "count": len(one.history.day),
        "last": {"time": one.time(0), "value": float(one.history.value[-1])},
        "model": steps.model,
        "forecast": [
            {
                "days": days,
                "time": one.time(days),
                "median": float(steps.median[at]),
                "lower": float(steps.lower[at]),
                "upper": float(steps.upper[at]),
                "weights": {name: round(float(w[at]), 3) for name, w in steps.weights.items()},
            }
            for at, days in enumerate(ahead.days.tolist())
        ],
        "limits": [{"value": value, **asdict(when)} for value, when in ahead.arrivals.items()],
        "final": ahead.final,
        "inverse_velocity_days": ahead.inverse_velocity_days,
    }


def _print(one: Chosen, ahead: SeriesOutlook) -> None:
    steps, last = ahead.steps, one.history.value[-1]
    rows = [
        (f"{days:g}", one.time(days), *map(one.show, (median, median - last, lower, upper)))
        for days, median, lower, upper in zip(
            ahead.days, steps.median, steps.lower, steps.upper, strict=True
        )
    ]
    print_table(
        ("Days", "Time", "Forecast", "Change", "90 % from", "to"),
        rows,
        f"{one.title}: {one.show(last)} at {one.time(0)}, "
        f"reading {len(one.history.day):,}; model {steps.model}",
    )
    for value, when in ahead.arrivals.items():
        print(f"Limit {value:g}: {_arrival_text(when)}")
    finals = [f"{one.show(value)} ({method.capitalize()})" for method, value in ahead.final.items()]
    if finals:
        print(f"Final value, if the load stays as it is: {', '.join(finals)}")
    else:
        print("Final value: not applicable; it needs a movement that is well along and slowing.")
    if ahead.inverse_velocity_days is not None:
        print(
            f"Speeding up: the inverse velocity reaches zero in {ahead.inverse_velocity_days:.1f} "
            "days. That is a sign of acceleration, not a date of collapse."
        )
    print()


def _arrival_text(when: Arrival) -> str:
    if when.days == 0:
        return "already reached."
    if when.earliest_days is None:
        return "not within a year."
    if when.days is None:
        return f"not expected within a year; at the earliest in {when.earliest_days:.1f} days."
    latest = "over a year" if when.latest_days is None else f"{when.latest_days:.1f}"
    alarm = " The service would raise a forecast alarm." if when.confident else ""
    return f"in {when.days:.1f} days (from {when.earliest_days:.1f} to {latest}).{alarm}"
