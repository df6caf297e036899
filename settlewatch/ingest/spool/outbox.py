"""The gateway's outbox: a sweep is committed here first, and stays until its receipt comes."""

import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Sequence
from itertools import count

import msgspec

from settlewatch.config.site import Site
from settlewatch.domain.health import Health
from settlewatch.domain.sweeps import Sweep
from settlewatch.domain.text import Text
from settlewatch.domain.times import now_ms
from settlewatch.ingest.faults import Fault, check_disk
from settlewatch.ingest.spool import outbox_tables as tables
from settlewatch.ingest.spool.spool_file import SpoolFile, add_count, counters
from settlewatch.ingest.wire import encode_sweep
from settlewatch.store.schema import Field

MEMORY_SWEEPS = 20_000  # kept, and sent, while the disk takes nothing
_UPKEEP_S = 5
_RELEASE_BLOCK = 1000

_encode_held = msgspec.msgpack.Encoder(enc_hook=float).encode
_decode_held = msgspec.msgpack.Decoder(Sweep).decode


class Outbox:
    """Thread-safe. No method raises for a full disk or a damaged file; each is a fault instead."""

    def __init__(self, site: Site, health: Health) -> None:
        self._settings, self._health = site.outbox, health
        self._file = SpoolFile(tables.outbox_file(site.data_dir), "outbox", health)
        self._lock = threading.RLock()
        self._full = Fault(health, "outbox-full", hold_s=3600)
        self._stale = Fault(
            health, "outbox-stale", after_s=min(60, site.outbox.alarm_after.seconds)
        )
        self._low_disk = Fault(health, "disk-low")
        self._upkeep_s = 0.0
        # What the disk has not taken yet. Sweeps in memory have negative numbers.
        self._unsaved: dict[int, tables.Pending] = {}
        self._unsaved_seq = count(-1, -1)
        self._unsaved_held: list[tables.Held] = []
        self._unsaved_receipts: set[int] = set()
        self._unsaved_drops = 0
        self._newest_ms = (self._file.read(counters) or {}).get("newest_ms")
        self.changed = threading.Event()  # set on each append, to wake the sender

    def append(self, sweeps: Sequence[Sweep]) -> None:
        with self._lock:
            for sweep in sweeps:
                self._unsaved[next(self._unsaved_seq)] = self._pending(sweep)
            self._save()
        self.changed.set()
        self.upkeep()

    def _pending(self, sweep: Sweep) -> tables.Pending:
        time_ms = int(sweep.time_ms)
        self._newest_ms = time_ms if self._newest_ms is None else max(self._newest_ms, time_ms)
        return time_ms, encode_sweep(sweep)

    def newest_ms(self) -> int | None:
        """The latest time ever appended."""
        return self._newest_ms

    def hold(self, sweep: Sweep, boot_id: str, monotonic_ms: int) -> None:
        """Keep, unsent, a sweep whose time cannot be trusted yet."""
        with self._lock:
            self._unsaved_held.append((boot_id, monotonic_ms, _encode_held(sweep)))
            self._save()
        self.upkeep()

    def held(self) -> int:
        on_disk = self._file.read(lambda db: tables.count(db, "held"))
        return (on_disk or 0) + len(self._unsaved_held)

    def release(self, date: Callable[[Sweep, str, int], Sweep | None]) -> None:
        """Offer each held sweep to `date`, and queue what it returns; None keeps it held."""

        def release_block(db: sqlite3.Connection) -> int:
            rows = db.execute(
                "SELECT * FROM held WHERE seq > ? ORDER BY seq LIMIT ?", (after, _RELEASE_BLOCK)
            ).fetchall()
            dated = {seq: date(_decode_held(sweep), boot, ms) for seq, boot, ms, sweep in rows}
            tables.queue(db, [self._pending(sweep) for sweep in dated.values() if sweep])
            db.executemany("DELETE FROM held WHERE seq = ?", [(s,) for s in dated if dated[s]])
            return max(dated, default=0)

        with self._lock:
            after = 0
            while after := self._file.write(release_block) or 0:
                pass
            offered = [(h, date(_decode_held(h[2]), h[0], h[1])) for h in self._unsaved_held]
            self._unsaved_held = [held for held, sweep in offered if not sweep]
            self.append([sweep for _, sweep in offered if sweep])

    def take(
        self, max_bytes: int, skip: Collection[int] = (), *, newer_than: int | None = None
    ) -> dict[int, bytes]:
        """Sweeps to send, by number: the oldest, or else the newest of those after `newer_than`."""
        with self._lock:
            if unsaved := self._take_unsaved(max_bytes, skip, newest=newer_than is not None):
                return unsaved
            busy = self._unsaved_receipts.union(skip) if self._unsaved_receipts else skip
            found, damaged = self._file.read(
                lambda db: tables.waiting(
                    db, busy, newer_than or 0, newer_than is not None, max_bytes
                )
            ) or ({}, [])
            if damaged:
                self._file.write(lambda db: tables.drop(db, damaged))
                self._file.report_damage(Text.of("detail.bad_checksums", count=str(len(damaged))))
            return found

    def _take_unsaved(
        self, max_bytes: int, skip: Collection[int], newest: bool
    ) -> dict[int, bytes]:
        found: dict[int, bytes] = {}
        for seq in reversed(self._unsaved) if newest else self._unsaved:
            if seq not in skip:
                body = self._unsaved[seq][1]
                max_bytes -= len(body) + 1
                if found and max_bytes < 0:
                    break
                found[seq] = body
        return found

    def delivered(self, seqs: Collection[int]) -> None:
        """Record the receipt of what `take` gave."""
        with self._lock:
            for seq in seqs:
                if seq < 0:
                    self._unsaved.pop(seq, None)
                else:
                    self._unsaved_receipts.add(seq)
            self._save()

    def _save(self) -> None:
        adds = bool(self._unsaved or self._unsaved_held)
        if not (adds or self._unsaved_receipts):
            return
        lost = self._file.write(self._commit)
        if lost is None:
            freed = self._file.write(lambda db: tables.forget_delivered(db, 2**62, limit=200))
            lost = self._file.write(self._commit) if freed else None
        if lost is None:
            lost = self._trim_memory()
        else:
            self._unsaved, self._unsaved_held, self._unsaved_receipts = {}, [], set()
            self._unsaved_drops = 0
            if adds:
                self._file.usable()
        if lost:
            self._full.fail(Text("detail.outbox_full"))

    def _commit(self, db: sqlite3.Connection) -> int:
        if self._unsaved_receipts:
            tables.deliver(db, self._unsaved_receipts)
        if self._unsaved_drops:
            add_count(db, "dropped", self._unsaved_drops)
        tables.queue(db, list(self._unsaved.values()))
        db.executemany("INSERT INTO held VALUES (NULL, ?, ?, ?)", self._unsaved_held)
        return tables.cap(db, self._settings.max_mb * 1e6)

    def _trim_memory(self) -> int:
        surplus = list(self._unsaved)[:-MEMORY_SWEEPS]
        for seq in surplus:
            del self._unsaved[seq]
        lost = len(surplus) + len(self._unsaved_held[:-MEMORY_SWEEPS])
        del self._unsaved_held[:-MEMORY_SWEEPS]
        self._unsaved_drops += lost
        return lost

    def upkeep(self) -> None:
        """Expire, report and raise faults. Call it often; it limits its own rate."""
        with self._lock:
            if time.monotonic() < self._upkeep_s:
                return
            alarm_after = self._settings.alarm_after
            self._upkeep_s = time.monotonic() + min(_UPKEEP_S, alarm_after.seconds)
            self._save()
            before_ms = now_ms() - self._settings.keep.ms
            if self._file.write(lambda db: tables.forget_delivered(db, before_ms)):
                self._file.shrink()
            figures = self._file.read(tables.figures) or {}
            unsaved = {
                Field.OUTBOX_BACKLOG: len(self._unsaved),
                "outbox_dropped": self._unsaved_drops,
            }
            for name, value in figures.items():
                self._health.gauge(name, (value or 0) + unsaved.get(name, 0))
            if (figures.get(Field.OUTBOX_OLDEST_AGE_S) or 0) >= alarm_after.seconds:
                count = str(figures[Field.OUTBOX_BACKLOG])
                self._stale.fail(Text.of("detail.outbox_stale", count=count, age=str(alarm_after)))
            else:
                self._stale.clear()
            self._full.clear()
            check_disk(self._file.path.parent, self._low_disk)

    def close(self) -> None:
        with self._lock:
            self._save()
            self._file.file.close()
