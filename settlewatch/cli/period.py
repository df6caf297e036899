"""`settlewatch period`: a building's natural period."""

from pathlib import Path
from typing import Any

from click import FloatRange, IntRange, argument, option
lazy import pandas as pd

from settlewatch.cli.shared import offline_options as offline
from settlewatch.cli.shared.offline_options import cell, check_output, open_table, split_names
from settlewatch.cli.shared.options import PATH, OrderedGroup, combined, json_option
from settlewatch.cli.shared.output import note, print_json, print_table
from settlewatch.domain.errors import InputError
lazy from settlewatch.offline import period
lazy from settlewatch.offline.period import code_periods, plots, read_records
lazy from settlewatch.offline.period.ambient import read_ambient
lazy from settlewatch.offline.period.codes import CodePeriod
lazy from settlewatch.offline.period.comparison import (
    Comparison,
    against_earlier,
    against_prediction,
)
lazy from settlewatch.offline.period.model import Prediction, suspect_repeats, with_settings
lazy from settlewatch.offline.period.modes import Identified, Mode, cautions, identify
lazy from settlewatch.offline.period.stack import Records, Settings
lazy from settlewatch.offline.tables import naming

app = OrderedGroup(help="Predict, train on or identify a building's natural period.")

# `_read_training` takes these.
training_options = combined(
    argument("file", type=PATH, help="A table of buildings and their periods."),
    option("--target", default="period_s", help="The column of periods, in seconds."),
    option("--features", help="Columns, with commas. Default: all but ids and other periods."),
    offline.group_option,
    option(
        "--budget-s", type=FloatRange(0), default=60, help="Seconds allowed for fitting one model."
    ),
    option(
        "--per-family",
        type=IntRange(0, 100),
        default=2,
        help="Random networks, XGBoost and LightGBM models, each.",
    ),
    option(
        "--plain-median", is_flag=True, help="Fill blanks with the median alone, as the paper does."
    ),
    offline.seed_option,
    offline.sheet_option,
)
folds_option = option("--folds", type=IntRange(2, 50), default=5)
prediction_options = combined(
    option("--model", type=PATH, help="A model from `period train`."),
    option("--set", "values", metavar="NAME=VALUE", multiple=True, help="A feature, for --model."),
    option("--height-m", type=float, help="For the code formulas."),
    option(
        "--system",
        default="other",
        help="rc-frame, rc-frame-wall, rc-wall, steel-frame, steel-ebf, masonry, other.",
    ),
    option("--width-m", type=float, help="Along the sway, for GB 50009."),
    offline.sheet_option,
    offline.plot_option,
)
_UNCHECKED = "The coefficients come from secondary sources; check the standard before design."


@app.command()
@argument("file", required=False, type=PATH, help="A table of buildings, for --model.")
@prediction_options
@json_option
def predict(
    file: Path | None,
    model: Path | None,
    values: tuple[str, ...],
    sheet: str | None,
    plot: Path | None,
    as_json: bool,
    **building: Any,
) -> None:
    """Predict by code formulas (--height-m), or by a trained model (--model)."""
    if bool(model) != bool(file or values) or (not model and building["height_m"] is None):
        raise InputError("Give --height-m for the code formulas, or --model with FILE or --set.")
    codes = _by_codes(**building)
    table = open_table(file, sheet, plot) if file else None
    predictions = _by_model(model, values, table, file) if model else []
    if plot:
        plots.plot_predictions(predictions, plot) if predictions else plots.plot_codes(codes, plot)
    if codes:
        note(_UNCHECKED)
    if as_json:
        print_json({"buildings": predictions, "codes": codes})
        return
    if predictions:
        _print_predictions(predictions)
    if codes:
        rows = ((each.source, cell(each.period_s), each.remark) for each in codes)
        print_table(("Source", "Period (s)", "Formula or scope"), rows)


