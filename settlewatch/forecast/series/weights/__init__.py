"""The shipped weights: plain arrays, fitted to simulated series only."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from settlewatch.domain.arrays import Floats32
from settlewatch.domain.errors import SettlewatchError
from settlewatch.domain.files import atomic_path

FOLDER = Path(__file__).parent
FORMAT = 1


@cache
def load_weights(name: str, folder: Path = FOLDER) -> dict[str, Floats32]:
    path = folder / f"{name}.npz"
    with np.load(path, allow_pickle=False) as file:
        if file["format"] > FORMAT:
            raise SettlewatchError(f"{path} is from a newer Settlewatch. Install that version.")
        return {key: file[key].astype(np.float32) for key in file.files if key != "format"}


def save_weights(name: str, arrays: Mapping[str, Any], folder: Path = FOLDER) -> None:
    """Replace the file in one step, since a running service may be about to read it."""
    with atomic_path(folder / f"{name}.npz") as draft, draft.open("wb") as file:
        np.savez_compressed(file, format=FORMAT, **arrays)
    load_weights.cache_clear()
