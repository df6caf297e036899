"""`settlewatch column`: the failure mode of RC columns."""

from pathlib import Path
from typing import Any
lazy from importlib.util import find_spec

from click import Choice, IntRange, argument, option
lazy from msgspec.structs import asdict

from settlewatch.cli.shared import offline_options as offline
from settlewatch.cli.shared.offline_options import cell, check_output, open_table
from settlewatch.cli.shared.options import PATH, OrderedGroup, combined, json_option
from settlewatch.cli.shared.output import note, print_json, print_table
lazy from settlewatch.offline import columns
lazy from settlewatch.offline.columns import read_tests
lazy from settlewatch.offline.columns.evaluation import Evaluation
lazy from settlewatch.offline.columns.knn import KnnModel
lazy from settlewatch.offline.columns.model import Prediction, Tests
lazy from settlewatch.offline.columns.plots import plot_evaluation, plot_predictions
lazy from settlewatch.offline.figures import check_plot_path
lazy from settlewatch.offline.tables import naming

app = OrderedGroup(help="Predict whether RC columns will fail in flexure, flexure-shear or shear.")


shape_option = option(
    "--shape",
    type=Choice(["circular", "rectangular"]),
    help="For rows with no dimensions; circular if not stated.",
)
# `_read_tests` takes these.
tests_options = combined(
    argument(
        "files",
        metavar="FILE...",
        nargs=-1,
        required=True,
        type=PATH,
        help="Tables of tests; several are pooled.",
    ),
    option("--label", default="failure_mode", help="The column of observed modes."),
    shape_option,
    offline.sheet_option,
)
model_option = option("--model", type=PATH, help="A model from `column train`.")


@app.command()
@argument("file", type=PATH, help="A table of design properties or ratios.")
@model_option
@shape_option
@offline.sheet_option
@offline.plot_option
@json_option
def predict(
    file: Path,
    model: Path | None,
    shape: str | None,
    sheet: str | None,
    plot: Path | None,
    as_json: bool,
) -> None:
    """Give each column's mode and its probabilities.

    Each row needs the design properties, or a_over_D, axial_ratio, long_index and trans_index.
    """
    table = open_table(file, sheet, plot)
    fitted = columns.load(model) if model else columns.load()
    with naming(file, table):
        predictions = columns.predict(table, fitted, shape=shape)
    if any(each.shape_assumed for each in predictions):
        note("Rows with no dimensions are taken as circular; --shape states otherwise.")
    if outside := sum(bool(each.outside_training_range) for each in predictions):
        note(f"{outside} of {len(predictions)} columns lie outside the training range.")
    if plot:
        plot_predictions(predictions, plot)
    if as_json:
        print_json({"columns": predictions, "model": fitted.source})
    else:
        _print_predictions(predictions)


@app.command()
@tests_options
@option("--out", type=PATH, default="column-model.json", help="The model to write.")
@option(
    "--method", type=Choice(["logistic", "knn"]), default="logistic", help="knn is the paper's."
)
@json_option
def train(files: tuple[Path, ...], out: Path, method: str, as_json: bool, **reading: Any) -> None:
    """Fit a model to laboratory tests."""
    check_output(out, *files)
    tests, source = _read_tests(files, **reading), _names(files)
    with naming(source):
        model = columns.train(tests, method=method, source=f"{method}, fitted to {source}")
    columns.save(model, out)
    stages = [model.first, model.second] if isinstance(model, KnnModel) else []
    if as_json:
        chosen = [{"ratios": stage.ratios, "enn_kept": stage.enn_kept} for stage in stages]
        print_json(
            {"model": str(out), "method": method, "count": len(tests.modes), "stages": chosen}
        )
        return
    print(f"Wrote {out}: {method}, fitted to {len(tests.modes)} tests.")
    for number, stage in enumerate(stages, start=1):
        print(f"Stage {number} uses {', '.join(stage.ratios)}; ENN keeps {stage.enn_kept:.0%}.")


@app.command()
@tests_options
@offline.group_option
@option("--paper-protocol", is_flag=True, help="Also score with SMOTE before the split.")
@option("--installed", is_flag=True, help="Score the installed model, with no refitting.")
@model_option
@option("--folds", type=IntRange(2, 100), default=10)
@option("--repeats", type=IntRange(1, 100), default=5)
@offline.seed_option
@offline.plot_option
@json_option
def evaluate(
    files: tuple[Path, ...],
    paper_protocol: bool,
    installed: bool,
    model: Path | None,
    folds: int,
    repeats: int,
    seed: int,
    plot: Path | None,
    as_json: bool,
    **reading: Any,
) -> None:
    """Cross-validate the default model, the paper's KNN and the empirical rules."""
    check_plot_path(plot)
    tests = _read_tests(files, **reading)
    fitted = columns.load(model) if model else columns.load() if installed else None
    if not fitted and not find_spec("imblearn"):
        note("The paper's two-stage KNN is left out: it needs the extra 'offline'.")
    with naming(_names(files)):
        paper = columns.evaluate_as_paper(tests, folds=folds, seed=seed) if paper_protocol else None
        if fitted:
            result = columns.score_model(tests, fitted)
        else:
            result = columns.evaluate(tests, folds=folds, repeats=repeats, seed=seed)
    if plot:
        plot_evaluation(result, plot)
    if as_json:
        print_json({**asdict(result), "paper_protocol": paper})
        return
    for evaluation in filter(None, (result, paper)):
        _print_evaluation(evaluation)


def _names(files: tuple[Path, ...]) -> str:
    return ", ".join(file.name for file in files)


def _read_tests(
    files: tuple[Path, ...],
    sheet: str | None,
    label: str,
    shape: str | None,
    group: str | None = None,
) -> Tests:
    pooled = []
    for file in files:
        table = open_table(file, sheet)
        with naming(file, table):
            pooled.append(read_tests(table, label=label, group=group, shape=shape))
        if pooled[-1].left_out:
            note(f"{file}: {pooled[-1].left_out} rows lack a mode or the ratios, and are left out.")
    return sum(pooled[1:], pooled[0])


def _percent(chance: float) -> str:
    """Never 0% or 100%: a few hundred tests cannot show certainty."""
    return "<1%" if chance < 0.01 else ">99%" if chance > 0.99 else f"{chance:.0%}"


def _print_predictions(predictions: list[Prediction]) -> None:
    header = ("Column", "Mode", "Flexure", "Flexure-shear", "Shear", "Vp/Vn")
    rows = (
        (
            each.name,
            each.mode,
            *(_percent(chance) for chance in each.probabilities.values()),
            cell(each.ratios["Vp_over_Vn"], ".2f"),
            *(mode or "-" for mode in each.rules.values()),
            ", ".join(each.outside_training_range),
        )
        for each in predictions
    )
    print_table((*header, "By Vp/Vn", "By a/D", "Outside training range"), rows)
    if any(each.mode != each.most_likely for each in predictions):
        print("\nA column is called flexure only if that is at least 70% likely.")


def _print_evaluation(evaluation: Evaluation) -> None:
    header = ("Method", "Shape", "Accuracy", "Flexure recall", "Flexure-shear recall")
    rows = (
        (
            score.method,
            score.shape,
            *(cell(v, ".1f") for v in (score.accuracy, *score.recall.values())),
            cell(score.shear_called_flexure, ".1f"),
            cell(score.brier),
        )
        for score in sorted(evaluation.scores, key=lambda score: score.shape)
    )
    title = f"{evaluation.protocol}. {evaluation.count} columns; figures in %."
    print_table((*header, "Shear recall", "Shear-type called flexure", "Brier"), rows, title)
    print()
