"""Rebuild the shipped weights from simulated series. Needs the extra `lstm`."""

from pathlib import Path
from typing import Literal

import click
import numpy as np

from settlewatch.forecast.series.weights import FOLDER, save_weights
from settlewatch.forecast.training.fit_bls import fit_bls
from settlewatch.forecast.training.fit_lstm import fit_lstm
from settlewatch.forecast.training.samples import draw_samples


@click.command(context_settings={"show_default": True})
@click.option("--series", type=click.IntRange(50), default=45_000, help="How many to simulate.")
@click.option("--epochs", type=click.IntRange(1), default=4)
@click.option("--optimiser", type=click.Choice(["adam", "adagrad"]), default="adam")
@click.option(
    "--folder", type=click.Path(exists=True, file_okay=False, path_type=Path), default=FOLDER
)
def rebuild(series: int, epochs: int, optimiser: Literal["adam", "adagrad"], folder: Path) -> None:
    """Pretrain the attention LSTM and the BLS for series, and write lstm.npz and bls.npz."""

    def progress(epoch: int, loss: float) -> None:
        click.echo(f"Epoch {epoch} of {epochs}: loss {loss:.4f}", err=True)

    samples = draw_samples(np.random.default_rng(0), series)
    lstm = fit_lstm(samples, epochs=epochs, optimiser=optimiser, progress=progress)
    bls = fit_bls(samples, np.random.default_rng(0))
    save_weights("lstm", lstm, folder)
    save_weights("bls", bls, folder)


if __name__ == "__main__":
    rebuild()
