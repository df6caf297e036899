"""Run a trained attention LSTM in numpy: importing torch would cost seconds and 300 MB."""

from collections.abc import Mapping

import numpy as np

from settlewatch.domain.arrays import Floats32


def run_network(
    weights: Mapping[str, Floats32], sequence: Floats32, summary: Floats32 | None = None
) -> tuple[Floats32, Floats32]:
    """What `network.AttentionLstm` (LSTM cells, with attention) gives for these weights."""
    states = np.ascontiguousarray(sequence.transpose(1, 2, 0), dtype=np.float32)
    layer = 0
    while f"recurrent.weight_ih_l{layer}" in weights:
        states = _lstm_layer(weights, layer, states)
        layer += 1
    last = states[-1]
    query_key = weights["key.weight"].T @ (weights["query.weight"] @ last) / len(last) ** 0.5
    attention = _softmax((states * query_key).sum(1))
    context = weights["value.weight"] @ (states * attention[:, None]).sum(0)
    parts = [last.T, context.T] if summary is None else [last.T, context.T, summary]
    return _head(weights, np.hstack(parts, dtype=np.float32)), attention.T


def _head(weights: Mapping[str, Floats32], signal: Floats32) -> Floats32:
    """Linear layers head.0, head.1, ... with ReLU between them."""
    layer = 0
    while f"head.{layer}.weight" in weights:
        signal = np.maximum(signal, 0) if layer else signal
        signal = signal @ weights[f"head.{layer}.weight"].T + weights[f"head.{layer}.bias"]
        layer += 1
    return signal


def _softmax(scores: Floats32) -> Floats32:
    powers = np.exp(scores - scores.max(0))
    return powers / powers.sum(0)


def _lstm_layer(weights: Mapping[str, Floats32], layer: int, inputs: Floats32) -> Floats32:
    """(steps, inputs, batch) to (steps, hidden, batch); torch's gate order is i, f, g, o."""
    from_input, from_state, bias_input, bias_state = (
        weights[f"recurrent.{name}_l{layer}"]
        for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
    )
    size = from_state.shape[1]
    # tanh(x) = 2 sigmoid(2x) - 1, so one exp serves all four gates, and exp is the faster.
    gain = -np.repeat(np.array([1, 1, 2, 1], np.float32), size)[:, None]
    by_input = (gain * from_input) @ inputs
    by_input += gain * (bias_input + bias_state)[:, None]
    from_state = gain * from_state
    states = np.empty((len(inputs), size, inputs.shape[2]), np.float32)
    state = cell = np.zeros_like(states[0])
    with np.errstate(over="ignore"):  # a gate that is fully shut
        for step, gates in enumerate(by_input):
            gates += from_state @ state
            opened = 1 / (1 + np.exp(gates))
            input_gate, forget_gate, candidate, output_gate = opened.reshape(4, size, -1)
            cell = forget_gate * cell + input_gate * (2 * candidate - 1)
            states[step] = state = output_gate * np.tanh(cell)
    return states
