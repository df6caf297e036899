"""Pretrain the attention LSTM to give the 5, 50 and 95 % points of the change at each lead."""

from collections.abc import Callable

import torch
from torch import Tensor

from settlewatch.domain.arrays import Floats32
from settlewatch.forecast.network import AttentionLstm, Optimiser, to_arrays, train
from settlewatch.forecast.series.features import LEADS
from settlewatch.forecast.training.samples import Samples


def _loss(output: Tensor, target: Tensor) -> Tensor:
    """Pinball loss, weighted so that a tenth off the error counts the same on any series."""
    median, below, above = output.view(-1, 3, len(LEADS)).unbind(1)
    below, above = below.clamp(-8, 4).exp(), above.clamp(-8, 4).exp()
    known = ~target.isnan()
    error = target.nan_to_num() - median
    fixed = error.detach()
    tails = 0.05 * (below + above) + (-fixed - below).relu() + (fixed - above).relu()
    weight = known / (0.25 + (below + above).detach() / 4)
    return (weight * (error.abs() + tails)).sum() / known.sum()


def fit_lstm(
    samples: Samples,
    *,
    epochs: int,
    optimiser: Optimiser = "adam",
    progress: Callable[[int, float], None] | None = None,
) -> dict[str, Floats32]:
    torch.manual_seed(0)
    network = AttentionLstm(
        samples.sequence.shape[2],
        3 * len(LEADS),
        hidden_size=32,
        head_sizes=(192, 128),
        summary_size=samples.summary.shape[1],
    )
    inputs = [torch.from_numpy(samples.sequence), torch.from_numpy(samples.summary)]
    targets = [torch.from_numpy(samples.target)]
    train(network, inputs, targets, _loss, epochs=epochs, optimiser=optimiser, progress=progress)
    return to_arrays(network)
