"""settlewatch backtest FILE"""

from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from click import IntRange, command, option

from settlewatch.cli.shared import series_input
from settlewatch.cli.shared.options import json_option
from settlewatch.cli.shared.output import note, print_json, print_table
from settlewatch.cli.shared.series_input import Chosen, check_plot, parse_days, read_chosen
from settlewatch.domain.errors import InputError
lazy from settlewatch.forecast.series.backtest import (
    LEAST_READINGS,
    Score,
    Trials,
    backtest_models,
    overall,
    score,
)
lazy from settlewatch.forecast.series.prediction import MODELS, check_model
lazy from settlewatch.views.forecast_plots import Panel, draw_backtests

type Results = dict[str, dict[str, Trials]]  # by model, then by horizon


class Scored(NamedTuple):
    model: str
    horizon: str
    score: Score

    @property
    def document(self) -> dict[str, Any]:
        return {"model": self.model, "horizon": self.horizon, **asdict(self.score)}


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
        if enough and (trials := backtest_models(one.history, models, ahead, origins))[models[0]]:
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


def _scores(one: Chosen, results: Results) -> list[Scored]:
    return [
        Scored(model, horizon, score(one.history, trials))
        for model, by_horizon in results.items()
        for horizon, trials in by_horizon.items()
    ]


def _report(results: list[tuple[Chosen, Results]], as_json: bool) -> None:
    scored = [(one, _scores(one, by_model)) for one, by_model in results]
    models, everything = list(results[0][1]), [*own for _, own in scored]
    if as_json:
        series = [
            {"name": one.name, "unit": one.unit, "scores": [each.document for each in own]}
            for one, own in scored
        ]
        totals = [(model, *_overall(model, everything)) for model in models]
        keys = "model", "ratio", "inside_share"
        print_json({"series": series, "overall": [dict(zip(keys, t, strict=True)) for t in totals]})
        return
    for one, own in scored:
        counts = {each.horizon: each.score.count for each in own}
        rows = [
            (
                model,
                *(f"{s.error:.3g} ({_ratio(s.ratio)})" for m, _, s in own if m == model),
                *_cells(model, own),
            )
            for model in models
        ]
        header = [f"{horizon} (n={count})" for horizon, count in counts.items()]
        print_table(("Model", *header, "Ratio", "Inside 90 %"), rows, one.title)
        print()
    if len(scored) > 1:
        rows = [(model, *_cells(model, everything)) for model in models]
        print_table(("Model", "Ratio", "Inside 90 %"), rows, "All series")
        print()
    print(
        "Mean absolute error, and its ratio to that of repeating the last value: under 1 is skill."
    )


def _overall(model: str, scores: list[Scored]) -> tuple[float | None, float]:
    return overall([each.score for each in scores if each.model == model])


def _ratio(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:.2f}"


def _cells(model: str, scores: list[Scored]) -> tuple[str, str]:
    ratio, inside_share = _overall(model, scores)
    return _ratio(ratio), f"{100 * inside_share:.0f} %"
