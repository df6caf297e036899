"""`settlewatch sensitivity`: which inputs drive a model's response."""

import os
import signal
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from click import Choice, FloatRange, IntRange, argument, option
lazy import pandas as pd
lazy from msgspec.structs import asdict

from settlewatch.cli.shared import offline_options as offline
from settlewatch.cli.shared.offline_options import cell, check_output, open_table, split_names
from settlewatch.cli.shared.options import PATH, OrderedGroup, json_option
from settlewatch.cli.shared.output import note, print_json, print_table
from settlewatch.domain.errors import InputError, SettlewatchError
lazy from settlewatch.offline import sensitivity
lazy from settlewatch.offline.sensitivity import Command, Function, read_inputs
lazy from settlewatch.offline.sensitivity import example as paper
lazy from settlewatch.offline.sensitivity.analysis import Analysis, by_method, with_reference
lazy from settlewatch.offline.sensitivity.building import DEMANDS
lazy from settlewatch.offline.sensitivity.plots import plot_indices
lazy from settlewatch.offline.sensitivity.runner import Outcome, as_csv, journal_for, write_table
lazy from settlewatch.offline.tables import naming

app = OrderedGroup(help="Find which inputs drive a model's response: sample, run, analyze.")


runs_option = partial(
    option, "--runs", type=IntRange(1), help="Rows; with --saltelli, blocks of rows."
)
saltelli_option = option(
    "--saltelli", is_flag=True, help="For the Monte Carlo reference: inputs + 2 rows a block."
)
jobs_option = option("--jobs", type=IntRange(1, 256), help="Default: one for each core.")
restart_option = option("--restart", is_flag=True, help="Discard earlier results.")


@app.command()
@argument("inputs", type=PATH, help="The inputs' distributions: TOML, JSON or CSV.")
@runs_option(default=128)
@option("--out", type=PATH, help="Default: standard output.")
@saltelli_option
@offline.seed_option
@json_option
def sample(
    inputs: Path, runs: int, out: Path | None, saltelli: bool, seed: int, as_json: bool
) -> None:
    """Draw a design of runs from a Sobol sequence."""
    design = sensitivity.sample(sensitivity.read_inputs(inputs), runs, seed=seed, saltelli=saltelli)
    if out:
        check_output(out, inputs)
        write_table(design, out)
        note(f"Wrote {len(design)} runs to {out}.")
    if as_json:
        print_json({"runs": design.to_dict("records")})
    elif not out:
        print(as_csv(design), end="")


@app.command("run")
@argument("design", type=PATH, help="A table with a row of inputs for each run.")
@argument("command", metavar="[-- PROGRAM ARGUMENT...]", nargs=-1, help="In place of --function.")
@option("--function", help="FILE.py:NAME or MODULE:NAME.")
@option("--out", type=PATH, default="results.csv", help="The table of results.")
@jobs_option
@option("--timeout-s", type=FloatRange(0.01), help="For each run.")
@restart_option
@option("--keep-finished", is_flag=True, help="Resume although the model has changed.")
@offline.sheet_option
@json_option
def run_design(
    design: Path,
    command: tuple[str, ...],
    function: str | None,
    out: Path,
    timeout_s: float | None,
    sheet: str | None,
    as_json: bool,
    **running: Any,
) -> None:
    """Run a function or a program on each row. Run it again to resume.

    A function gets the inputs as keywords. A program gets {name} in its arguments replaced, with no
    shell, and prints a number or a JSON object as its last line.
    """
    if bool(command) == bool(function):
        raise InputError("Give either --function FILE.py:NAME, or `-- PROGRAM ARGUMENT...`.")
    model = Function(function, timeout_s) if function else Command(list(command), timeout_s)
    check_output(out, design)
    table = open_table(design, sheet)
    outcome = _run(design, table, model, out, **running)
    if as_json:
        failed = [{"run": number, "reason": reason} for number, reason in outcome.failures.items()]
        counts = {"runs": len(table), "reused": outcome.reused}
        print_json({"results": str(out), **counts, "outputs": outcome.outputs, "failed": failed})
    else:
        finished = len(table) - len(outcome.failures)
        print(f"Wrote {out}: {finished} of {len(table)} runs gave {', '.join(outcome.outputs)}.")


