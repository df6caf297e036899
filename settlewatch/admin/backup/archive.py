"""The backup's format: a zip of small parts, so that neither side holds a history in memory."""

import shutil
import zlib
from collections.abc import Iterator
from compression.zstd import ZstdError
from contextlib import contextmanager
from lzma import LZMAError
from pathlib import Path
from typing import Annotated, Self
from zipfile import BadZipFile, ZipFile

import msgspec
import numpy as np
from msgspec import Meta, Struct

from settlewatch.domain.errors import InputError
from settlewatch.domain.journal import Entry
from settlewatch.domain.record import Record, Series
from settlewatch.store.base import END_MS, FIRST_MS, Row

FORMAT = 2  # 2: an alarm event's text is a key with values. Backups of format 1 are still read.
MANIFEST = "manifest.json"
SITE_FILE = "site.toml"
# A damaged header may name any method of compression, and each has its own error.
_UNPACKING_ERRORS = zlib.error, ZstdError, LZMAError, EOFError, OSError
JOURNAL = "journal.json"
STATE = "state.sqlite"
SET_ASIDE = "rejected.sqlite"
FOLDERS = ("reports", "weights")  # of data_dir, kept whole
MAX_PART_BYTES = 1 << 30


class Counts(Struct):
    readings: int = 0
    entries: int = 0
    results: int = 0
    files: int = 0


class _Versioned(Struct):
    format: int


class Manifest(Struct, kw_only=True):
    format: int = FORMAT
    site: str
    time_ms: Annotated[int, Meta(ge=0, le=END_MS)]
    counts: Counts
    has_state: bool = False
    reading_parts: int = 0
    result_parts: int = 0
    files: dict[str, Annotated[int, Meta(ge=0, le=END_MS)]] = {}  # name in data_dir -> changed_ms


class _Channel(Struct, array_like=True):
    point: str
    name: str
    steps_ms: bytes  # little-endian int64: the first time, then differences, which pack well
    values: bytes  # little-endian float64
    failed: dict[int, str]


class _Readings(Struct, array_like=True):
    structure: str
    channels: list[_Channel]


def reading_part(number: int) -> str:
    return f"readings/{number:07}.msgpack"


def result_part(number: int) -> str:
    return f"results/{number:07}.msgpack"


def file_part(name: str) -> str:
    return f"files/{name}"


def pack_readings(structure: str, record: Record) -> bytes:
    channels = [
        _Channel(
            *key,
            np.diff(series.time_ms, prepend=0).astype("<i8").tobytes(),
            series.value.astype("<f8").tobytes(),
            series.failed,
        )
        for key, series in record.items()
    ]
    return msgspec.msgpack.encode(_Readings(structure, channels))


def _unpack(channel: _Channel) -> Series:
    time_ms = np.frombuffer(channel.steps_ms, "<i8").cumsum()
    value = np.frombuffer(channel.values, "<f8")
    ends_ms = [*time_ms[:1], *time_ms[-1:], *channel.failed]
    if len(time_ms) != len(value) or not ends_ms or not np.isfinite(value).all():
        raise ValueError("a channel's values do not fit its times")
    if (np.diff(time_ms) <= 0).any() or not FIRST_MS <= min(ends_ms) <= max(ends_ms) < END_MS:
        raise ValueError("a channel's times are out of order or range")
    return Series(time_ms, value, channel.failed)


class Archive:
    """A backup, open for reading. Any damage is an InputError."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            file = path.open("rb")
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}. Give the file of a backup.") from None
        self._file = file
        try:
            with self._checking("its index"):
                self._zip = ZipFile(file)
            if self._json(MANIFEST, _Versioned).format > FORMAT:
                raise InputError(f"{path} was written by a newer Settlewatch. Upgrade this one.")
            self.manifest = self._json(MANIFEST, Manifest)
        except BaseException:
            file.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def verify(self) -> None:
        """Read and decode every part, against its checksum."""
        self.entries()
        for _ in self.readings():
            pass
        for _ in self.results():
            pass
        for name in self.manifest.files:
            steps = name.split("/")
            known = name == SET_ASIDE or (len(steps) > 1 and steps[0] in FOLDERS)
            if not known or {"", ".", ".."} & set(steps) or "\0" in name:
                raise self.damaged(f"it holds {name!r}, which no backup does")
        states = [STATE] if self.manifest.has_state else []
        for part in (*states, *map(file_part, self.manifest.files)):
            with self._checking(part), self._zip.open(part) as source:
                while source.read(1 << 20):
                    pass

    def entries(self) -> list[Entry]:
        return self._json(JOURNAL, list[Entry])

    def readings(self) -> Iterator[tuple[str, Record]]:
        for part in map(reading_part, range(self.manifest.reading_parts)):
            data = self._read(part)
            with self._checking(part):
                found = msgspec.msgpack.decode(data, type=_Readings)
                record = {(each.point, each.name): _unpack(each) for each in found.channels}
            if record:
                yield found.structure, record

    def results(self) -> Iterator[list[Row]]:
        """Each list is of one measurement and one structure."""
        for part in map(result_part, range(self.manifest.result_parts)):
            data = self._read(part)
            with self._checking(part):
                rows = msgspec.msgpack.decode(data, type=list[Row])
            if rows:
                yield rows

    def size_bytes(self, part: str) -> int:
        return self._zip.getinfo(part).file_size

    def unpack(self, part: str, target: Path) -> None:
        with self._zip.open(part) as source, target.open("wb") as file:
            shutil.copyfileobj(source, file)

    def damaged(self, why: str) -> InputError:
        return InputError(
            f"{self.path} is damaged, or is not a backup of Settlewatch ({why}). "
            "Nothing was changed. Copy it again, or use an earlier backup."
        )

    def _json[T](self, part: str, kind: type[T]) -> T:
        data = self._read(part)
        with self._checking(part):
            return msgspec.json.decode(data, type=kind)

    def _read(self, part: str) -> bytes:
        with self._checking(part):
            if self.size_bytes(part) > MAX_PART_BYTES:
                raise ValueError("it is over 1 GB")
            with self._zip.open(part) as source:
                return source.read(self.size_bytes(part) + 1)

    @contextmanager
    def _checking(self, part: str) -> Iterator[None]:
        try:
            yield
        except KeyError:
            raise self.damaged(f"{part} is missing") from None
        except (BadZipFile, *_UNPACKING_ERRORS, ValueError, RuntimeError) as error:
            raise self.damaged(f"{part}: {error}") from None
