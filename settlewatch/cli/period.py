"""`settlewatch period`: a building's natural period."""

from pathlib import Path
from typing import Annotated, Any

import typer
lazy import pandas as pd

from settlewatch.cli.common import JsonOption, new_app, note, print_json, print_table
from settlewatch.cli.offline_options import (
    GroupOption,
    PlotOption,
    SeedOption,
    SheetOption,
    cell,
    check_output,
    open_table,
    split_names,
)
from settlewatch.domain.errors import InputError
lazy from settlewatch.offline import period
lazy from settlewatch.offline.period import code_periods, read_records
lazy from settlewatch.offline.period.ambient import read_ambient
lazy from settlewatch.offline.period.comparison import (
    Comparison,
    against_earlier,
    against_prediction,
)
lazy from settlewatch.offline.period.model import Prediction, with_settings
lazy from settlewatch.offline.period.modes import Identified, Mode, cautions, identify
lazy from settlewatch.offline.period.plots import (
    plot_codes,
    plot_evaluation,
    plot_importance,
    plot_modes,
    plot_predictions,
)
lazy from settlewatch.offline.period.stack import Records
lazy from settlewatch.offline.tables import naming

app = new_app("Predict, train on or identify a building's natural period.")

TableArgument = Annotated[Path, typer.Argument(help="A table of buildings and their periods.")]
TargetOption = Annotated[str, typer.Option(help="The column of periods, in seconds.")]
FeaturesOption = Annotated[
    str | None, typer.Option(help="Columns, with commas. Default: all but ids and other periods.")
]
BudgetOption = Annotated[float, typer.Option(min=0, help="Seconds allowed for fitting one model.")]
PerFamilyOption = Annotated[
    int, typer.Option(min=0, max=100, help="Random networks, XGBoost and LightGBM models, each.")
]
MedianOption = Annotated[
    bool,
    typer.Option("--plain-median", help="Fill blanks with the median alone, as the paper does."),
]
FoldsOption = Annotated[int, typer.Option(min=2, max=50)]
ModelOption = Annotated[Path | None, typer.Option(help="A model from `period train`.")]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="A feature, for --model.")
]
HeightOption = Annotated[float | None, typer.Option(help="For the code formulas.")]
WidthOption = Annotated[float | None, typer.Option(help="Along the sway, for GB 50009.")]
SystemOption = Annotated[
    str,
    typer.Option(help="rc-frame, rc-frame-wall, rc-wall, steel-frame, steel-ebf, masonry, other."),
]
_UNCHECKED = "The coefficients come from secondary sources; check the standard before design."


@app.command()
def predict(
    file: Annotated[Path | None, typer.Argument(help="A table of buildings, for --model.")] = None,
    model: ModelOption = None,
    values: SetOption = None,
    height_m: HeightOption = None,
    system: SystemOption = "other",
    width_m: WidthOption = None,
    sheet: SheetOption = None,
    plot: PlotOption = None,
    json: JsonOption = False,
) -> None:
    """Predict by code formulas (--height-m), or by a trained model (--model)."""
    if (model is None) != (file is None and not values) or (model is None and height_m is None):
        raise InputError("Give --height-m for the code formulas, or --model with FILE or --set.")
    codes = [] if height_m is None else code_periods(height_m, system, width_m)
    table = open_table(file, sheet, plot) if file else None
    predictions = _by_model(model, values, table, file) if model else []
    if plot:
        plot_predictions(predictions, plot) if predictions else plot_codes(codes, plot)
    if codes:
        note(_UNCHECKED)
    if json:
        print_json({"buildings": predictions, "codes": codes})
        return
    if predictions:
        _print_predictions(predictions)
    if codes:
        rows = ((each.source, cell(each.period_s), each.remark) for each in codes)
        print_table(("Source", "Period (s)", "Formula or scope"), rows)


@app.command()
def train(
    file: TableArgument,
    out: Annotated[Path, typer.Option(help="The model to write.")] = Path("period-model.json"),
    target: TargetOption = "period_s",
    features: FeaturesOption = None,
    group: GroupOption = None,
    budget_s: BudgetOption = 60,
    per_family: PerFamilyOption = 2,
    plain_median: MedianOption = False,
    seed: SeedOption = 0,
    sheet: SheetOption = None,
    json: JsonOption = False,
) -> None:
    """Fit a stack of models to a table of periods. It needs no tuning."""
    check_output(out, file)
    records = _read_records(file, sheet, None, target, features, group)
    with naming(file):
        model = period.train(records, period.Settings(per_family, budget_s, plain_median, seed))
    period.save(model, out)
    _note_budget(model.cut_short)
    if json:
        names = records.buildings.names
        print_json(
            {"model": str(out), "count": model.count, "features": names, "trials": model.trials}
        )
        return
    rows = ((each.name, f"{each.mape_percent:.1f}", f"{each.weight:.2f}") for each in model.trials)
    print_table(("Candidate", "Held-out MAPE (%)", "Weight"), rows)
    print(f"\nWrote {out}, fitted to {model.count} periods. `period evaluate` scores the blend.")