@app.command()
@training_options
@option("--out", type=PATH, default="period-model.json", help="The model to write.")
@json_option
def train(file: Path, out: Path, as_json: bool, **training: Any) -> None:
    """Fit a stack of models to a table of periods. It needs no tuning."""
    check_output(out, file)
    records, settings = _read_training(file, None, **training)
    with naming(file):
        model = period.train(records, settings)
    period.save(model, out)
    _note_budget(model.cut_short)
    if as_json:
        names = records.buildings.names
        print_json(
            {"model": str(out), "count": model.count, "features": names, "trials": model.trials}
        )
        return
    rows = ((each.name, f"{each.mape_percent:.1f}", f"{each.weight:.2f}") for each in model.trials)
    print_table(("Candidate", "Held-out MAPE (%)", "Weight"), rows)
    print(f"\nWrote {out}, fitted to {model.count} periods. `period evaluate` scores the blend.")


@app.command()
@training_options
@folds_option
@offline.plot_option
@json_option
def evaluate(file: Path, folds: int, plot: Path | None, as_json: bool, **training: Any) -> None:
    """Cross-validate the model that `train` would fit, beside simple baselines."""
    records, settings = _read_training(file, plot, **training)
    with naming(file):
        result = period.evaluate(records, settings, folds=folds, progress=_note_fold)
    _note_budget(result.cut_short)
    if plot:
        plots.plot_evaluation(result, plot)
    if as_json:
        print_json(result)
        return
    rows = (
        (name, f"{each.mape_percent:.1f}", cell(each.rmse_s), cell(each.mae_s), cell(each.r2))
        for name, each in {"stack": result, **result.baselines}.items()
    )
    kind = "grouped" if training["group"] else "random"
    title = f"{result.count} periods in {result.folds} {kind} folds"
    print_table(("Model", "MAPE (%)", "RMSE (s)", "MAE (s)", "R2"), rows, title)
    print(f"\nThe 90 % intervals held {result.coverage_percent:.0f} % of the periods.")


@app.command()
@training_options
@option("--shuffles", type=IntRange(1, 200), default=20, help="Of each feature.")
@folds_option
@offline.plot_option
@json_option
def importance(
    file: Path, shuffles: int, folds: int, plot: Path | None, as_json: bool, **training: Any
) -> None:
    """Rank the features by how much shuffling each one worsens held-out predictions."""
    records, settings = _read_training(file, plot, **training)
    with naming(file):
        found = period.importance(
            records, settings, folds=folds, shuffles=shuffles, progress=_note_fold
        )
    if plot:
        plots.plot_importance(found, plot)
    if as_json:
        print_json({"features": found})
        return
    rows = (
        (
            each.feature,
            f"{each.mape_rise_percent:.2f}",
            f"{each.rmse_rise_s:.4f}",
            f"{each.p_value:.2g}",
        )
        for each in found
    )
    print_table(("Feature", "Rise of MAPE (points)", "Rise of RMSE (s)", "p"), rows)


@app.command("identify")
@argument("file", type=PATH, help="Ambient accelerations, a column for each channel.")
@option("--rate-hz", type=float, help="If there is no column of times.")
@option("--channels", help="Columns, with commas.")
@option("--highest-hz", type=FloatRange(0.05), help="Top of the search.")
@option("--earlier", type=PATH, help="An earlier record to compare with.")
@option("--earlier-rate-hz", type=float, help="If not --rate-hz.")
@prediction_options
@json_option
def identify_from_record(
    file: Path,
    rate_hz: float | None,
    channels: str | None,
    highest_hz: float | None,
    earlier: Path | None,
    earlier_rate_hz: float | None,
    model: Path | None,
    values: tuple[str, ...],
    sheet: str | None,
    plot: Path | None,
    as_json: bool,
    **building: Any,
) -> None:
    """Find frequencies and damping, and compare them with a prediction or an earlier record."""
    codes = _by_codes(**building)
    expected: dict[str, Any] = {each.source: (each.period_s,) for each in codes if each.period_s}
    if model:
        (prediction,) = _by_model(model, values, None, None)
        expected["Model"] = prediction.period_s, prediction.upper_s

    def identify_in(path: Path, sampled_hz: float | None) -> Identified:
        table = open_table(path, sheet, plot)
        with naming(path, table):
            record = read_ambient(table, sampled_hz, split_names(channels))
        found = identify(record, highest_hz=highest_hz)
        for remark in (*record.notes, *cautions(record, found)):
            note(f"{path}: {remark}")
        return found

    now = identify_in(file, rate_hz)
    before = identify_in(earlier, earlier_rate_hz or rate_hz) if earlier else None
    comparison = against_earlier(now.modes, before.modes) if before else None
    period_s = now.modes[0].period_s if now.modes else None
    verdicts = {name: against_prediction(period_s, *v) for name, v in expected.items() if period_s}
    if plot:
        plots.plot_modes(now, before, plot)
    if as_json:
        print_json(
            {
                "period_s": period_s,
                "modes": now.modes,
                "earlier": comparison,
                "predictions": verdicts,
            }
        )
    else:
        _print_modes(now.modes, comparison, verdicts)


