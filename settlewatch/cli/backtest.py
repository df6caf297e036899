"""settlewatch backtest FILE"""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import Any

from click import IntRange, command, option

from settlewatch.cli.shared import series_input
from settlewatch.cli.shared.options import json_option
from settlewatch.cli.shared.output import note, print_json, print_table
from settlewatch.cli.shared.series_input import Chosen, check_plot, parse_days, read_chosen
from settlewatch.domain.errors import InputError
lazy from settlewatch.forecast.series.backtest import (
    LEAST_READINGS,
    Trials,
    backtest,
    days_ahead,
    score,
    spread_origins,
    usual_horizons,
)
lazy from settlewatch.forecast.series.prediction import MODELS, check_model, look_ahead
lazy from settlewatch.views.forecast_plots import Panel, draw_backtests

type Results = dict[str, dict[str, Trials]]  # by model, then by horizon


@command()
@option("--days", metavar="LIST", help="Days ahead.  [default: to suit the series]")
@option("--model", metavar="NAME", multiple=True, help="Only this model; may be repeated.")
@option("--origins", type=IntRange(1), default=40, help="How many times to forecast from.")
@series_input.plot_option
@json_option
@series_input.series_options
def app(
    file: Path,
    days: str | None,
    model: tuple[str, ...],
    origins: int,
    plot: Path | None,
    as_json: bool,
    **reading: Any,
) -> None:
    """Forecast from past readings, and score each model against what happened next."""
    models, ahead = list(model or MODELS), parse_days(days)
    for name in models:
        check_model(name)
    chosen = read_chosen(file, **reading)
    check_plot(plot, len(chosen))
    results = []
    for one in chosen:
        enough = len(one.history.day) >= LEAST_READINGS
        if enough and (trials := _run(one, models, ahead, origins))[models[0]]:
            results.append((one, trials))
        else:
            note(f"Left out {one.name!r}, which has no readings to score at these horizons.")
    if not results:
        raise InputError(
            f"{file}: nothing could be scored. A series needs {LEAST_READINGS} readings, and "
            "--days must fit its interval and length."
        )
    _report(results, as_json)
    if plot:
        panels = [(Panel(c.title, c.last_ms, c.zone, c.history), r) for c, r in results]
        draw_backtests(panels, plot)
        note(f"Wrote {plot}")


def _run(one: Chosen, models: list[str], days: list[float], count: int) -> Results:
    horizons = [days_ahead(day) for day in days] or usual_horizons(one.history)
    origins = spread_origins(len(one.history.day), count)
    return {
        model: backtest(one.history, partial(look_ahead, model=model), horizons, origins)
        for model in models
    }


def _scores(one: Chosen, results: Results) -> list[dict[str, Any]]:
    return [
        {"model": model, "horizon": horizon, **asdict(score(one.history, trials))}
        for model, by_horizon in results.items()
        for horizon, trials in by_horizon.items()
    ]


def _overall(model: str, scores: list[dict[str, Any]]) -> dict[str, Any]:
    own = [score for score in scores if score["model"] == model]
    ratios = [max(score["ratio"], 1e-9) for score in own if score["ratio"] is not None]
    return {
        "model": model,
        "ratio": geometric_mean(ratios) if ratios else None,
        "inside_share": fmean(score["inside_share"] for score in own),
    }


def _report(results: list[tuple[Chosen, Results]], as_json: bool) -> None:
    scored = [(one, _scores(one, by_model)) for one, by_model in results]
    models = list(results[0][1])
    overall = [_overall(model, [s for _, own in scored for s in own]) for model in models]
    if as_json:
        series = [{"name": one.name, "unit": one.unit, "scores": own} for one, own in scored]
        print_json({"series": series, "overall": overall})
        return
    for one, own in scored:
        counts = {score["horizon"]: score["count"] for score in own}
        rows = [
            (
                model,
                *(f"{s['error']:.3g} ({_ratio(s)})" for s in own if s["model"] == model),
                *_cells(_overall(model, own)),
            )
            for model in models
        ]
        header = [f"{horizon} (n={count})" for horizon, count in counts.items()]
        print_table(("Model", *header, "Ratio", "Inside 90 %"), rows, one.title)
        print()
    if len(scored) > 1:
        rows = [(entry["model"], *_cells(entry)) for entry in overall]
        print_table(("Model", "Ratio", "Inside 90 %"), rows, "All series")
        print()
    print(
        "Mean absolute error, and its ratio to that of repeating the last value: under 1 is skill."
    )


def _ratio(score: dict[str, Any]) -> str:
    return "-" if score["ratio"] is None else f"{score['ratio']:.2f}"


def _cells(overall: dict[str, Any]) -> tuple[str, str]:
    return _ratio(overall), f"{100 * overall['inside_share']:.0f} %"
