"""Write a backup, while the service runs or not."""

import re
import sqlite3
import time
from collections.abc import Iterator
from datetime import UTC
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

import msgspec

from settlewatch.admin.backup import archive
from settlewatch.admin.backup.archive import Counts, Manifest
from settlewatch.admin.backup.state import copy_database, copy_state
from settlewatch.config.site import Site
from settlewatch.domain.errors import InputError, SettlewatchError
from settlewatch.domain.files import atomic_path
from settlewatch.domain.times import DAY_MS, HOUR_MS, now_ms, to_datetime
from settlewatch.store.base import END_MS, FIRST_MS, Row, Store
from settlewatch.store.schema import BUILDING_HISTORY, SITE, SITE_HISTORY, Measurement
from settlewatch.store.windows import count_readings, next_width_ms, windows
from settlewatch.workers.state.file import state_path
lazy from settlewatch.ingest.spool.summary import local_summary

_ROWS_PER_WINDOW = 20_000
_WIDEST_MS = {Measurement.ALARM: 3660 * DAY_MS, Measurement.HEALTH: 4 * DAY_MS}


def stamp(time_ms: int) -> str:
    return to_datetime(time_ms, UTC).strftime("%Y%m%dT%H%M%SZ")


def dated_path(site: Site, folder: Path) -> Path:
    while (path := folder / f"{site.id}-{stamp(now_ms())}.zip").exists():
        time.sleep(0.2)
    return path


def count_in_transit(site: Site) -> int:
    """Return how many sweeps and messages on this machine are not yet in the store."""
    summary = local_summary(site)
    return sum(summary.get(key) or 0 for key in ("outbox_backlog", "outbox_held", "inbox_backlog"))


def prune(site: Site, newest: Path, manifest: Manifest, keep: int) -> list[Path] | None:
    """Delete this site's dated backups beside `newest`, but for the latest `keep`; return them.

    A backup of an empty store replaces none, and gives None.
    """
    if not manifest.counts.readings:
        return None
    dated = re.compile(re.escape(site.id) + r"-\d{8}T\d{6}Z\.zip")
    others = [p for p in newest.parent.iterdir() if dated.fullmatch(p.name) and p != newest]
    surplus = sorted(others, reverse=True)[keep - 1 :]
    for path in surplus:
        path.unlink()
    return surplus


def save(site: Site, site_file: Path, store: Store, target: Path) -> Manifest:
    """The file appears whole or not at all, and only its owner can read it."""
    if target.exists():
        raise InputError(f"{target} exists, and is left as it is. Give a new name, or a folder.")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch = TemporaryDirectory(prefix=".settlewatch-", dir=target.parent)
    except OSError as error:
        raise InputError(f"{target.parent}: {error.strerror}. Choose another folder.") from None
    with scratch as folder, atomic_path(target) as draft:
        draft.touch(0o600)
        with ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as out:
            return _Saving(site, store, out, Path(folder)).run(site_file)


class _Saving:
    def __init__(self, site: Site, store: Store, out: ZipFile, scratch: Path) -> None:
        self._site, self._store, self._out, self._scratch = site, store, out, scratch
        self._manifest = Manifest(site=site.id, time_ms=now_ms(), counts=Counts())

    def run(self, site_file: Path) -> Manifest:
        """The state comes first. The store only grows, so all that the state has seen follows."""
        manifest = self._manifest
        manifest.has_state = self._database(state_path(self._site), archive.STATE)
        # A cursor that is not this store's gives everything, also of buildings since removed.
        everything = self._store.arrivals("everything")
        self._out.writestr(archive.JOURNAL, msgspec.json.encode(everything.entries))
        manifest.counts.entries = len(everything.entries)
        first_ms = dict.fromkeys((each.id for each in self._site.structures), manifest.time_ms)
        first_ms |= everything.earliest_ms
        for structure, start_ms in first_ms.items():
            self._readings(structure)
            self._results(BUILDING_HISTORY, structure, start_ms)
        self._results(SITE_HISTORY, SITE, min(first_ms.values()))
        self._files()
        self._out.write(site_file, archive.SITE_FILE)
        self._out.writestr(archive.MANIFEST, msgspec.json.encode(manifest))
        return manifest

    def _database(self, path: Path, part: str) -> bool:
        if not path.exists():
            return False
        copy = self._scratch / path.name
        try:
            (copy_state if part == archive.STATE else copy_database)(path, copy)
        except sqlite3.Error as error:
            raise SettlewatchError(
                f"{path} cannot be copied: {error}. Check the free space at the backup's place; "
                "`settlewatch doctor` tells whether the file is damaged."
            ) from None
        self._out.write(copy, part)
        return True

    def _readings(self, structure: str) -> None:
        manifest = self._manifest
        for record in filter(None, windows(self._store, structure, first_width_ms=HOUR_MS)):
            part = archive.reading_part(manifest.reading_parts)
            self._out.writestr(part, archive.pack_readings(structure, record))
            manifest.reading_parts += 1
            manifest.counts.readings += count_readings(record)

    def _results(self, measurements: tuple[str, ...], structure: str, first_ms: int) -> None:
        manifest = self._manifest
        for measurement in measurements:
            for rows in filter(None, self._row_windows(measurement, structure, first_ms)):
                part = archive.result_part(manifest.result_parts)
                self._out.writestr(part, msgspec.msgpack.encode(rows))
                manifest.result_parts += 1
                manifest.counts.results += len(rows)

    def _row_windows(self, measurement: str, structure: str, start_ms: int) -> Iterator[list[Row]]:
        """Few rows lie before the first reading or in the future, so each end is one window."""
        yield self._store.read_rows(measurement, structure, FIRST_MS, start_ms)
        widest_ms = _WIDEST_MS.get(measurement, 366 * DAY_MS)
        width_ms = min(widest_ms, 32 * DAY_MS)
        while start_ms + width_ms < self._manifest.time_ms:
            rows = self._store.read_rows(measurement, structure, start_ms, start_ms + width_ms)
            yield rows
            start_ms += width_ms
            width_ms = next_width_ms(width_ms, len(rows) / _ROWS_PER_WINDOW, widest_ms)
        yield self._store.read_rows(measurement, structure, start_ms, END_MS)

    def _files(self) -> None:
        data_dir, files = self._site.data_dir, self._manifest.files
        if self._database(data_dir / archive.SET_ASIDE, archive.file_part(archive.SET_ASIDE)):
            files[archive.SET_ASIDE] = self._manifest.time_ms
        for path in sorted(p for name in archive.FOLDERS for p in (data_dir / name).rglob("*")):
            if path.name.startswith(".") or not path.is_file():  # a dot marks a draft
                continue
            name = path.relative_to(data_dir).as_posix()
            try:
                changed_ms = max(0, path.stat().st_mtime_ns // 1_000_000)
                self._out.write(path, archive.file_part(name))
            except FileNotFoundError:  # a draft that has just been renamed
                continue
            files[name] = changed_ms
        self._manifest.counts.files = len(files)
