"""`settlewatch sensitivity`: which inputs drive a model's response."""

import os
import signal
import time
from collections.abc import Callable, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
lazy import pandas as pd
lazy from msgspec.structs import asdict

from settlewatch.cli.common import JsonOption, new_app, note, print_json, print_table
from settlewatch.cli.offline_options import (
    PlotOption,
    SeedOption,
    SheetOption,
    cell,
    check_output,
    open_table,
    split_names,
)
from settlewatch.domain.errors import InputError, SettlewatchError
lazy from settlewatch.offline import sensitivity
lazy from settlewatch.offline.sensitivity import Command, Function, read_inputs
lazy from settlewatch.offline.sensitivity import example as paper
lazy from settlewatch.offline.sensitivity.analysis import Analysis
lazy from settlewatch.offline.sensitivity.building import DEMANDS
lazy from settlewatch.offline.sensitivity.plots import plot_indices
lazy from settlewatch.offline.sensitivity.runner import (
    Outcome,
    as_csv,
    journal_for,
    run,
    write_table,
)
lazy from settlewatch.offline.tables import naming

app = new_app("Find which inputs drive a model's response: sample, run, analyze.")


class Method(StrEnum):
    pce = "pce"
    forest = "forest"
    lars = "lars"
    mc = "mc"
    all = "all"


class Example(StrEnum):
    frame = "frame"
    shear_building = "shear-building"


RunsOption = Annotated[int, typer.Option(min=1, help="Rows; with --saltelli, blocks of rows.")]
SaltelliOption = Annotated[
    bool, typer.Option("--saltelli", help="For the Monte Carlo reference: inputs + 2 rows a block.")
]
JobsOption = Annotated[int | None, typer.Option(min=1, max=256, help="Default: one for each core.")]
RestartOption = Annotated[bool, typer.Option("--restart", help="Discard earlier results.")]


@app.command()
def sample(
    inputs: Annotated[Path, typer.Argument(help="The inputs' distributions: TOML, JSON or CSV.")],
    runs: RunsOption = 128,
    out: Annotated[Path | None, typer.Option(help="Default: standard output.")] = None,
    saltelli: SaltelliOption = False,
    seed: SeedOption = 0,
    json: JsonOption = False,
) -> None:
    """Draw a design of runs from a Sobol sequence."""
    design = sensitivity.sample(sensitivity.read_inputs(inputs), runs, seed=seed, saltelli=saltelli)
    if out:
        check_output(out, inputs)
        write_table(design, out)
        note(f"Wrote {len(design)} runs to {out}.")
    if json:
        print_json({"runs": design.to_dict("records")})
    elif not out:
        print(as_csv(design), end="")


@app.command("run")
def run_design(
    design: Annotated[Path, typer.Argument(help="A table with a row of inputs for each run.")],
    command: Annotated[
        list[str] | None, typer.Argument(metavar="-- PROGRAM ARGUMENT", show_default=False)
    ] = None,
    function: Annotated[str | None, typer.Option(help="FILE.py:NAME or MODULE:NAME.")] = None,
    out: Annotated[Path, typer.Option(help="The table of results.")] = Path("results.csv"),
    jobs: JobsOption = None,
    timeout_s: Annotated[float | None, typer.Option(min=0.01, help="For each run.")] = None,
    restart: RestartOption = False,
    keep_finished: Annotated[
        bool, typer.Option("--keep-finished", help="Resume although the model has changed.")
    ] = False,
    sheet: SheetOption = None,
    json: JsonOption = False,
) -> None:
    """Run a function or a program on each row. Run it again to resume.

    A function gets the inputs as keywords. A program gets {name} in its arguments replaced, with no
    shell, and prints a number or a JSON object as its last line.
    """
    if bool(command) == bool(function):
        raise InputError("Give either --function FILE.py:NAME, or `-- PROGRAM ARGUMENT...`.")
    model = Function(function, timeout_s) if function else Command(command or [], timeout_s)
    check_output(out, design)
    table = open_table(design, sheet)
    outcome = _run(design, table, model, out, jobs, restart=restart, keep_finished=keep_finished)
    if json:
        failed = [{"run": number, "reason": reason} for number, reason in outcome.failures.items()]
        counts = {"runs": len(table), "reused": outcome.reused}
        print_json({"results": str(out), **counts, "outputs": outcome.outputs, "failed": failed})
    else:
        finished = len(table) - len(outcome.failures)
        print(f"Wrote {out}: {finished} of {len(table)} runs gave {', '.join(outcome.outputs)}.")


