"""The attention LSTM in torch, and its training loop.

After Yang Changsong et al., "Prediction of the grade of dangerous buildings based on attention":
stacked recurrent layers, query-key-value attention over their outputs, and a dense head.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Literal

import torch
from torch import Tensor, nn

from settlewatch.domain.arrays import Floats32

type Cell = Literal["lstm", "rnn"]
type Optimiser = Literal["adam", "adagrad"]

# Adagrad's steps shrink by themselves, so it starts higher.
_OPTIMISERS: dict[str, tuple[Callable[..., torch.optim.Optimizer], float]] = {
    "adam": (torch.optim.AdamW, 3e-3),
    "adagrad": (torch.optim.Adagrad, 3e-2),
}
_WARM_UP_SHARE = 0.03


class AttentionLstm(nn.Module):
    """Maps (batch, steps, input_size), oldest step first, to (batch, output_size).

    `attention=False` gives the plain LSTM or RNN. `summary_size` more inputs may go straight
    to the head. Seed torch before building it for repeatable weights.
    """

    def __init__(
        self,
        input_size: int,
        output_size: int,
        *,
        hidden_size: int = 32,
        layers: int = 2,
        head_sizes: Sequence[int] = (64,),
        summary_size: int = 0,
        cell: Cell = "lstm",
        attention: bool = True,
    ) -> None:
        super().__init__()
        recurrent = {"lstm": nn.LSTM, "rnn": nn.RNN}[cell]
        self.recurrent = recurrent(input_size, hidden_size, layers, batch_first=True)
        self.attention = attention
        if attention:
            self.query = nn.Linear(hidden_size, hidden_size, bias=False)
            self.key = nn.Linear(hidden_size, hidden_size, bias=False)
            self.value = nn.Linear(hidden_size, hidden_size, bias=False)
        width = hidden_size * (2 if attention else 1) + summary_size
        self.head = nn.ModuleList(
            nn.Linear(before, after)
            for before, after in zip((width, *head_sizes), (*head_sizes, output_size), strict=True)
        )

    def forward(self, sequence: Tensor, summary: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The output, and the attention on each step (batch, steps), whose rows sum to 1."""
        states, _ = self.recurrent(sequence)
        last = states[:, -1]
        parts = [last]
        if self.attention:
            # Equal to projecting every step to a key and a value, at a fraction of the cost.
            query_key = self.query(last) @ self.key.weight / math.sqrt(last.shape[1])
            weights = (states * query_key[:, None]).sum(2).softmax(1)
            parts.append(self.value((states * weights[:, :, None]).sum(1)))
        else:
            weights = torch.zeros(states.shape[:2])
            weights[:, -1] = 1
        signal = torch.cat(parts if summary is None else [*parts, summary], 1)
        *hidden, output = self.head
        for layer in hidden:
            signal = layer(signal).relu()
        return output(signal), weights


def train(
    network: nn.Module,
    inputs: Sequence[Tensor],
    targets: Sequence[Tensor],
    loss: Callable[..., Tensor],
    *,
    epochs: int,
    optimiser: Optimiser = "adam",
    learning_rate: float | None = None,
    batch_size: int = 256,
    seed: int = 0,
    progress: Callable[[int, float], None] | None = None,
) -> list[float]:
    """Minimise `loss(network(*inputs)[0], *targets)` in place; return each epoch's mean loss."""
    build, default_rate = _OPTIMISERS[optimiser]
    optim = build(network.parameters(), lr=learning_rate or default_rate)
    count = len(inputs[0])
    steps = max(1, epochs * math.ceil(count / batch_size))
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optim, lambda step: min((step + 1) / (_WARM_UP_SHARE * steps + 1), 1 - step / steps)
    )
    generator = torch.Generator().manual_seed(seed)
    history: list[float] = []
    network.train()
    for epoch in range(epochs):
        total = 0.0
        for rows in torch.randperm(count, generator=generator).split(batch_size):
            output, _ = network(*_take(inputs, rows))
            error = loss(output, *_take(targets, rows))
            optim.zero_grad()
            error.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optim.step()
            schedule.step()
            total += error.item() * len(rows)
        history.append(total / count)
        if progress:
            progress(epoch + 1, history[-1])
    network.eval()
    return history


def _take(tensors: Iterable[Tensor], rows: Tensor) -> list[Tensor]:
    """Return the rows of each tensor, widening those that are kept in half precision."""
    return [t[rows].float() if t.dtype == torch.float16 else t[rows] for t in tensors]


def to_arrays(network: nn.Module) -> dict[str, Floats32]:
    """The weights as plain arrays, for `numpy.savez` and for `recurrent.run_network`."""
    return {name: tensor.numpy().copy() for name, tensor in network.state_dict().items()}


def load_arrays(network: nn.Module, arrays: dict[str, Floats32]) -> None:
    network.load_state_dict({name: torch.tensor(arrays[name]) for name in network.state_dict()})
