"""The settings that a building is graded by, and the journal entry that records their change."""

import hashlib
from collections.abc import Iterator
from functools import cache
from typing import Any

import msgspec
from msgspec import inspect

from settlewatch.config.site import Site
from settlewatch.config.structure import Structure
from settlewatch.domain.journal import Entry


def settings_of(site: Site, structure: Structure) -> bytes:
    """Return, as JSON, all that a building's grade depends on besides its readings and journal."""
    return _encode(msgspec.to_builtins(structure, enc_hook=str), site.site.timezone)


def changes_between(old: bytes, new: bytes) -> str:
    """Return how the settings differ, in words; "" if they are the same.

    Another release may have written `old`. A key that it did not know counts as its default.
    """
    if old == new:
        return ""
    stored = msgspec.json.decode(old)
    old = _encode(_in_present_keys(stored, _structure_type()), stored["timezone"])
    before, after = (dict(_leaves("", msgspec.json.decode(text))) for text in (old, new))
    changes = [
        f"{key}: {before.get(key, 'none')} -> {after.get(key, 'none')}"
        for key in sorted(before | after)
        if before.get(key) != after.get(key)
    ]
    return "; ".join(changes) or ("" if list(before) == list(after) else "the order of points")


def change_entry(structure: str, changes: str, now_ms: int) -> Entry:
    return Entry(
        id=hashlib.sha256(b"%s %d" % (structure.encode(), now_ms)).hexdigest()[:16],
        time_ms=now_ms,
        recorded_ms=now_ms,
        structure=structure,
        action="settings-changed",
        author="site file",
        comment=changes,
    )


def _encode(structure: dict[str, Any], timezone: str) -> bytes:
    del structure["name"]
    for point in structure["point"]:
        del point["device"], point["columns"]
    return msgspec.json.encode(structure | {"timezone": timezone}, order="sorted")


@cache
def _structure_type() -> inspect.Type:
    return inspect.type_info(Structure)


def _in_present_keys(value: Any, kind: inspect.Type) -> Any:
    """Return stored settings with the keys of this release: defaults added, others dropped."""
    match kind, value:
        case inspect.StructType(fields=fields), dict():
            return {
                key.encode_name: _in_present_keys(value[key.encode_name], key.type)
                if key.encode_name in value
                else _default(key)
                for key in fields
            }
        case inspect.DictType(value_type=each), dict():
            return {name: _in_present_keys(item, each) for name, item in value.items()}
        case inspect.CollectionType(item_type=each), list():
            return [_in_present_keys(item, each) for item in value]
        case inspect.Metadata(type=inner), _:
            return _in_present_keys(value, inner)
        case inspect.UnionType(types=options), _:
            for option in options:
                value = _in_present_keys(value, option)
    return value


def _default(key: inspect.Field) -> Any:
    default = key.default_factory() if callable(key.default_factory) else key.default
    return None if key.required else msgspec.to_builtins(default, enc_hook=str)


def _leaves(key: str, value: Any) -> Iterator[tuple[str, str]]:
    """Yield each value that is set, with its dotted key."""
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        value = {item.get("id", number): item for number, item in enumerate(value, 1)}
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _leaves(f"{key}.{name}" if key else name, item)
    elif value not in (None, []):
        yield key, msgspec.json.encode(value).decode()
