"""The store in InfluxDB. Every series has the tag `site`, so sites can share a database."""

import logging
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np

from settlewatch.config.links import InfluxDb
from settlewatch.domain.journal import Entry
from settlewatch.domain.record import Record
from settlewatch.domain.sweeps import Sweep
from settlewatch.domain.times import now_ms
from settlewatch.store import influx_lines as lines
from settlewatch.store.base import (
    END_MS,
    FIRST_MS,
    Arrivals,
    Fields,
    Refusal,
    Row,
    in_effect_order,
    time_range,
)
from settlewatch.store.influx_arrivals import ArrivalLog
from settlewatch.store.influx_client import TIMELESS_MS, InfluxClient, Table
from settlewatch.store.layout import Piece, clean_fields, join_series
from settlewatch.store.schema import DocumentKind, Field, Measurement, Tag

# InfluxDB keeps the fields that a rewritten row no longer has, so each row lists its own.
_OWN_FIELDS = "own_fields"
_LINES_PER_NOTE = 50_000
_NS = 1_000_000

log = logging.getLogger(__name__)


class InfluxStore:
    def __init__(self, settings: InfluxDb, site: str) -> None:
        self._site = site
        self._client = InfluxClient(settings)
        self._log = ArrivalLog(self._client, site)

    def _key(self, measurement: str, **tags: str) -> str:
        return lines.series_key(measurement, tags | {Tag.SITE: self._site})

    def _select(self, fields: str, measurement: str, **tags: str | None) -> str:
        tests = [
            f'"{tag}" = {lines.literal(value)}'
            for tag, value in (tags | {Tag.SITE: self._site}).items()
            if value is not None
        ]
        return f"SELECT {fields} FROM {lines.quoted(measurement)} WHERE {' AND '.join(tests)}"

    def write(self, sweeps: Sequence[Sweep]) -> list[Refusal]:
        encoded = [lines.sweep_lines(self._site, sweep) for sweep in sweeps]
        earliest_ms: dict[str, int] = {}
        for sweep, text in zip(sweeps, encoded, strict=True):
            if text and sweep.time_ms < earliest_ms.get(sweep.structure, END_MS * _NS):
                earliest_ms[sweep.structure] = int(sweep.time_ms)
        if not earliest_ms:
            return []
        with self._log.noting(earliest_ms, []):
            refused = self._client.write(encoded, "ms")
            return self._refused_points([sweeps[i] for i in refused])

    def _refused_points(self, sweeps: list[Sweep]) -> list[Refusal]:
        """Some versions store nothing of a request that has one bad line."""
        points = [
            (i, Sweep(sweep.structure, sweep.time_ms, {point: channels}))
            for i, sweep in enumerate(sweeps)
            for point, channels in sweep.points.items()
        ]
        refused = self._client.write([lines.sweep_lines(self._site, p) for _, p in points], "ms")
        refusals: dict[int, Refusal] = {}
        for position, reason in refused.items():
            i, part = points[position]
            refusals.setdefault(i, Refusal(part, reason)).sweep.points.update(part.points)
        return list(refusals.values())

    def write_records(self, records: Mapping[str, Record]) -> None:
        for structure, record in records.items():
            encoded = lines.record_lines(self._site, structure, record)
            for block in lines.blocks(encoded, _LINES_PER_NOTE):
                earliest_ms = min(int(text.rpartition(b" ")[2]) for text in block)
                with self._log.noting({structure: earliest_ms}, []):
                    self._client.write_all(block, "ms")

    def read(
        self, structure: str, start_ms: int | None = None, end_ms: int | None = None
    ) -> Record:
        pieces: dict[tuple[str, str], list[Piece]] = defaultdict(list)
        failed: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
        head = self._select("*", Measurement.READING, structure=structure)
        for table in self._client.select(head, *time_range(start_ms, end_ms), "GROUP BY *"):
            point = _tags(table).get(Tag.POINT, "")
            columns = dict(zip(table.columns, zip(*table.values, strict=True), strict=False))
            times = columns.pop("time", ())
            times_ms = np.array(times, np.int64)
            for field, column in columns.items():
                if column.count(None) == len(column):
                    continue
                if field.endswith(lines.QUALITY):
                    codes = {t: code for t, code in zip(times, column, strict=True) if code}
                    failed[point, field.removesuffix(lines.QUALITY)].update(codes)
                elif not isinstance(next(v for v in column if v is not None), str):
                    pieces[point, field].append((times_ms, np.array(column, np.float64)))
        joined = {key: join_series(pieces[key], failed[key]) for key in sorted({*pieces, *failed})}
        return {key: series for key, series in joined.items() if series}

    def span_ms(self, structure: str) -> tuple[int, int] | None:
        first_ms = self._edge_ms(structure, "ASC")
        last_ms = None if first_ms is None else self._edge_ms(structure, "DESC")
        return None if first_ms is None or last_ms is None else (first_ms, last_ms)

    def _edge_ms(self, structure: str, order: str) -> int | None:
        head = self._select("*", Measurement.READING, structure=structure)
        tail = f"ORDER BY time {order} LIMIT 1"
        tables = self._client.select(head, FIRST_MS, END_MS, tail, newest_first=order == "DESC")
        return next((row[0] for table in tables for row in table.values), None)

    def arrivals(self, cursor: str | None) -> Arrivals:
        if cursor is None:
            return Arrivals(self._log.now(), {}, [])
        if found := self._log.since(cursor):
            cursor, note = found
            ids = set(note.entries)
            entries = [entry for entry in self.entries() if entry.id in ids] if ids else []
            return Arrivals(cursor, note.earliest_ms, entries)
        cursor = self._log.now()
        earliest_ms: dict[str, int] = {}
        head = self._select("*", Measurement.READING)
        for table in self._client.select(head, FIRST_MS, END_MS, "GROUP BY structure LIMIT 1"):
            earliest_ms.setdefault(_tags(table)[Tag.STRUCTURE], table.values[0][0])
        return Arrivals(cursor, earliest_ms, self.entries())

    def append_entries(self, entries: Sequence[Entry]) -> None:
        stored = dict(self._journal(None)) if entries else {}
        ids = {entry.id for entry in stored.values()}
        new, encoded = [], []
        for entry in entries:
            if entry.id in ids:
                continue
            # Entries of one millisecond would overwrite each other, so each takes a nanosecond.
            stamp = entry.time_ms * _NS + zlib.crc32(entry.id.encode()) % (_NS // 2)
            while stamp in stored:
                stamp += 1
            stored[stamp] = entry
            ids.add(entry.id)
            new.append(entry)
            key = self._key(Measurement.JOURNAL, structure=entry.structure, action=entry.action)
            encoded.append(lines.line(key, _log_fields(entry), stamp))
        if new:
            with self._log.noting({}, new):
                self._client.write_all(encoded, "ns")

    def entries(self, structure: str | None = None) -> list[Entry]:
        found = (entry for _, entry in self._journal(structure or None))
        by_id = {entry.id: entry for entry in found if structure in (None, entry.structure)}
        return in_effect_order(by_id.values())

    def _journal(self, structure: str | None) -> Iterator[tuple[int, Entry]]:
        head = self._select(Field.JSON, Measurement.JOURNAL, structure=structure)
        for table in self._client.select(head, FIRST_MS * _NS, END_MS * _NS, unit="ns"):
            for stamp, json in table.values:
                yield stamp, msgspec.json.decode(json, type=Entry)

    def write_rows(self, rows: Sequence[Row]) -> None:
        keys: dict[tuple[Any, ...], str] = {}
        encoded = []
        for row in rows:
            series = (row.measurement, row.structure, *row.tags.items())
            if series not in keys:
                tags = row.tags | {Tag.SITE: self._site, Tag.STRUCTURE: row.structure}
                keys[series] = lines.series_key(row.measurement, tags)
            fields = clean_fields(row.fields)
            fields[_OWN_FIELDS] = ",".join(fields) or ","
            encoded.append(lines.line(keys[series], fields, row.time_ms))
        if rows:
            self._log.declare_format()
        # Results older than the retention period are refused, and must not hold up the rest.
        if refused := self._client.write(encoded, "ms"):
            log.warning("%s", self._client.refusal(refused))

    def read_rows(
        self, measurement: str, structure: str | None, start_ms: int, end_ms: int
    ) -> list[Row]:
        rows: list[Row] = []
        head = self._select("*", measurement, structure=structure)
        for table in self._client.select(head, *time_range(start_ms, end_ms), "GROUP BY *"):
            rows += _rows(measurement, table)
        return sorted(rows, key=attrgetter("time_ms"))

    def put_documents(self, kind: str, documents: Mapping[str, bytes]) -> None:
        if documents and kind != DocumentKind.WRITE_TEST:
            self._log.declare_format()
        # Each version overwrites the last, except on 3 Core, which might keep either.
        stamp = now_ms() if documents and self._client.is_core() else TIMELESS_MS
        encoded = [
            lines.line(
                self._key(Measurement.DOCUMENT, kind=kind, key=key),
                {Field.JSON: body.decode()},
                stamp,
            )
            for key, body in documents.items()
        ]
        self._client.write_all(encoded, "ms")

    def documents(self, kind: str, keys: Collection[str] | None = None) -> dict[str, bytes]:
        wanted = None if keys is None else set(keys)
        if wanted == set():
            return {}
        head = self._select(Field.JSON, Measurement.DOCUMENT, kind=kind)
        if wanted and len(wanted) <= 50:
            tests = " OR ".join(f'"key" = {lines.literal(key)}' for key in wanted)
            head += f" AND ({tests})"
        start_ms, tail = TIMELESS_MS, 'GROUP BY "key"'
        if self._client.is_core():
            start_ms, tail = 0, f"{tail} ORDER BY time DESC LIMIT 1"
        found: dict[str, bytes] = {}
        for table in self._client.select(head, start_ms, TIMELESS_MS + 1, tail, newest_first=True):
            key = _tags(table).get(Tag.KEY, "")
            if wanted is None or key in wanted:
                found.setdefault(key, table.values[0][1].encode())
        return found

    def close(self) -> None:
        self._client.close()


def _tags(table: Table) -> dict[str, str]:
    return {tag: lines.tag_text(value) for tag, value in table.tags.items() if value}


def _log_fields(entry: Entry) -> Fields:
    values = [f"{name} {value:g}" for name, value in entry.values.items()]
    words = " ".join(filter(None, [entry.action, entry.point, *values]))
    return {
        Field.TEXT: " ".join(f"{words}: {entry.comment}".split()) if entry.comment else words,
        Field.AUTHOR: " ".join(entry.author.split()),
        Field.JSON: msgspec.json.encode(entry).decode(),
    }


def _rows(measurement: str, table: Table) -> Iterator[Row]:
    if _OWN_FIELDS not in table.columns:
        return
    tags = _tags(table)
    del tags[Tag.SITE]
    structure = tags.pop(Tag.STRUCTURE, "")
    own = table.columns.index(_OWN_FIELDS)
    places: dict[str | None, list[tuple[str, int]]] = {}
    for values in table.values:
        if (listed := values[own]) not in places:
            names = (listed or "").split(",")
            places[listed] = [(name, i) for i, name in enumerate(table.columns) if name in names]
        fields = {
            name: float(value) if type(value) is int else value
            for name, i in places[listed]
            if (value := values[i]) is not None
        }
        yield Row(measurement, structure, values[0], fields, tags)