@app.command()
def evaluate(
    file: TableArgument,
    target: TargetOption = "period_s",
    features: FeaturesOption = None,
    group: GroupOption = None,
    folds: FoldsOption = 5,
    budget_s: BudgetOption = 60,
    per_family: PerFamilyOption = 2,
    plain_median: MedianOption = False,
    seed: SeedOption = 0,
    sheet: SheetOption = None,
    plot: PlotOption = None,
    json: JsonOption = False,
) -> None:
    """Cross-validate the model that `train` would fit, beside simple baselines."""
    records = _read_records(file, sheet, plot, target, features, group)
    settings = period.Settings(per_family, budget_s, plain_median, seed)
    with naming(file):
        result = period.evaluate(records, settings, folds=folds, progress=_note_fold)
    _note_budget(result.cut_short)
    if plot:
        plot_evaluation(result, plot)
    if json:
        print_json(result)
        return
    rows = (
        (name, f"{each.mape_percent:.1f}", cell(each.rmse_s), cell(each.mae_s), cell(each.r2))
        for name, each in {"stack": result, **result.baselines}.items()
    )
    title = f"{result.count} periods in {result.folds} {'grouped' if group else 'random'} folds"
    print_table(("Model", "MAPE (%)", "RMSE (s)", "MAE (s)", "R2"), rows, title)
    print(f"\nThe 90 % intervals held {result.coverage_percent:.0f} % of the periods.")


@app.command()
def importance(
    file: TableArgument,
    target: TargetOption = "period_s",
    features: FeaturesOption = None,
    group: GroupOption = None,
    shuffles: Annotated[int, typer.Option(min=1, max=200, help="Of each feature.")] = 20,
    folds: FoldsOption = 5,
    budget_s: BudgetOption = 60,
    per_family: PerFamilyOption = 2,
    plain_median: MedianOption = False,
    seed: SeedOption = 0,
    sheet: SheetOption = None,
    plot: PlotOption = None,
    json: JsonOption = False,
) -> None:
    """Rank the features by how much shuffling each one worsens held-out predictions."""
    records = _read_records(file, sheet, plot, target, features, group)
    settings = period.Settings(per_family, budget_s, plain_median, seed)
    with naming(file):
        found = period.importance(
            records, settings, folds=folds, shuffles=shuffles, progress=_note_fold
        )
    if plot:
        plot_importance(found, plot)
    if json:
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
def identify_from_record(
    file: Annotated[Path, typer.Argument(help="Ambient accelerations, a column for each channel.")],
    rate_hz: Annotated[float | None, typer.Option(help="If there is no column of times.")] = None,
    channels: Annotated[str | None, typer.Option(help="Columns, with commas.")] = None,
    highest_hz: Annotated[float | None, typer.Option(min=0.05, help="Top of the search.")] = None,
    earlier: Annotated[Path | None, typer.Option(help="An earlier record to compare with.")] = None,
    earlier_rate_hz: Annotated[float | None, typer.Option(help="If not --rate-hz.")] = None,
    model: ModelOption = None,
    values: SetOption = None,
    height_m: HeightOption = None,
    system: SystemOption = "other",
    width_m: WidthOption = None,
    sheet: SheetOption = None,
    plot: PlotOption = None,
    json: JsonOption = False,
) -> None:
    """Find frequencies and damping, and compare them with a prediction or an earlier record."""
    codes = [] if height_m is None else code_periods(height_m, system, width_m)
    expected: dict[str, Any] = {each.source: (each.period_s,) for each in codes if each.period_s}
    if model:
        (prediction,) = _by_model(model, values, None, None)
        expected["Model"] = prediction.period_s, prediction.upper_s
    now = _identify(file, sheet, plot, rate_hz, channels, highest_hz)
    before = None
    if earlier:
        before = _identify(earlier, sheet, plot, earlier_rate_hz or rate_hz, channels, highest_hz)
    comparison = against_earlier(now.modes, before.modes) if before else None
    period_s = now.modes[0].period_s if now.modes else None
    verdicts = {name: against_prediction(period_s, *v) for name, v in expected.items() if period_s}
    if plot:
        plot_modes(now, before, plot)
    if json:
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


def _read_records(
    file: Path,
    sheet: str | None,
    plot: Path | None,
    target: str,
    features: str | None,
    group: str | None,
) -> Records:
    table = open_table(file, sheet, plot)
    with naming(file, table):
        records = read_records(table, target, split_names(features), group)
    if blank := len(table) - len(records.period_s):
        note(f"{file}: {blank} rows have no period, and are left out.")
    if features is None:
        note(f"Features: {', '.join(records.buildings.names)}.")
    if not group and (repeats := records.buildings.repeats()) > 0.1 * len(table):
        note(f"{repeats} rows repeat another's features. If they are one building, give --group.")
    return records


def _by_model(
    model: Path, values: list[str] | None, table: pd.DataFrame | None, file: Path | None
) -> list[Prediction]:
    stack = period.load(model)
    table = with_settings(table, values or (), stack)
    with naming(file or "--set", table):
        predictions = period.predict(table, stack)
    if outside := sum(bool(each.outside_training_range) for each in predictions):
        note(f"{outside} of {len(predictions)} buildings lie outside the training range.")
    return predictions


def _identify(
    file: Path,
    sheet: str | None,
    plot: Path | None,
    rate_hz: float | None,
    channels: str | None,
    highest_hz: float | None,
) -> Identified:
    table = open_table(file, sheet, plot)
    with naming(file, table):
        record = read_ambient(table, rate_hz, split_names(channels))
    found = identify(record, highest_hz=highest_hz)
    for remark in (*record.notes, *cautions(record, found)):
        note(f"{file}: {remark}")
    return found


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