def _read_training(
    file: Path,
    plot: Path | None,
    sheet: str | None,
    target: str,
    features: str | None,
    group: str | None,
    **settings: Any,
) -> tuple[Records, Settings]:
    table = open_table(file, sheet, plot)
    with naming(file, table):
        records = read_records(table, target, split_names(features), group)
    if blank := len(table) - len(records.period_s):
        note(f"{file}: {blank} rows have no period, and are left out.")
    if features is None:
        note(f"Features: {', '.join(records.buildings.names)}.")
    if not group and (repeats := suspect_repeats(records, len(table))):
        note(f"{repeats} rows repeat another's features. If they are one building, give --group.")
    return records, Settings(**settings)


def _by_codes(height_m: float | None, system: str, width_m: float | None) -> list[CodePeriod]:
    return [] if height_m is None else code_periods(height_m, system, width_m)


def _by_model(
    model: Path, values: tuple[str, ...], table: pd.DataFrame | None, file: Path | None
) -> list[Prediction]:
    stack = period.load(model)
    table = with_settings(table, values, stack)
    with naming(file or "--set", table):
        predictions = period.predict(table, stack)
    if outside := sum(bool(each.outside_training_range) for each in predictions):
        note(f"{outside} of {len(predictions)} buildings lie outside the training range.")
    return predictions


def _note_fold(done: int, total: int) -> None:
    note(f"Fold {done} of {total}")


def _note_budget(cut_short: bool) -> None:
    if cut_short:
        note("The time budget ended the search early; a larger --budget-s tries every candidate.")


def _print_predictions(predictions: list[Prediction]) -> None:
    rows = (
        (
            str(number),
            cell(each.period_s),
            f"{each.lower_s:.3f} to {each.upper_s:.3f}",
            ", ".join(each.outside_training_range),
            ", ".join(each.unknown),
        )
        for number, each in enumerate(predictions, start=1)
    )
    print_table(
        ("Building", "Period (s)", "90 % interval", "Outside training range", "Unknown"), rows
    )


def _print_modes(
    modes: list[Mode], comparison: Comparison | None, verdicts: dict[str, str]
) -> None:
    rows = (
        (
            str(number),
            f"{each.frequency_hz:.3f} ± {1.96 * each.frequency_sd_hz:.3f}",
            cell(each.period_s),
            f"{each.damping_percent:.1f}",
        )
        for number, each in enumerate(modes, start=1)
    )
    print_table(("Mode", "Frequency (Hz)", "Period (s)", "Damping (%)"), rows)
    if comparison:
        changes = (
            (
                cell(each.earlier_hz),
                cell(each.now_hz),
                cell(each.period_change_percent, "+.1f"),
                cell(each.margin_percent, ".1f"),
                cell(each.stiffness_change_percent, "+.1f"),
            )
            for each in comparison.changes
        )
        print()
        print_table(("Earlier (Hz)", "Now (Hz)", "Period (%)", "± (%)", "Stiffness (%)"), changes)
        print(f"\n{comparison.verdict}")
    for source, verdict in verdicts.items():
        print(f"{source}: {verdict}")
