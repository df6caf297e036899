"""What a check says."""

from typing import Literal

from msgspec import Struct


class Finding(Struct, frozen=True):
    check: str
    result: Literal["ok", "warning", "failed"]
    detail: str  # if not ok, the cause and the remedy; never a secret
