"""Read a site file, and say where and how to mend it when it is wrong."""

import difflib
import os
import re
import tomllib
import unicodedata
from collections.abc import Collection
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from settlewatch.config.site import DRILL_MARK, Site
from settlewatch.domain.errors import InputError
from settlewatch.domain.times import Duration

MAX_SITE_BYTES = 64 << 20  # about 40,000 buildings

# Relative to the site file.
_PATHS = [("site", "data_dir")] + [
    (table, key) for table in ("mqtt", "influxdb") for key in ("ca_file", "cert_file", "key_file")
]
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_PLACE = re.compile(r" - at `\$([^`]*)`$")
_STEP = re.compile(r"\.(\w+)|\[(\d+|\.\.\.)\]")
_TYPE_WORDS = {
    "`str`": "text in quotes",
    "`int`": "a whole number",
    "`float`": "a number",
    "`bool`": "true or false",
    "`array`": "a list",
    "`object`": "a table",
}


def load_site(path: Path, without: Collection[str] = ()) -> Site:
    """Read and check a site file, or `site.toml` in a folder.

    A table named in `without` is left out if it needs a variable that is not set, so that a job
    needs no secret that it does not use.
    """
    if path.is_dir():
        path /= "site.toml"
    tables = _read_toml(path)
    _leave_out(tables, without)
    tables = _expand(tables, path, "")
    if isinstance(tables.get("site"), dict):
        tables["site"].setdefault("data_dir", "data")
    for name, key in _PATHS:
        table = tables.get(name)
        if isinstance(table, dict) and isinstance(table.get(key), str):
            table[key] = str(path.resolve().parent / Path(table[key]).expanduser())
    site = convert(tables, Site, str(path))
    if DRILL_MARK in site.id:
        raise InputError(f"{path}: site, id: {DRILL_MARK!r} is kept for drills. Use another id.")
    return site


def convert[T](tables: dict[str, Any], kind: type[T], source: str) -> T:
    """Typed settings from parsed TOML; `source` names the file in an error."""
    try:
        return msgspec.convert(tables, kind, strict=False, dec_hook=lambda _, text: Duration(text))
    except msgspec.ValidationError as error:
        raise InputError(f"{source}: {_explain(str(error), tables, kind)}") from None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_SITE_BYTES + 1)
        if len(text) > MAX_SITE_BYTES:
            raise InputError(f"{path}: a site file holds at most 64 MB. Split it into several.")
        return tomllib.loads(text)
    except OSError as error:
        raise InputError(
            f"{path}: {error.strerror}. Check the path, or run `settlewatch init DIR`."
        ) from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: TOML must be UTF-8 text. Save the file as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path}: not valid TOML: {error}.{_odd_character(text, str(error))} Mend that line: "
            "text needs straight quotes, decimals a point, and a key may stand once in a table."
        ) from None
    except RecursionError:
        raise InputError(
            f"{path}: values are nested too deeply. Remove the extra brackets."
        ) from None


def _odd_character(text: str, error: str) -> str:
    """Name what pasting brought in. The line itself is not shown: it may hold a secret."""
    at = re.search(r"line (\d+), column (\d+)", error)
    found = text.split("\n")[int(at[1]) - 1][int(at[2]) - 1 :][:1] if at else ""
    if found.isascii() and found != "`":
        return ""
    return f" It has a {unicodedata.name(found, 'hidden character').lower()} ({found!r}) there."


def _leave_out(tables: dict[str, Any], unused: Collection[str]) -> None:
    def needs_secret(value: object) -> bool:
        return any(name not in os.environ for name in _VARIABLE.findall(str(value)))

    for name in unused:
        if needs_secret(tables.get(name)):
            del tables[name]
    if "notify" in unused:
        tables.pop("report", None)  # reports name channels, and only their sender needs them
        alarms = tables.get("alarms")
        if isinstance(alarms, dict) and needs_secret(alarms.get("heartbeat_url")):
            del alarms["heartbeat_url"]


def _expand(value: Any, path: Path, key: str) -> Any:
    """Put the environment in place of ${NAME}, after parsing, so that a secret stays text."""
    if isinstance(value, dict):
        return {k: _expand(v, path, f"{key}.{k}" if key else k) for k, v in value.items()}
    if isinstance(value, list):
        return [_expand(item, path, key) for item in value]
    if isinstance(value, float) and value - value != 0:
        raise InputError(f"{path}: {key}: {value} cannot be used. Give an ordinary number.")
    if not isinstance(value, str):
        return value
    try:
        return _VARIABLE.sub(lambda match: os.environ[match[1]], value)
    except KeyError as name:
        raise InputError(
            f"{path}: {key}: the environment variable {name} is not set. Set it and try again."
        ) from None


def _explain(message: str, tables: dict[str, Any], kind: type) -> str:
    """Turn msgspec's message into the file's own terms, with a remedy."""
    at = _PLACE.search(message)
    problem = message[: at.start()] if at else message
    place, expected = _locate(at[1] if at else "", tables, inspect.type_info(kind))
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        keys = [field.encode_name for field in getattr(expected, "fields", ())]
        near = difflib.get_close_matches(unknown[1].lower(), keys, n=1)
        remedy = f"did you mean {near[0]!r}?" if near else f"the keys here are {', '.join(keys)}"
        problem = f"unknown key {unknown[1]!r}; {remedy}"
    elif missing := re.fullmatch(r"Object missing required field `(.*)`", problem):
        problem = f"the key {missing[1]!r} is missing; add it"
    elif isinstance(expected, inspect.LiteralType):
        choices = ", ".join(map(repr, expected.values))
        problem = f"{problem.replace('Invalid enum value', 'cannot be')}; use one of {choices}"
    elif problem.startswith("Expected"):
        problem = problem.replace(" | null", "").replace("Expected", "write", 1)
        for name, words in _TYPE_WORDS.items():
            problem = problem.replace(name, words)
        problem = problem.replace(", got", ", not")
    return f"{place}: {problem}" if place else problem


def _locate(path: str, value: Any, expected: inspect.Type) -> tuple[str, inspect.Type]:
    """Follow msgspec's path through the data and the types, naming tables by their ids."""
    words: list[str] = []
    for key, index in _STEP.findall(path):
        if key:
            words.append(key)
            value = value.get(key) if isinstance(value, dict) else None
            fields = getattr(expected, "fields", ())
            expected = next((f.type for f in fields if f.encode_name == key), expected)
        elif index == "...":
            expected = getattr(expected, "value_type", expected)
            name, value = _first_refused(value, expected)
            words[-1] += f" {name!r}" if name else ""
        else:
            value = value[int(index)] if isinstance(value, list) else None
            name = value.get("id") if isinstance(value, dict) else None
            words[-1] += f" {name!r}" if name else f" no. {int(index) + 1}"
            expected = getattr(expected, "item_type", expected)
        if isinstance(expected, inspect.UnionType):
            expected = expected.types[0]
    return ", ".join(words), expected


def _first_refused(table: Any, expected: inspect.Type) -> tuple[str | None, Any]:
    """msgspec leaves a mapping's key out of its path, so find the entry that fails."""
    kind = getattr(expected, "cls", float if isinstance(expected, inspect.FloatType) else str)
    for name, entry in table.items() if isinstance(table, dict) else ():
        try:
            msgspec.convert(entry, kind, strict=False, dec_hook=lambda _, text: Duration(text))
        except msgspec.ValidationError:
            return name, entry
    return None, None
