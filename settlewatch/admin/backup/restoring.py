"""Merge a backup into a site. What the site has stays; what it lacks is added."""

import filecmp
import os
import shutil
import sqlite3
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Literal

import numpy as np
from msgspec import Struct, field

from settlewatch.admin.backup.archive import SET_ASIDE, STATE, Archive, Counts, file_part
from settlewatch.admin.backup.saving import stamp
from settlewatch.admin.backup.state import forget_caches, summarise
from settlewatch.admin.transfer import span_ms
from settlewatch.config.site import Site
from settlewatch.domain.errors import InputError, SettlewatchError
from settlewatch.domain.files import atomic_path
from settlewatch.domain.record import Record, Series
from settlewatch.domain.times import now_ms
from settlewatch.store.base import Row, Store, StoreError
from settlewatch.store.documents import read_site_status
from settlewatch.store.windows import count_readings
from settlewatch.workers.role import claim_data_dir
from settlewatch.workers.state.file import state_path

type Choice = Literal["keep", "replace"]

_NOTHING = Series(np.empty(0, np.int64), np.empty(0))


class Outcome(Struct):
    added: Counts = field(default_factory=Counts)
    alarm_state: Literal["restored", "kept", "absent"] = "absent"
    unsent_messages: int = 0  # in a restored state; they will be sent
    different_readings: int = 0  # the store has another value for them, and keeps it
    different_files: list[str] = []  # the site has a newer one, and keeps it
    replaced_in: str | None = None  # the folder to which older files were moved


def verify(site: Site, backup: Archive) -> None:
    """Changes nothing."""
    if backup.manifest.site != site.id:
        raise InputError(
            f"{backup.path} is a backup of site {backup.manifest.site!r}, not of {site.id!r}. "
            "Give that site's file, or set its id under [site]."
        )
    backup.verify()
    for name in backup.manifest.files:
        if not (site.data_dir / name).resolve().is_relative_to(site.data_dir.resolve()):
            raise InputError(
                f"{site.data_dir / name} leads out of data_dir by a link. "
                "Nothing was changed. Move the link away for the restore."
            )


def restore(site: Site, store: Store, backup: Archive, choice: Choice | None = None) -> Outcome:
    verify(site, backup)
    with claim_data_dir(site), TemporaryDirectory(prefix=".restore-", dir=site.data_dir) as scratch:
        _refuse_other_workers(store)
        _check_room(site, backup)
        try:
            return _Restoring(site, store, backup, Path(scratch)).run(choice)
        except (StoreError, sqlite3.Error, OSError) as error:
            raise SettlewatchError(
                f"The restore is not complete: {str(error).rstrip('.')}. "
                "Run it again before you start the service."
            ) from None


def _refuse_other_workers(store: Store) -> None:
    status = read_site_status(store)
    if status and now_ms() < status.fresh_until_ms:
        raise SettlewatchError(
            "Workers elsewhere are using this site's store, and two sets would send every alarm "
            "twice. Stop them. If they crashed just now, try again in two minutes."
        )


def _check_room(site: Site, backup: Archive) -> None:
    parts = [*map(file_part, backup.manifest.files), *[STATE] * backup.manifest.has_state]
    needed_bytes = sum(map(backup.size_bytes, parts))
    if needed_bytes > shutil.disk_usage(site.data_dir).free:
        raise SettlewatchError(
            f"{site.data_dir} has no room for the backup's {needed_bytes / 1e6:,.0f} MB of files. "
            "Nothing was changed. Free space."
        )


