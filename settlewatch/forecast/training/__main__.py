"""Rebuild the shipped weights from simulated series. Needs the extra `lstm`."""

from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import typer

from settlewatch.forecast.series.weights import FOLDER, save_weights
from settlewatch.forecast.training.fit_bls import fit_bls
from settlewatch.forecast.training.fit_lstm import fit_lstm
from settlewatch.forecast.training.samples import draw_samples


def rebuild(
    series: Annotated[int, typer.Option(min=50, help="How many to simulate.")] = 45_000,
    epochs: Annotated[int, typer.Option(min=1)] = 4,
    optimiser: Literal["adam", "adagrad"] = "adam",
    folder: Annotated[Path, typer.Option(exists=True, file_okay=False)] = FOLDER,
) -> None:
    """Pretrain the attention LSTM and the BLS for series, and write lstm.npz and bls.npz."""

    def progress(epoch: int, loss: float) -> None:
        typer.echo(f"Epoch {epoch} of {epochs}: loss {loss:.4f}", err=True)

    samples = draw_samples(np.random.default_rng(0), series)
    lstm = fit_lstm(samples, epochs=epochs, optimiser=optimiser, progress=progress)
    bls = fit_bls(samples, np.random.default_rng(0))
    save_weights("lstm", lstm, folder)
    save_weights("bls", bls, folder)


if __name__ == "__main__":
    typer.run(rebuild)
