"""Pretrain the BLS on the same simulated rows as the attention LSTM."""

import numpy as np
from numpy.random import Generator

from settlewatch.domain.arrays import Floats, Floats32
from settlewatch.forecast.broad import BroadLearner, Preset
from settlewatch.forecast.nodes import Nodes, draw_nodes
from settlewatch.forecast.series.features import LEADS
from settlewatch.forecast.training.samples import Samples

PRESET = Preset(groups=12, group_size=12, enhancement=400, ridge=30.0)
_MOST_ROWS = 100_000
_ROWS_FOR_NODES = 10_000
# Refitting to ever more clipped residuals moves least squares from the mean toward the median.
_RESIDUAL_LIMITS = (1.5, 0.5, 0.3)


def fit_bls(samples: Samples, random: Generator) -> dict[str, Floats32]:
    inputs = samples.summary[:_MOST_ROWS].astype(float)
    targets = samples.target[:_MOST_ROWS].astype(float)
    nodes = draw_nodes(
        inputs[:_ROWS_FOR_NODES], PRESET.groups, PRESET.group_size, PRESET.enhancement, random
    )
    known = np.isfinite(targets).sum(1)
    groups = [(inputs[known == n], targets[known == n]) for n in range(1, len(LEADS) + 1)]
    output = np.zeros((nodes.activate(inputs[:1]).shape[1], len(LEADS)))
    for limit in _RESIDUAL_LIMITS:
        output = _refit(nodes, groups, output, limit)
    arrays = {"mapping": nodes.mapping, "enhancing": nodes.enhancing, "output": output}
    return {name: array.astype(np.float32) for name, array in arrays.items()}


def _refit(
    nodes: Nodes, groups: list[tuple[Floats, Floats]], output: Floats, limit: float
) -> Floats:
    """Refit each lead, from the longest down: a row that knows a lead knows all shorter ones."""
    learner = BroadLearner(nodes, PRESET.ridge, len(LEADS))
    better = output.copy()
    for lead, (inputs, targets) in reversed(list(enumerate(groups))):
        if len(inputs):
            fitted = nodes.activate(inputs) @ output
            learner.add_rows(inputs, fitted + np.nan_to_num(targets - fitted).clip(-limit, limit))
        better[:, lead] = learner.weights[:, lead]
    return better