class _Restoring:
    def __init__(self, site: Site, store: Store, backup: Archive, scratch: Path) -> None:
        self._site, self._store, self._backup, self._scratch = site, store, backup, scratch
        self._outcome = Outcome()

    def run(self, choice: Choice | None) -> Outcome:
        """The state comes first: readings without it would raise their alarms again."""
        self._state(choice)
        self._journal()
        for structure, record in self._backup.readings():
            self._readings(structure, record)
        for rows in self._backup.results():
            self._results(rows)
        for name, changed_ms in self._backup.manifest.files.items():
            self._file(name, changed_ms)
        return self._outcome

    def _state(self, choice: Choice | None) -> None:
        path, draft = state_path(self._site), self._scratch / STATE
        ours, theirs = summarise(path, path), None
        if self._backup.manifest.has_state:
            self._backup.unpack(STATE, draft)
            if not (theirs := summarise(draft, self._backup.path)):
                raise self._backup.damaged("its alarm state cannot be read")
        if ours and theirs and not choice:
            if not ours.covers(theirs) and not theirs.covers(ours):
                raise InputError(
                    f"{path} and the backup each know of readings or alarms that the other does "
                    "not. Nothing was changed. If the service was started afresh here, give "
                    "--alarms replace; to go on from this machine's alarms, give --alarms keep."
                )
            choice = "keep" if ours.covers(theirs) else "replace"
        if theirs and (not ours or choice == "replace"):
            forget_caches(draft)
            self._install(draft, path)
            self._outcome.alarm_state, self._outcome.unsent_messages = "restored", theirs.unsent
        elif ours:
            forget_caches(path)
            self._outcome.alarm_state = "kept"

    def _journal(self) -> None:
        known = {entry.id for entry in self._store.entries()}
        new = [entry for entry in self._backup.entries() if entry.id not in known]
        self._store.append_entries(new)
        self._outcome.added.entries = len(new)

    def _readings(self, structure: str, record: Record) -> None:
        first_ms, last_ms = span_ms(record)
        stored = self._store.read(structure, first_ms, last_ms + 1)
        lacking: Record = {}
        for key, offered in record.items():
            old = stored.get(key, _NOTHING)
            _, ours, theirs = np.intersect1d(old.time_ms, offered.time_ms, True, True)
            self._outcome.different_readings += int(
                (old.value[ours] != offered.value[theirs]).sum()
            )
            taken_ms = {*old.failed, *old.time_ms.tolist()} if offered.failed else set()
            failed = {t: code for t, code in offered.failed.items() if t not in taken_ms}
            if failed or len(theirs) < len(offered.value):
                lacking[key] = Series(
                    np.delete(offered.time_ms, theirs), np.delete(offered.value, theirs), failed
                )
        self._store.write_records({structure: lacking})
        self._outcome.added.readings += count_readings(lacking)

    def _results(self, rows: list[Row]) -> None:
        times_ms = [row.time_ms for row in rows]
        stored = self._store.read_rows(
            rows[0].measurement, rows[0].structure, min(times_ms), max(times_ms) + 1
        )
        known = {(row.time_ms, frozenset(row.tags.items())) for row in stored}
        new = [row for row in rows if (row.time_ms, frozenset(row.tags.items())) not in known]
        self._store.write_rows(new)
        self._outcome.added.results += len(new)

    def _file(self, name: str, changed_ms: int) -> None:
        path, draft = self._site.data_dir / name, self._scratch / "file"
        if name == SET_ASIDE and path.exists():  # an ingester may have it open
            return
        self._backup.unpack(file_part(name), draft)
        os.utime(draft, ns=(changed_ms * 1_000_000,) * 2)
        if path.exists():
            filecmp.clear_cache()
            if filecmp.cmp(draft, path, shallow=False):
                return
            if path.stat().st_mtime_ns >= draft.stat().st_mtime_ns:
                self._outcome.different_files.append(name)
                return
        self._install(draft, path)
        self._outcome.added.files += 1

    def _install(self, draft: Path, path: Path) -> None:
        """What stood there is moved aside, with its write-ahead log if it is a database."""
        path.parent.mkdir(parents=True, exist_ok=True)
        for ending in ("", "-wal", "-shm"):
            if (old := path.with_name(path.name + ending)).exists():
                aside = self._replaced_folder() / old.relative_to(self._site.data_dir)
                aside.parent.mkdir(parents=True, exist_ok=True)
                old.rename(aside)
        with atomic_path(path) as beside:
            draft.rename(beside)

    def _replaced_folder(self) -> Path:
        if not self._outcome.replaced_in:
            prefix = f"replaced-{stamp(now_ms())}-"
            self._outcome.replaced_in = mkdtemp(prefix=prefix, dir=self._site.data_dir)
        return Path(self._outcome.replaced_in)