@app.command()
@argument("file", type=PATH, help="A table of finished runs.")
@option("--output", default="y", help="The output's column; several with commas.")
@option(
    "--method",
    type=Choice(["pce", "forest", "lars", "mc", "all"]),
    default="pce",
    help="all: side by side.",
)
@option("--inputs", type=PATH, help="The inputs' distributions.")
@option(
    "--ignore", default="", show_default=False, help="Columns that are not inputs, with commas."
)
@option("--reference", type=PATH, help="Runs of a --saltelli design, to show beside the others.")
@offline.seed_option
@offline.sheet_option
@offline.plot_option
@json_option
def analyze(
    file: Path,
    output: str,
    method: str,
    inputs: Path | None,
    ignore: str,
    reference: Path | None,
    seed: int,
    sheet: str | None,
    plot: Path | None,
    as_json: bool,
) -> None:
    """Give each input's first-order and total share of the output's variance."""
    table = open_table(file, sheet, plot)
    outputs = [output] if output in table.columns else split_names(output) or [output]
    stated = read_inputs(inputs) if inputs else None
    options = {"inputs": stated, "ignore": outputs + (split_names(ignore) or []), "seed": seed}
    by_output = _analyze(file, table, outputs, method, options)
    if reference:
        checks = _analyze(reference, open_table(reference, sheet), outputs, "mc", options)
        by_output = with_reference(by_output, checks, file, reference)
    if plot:
        plot_indices(by_output, plot)
    if as_json:
        print_json(_document(by_output))
    else:
        _print_analyses(by_output)


@app.command()
@argument("folder", type=PATH, help="For the inputs, results and picture.")
@option("--record", type=PATH, help="A PEER .AT2 record; else simulated.")
@option(
    "--model",
    type=Choice(["frame", "shear-building"]),
    help="Default: frame, if OpenSeesPy is there.",
)
@option("--pga-g", type=FloatRange(0.001, 5), help="Scale to this peak.")
@runs_option(default=64)
@saltelli_option
@jobs_option
@restart_option
@offline.seed_option
@json_option
def example(
    folder: Path,
    record: Path | None,
    model: str | None,
    pga_g: float | None,
    runs: int,
    saltelli: bool,
    seed: int,
    as_json: bool,
    **running: Any,
) -> None:
    """Sample, run and analyze a seven-storey RC frame with viscous dampers."""
    function = paper.example_model(model, record, pga_g)
    inputs = sensitivity.read_inputs(paper.write_inputs(folder))
    note(f"Model: {function.name}. Ground motion: {record or 'simulated'}.")
    design = sensitivity.sample(inputs, runs, seed=seed, saltelli=saltelli)
    results = folder / "results.csv"
    outcome = _run(folder, design, function, results, **running)
    options = {"inputs": inputs, "ignore": DEMANDS, "seed": seed}
    by_output = _analyze(results, outcome.table, DEMANDS, "all", options)
    plot_indices(by_output, folder / "indices.png")
    compared = paper.against_paper([analyses[0] for analyses in by_output])
    note(f"Wrote inputs.toml, results.csv and indices.png in {folder}.")
    if as_json:
        print_json({"model": function.name, **_document(by_output), "against_paper": compared})
        return
    _print_analyses(by_output)
    rows = (
        (each.input, each.paper, *map(str, each.ranks.values()), f"{each.agrees} of {len(DEMANDS)}")
        for each in compared
    )
    print_table(("Input", "The paper ranks it", *DEMANDS, "Agrees"), rows, "Ranks beside the paper")


