"""InfluxDB's line protocol, and text in InfluxQL."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import islice

import msgspec
import numpy as np

from settlewatch.domain.record import Record, sweeps_of
from settlewatch.domain.sweeps import Reading, Sweep
from settlewatch.store.layout import Layout, checked, flatten
from settlewatch.store.schema import Measurement, Tag

QUALITY = "_quality"  # `level_mm_quality="timeout"` stands in place of `level_mm`

# No escape carries a backslash or a control character in a tag on every version, so look-alike
# characters stand for them.
_SAFE = {ord("\\"): "\u29f5"} | {code: chr(0x2400 + code) for code in range(32)}
_UNSAFE = {ord(safe): chr(code) for code, safe in _SAFE.items()}
_NAME = _SAFE | {ord(mark): "\\" + mark for mark in ", ="}
_encode_json = msgspec.json.Encoder(enc_hook=float).encode


@lru_cache(16384)
def name(text: str) -> str:
    """A tag, or the name of a measurement or field."""
    return text.translate(_NAME)


def literal(tag: str) -> str:
    """A tag's value in a query."""
    return "'" + tag.translate(_SAFE).replace("'", "\\'") + "'"


def tag_text(stored: str) -> str:
    return stored if stored.isascii() else stored.translate(_UNSAFE)


def quoted(text: str) -> str:
    """A string field, or a name in a query."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def series_key(measurement: str, tags: Mapping[str, str]) -> str:
    pairs = [f"{name(key)}={name(value)}" for key, value in sorted(tags.items()) if value]
    return ",".join([name(measurement), *pairs])


def line(key: str, fields: Mapping[str, float | str], stamp: int) -> bytes:
    pairs = [
        f"{name(field)}={quoted(value) if isinstance(value, str) else value}"
        for field, value in fields.items()
    ]
    return f"{key} {','.join(pairs)} {stamp}\n".encode()


@lru_cache(16384)
def _point_key(site: str, structure: str, point: str) -> str:
    return series_key(
        Measurement.READING, {Tag.SITE: site, Tag.STRUCTURE: structure, Tag.POINT: point}
    )


@lru_cache(4096)
def _template(site: str, structure: str, layout: Layout) -> bytes:
    """A sweep's lines, with %b for each value and a bare newline after which no time stands yet."""
    lines = [
        f"{_point_key(site, structure, point)} {','.join(name(c) + '=' + chr(0) for c in names)}\n"
        for point, names in zip(*layout, strict=True)
        if names
    ]
    return "".join(lines).replace("%", "%%").replace("\0", "%b").encode()


def sweep_lines(site: str, sweep: Sweep) -> bytes:
    """This is the ingester's hot path: JSON writes all the numbers, and a template places them."""
    layout, readings = flatten(sweep)
    numbers = _encode_json(readings)
    if b'"' in numbers or b"null" in numbers or not readings:
        return b"".join(
            line(_point_key(site, sweep.structure, point), _fields(channels), sweep.time_ms)
            for point, channels in sweep.points.items()
            if channels
        )
    template = _template(site, sweep.structure, layout).replace(b"\n", b" %d\n" % sweep.time_ms)
    return template % tuple(numbers[1:-1].split(b","))


def _fields(channels: Mapping[str, Reading]) -> dict[str, Reading]:
    return {
        channel + QUALITY if isinstance(reading, str) else channel: reading
        for channel, reading in zip(channels, map(checked, channels.values()), strict=True)
    }


def record_lines(site: str, structure: str, record: Record) -> Iterator[bytes]:
    """Point by point. A point whose channels all have a value at the same times goes in bulk."""
    by_point: dict[str, Record] = {}
    for key, series in record.items():
        by_point.setdefault(key[0], {})[key] = series
    for point, part in by_point.items():
        times_ms = next(iter(part.values())).time_ms
        if not all(
            np.array_equal(s.time_ms, times_ms) and np.isfinite(s.value).all() and not s.failed
            for s in part.values()
        ):
            yield from (sweep_lines(site, sweep) for sweep in sweeps_of(structure, part))
            continue
        layout = (point,), (tuple(channel for _, channel in part),)
        template = _template(site, structure, layout).replace(b"\n", b" %d\n")
        for start in range(0, len(times_ms), 50_000):
            block = slice(start, start + 50_000)
            columns = [
                _encode_json(s.value[block].tolist())[1:-1].split(b",") for s in part.values()
            ]
            yield from map(template.__mod__, zip(*columns, times_ms[block].tolist(), strict=True))


def blocks(lines: Iterable[bytes], size: int) -> Iterator[list[bytes]]:
    source = iter(lines)
    while block := list(islice(source, size)):
        yield block
