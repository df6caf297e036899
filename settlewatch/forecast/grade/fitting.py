"""Pretraining and fine-tuning. This is the only part of the grade model that needs torch."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from settlewatch.domain.arrays import Floats32
from settlewatch.forecast.grade.examples import Examples
from settlewatch.forecast.grade.inputs import is_far
from settlewatch.forecast.grade.model import Weights, chances
from settlewatch.forecast.grade.required_rates import HORIZONS_DAYS
from settlewatch.forecast.network import (
    AttentionLstm,
    Cell,
    Optimiser,
    load_arrays,
    to_arrays,
    train,
)

EPOCHS = 8

_FAR_KEPT = 0.15
_HORIZON_WEIGHTS = np.array([1, 0.5], np.float32)  # the far horizon's errors are larger
_TUNING_STEPS = 150
_TUNING_BATCH = 128
_TUNING_RATES = {"adam": 5e-4, "adagrad": 3e-3}
_TUNING_SHARE = 0.4  # of the way to the tuned weights: much of the gain, little of the forgetting


type Rows = list[Tensor]  # sequence, summary, target, weight


def build(examples: Examples, cell: Cell = "lstm", attention: bool = True) -> AttentionLstm:
    torch.manual_seed(0)
    return AttentionLstm(
        examples.sequence.shape[-1],
        len(HORIZONS_DAYS),
        hidden_size=24,
        head_sizes=(128, 64),
        summary_size=examples.summary.shape[-1],
        cell=cell,
        attention=attention,
    )


def pretrain(
    network: AttentionLstm,
    examples: Examples,
    *,
    epochs: int = EPOCHS,
    optimiser: Optimiser = "adam",
    progress: Callable[[int, float], None] | None = None,
) -> dict[str, Floats32]:
    rows = _fewer_dull(_rows(examples, examples.reached.astype(np.float32)))
    train(network, rows[:2], rows[2:], _loss, epochs=epochs, optimiser=optimiser, progress=progress)
    return to_arrays(network)


def fine_tune(
    weights: Weights, site: Examples, simulated: Examples, optimiser: Optimiser = "adam"
) -> dict[str, Floats32]:
    """Half of each batch is simulated, with the answers of `weights`, so that they are kept."""
    network = build(site)
    load_arrays(network, dict(weights))
    sources = (
        _rows(site, site.reached.astype(np.float32)),
        _rows(simulated, chances(weights, simulated)),
    )
    generator, count = torch.Generator().manual_seed(0), _TUNING_STEPS * _TUNING_BATCH // 2
    drawn = [torch.randint(len(source[0]), (count,), generator=generator) for source in sources]
    rows = [
        torch.cat([own[drawn[0]], other[drawn[1]]]) for own, other in zip(*sources, strict=True)
    ]
    train(
        network,
        rows[:2],
        rows[2:],
        _loss,
        epochs=1,
        optimiser=optimiser,
        learning_rate=_TUNING_RATES[optimiser],
        batch_size=_TUNING_BATCH,
    )
    tuned = to_arrays(network)
    return {name: old + _TUNING_SHARE * (tuned[name] - old) for name, old in weights.items()}


def _rows(examples: Examples, targets: Floats32) -> Rows:
    asked = examples.asked
    used = asked.any(axis=2)
    weight = asked * _HORIZON_WEIGHTS
    columns = examples.sequence, examples.summary, targets, weight
    return [torch.from_numpy(column[used]) for column in columns]


def _fewer_dull(rows: Rows) -> Rows:
    """Most rows stay far from any limit and teach little, so a few stand for them all."""
    _, summary, target, weight = rows
    dull = torch.from_numpy(is_far(summary.numpy())) & ~target.bool().any(1)
    drawn = torch.rand(len(dull), generator=torch.Generator().manual_seed(0)) < _FAR_KEPT
    weight = torch.where(dull[:, None], weight / _FAR_KEPT, weight)
    return [column[~dull | drawn] for column in (*rows[:3], weight)]


def _loss(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    return binary_cross_entropy_with_logits(logits, target, weight)
