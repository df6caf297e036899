"""Sobol indices from a table of finished runs, with a verdict on how far to trust them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from settlewatch.domain.arrays import Floats
from settlewatch.domain.errors import InputError
from settlewatch.offline.sensitivity.distributions import Inputs
from settlewatch.offline.sensitivity.estimators import METHODS, Estimate, saltelli_blocks
from settlewatch.offline.sensitivity.runs import Runs, read_runs, strongest_correlation

type Interval = tuple[float, float]


class Analysis(msgspec.Struct, frozen=True):
    """Indices are fractions of the output's variance; intervals are at 95 %.

    `explained` is the share of the variance that the fit predicts in runs that it has not seen.
    `trust` is "good", "rough" or "poor", and `verdict` says why.
    """

    output: str
    method: str
    runs: int
    first_order: dict[str, float]
    total: dict[str, float]
    first_order_interval: dict[str, Interval] | None
    total_interval: dict[str, Interval] | None
    interactions: list[tuple[list[str], float]]
    inc_mse_percent: dict[str, float] | None
    ranking: list[str]
    explained: float | None
    trust: str
    verdict: str
    distributions: dict[str, str]
    notes: list[str]


def analyze(
    table: pd.DataFrame,
    output: str,
    *,
    method: str = "pce",
    inputs: Inputs | None = None,
    ignore: Sequence[str] = (),
    seed: int = 0,
) -> Analysis:
    """`method` is "pce", "forest", "lars" or "mc". Without `inputs`, every other column is an
    input, with the distribution that its values show.
    """
    if method not in METHODS:
        raise InputError(f"The method must be one of {', '.join(METHODS)}, not {method!r}.")
    return _analysis(read_runs(table, output, inputs, ignore), output, method, seed)


def compare(
    table: pd.DataFrame,
    output: str,
    *,
    inputs: Inputs | None = None,
    ignore: Sequence[str] = (),
    seed: int = 0,
) -> list[Analysis]:
    """Every method that the runs allow; the Monte Carlo reference needs Saltelli's design."""
    runs = read_runs(table, output, inputs, ignore)
    methods = [name for name in METHODS if name != "mc" or saltelli_blocks(runs) is not None]
    return [_analysis(runs, output, method, seed) for method in methods]


def by_method(table: pd.DataFrame, output: str, method: str, **options: Any) -> list[Analysis]:
    """Return the one analysis that `method` names, or with "all", those of `compare`."""
    if method == "all":
        return compare(table, output, **options)
    return [analyze(table, output, method=method, **options)]


def with_reference(
    by_output: list[list[Analysis]], checks: list[list[Analysis]], file: Path, reference: Path
) -> list[list[Analysis]]:
    """Return each output's analyses of `file`, with `reference` as the only Monte Carlo one."""
    if set(checks[0][0].total) != set(by_output[0][0].total):
        raise InputError(f"{reference}: its inputs are not those of {file}. Use the same names.")
    return [
        [each for each in own if each.method != "mc"] + monte_carlo
        for own, monte_carlo in zip(by_output, checks, strict=True)
    ]


def _analysis(runs: Runs, output: str, method: str, seed: int) -> Analysis:
    estimate, names = METHODS[method](runs, seed), list(runs.inputs)
    responses, inc_mse = runs.finished()[1], estimate.inc_mse_percent

    def named(values: Floats) -> dict[str, float]:
        return dict(zip(names, values.tolist(), strict=True)) | dict.fromkeys(runs.constants, 0.0)

    def interval(row: int) -> dict[str, Interval] | None:
        if estimate.bounds is None:
            return None
        low, high = (named(np.clip(bound[row], 0, 1)) for bound in estimate.bounds)
        return {name: (low[name], high[name]) for name in low}

    first, total = map(named, np.clip(estimate.indices, 0, 1))
    explained = None
    if estimate.held_out is not None:
        explained = 1 - float(np.mean((estimate.held_out - responses) ** 2))
    trust, verdict = _verdict(runs, method, estimate, explained)
    return Analysis(
        output=output,
        method=method,
        runs=len(responses),
        first_order=first,
        total=total,
        first_order_interval=interval(0),
        total_interval=interval(1),
        interactions=[([names[i] for i in key], s) for key, s in estimate.interactions.items()],
        inc_mse_percent=None if inc_mse is None else named(inc_mse),
        ranking=sorted(total, key=lambda name: -total[name]),
        explained=explained,
        trust=trust,
        verdict=verdict,
        distributions={name: str(each) for name, each in runs.inputs.items()},
        notes=runs.notes,
    )


def _verdict(
    runs: Runs, method: str, estimate: Estimate, explained: float | None
) -> tuple[str, str]:
    if pair := strongest_correlation(runs):
        return "poor", (
            f"Do not trust these indices: {pair[0]} and {pair[1]} vary together (rank correlation "
            f"{pair[2]:.2f}), and the indices need independent inputs. If one is an output, "
            "name it in --ignore."
        )
    facts, margin, fit = [], 0.0, 1.0
    if explained is not None:
        fit = explained
        facts.append(f"the fit explains {max(fit, 0):.1%} of the variance in runs it has not seen")
    if estimate.bounds is not None:
        low, high = np.clip(estimate.bounds, 0, 1)
        margin = float((high - low).max() / 2)
        facts.append(f"the widest interval is ±{margin:.3f}")
    remedy = "Add runs." if method in ("pce", "mc") else "Try --method pce, or add runs."
    if fit >= 0.95 and margin <= 0.06:
        return "good", f"The indices can be trusted: {', and '.join(facts)}."
    if fit >= 0.75 and margin <= 0.2:
        return "rough", f"Trust only large differences: {', and '.join(facts)}. {remedy}"
    return "poor", f"Do not trust these indices: {', and '.join(facts)}. {remedy}"
