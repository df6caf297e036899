"""Checks of this machine: ports, clock and disk."""

import errno
import shutil
import socket
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryFile

from settlewatch.admin.doctor.findings import Finding
from settlewatch.admin.doctor.processes import is_fresh
from settlewatch.config.site import Site
from settlewatch.devices import clock
from settlewatch.devices.check import check_bus
from settlewatch.domain.times import MINUTE_MS, iso, now_ms
from settlewatch.ingest.faults import LOW_DISK_BYTES
from settlewatch.ingest.spool.outbox_tables import outbox_file
from settlewatch.ingest.spool.spool_file import counters
from settlewatch.ingest.spool.summary import local_summary
from settlewatch.store.health_files import read_reports

_TIGHT_DISK_BYTES = 10 * LOW_DISK_BYTES
_SET_THE_CLOCK = "Set the clock and keep it set: `timedatectl set-ntp true`."


def check_ports(site: Site) -> Iterator[Finding]:
    for bus in site.buses:
        if problem := check_bus(bus):
            yield Finding("port", "failed", f"bus {bus.id}: {problem}")
        else:
            yield Finding("port", "ok", f"bus {bus.id}: {bus.port} opens, or is in use.")


def check_page(site: Site) -> Iterator[Finding]:
    host, port = site.web.address
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        if error.errno == errno.EADDRINUSE and any(map(is_fresh, read_reports(site.data_dir))):
            yield Finding("page", "ok", f"{site.web.listen} is in use, and the service is running.")
        else:
            cause = "another program has it" if error.errno == errno.EADDRINUSE else error.strerror
            detail = f"{site.web.listen} cannot be served: {cause}. Change listen under [web]."
            yield Finding("page", "failed", detail)
    else:
        yield Finding("page", "ok", f"{site.web.listen} is free.")


def check_clock(site: Site) -> Iterator[Finding]:
    time_ms, newest_ms = now_ms(), 0
    shows = f"It shows {iso(time_ms - time_ms % 1000, site.zone)}"
    # `check_disk` reports a damaged outbox.
    with suppress(sqlite3.Error), closing(outbox_file(site.data_dir)) as file, file.reading() as db:
        newest_ms = counters(db).get("newest_ms", 0)
    if time_ms < clock.EARLIEST_MS:
        yield Finding("clock", "failed", f"{shows}, which is in the past. {_SET_THE_CLOCK}")
    elif time_ms < newest_ms - MINUTE_MS:
        newest = iso(newest_ms, site.zone)
        detail = f"{shows}, before this gateway's newest reading, {newest}. {_SET_THE_CLOCK}"
        yield Finding("clock", "failed", detail)
    elif not clock.kernel_synced():
        yield Finding("clock", "warning", f"{shows}, from no time server. {_SET_THE_CLOCK}")
    else:
        yield Finding("clock", "ok", f"{shows}, from a time server.")


def check_disk(site: Site) -> Iterator[Finding]:
    folder = next(path for path in (site.data_dir, *site.data_dir.parents) if path.exists())
    try:
        with TemporaryFile(dir=folder, buffering=0) as file:
            file.write(b"x")
    except OSError as error:
        detail = f"{folder} cannot be written: {error.strerror}. Check its owner and free space."
        yield Finding("disk", "failed", detail)
        return
    free_bytes = shutil.disk_usage(folder).free
    free = f"{free_bytes / 1e6:,.0f} MB is free for {site.data_dir}."
    if free_bytes < _TIGHT_DISK_BYTES:
        full = free_bytes < LOW_DISK_BYTES
        yield Finding("disk", "failed" if full else "warning", f"Only {free} Free space.")
    else:
        yield Finding("disk", "ok", free)
    for path in sorted(site.data_dir.glob("*.sqlite")):
        if problem := _damage(path):
            remedy = "Stop the service, move the file away, and restore a backup."
            yield Finding("disk", "failed", f"{path}: {problem}. {remedy}")
    yield from _check_backlog(site)


def _damage(path: Path) -> str | None:
    try:
        with closing(sqlite3.connect(path, timeout=30)) as db:
            (verdict,) = db.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.Error as error:
        return str(error)
    return None if verdict == "ok" else "it is damaged"


def _check_backlog(site: Site) -> Iterator[Finding]:
    summary = local_summary(site)
    if (age_s := summary.get("outbox_oldest_age_s") or 0) > site.outbox.alarm_after.seconds:
        waiting = f"{summary['outbox_backlog']:,} sweeps wait, the oldest for {age_s:,} s"
        yield Finding("outbox", "warning", f"{waiting}. Check the ingest role and its servers.")
    if count := summary.get("set_aside"):
        detail = f"{count:,} messages were set aside. `settlewatch rejected` says why."
        yield Finding("ingest", "warning", detail)
