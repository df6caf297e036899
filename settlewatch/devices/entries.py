"""Write settings as entries of a site file."""

from collections.abc import Container
from typing import Any

import msgspec
import tomlkit
from tomlkit.items import Table as TomlTable

from settlewatch.config.base import Table
from settlewatch.domain.times import Duration


def toml_table(table: Table, *, always: Container[str] = ()) -> TomlTable:
    """Return the table's keys that differ from their default, and those in `always`."""
    entry = tomlkit.table()
    for key, value in _settings(table, always).items():
        is_array_of_tables = isinstance(value, tuple) and value and isinstance(value[0], Table)
        entry[key] = list(map(toml_table, value)) if is_array_of_tables else _inline(value)
    return entry


def _settings(table: Table, always: Container[str] = ()) -> dict[str, Any]:
    settings = {}
    for field in msgspec.structs.fields(table):
        value, make = getattr(table, field.name), field.default_factory
        if field.name in always or value != (make() if callable(make) else field.default):
            settings[field.encode_name] = value
    return settings


def _inline(value: Any) -> Any:
    if isinstance(value, Table):
        value = _settings(value)
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({key: _inline(each) for key, each in value.items()})
        return table
    if isinstance(value, tuple | list):
        array = tomlkit.array()
        array.extend(map(_inline, value))
        return array
    return str(value) if isinstance(value, Duration) else value