def _run(
    source: Path,
    design: pd.DataFrame,
    model: Callable[..., Any],
    out: Path,
    jobs: int | None,
    restart: bool,
    keep_finished: bool = False,
) -> Outcome:
    journal = journal_for(out, restart=restart)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # End the runs in progress too.
    with naming(source, design):
        outcome = sensitivity.run(
            design,
            model,
            jobs=jobs or os.cpu_count() or 1,
            journal=journal,
            keep_finished=keep_finished,
            progress=_progress(),
        )
    for number, reason in list(outcome.failures.items())[:10]:
        note(f"Run {number} failed: {reason}")
    if not outcome.outputs:
        raise SettlewatchError(f"All {len(design)} runs failed.")
    if outcome.failures:
        note(f"{len(outcome.failures)} runs failed. The same command tries only those again.")
    write_table(outcome.table, out)
    return outcome


def _progress() -> Callable[[int, int, int], None]:
    """A line every few seconds, with the time left at the pace so far."""
    started_s = shown_s = time.monotonic()
    attempts = 0

    def show(done: int, failed: int, total: int) -> None:
        nonlocal shown_s, attempts
        attempts, now_s = attempts + 1, time.monotonic()
        if now_s - shown_s > 5 or done == total:
            shown_s, left_s = now_s, (now_s - started_s) / attempts * (total - done)
            note(
                f"{done} of {total} runs, {failed} failed"
                + f", about {left_s:.0f} s left" * (done < total)
            )

    return show


def _analyze(
    file: Path, table: pd.DataFrame, outputs: Sequence[str], method: str, options: dict[str, Any]
) -> list[list[Analysis]]:
    with naming(file, table):
        by_output = [by_method(table, name, method, **options) for name in outputs]
    for remark in dict.fromkeys(remark for analyses in by_output for remark in analyses[0].notes):
        note(f"{file}: {remark}")
    return by_output


def _document(by_output: list[list[Analysis]]) -> dict[str, Any]:
    """The first output's first method at the top, and every analysis below it if there are more."""
    every = [analysis for analyses in by_output for analysis in analyses]
    if every[0].trust == "poor":
        note(every[0].verdict)
    return asdict(every[0]) | ({"analyses": every} if len(every) > 1 else {})


def _print_analyses(by_output: list[list[Analysis]]) -> None:
    for analyses in by_output:
        lead = analyses[0]
        title = f"{lead.output}, from {lead.runs} runs"
        if len(analyses) == 1:
            _print_indices(lead, title)
        else:
            rows = ((name, *(_both_indices(a, name) for a in analyses)) for name in lead.ranking)
            header = ("Input", *(each.method for each in analyses))
            print_table(header, rows, f"{title}: first order / total (rank)")
        for names, share in lead.interactions[:5]:
            print(f"Interaction of {' and '.join(names)}: {share:.3f}")
        for each in analyses:
            print(f"{each.method}: {each.verdict}")
        print()


def _both_indices(analysis: Analysis, name: str) -> str:
    rank = analysis.ranking.index(name) + 1
    return f"{analysis.first_order[name]:.3f} / {analysis.total[name]:.3f} ({rank})"


def _print_indices(analysis: Analysis, title: str) -> None:
    def texts(indices: dict[str, float], bounds: dict[str, Any] | None) -> dict[str, str]:
        return {
            name: cell(index) + (" ({:.3f} to {:.3f})".format(*bounds[name]) if bounds else "")
            for name, index in indices.items()
        }

    columns = {
        "First order": texts(analysis.first_order, analysis.first_order_interval),
        "Total": texts(analysis.total, analysis.total_interval),
    }
    if analysis.inc_mse_percent:
        columns["%IncMSE"] = {
            name: f"{rise:.1f}" for name, rise in analysis.inc_mse_percent.items()
        }
    columns["Distribution"] = analysis.distributions
    rows = (
        (name, *(c.get(name, "constant") for c in columns.values())) for name in analysis.ranking
    )
    print_table(("Input", *columns), rows, title)
