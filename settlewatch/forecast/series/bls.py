"""The BLS for series: pretrained on simulated ones, then taught the series at hand."""

from functools import cache

import numpy as np

from settlewatch.domain.arrays import Floats, Indices
from settlewatch.forecast.nodes import Nodes
from settlewatch.forecast.series.features import LEADS, Features
from settlewatch.forecast.series.weights import load_weights

_RIDGE_PER_NODE = 4.0
# Outcomes at a long lead overlap, so they teach less than their number suggests.
_INDEPENDENCE = 1 / (1 + LEADS / 4)


@cache
def _pretrained() -> tuple[Nodes, Floats]:
    weights = {name: array.astype(float) for name, array in load_weights("bls").items()}
    return Nodes(weights["mapping"], weights["enhancing"]), weights["output"]


def bls_changes(features: Features, origins: Indices, outcomes: Floats) -> Floats:
    """The change at each lead from each origin; it and `outcomes` are in the features' unit."""
    nodes, output = _pretrained()
    active = nodes.activate(features.summary.astype(float))
    general = active @ output
    enhanced = active[:, nodes.mapping.shape[1] :]
    residuals = np.clip(outcomes - general, -1, 1)
    own = learn_residuals(enhanced, residuals, origins, _RIDGE_PER_NODE * enhanced.shape[1])
    return general + own * _INDEPENDENCE


def learn_residuals(inputs: Floats, residuals: Floats, origins: Indices, ridge: float) -> Floats:
    """At each origin, the ridge estimate of `residuals` from the rows whose outcome it knew.

    This is incremental learning in its dual form. Origins are in time order, so each leading
    block of one Cholesky factor is the model as it stood then, and every result is out of sample.
    """
    factor = np.linalg.cholesky(inputs @ inputs.T + ridge * np.eye(len(inputs)))
    innovations = np.linalg.solve(factor, np.nan_to_num(residuals))
    known = origins[:, None] + LEADS[:, None, None] <= origins  # lead, from, for origin
    return ((factor.T * known) * innovations.T[:, :, None]).sum(1).T
