"""Run a model on each row of a design: in parallel, and resuming from a journal."""

import math
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from settlewatch.domain.errors import InputError
from settlewatch.offline.saved import write_output
from settlewatch.offline.sensitivity.models import Command, Function, RunError
from settlewatch.offline.tables import RowError, numbers

JOURNAL_FORMAT = 1

type Values = dict[str, float]


@dataclass(frozen=True)
class Outcome:
    """The design with its outputs, blank where a run failed; `failures` is by row, from 1."""

    table: pd.DataFrame
    outputs: list[str]
    failures: dict[int, str]
    reused: int


class _Header(msgspec.Struct):
    format: int
    model: str


class _Finished(msgspec.Struct):
    inputs: Values
    outputs: Values


def run(
    design: pd.DataFrame,
    model: Callable[..., Any],
    *,
    jobs: int = 1,
    journal: Path | None = None,
    keep_finished: bool = False,
    progress: Callable[[int, int, int], None] = lambda done, failed, total: None,
) -> Outcome:
    """`model` takes the inputs as keywords, and returns a number or a mapping of outputs.

    Runs that the journal holds are not repeated, and failed ones are tried again. A journal of
    another Command or Function is refused, unless `keep_finished`.
    """
    rows = _rows(design)
    if isinstance(model, Command):
        model.check(list(rows[0]))
    known = _resume(journal, getattr(model, "identity", ""), keep_finished) if journal else {}
    results = {row: known[_key(values)] for row, values in enumerate(rows) if _key(values) in known}
    reused, failures = len(results), {}
    waiting = {row: values for row, values in enumerate(rows) if row not in results}
    for row, result in _in_parallel(model, waiting, jobs):
        if isinstance(result, str):
            failures[row + 1] = result
        else:
            results[row] = result
            if journal:
                with journal.open("ab") as file:
                    file.write(msgspec.json.encode(_Finished(rows[row], result)) + b"\n")
        progress(len(results) + len(failures), len(failures), len(rows))
    outputs = pd.DataFrame([results.get(row, {}) for row in range(len(rows))])
    table = pd.concat([pd.DataFrame(rows), outputs], axis=1)
    return Outcome(table, list(outputs.columns), dict(sorted(failures.items())), reused)


def journal_for(results: Path, *, restart: bool) -> Path:
    """Return the journal beside a table of results. A table that has none is not overwritten."""
    journal = results.with_name(results.name + ".journal")
    if restart:
        journal.unlink(missing_ok=True)
    elif results.exists() and not journal.exists():
        raise InputError(f"{results} exists. Name another file, or replace it with --restart.")
    return journal


def write_table(table: pd.DataFrame, path: Path) -> None:
    write_output(path, as_csv(table).encode())


def as_csv(table: pd.DataFrame) -> str:
    for name in table.columns:
        if name.lstrip().startswith(("=", "+", "-", "@")):
            raise InputError(
                f"A spreadsheet would take the name {name!r} for a formula. Rename it."
            )
    return table.to_csv(index=False, lineterminator="\n")


def _rows(design: pd.DataFrame) -> list[Values]:
    values = np.column_stack([numbers(design, name) for name in design.columns])
    for row, place in np.argwhere(np.isnan(values))[:1].tolist():
        raise RowError(row, design.columns[place], "the input is blank. Fill it in.")
    return [dict(zip(design.columns, row, strict=True)) for row in values.tolist()]


def _key(values: Values) -> tuple[tuple[str, str], ...]:
    """Identify a run by its inputs to twelve digits, which survive a spreadsheet."""
    return tuple((name, f"{value:.12g}") for name, value in sorted(values.items()))


def _resume(journal: Path, identity: str, keep_finished: bool) -> dict[object, Values]:
    # What follows the last line break is a line that a crash cut short.
    lines = journal.read_bytes().split(b"\n")[:-1] if journal.exists() else []
    try:
        header = (
            msgspec.json.decode(lines[0], type=_Header) if lines else _Header(JOURNAL_FORMAT, "")
        )
        if header.format > JOURNAL_FORMAT:
            raise InputError(f"{journal}: written by a newer version. Upgrade Settlewatch.")
        finished = [msgspec.json.decode(line, type=_Finished) for line in lines[1:]]
    except msgspec.DecodeError:
        raise InputError(f"{journal}: not a journal of runs. Start again with --restart.") from None
    if finished and header.model != identity and not keep_finished:
        raise InputError(
            f"{journal} holds {len(finished)} runs of another model, or of this one before it was "
            "edited. Discard them with --restart, or go on from them with --keep-finished."
        )
    first = msgspec.json.encode(_Header(JOURNAL_FORMAT, identity))
    write_output(journal, b"\n".join([first, *lines[1:], b""]))
    return {_key(each.inputs): each.outputs for each in finished}


def _in_parallel(
    model: Callable[..., Any], waiting: dict[int, Values], jobs: int
) -> Iterator[tuple[int, Values | str]]:
    """Each row with its outputs, or with the reason for its failure, as it finishes."""
    queue = iter(waiting.items())
    running: dict[Future[Values | str], int] = {}
    pool = ThreadPoolExecutor(jobs)
    try:
        while True:
            for row, values in islice(queue, jobs - len(running)):
                running[pool.submit(_attempt, model, values)] = row
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()
    finally:
        if isinstance(model, Command | Function):
            model.close()
        pool.shutdown(wait=False)


def _attempt(model: Callable[..., Any], values: Values) -> Values | str:
    try:
        result = model(**values)
        named = result if isinstance(result, Mapping) else {"y": result}
        outputs = {str(name): float(value) for name, value in named.items()}
    except InputError:
        raise
    except Exception as error:
        return str(error) if isinstance(error, RunError) else f"{type(error).__name__}: {error}"
    if not outputs or not all(map(math.isfinite, outputs.values())):
        return f"the result is not finite: {outputs}"
    # An output must not take an input's column.
    return {name + "_output" * (name in values): value for name, value in outputs.items()}
