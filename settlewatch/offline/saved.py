"""Models on disk: versioned JSON that holds only numbers and text, so loading runs no code."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from settlewatch.domain.errors import InputError
from settlewatch.domain.files import write_atomically

FORMAT = 1
MAX_BYTES = 500_000_000


class _Envelope(msgspec.Struct):
    kind: str
    format: int
    model: msgspec.Raw


def _array(_: type, value: Any) -> np.ndarray[Any, Any]:
    array = np.asarray(value)
    if array.dtype.kind not in "if":
        raise ValueError("expected an array of numbers")
    return array


def check_writable(path: Path | None) -> None:
    """Find a wrong output path before the work is done, not after."""
    if path is not None and (path.is_dir() or not path.parent.is_dir()):
        raise InputError(f"{path}: cannot be written. Name a file in a folder that exists.")


def write_output(path: Path, content: bytes) -> None:
    """Write the file atomically, or raise InputError if the path is unfit."""
    check_writable(path)
    write_atomically(path, content)


def save(path: Path, kind: str, model: object) -> None:
    body = msgspec.json.encode(model, enc_hook=lambda array: array.tolist())
    write_output(path, msgspec.json.encode(_Envelope(kind, FORMAT, msgspec.Raw(body))) + b"\n")


def load[Model](path: Path, kind: str, model_type: type[Model]) -> Model:
    remedy = f"Make one with `settlewatch {kind} train`."
    if not path.is_file():
        raise InputError(f"{path}: there is no such model. {remedy}")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: too large for a model (over 500 MB). {remedy}")
    try:
        envelope = msgspec.json.decode(path.read_bytes(), type=_Envelope)
        if envelope.kind != kind:
            raise InputError(f"{path}: this is a {envelope.kind} model. {remedy}")
        if envelope.format > FORMAT:
            raise InputError(
                f"{path}: format {envelope.format} is newer than this version reads ({FORMAT}). "
                "Upgrade Settlewatch, or train the model again."
            )
        return msgspec.json.decode(envelope.model, type=model_type, dec_hook=_array)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path}: not a {kind} model ({error}). {remedy}") from None
