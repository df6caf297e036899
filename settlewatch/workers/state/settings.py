"""Record in the journal how a building's settings changed."""

import hashlib
from collections.abc import Iterator
from typing import Any

import msgspec

from settlewatch.config.site import Site
from settlewatch.config.structure import Structure
from settlewatch.domain.journal import Entry


def settings_of(site: Site, structure: Structure) -> bytes:
    """All that a building's grade depends on, besides its readings and journal."""
    settings = msgspec.to_builtins(structure, enc_hook=str)
    del settings["name"]
    for point in settings["point"]:
        del point["device"], point["columns"]
    return msgspec.json.encode(settings | {"timezone": site.site.timezone}, order="sorted")


def change_entry(structure: str, old: bytes, new: bytes, now_ms: int) -> Entry:
    before, after = (dict(_leaves("", msgspec.json.decode(text))) for text in (old, new))
    changes = [
        f"{key}: {before.get(key, 'none')} -> {after.get(key, 'none')}"
        for key in sorted(before | after)
        if before.get(key) != after.get(key)
    ]
    return Entry(
        id=hashlib.sha256(b"%s %d" % (structure.encode(), now_ms)).hexdigest()[:16],
        time_ms=now_ms,
        recorded_ms=now_ms,
        structure=structure,
        action="settings-changed",
        author="site file",
        comment="; ".join(changes) or "the order of points",
    )


def _leaves(key: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        value = {item.get("id", number): item for number, item in enumerate(value, 1)}
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _leaves(f"{key}.{name}" if key else name, item)
    elif value not in (None, []):
        yield key, msgspec.json.encode(value).decode()
