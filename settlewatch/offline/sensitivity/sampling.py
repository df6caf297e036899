"""Designs of runs, from scrambled Sobol sequences."""

import warnings

import numpy as np
import pandas as pd
lazy from scipy.stats import qmc

from settlewatch.domain.errors import InputError
from settlewatch.offline.sensitivity.distributions import Inputs

MAX_INPUTS = 200
MAX_RUNS = 1_000_000


def sample(inputs: Inputs, runs: int, *, seed: int = 0, saltelli: bool = False) -> pd.DataFrame:
    """A row for each run. A longer sample with the same seed begins with the shorter one.

    Saltelli's design, for the Monte Carlo reference, has `runs` blocks of (inputs + 2) rows.
    """
    width = len(inputs)
    if width > MAX_INPUTS or runs * (width + 2 if saltelli else 1) > MAX_RUNS:
        raise InputError(f"The limits are {MAX_INPUTS} inputs and {MAX_RUNS:,} runs.")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The balance properties")  # Regression doesn't need them.
        quantiles = qmc.Sobol(width * (1 + saltelli), seed=seed).random(runs)
    if saltelli:
        from_second = np.vstack([np.zeros(width), np.eye(width), np.ones(width)])
        quantiles = np.where(from_second, quantiles[:, None, width:], quantiles[:, None, :width])
    quantiles = np.clip(quantiles.reshape(-1, width), 1e-10, 1)
    columns = zip(inputs.items(), quantiles.T, strict=True)
    return pd.DataFrame({name: each.quantile(share) for (name, each), share in columns})