@app.command()
def analyze(
    file: Annotated[Path, typer.Argument(help="A table of finished runs.")],
    output: Annotated[str, typer.Option(help="The output's column; several with commas.")] = "y",
    method: Annotated[Method, typer.Option(help="all: side by side.")] = Method.pce,
    inputs: Annotated[Path | None, typer.Option(help="The inputs' distributions.")] = None,
    ignore: Annotated[str, typer.Option(help="Columns that are not inputs, with commas.")] = "",
    reference: Annotated[
        Path | None, typer.Option(help="Runs of a --saltelli design, to show beside the others.")
    ] = None,
    seed: SeedOption = 0,
    sheet: SheetOption = None,
    plot: PlotOption = None,
    json: JsonOption = False,
) -> None:
    """Give each input's first-order and total share of the output's variance."""
    table = open_table(file, sheet, plot)
    outputs = [output] if output in table.columns else split_names(output) or [output]
    stated = read_inputs(inputs) if inputs else None
    options = {"inputs": stated, "ignore": outputs + (split_names(ignore) or []), "seed": seed}
    by_output = _analyze(file, table, outputs, method, options)
    if reference:
        checks = _analyze(reference, open_table(reference, sheet), outputs, Method.mc, options)
        if set(checks[0][0].total) != set(by_output[0][0].total):
            raise InputError(
                f"{reference}: its inputs are not those of {file}. Use the same names."
            )
        by_output = [
            [a for a in own if a.method != "mc"] + mc
            for own, mc in zip(by_output, checks, strict=True)
        ]
    if plot:
        plot_indices(by_output, plot)
    if json:
        print_json(_document(by_output))
    else:
        _print_analyses(by_output)


@app.command()
def example(
    folder: Annotated[Path, typer.Argument(help="For the inputs, results and picture.")],
    record: Annotated[Path | None, typer.Option(help="A PEER .AT2 record; else simulated.")] = None,
    model: Annotated[
        Example | None, typer.Option(help="Default: frame, if OpenSeesPy is there.")
    ] = None,
    pga_g: Annotated[
        float | None, typer.Option(min=0.001, max=5, help="Scale to this peak.")
    ] = None,
    runs: RunsOption = 64,
    saltelli: SaltelliOption = False,
    jobs: JobsOption = None,
    restart: RestartOption = False,
    seed: SeedOption = 0,
    json: JsonOption = False,
) -> None:
    """Sample, run and analyze a seven-storey RC frame with viscous dampers."""
    function = paper.example_model(model, record, pga_g)
    inputs = sensitivity.read_inputs(paper.write_inputs(folder))
    note(f"Model: {function.name}. Ground motion: {record or 'simulated'}.")
    design = sensitivity.sample(inputs, runs, seed=seed, saltelli=saltelli)
    results = folder / "results.csv"
    outcome = _run(folder, design, function, results, jobs, restart=restart)
    options = {"inputs": inputs, "ignore": DEMANDS, "seed": seed}
    by_output = _analyze(results, outcome.table, DEMANDS, Method.all, options)
    plot_indices(by_output, folder / "indices.png")
    compared = paper.against_paper([analyses[0] for analyses in by_output])
    note(f"Wrote inputs.toml, results.csv and indices.png in {folder}.")
    if json:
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
    *,
    restart: bool,
    keep_finished: bool = False,
) -> Outcome:
    journal = journal_for(out, restart=restart)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # End the runs in progress too.
    with naming(source, design):
        outcome = run(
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
    file: Path,
    table: pd.DataFrame,
    outputs: Sequence[str],
    method: Method,
    options: dict[str, Any],
) -> list[list[Analysis]]:
    with naming(file, table):
        if method == Method.all:
            by_output = [sensitivity.compare(table, name, **options) for name in outputs]
        else:
            by_output = [
                [sensitivity.analyze(table, name, method=method.value, **options)]
                for name in outputs
            ]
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
            rows = (
                (
                    name,
                    *(_both_indices(a, name) for a in analyses),
                )
                for name in lead.ranking
            )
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
