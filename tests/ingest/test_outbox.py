import json
import sqlite3
import subprocess
import sys

import pytest

from settlewatch.domain.errors import SettlewatchError
from settlewatch.domain.health import Health
from settlewatch.domain.sweeps import Sweep
from settlewatch.ingest import faults
from settlewatch.ingest.spool import outbox as outbox_module
from settlewatch.ingest.spool.inbox import Inbox
from settlewatch.ingest.spool.outbox import Outbox
from settlewatch.ingest.spool.summary import local_summary
from settlewatch.store import sqlite_file
from tests.ingest.rig import T, sweep
from tests.support.data_path import causes, make_site


@pytest.fixture(autouse=True)
def eager_upkeep(monkeypatch):
    monkeypatch.setattr(outbox_module, "_UPKEEP_S", 0)


def opened(folder, **settings):
    site, health = make_site(folder, outbox=settings), Health("gw")
    return Outbox(site, health), health, site


def numbers(taken):
    return [(json.loads(body)["time"] - T) // 1000 for body in taken.values()]


def drain(outbox):
    found = []
    while taken := outbox.take(50_000):
        found += numbers(taken)
        outbox.delivered(taken)
    return sorted(found)


def fill_disk(monkeypatch, pages):
    """SQLite then fails as it does on a full disk."""
    monkeypatch.setattr(sqlite_file, "_SETTINGS", f"PRAGMA max_page_count = {pages}")


def test_a_sweep_stays_until_its_receipt_through_restarts(tmp_path):
    outbox, _, _ = opened(tmp_path)
    outbox.append([sweep(i) for i in (0, 5, 2, 3)])
    oldest = outbox.take(1)
    assert numbers(oldest) == [0] and numbers(outbox.take(1, oldest)) == [5]
    assert numbers(outbox.take(250, newer_than=0)) == [2, 3]
    outbox.delivered(oldest)
    again, _, _ = opened(tmp_path)
    assert drain(again) == [2, 3, 5] and again.newest_ms() == T + 5000


def test_held_sweeps_are_sent_only_once_they_are_dated(tmp_path):
    outbox, _, _ = opened(tmp_path)
    for boot, ticks_ms in [("old", 1000), ("new", 2000), ("new", 3000)]:
        outbox.hold(Sweep("house", 0, {"A3": {"level_mm": "timeout"}}), boot, ticks_ms)
    outbox, _, _ = opened(tmp_path)
    assert (outbox.held(), drain(outbox), outbox.newest_ms()) == (3, [], None)
    outbox.release(lambda s, boot, ms: Sweep("house", T + ms, s.points) if boot == "new" else None)
    assert (outbox.held(), drain(outbox), outbox.newest_ms()) == (1, [2, 3], T + 3000)


def test_the_cap_takes_delivered_sweeps_first_then_the_oldest_and_counts_them(tmp_path):
    outbox, health, site = opened(tmp_path, max_mb=0.3)
    for start in range(0, 5000, 500):
        outbox.append([sweep(i) for i in range(start, start + 500)])
        assert drain(outbox) == list(range(start, start + 500))
    assert not causes(health)
    for start in range(0, 5000, 500):
        outbox.append([sweep(i) for i in range(start, start + 500)])
    dropped = local_summary(site)["outbox_dropped"]
    assert 2000 < dropped < 4000 and drain(outbox) == list(range(dropped, 5000))
    assert causes(health) == {"outbox-full"}


def test_a_drained_outbox_gives_its_space_back(tmp_path):
    outbox, _, _ = opened(tmp_path, keep="0s")
    outbox.append([sweep(i) for i in range(15_000)])
    assert len(drain(outbox)) == 15_000
    for _ in range(2):
        outbox.close()
        outbox.upkeep()
    outbox.close()
    assert (tmp_path / "outbox.sqlite").stat().st_size < 200_000


def test_on_a_full_disk_sweeps_wait_in_memory_and_can_still_be_sent(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        fill_disk(patch, 30)
        outbox, health, site = opened(tmp_path)
        for start in range(0, 2000, 100):
            outbox.append([sweep(i) for i in range(start, start + 100)])
        assert causes(health) == {"outbox-unwritable"}
        assert drain(outbox) == list(range(2000))
        outbox.append([sweep(i) for i in range(2000, 4000)])
        outbox.close()
    outbox.upkeep()
    assert not causes(health) and local_summary(site)["outbox_backlog"] == 2000


def test_memory_is_bounded_when_nothing_can_be_written(tmp_path, monkeypatch):
    monkeypatch.setattr(outbox_module, "MEMORY_SWEEPS", 10)
    (tmp_path / "data").touch()
    outbox, health, site = opened(tmp_path / "data")
    outbox.append([sweep(i) for i in range(25)])
    assert causes(health) == {"outbox-unwritable", "outbox-full"}
    (tmp_path / "data").unlink()
    outbox.upkeep()
    assert drain(outbox) == list(range(15, 25)) and local_summary(site)["outbox_dropped"] == 15


def test_a_write_that_the_system_refuses_loses_nothing(tmp_path):
    script = f"""
import resource
from tests.ingest.test_outbox import *
outbox, health, _ = opened({str(tmp_path)!r})
resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, -1))
for i in range(0, 5000, 100):
    outbox.append([sweep(k) for k in range(i, i + 100)])
assert "outbox-unwritable" in causes(health)
assert drain(outbox) == list(range(5000))
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_little_free_space_is_a_fault_before_it_is_a_loss(tmp_path, monkeypatch):
    monkeypatch.setattr(faults, "LOW_DISK_BYTES", 2**62)
    outbox, health, _ = opened(tmp_path)
    outbox.append([sweep(0)])
    assert causes(health) == {"disk-low"}


def test_an_outbox_of_zeros_is_set_aside_and_polling_goes_on(tmp_path):
    (tmp_path / "outbox.sqlite").write_bytes(bytes(20_000))
    assert local_summary(make_site(tmp_path))["outbox_unreadable"] == 1
    outbox, health, _ = opened(tmp_path)
    outbox.append([sweep(1)])
    assert drain(outbox) == [1] and causes(health) == {"outbox-corrupt"}
    (kept,) = tmp_path.glob("outbox.sqlite.corrupt-*[0-9]")
    assert kept.read_bytes() == bytes(20_000)


def test_sweeps_on_both_sides_of_a_damaged_page_are_saved(tmp_path):
    outbox, health, site = opened(tmp_path)
    outbox.append([sweep(i) for i in range(3000)])
    outbox.close()
    with (tmp_path / "outbox.sqlite").open("r+b") as file:
        file.seek(50 * 4096)
        file.write(b"\xff" * 4096)
    saved = set(drain(outbox))
    assert 2950 < len(saved) < 3000 and causes(health) == {"outbox-corrupt"}
    assert local_summary(site)["outbox_backlog"] == 0


def test_a_flipped_digit_is_never_sent(tmp_path):
    outbox, health, site = opened(tmp_path)
    outbox.append([sweep(0), sweep(1)])
    outbox.close()
    path = tmp_path / "outbox.sqlite"
    path.write_bytes(path.read_bytes().replace(b"0.125", b"8.125"))
    assert drain(outbox) == [0] and causes(health) == {"outbox-corrupt"}
    assert local_summary(site)["outbox_dropped"] == 1


def test_a_late_receipt_for_a_replaced_file_clears_nothing_in_the_new_one(tmp_path):
    outbox, _, _ = opened(tmp_path)
    outbox.append([sweep(0)])
    in_flight = outbox.take(1000)
    for path in tmp_path.iterdir():
        path.unlink()
    outbox.append([sweep(1)])
    outbox.delivered(in_flight)
    assert drain(opened(tmp_path)[0]) == [1]


def test_a_newer_outbox_is_refused(tmp_path):
    sqlite3.connect(tmp_path / "outbox.sqlite").execute(
        "PRAGMA user_version = 9"
    ).connection.close()
    with pytest.raises(SettlewatchError, match="newer Settlewatch"):
        opened(tmp_path)


def test_a_full_inbox_uses_memory_and_then_holds_the_broker_back(tmp_path):
    health = Health("server")
    inbox, count = Inbox(tmp_path / "inbox-1.sqlite", 100_000, health), 0
    while inbox.put([(b"topic", b"%9999d" % count)]):
        count += 1
    assert causes(health) == {"inbox-full"}
    found = []
    while len(found) < count:
        with inbox.taking() as taken:
            found += [int(payload) for _, payload in taken.messages]
            inbox.done(taken)
    assert sorted(found) == list(range(count))
