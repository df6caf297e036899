"""A table of finished runs as checked arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from settlewatch.domain.arrays import Floats
from settlewatch.domain.errors import InputError
from settlewatch.offline.sensitivity.distributions import Distribution, Inputs, misfit, recognise
from settlewatch.offline.sensitivity.sampling import MAX_INPUTS, MAX_RUNS
from settlewatch.offline.tables import RowError, numbers, parsed, reject, require, texts

MIN_RUNS = 10
MAX_CATEGORIES = 13


@dataclass(frozen=True)
class Runs:
    """`values` has a column for each input. A failed run has NaN for its output."""

    inputs: Inputs
    values: Floats
    output: Floats
    constants: list[str]
    recognised: list[str]
    notes: list[str]

    def finished(self) -> tuple[Floats, Floats]:
        """The values, and the output with mean 0 and variance 1, which changes no index."""
        rows = np.isfinite(self.output)
        output = self.output[rows] / abs(self.output[rows]).max()
        return self.values[rows], (output - output.mean()) / output.std()


def read_runs(
    table: pd.DataFrame, output: str, stated: Inputs | None = None, ignore: Sequence[str] = ()
) -> Runs:
    """Read and check the runs. The inputs are those stated or else all other columns."""
    output = require(table, output)
    skipped = {output, *(require(table, name) for name in ignore)}
    others = [name for name in table.columns if name not in skipped and table[name].notna().any()]
    known = {require(table, name): each for name, each in (stated or {}).items()}
    names = [name for name in others if name in known or not known]
    if not names or len(names) > MAX_INPUTS or len(table) > MAX_RUNS:
        raise InputError(
            f"Expected 1 to {MAX_INPUTS} input columns, and at most {MAX_RUNS:,} runs."
        )
    responses = _responses(table, output)
    notes = []
    if unstated := [name for name in others if name not in names]:
        notes.append(f"Not among the stated inputs, and so left out: {', '.join(unstated)}.")
    if failed := int(np.isnan(responses).sum()):
        notes.append(
            f"{failed} of {len(table)} runs have no output and are left out. "
            "If they failed for their extreme inputs, the indices miss that region."
        )
    given = np.isfinite(responses)
    columns = {name: _values(table, name, given) for name in names}
    constants = [name for name in names if np.ptp(columns[name][given]) == 0]
    varied = {name: values for name, values in columns.items() if name not in constants}
    if not varied:
        raise InputError("No input varies between the runs.")
    inputs = {}
    for name, values in varied.items():
        if name in known:
            notes += _check_stated(name, known[name], values)
        inputs[name] = known.get(name) or recognise(values[np.isfinite(values)])
    recognised = [name for name in inputs if name not in known]
    matrix = np.column_stack(list(varied.values()))
    return Runs(inputs, matrix, responses, constants, recognised, notes)


def strongest_correlation(runs: Runs) -> tuple[str, str, float] | None:
    """Two inputs that vary together far more than chance allows, and their rank correlation."""
    values = runs.finished()[0]
    if values.shape[1] < 2:
        return None
    matrix = np.triu(np.corrcoef(pd.DataFrame(values).rank().to_numpy().T), 1)
    first, second = np.unravel_index(abs(matrix).argmax(), matrix.shape)
    if abs(matrix[first, second]) < max(0.3, np.tanh(4.5 / np.sqrt(len(values) - 3))):
        return None
    names = list(runs.inputs)
    return names[first], names[second], float(matrix[first, second])


def _responses(table: pd.DataFrame, column: str) -> Floats:
    """Return the outputs, NaN where a run wrote "nan", "inf" or "failed". A typo is refused."""
    responses = parsed(table, column)
    failures = ("", "nan", "inf", "-inf", "failed", "fail", "error")
    blank = np.array([text.lower() in failures for text in texts(table, column)])
    numbers(table[[column]].mask(blank[:, None]), column)
    done = responses[np.isfinite(responses)]
    if len(done) < MIN_RUNS:
        raise InputError(
            f"Column {column!r} has {len(done)} results; at least {MIN_RUNS} are needed."
        )
    if np.ptp(done) <= 1e-13 * abs(done).max():
        raise InputError(f"Column {column!r} is the same in every run, so no input drives it.")
    return responses


def _values(table: pd.DataFrame, column: str, needed: np.ndarray) -> Floats:
    """Numbers, or a number for each of a few categories."""
    if np.isfinite(parsed(table, column)).mean() >= 0.5 * table[column].notna().mean():
        values = numbers(table, column)
    else:
        cells = pd.Series([text.casefold() or None for text in texts(table, column)])
        codes, categories = pd.factorize(cells)
        if len(categories) > MAX_CATEGORIES:
            raise InputError(f"Column {column!r} holds text, not an input. Name it in --ignore.")
        values = np.where(codes < 0, np.nan, codes)
    for row in np.flatnonzero(np.isnan(values) & needed)[:1]:
        raise RowError(
            row, column, "the input is blank. Fill it in, or name the column in --ignore."
        )
    return values


def _check_stated(name: str, distribution: Distribution, values: Floats) -> list[str]:
    with np.errstate(invalid="ignore", divide="ignore"):
        inside = abs(distribution.standard(values)) <= (1.01 if distribution.bounded else 10)
    problem = f"cannot come from {distribution}. Check the file of inputs"
    reject(~inside & np.isfinite(values), values, name, problem)
    ordered = np.sort(values[np.isfinite(values)])
    if misfit(distribution, ordered) > max(1.2, 0.01 * len(ordered)):
        return [f"The runs' values of {name} do not follow {distribution}; the fit extrapolates."]
    return []
