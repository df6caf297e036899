import subprocess
import sys

import numpy as np
import pytest

from settlewatch.domain.errors import SettlewatchError
from settlewatch.forecast.recurrent import run_network
from settlewatch.forecast.series.weights import load_weights

torch = pytest.importorskip("torch")

from settlewatch.forecast.network import AttentionLstm, load_arrays, to_arrays, train  # noqa: E402


@pytest.fixture(autouse=True)
def seeded():
    torch.set_num_threads(1)
    torch.manual_seed(0)


def test_numpy_gives_what_torch_gives():
    network = AttentionLstm(3, 5, hidden_size=8, layers=3, head_sizes=(7, 6), summary_size=2)
    load_arrays(network, {name: 3 * array for name, array in to_arrays(network).items()})
    sequence, summary = torch.randn(4, 9, 3), torch.randn(4, 2)
    ours = run_network(to_arrays(network), sequence.numpy(), summary.numpy())
    for got, expected in zip(ours, network(sequence, summary), strict=True):
        assert got == pytest.approx(expected.detach().numpy(), abs=1e-4)


def test_attention_is_scaled_dot_product_attention():
    network, sequence = AttentionLstm(3, 2, hidden_size=8, head_sizes=()), 5 * torch.randn(4, 9, 3)
    states = network.recurrent(sequence)[0]
    context = torch.nn.functional.scaled_dot_product_attention(
        network.query(states[:, -1:]), network.key(states), network.value(states)
    )
    output, attention = network(sequence)
    expected = network.head[0](torch.cat([states[:, -1], context[:, 0]], 1))
    assert torch.allclose(output, expected, atol=1e-6)
    assert torch.allclose(attention.sum(1), torch.ones(4))


@pytest.mark.parametrize(
    ("optimiser", "options"),
    [("adam", {}), ("adagrad", {}), ("adam", {"cell": "rnn", "attention": False})],
)
def test_training_learns_a_sum(optimiser, options):
    network, sequence = AttentionLstm(1, 1, hidden_size=12, **options), torch.randn(700, 5, 1)
    total, loss = sequence.sum(1), torch.nn.functional.mse_loss
    train(
        network, [sequence[:600]], [total[:600]], loss, epochs=8, optimiser=optimiser, batch_size=32
    )
    assert loss(network(sequence[600:])[0], total[600:]) < 0.1 * total.var()


def test_the_rebuild_command_writes_weights_like_the_shipped_ones(tmp_path):
    options = ["--series", "100", "--epochs", "1", "--folder", tmp_path]
    subprocess.run([sys.executable, "-m", "settlewatch.forecast.training", *options], check=True)
    for name in ("lstm", "bls"):
        new, shipped = load_weights(name, tmp_path), load_weights(name)
        assert {k: v.shape for k, v in new.items()} == {k: v.shape for k, v in shipped.items()}
        assert all(np.isfinite(array).all() for array in new.values())


def test_newer_weights_are_refused(tmp_path):
    np.savez(tmp_path / "lstm.npz", format=2)
    with pytest.raises(SettlewatchError, match="newer Settlewatch"):
        load_weights("lstm", tmp_path)
