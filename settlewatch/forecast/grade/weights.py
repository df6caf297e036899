"""The grade model's weights as a file: plain arrays with a format number, and no pickle."""

import io
import os
import zipfile
import zlib
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from settlewatch.domain.arrays import Floats32
from settlewatch.domain.errors import SettlewatchError
from settlewatch.forecast.grade.model import Weights

SHIPPED = Path(__file__).with_name("pretrained.npz")
FORMAT = 1  # rises with a change to what the inputs mean, or to the network's shape


class UnusableWeights(SettlewatchError):
    pass


class NewerWeights(UnusableWeights):
    pass


@cache
def shipped() -> dict[str, Floats32]:
    """Pretrained on simulated buildings only."""
    return _arrays(SHIPPED.read_bytes(), str(SHIPPED))


def decode(data: bytes, name: str = "The site's grade model") -> dict[str, Floats32]:
    arrays = _arrays(data, name)
    shapes = [{key: array.shape for key, array in each.items()} for each in (arrays, shipped())]
    if shapes[0] != shapes[1] or not all(np.isfinite(array).all() for array in arrays.values()):
        raise UnusableWeights(f"{name} does not fit this network. `settlewatch train` renews it.")
    return arrays


def encode(weights: Weights) -> bytes:
    file = io.BytesIO()
    arrays: dict[str, Any] = {"format": FORMAT, **weights}
    np.savez_compressed(file, **arrays)
    return file.getvalue()


def save(weights: Weights, path: Path) -> None:
    """In one step, since a running service may be about to read it."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            file.write(encode(weights))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _arrays(data: bytes, name: str) -> dict[str, Floats32]:
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False) as file:
            if int(file["format"]) > FORMAT:
                raise NewerWeights(
                    f"{name} is from a newer Settlewatch. Install that version, or delete the file."
                )
            return {key: file[key].astype(np.float32) for key in file.files if key != "format"}
    except ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error:
        raise UnusableWeights(f"{name} is damaged. `settlewatch train` renews it.") from None
