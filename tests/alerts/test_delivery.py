"""Retries, rate limits and grouping on a simulated clock; threads and the heartbeat on the real."""

import sqlite3
import threading
from contextlib import contextmanager

import pytest

from settlewatch.alerts import delivery
from settlewatch.alerts.channels import Channel
from settlewatch.alerts.delivery import Delivery, Heartbeat, send_directly
from settlewatch.alerts.routes import routes_of
from settlewatch.alerts.sender import ChannelSender
from settlewatch.domain.health import Health
from settlewatch.domain.text import Text
from settlewatch.domain.times import DAY_MS, MINUTE_MS, SECOND_MS, now_ms
from tests.alerts.cases import INTERVAL_MS, START_MS, House, silent, site_with
from tests.support.channels import Webhook, WeCom
from tests.support.commands import wait_for

NOW_MS = START_MS + INTERVAL_MS


class Post:
    """A site with one channel, whose sender is stepped once a simulated second."""

    def __init__(self, tmp_path, server, buildings=1, **keys):
        ids = ["house", *(f"b{n:03}" for n in range(1, buildings))]
        self.site = site_with({"url": server.url} | keys, structures=ids)
        self.server, self.path = server, tmp_path / "state.sqlite"
        self.db = sqlite3.connect(self.path, isolation_level=None)
        self.db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF")
        self.houses = [House(self.site, id, db=self.db) for id in ids]
        self.now_ms, self.requests_ms = NOW_MS, []
        self.restart()

    def restart(self):
        self.health = Health("workers")
        db = sqlite3.connect(self.path, isolation_level=None, timeout=0)
        self.sender = ChannelSender(Channel(routes_of(self.site)[0]), db, self.health)

    def reads(self, number, *level, **options):
        self.houses[number].now_ms = self.now_ms - INTERVAL_MS
        self.houses[number].reads(*level, **options)

    def runs(self, seconds):
        for _ in range(seconds):
            before = self.server.requests
            self.sender.step(self.now_ms)
            self.requests_ms += [self.now_ms] * (self.server.requests - before)
            self.now_ms += SECOND_MS

    @property
    def faults(self):
        return [fault.cause for fault in self.health.report().faults]


def test_a_message_outlasts_an_outage_and_a_restart_and_arrives_once(tmp_path, hook):
    post = Post(tmp_path, hook, id="duty")
    hook.down = True
    post.reads(0, 2)
    post.runs(60)
    assert post.faults == []
    assert hook.requests < 10
    post.runs(120)
    assert post.faults == ["channel:duty"]
    post.restart()
    post.runs(1)
    assert post.faults == ["channel:duty"]
    hook.down = False
    post.runs(20)
    post.restart()
    post.runs(20)
    assert len(hook.accepted) == 1
    assert post.faults == []


def test_an_old_state_never_arrives_after_a_newer_one(tmp_path, hook):
    post = Post(tmp_path, hook)
    hook.down = True
    post.reads(0, 2)
    post.runs(40)
    hook.down = False
    post.reads(0, 3, "red")
    post.runs(60)
    assert "ALARM, worse" in hook.texts[-1]


def test_a_message_that_is_always_refused_blocks_no_other(tmp_path, hook):
    post = Post(tmp_path, hook, buildings=2)
    reply = hook.reply
    hook.reply = lambda path, got: (400, "") if "house" in got["title"] else reply(path, got)
    post.reads(0, 4, "red")
    post.reads(1, 2)
    post.runs(10)
    assert [message["title"] for message in hook.accepted] == [
        "[Settlewatch] Warning: b001, movement"
    ]


def test_a_locked_queue_causes_no_repeats(tmp_path, hook):
    post = Post(tmp_path, hook)
    post.reads(0, 2)
    post.db.execute("BEGIN IMMEDIATE")
    post.runs(30)
    post.db.execute("COMMIT")
    post.runs(1)
    post.restart()
    post.runs(5)
    assert len(hook.accepted) == 1


def test_a_flood_keeps_within_the_robots_limits_worst_first_and_loses_nothing(tmp_path):
    with WeCom() as server:
        post = Post(tmp_path, server, buildings=120)
        for number in range(120):
            post.reads(number, 4 if number == 77 else 2)
        post.runs(30)
        post.restart()
        post.runs(240)
    assert server.texts[0].startswith("[Settlewatch] EMERGENCY: b077")
    everything = "".join(server.texts)
    assert all(everything.count(f"{house.id}: Screening") == 1 for house in post.houses)
    times_ms = post.requests_ms
    assert len(times_ms) > 20
    assert all(late - early >= MINUTE_MS for early, late in zip(times_ms, times_ms[20:]))  # noqa: B905


def test_movement_does_not_wait_behind_a_flood_of_faults(tmp_path):
    with WeCom() as server:
        post = Post(tmp_path, server, buildings=150)
        for number in range(1, 150):
            post.reads(number, faults=[silent()])
        post.runs(30)
        post.reads(0, 2)
        post.runs(1)
    assert "house, movement" in server.texts[-1]


def test_a_link_that_silences_many_buildings_brings_two_messages(tmp_path, hook):
    post = Post(tmp_path, hook, buildings=20)
    for number in range(20):
        post.reads(number, faults=[silent()])
        post.runs(2)
    post.runs(60)
    assert len(hook.accepted) == 2
    assert all(f"{house.id}, instrument" in "".join(hook.texts) for house in post.houses)


def test_a_clock_that_is_set_back_holds_nothing_up(tmp_path, hook):
    post = Post(tmp_path, hook)
    hook.script = [(503, "")]
    post.reads(0, 2)
    post.runs(1)
    post.now_ms -= 60 * MINUTE_MS
    post.runs(2)
    assert len(hook.accepted) == 1


@contextmanager
def delivering(site, path):
    stop = threading.Event()
    thread = threading.Thread(target=Delivery(site, path, Health("workers")).run, args=(stop,))
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def test_a_channel_that_hangs_delays_no_other(tmp_path, hook):
    path = tmp_path / "state.sqlite"
    with Webhook() as hung:
        hung.answering.clear()
        site = site_with({"url": f"{hung.url}?rto=250"}, {"url": hook.url})
        db = sqlite3.connect(path, isolation_level=None)
        db.execute("PRAGMA journal_mode = WAL")
        house = House(site, db=db)
        with delivering(site, path):
            house.reads(2)
            wait_for(lambda: hung.requests and hook.accepted)
            house.reads(3, "red")
            wait_for(lambda: len(hook.accepted) == 2)
            assert hung.accepted == []


def test_the_queue_keeps_two_weeks(tmp_path, hook, monkeypatch):
    monkeypatch.setattr(delivery, "TIDY_EVERY_S", 0.05)
    hook.down = True
    post = Post(tmp_path, hook, id="office")
    for days in (15, 13):
        post.houses[0].queue.send_file(f"{days}", "", "x", now_ms() - days * DAY_MS, ["office"])
    with delivering(post.site, post.path):
        left = "SELECT title FROM message"
        wait_for(lambda: post.db.execute(left).fetchall() == [("[Settlewatch] 13",)])


def test_the_last_resort_needs_no_queue(hook):
    assert send_directly(site_with({"url": hook.url}), "Disk full", "Free space.")
    assert hook.texts == ["[Settlewatch] Disk full\nFree space."]
    hook.down = True
    assert not send_directly(site_with({"url": hook.url}), "Disk full", "Free space.")


@pytest.fixture
def watched(hook):
    alarms = {"heartbeat_url": f"http://{hook.address}/ping", "heartbeat_every": "1h"}
    health = Health("workers")
    return Heartbeat(site_with({"url": hook.url}, alarms=alarms), health), health


def test_the_heartbeat_limits_itself_and_never_blocks(hook, watched):
    hook.answering.clear()
    for _ in range(20):
        watched[0].ping()
    hook.answering.set()
    wait_for(lambda: hook.accepted)
    assert hook.requests == 1


def test_the_heartbeat_stops_while_nobody_can_be_told(hook, watched):
    heartbeat, health = watched
    health.fail("channel:1", Text("detail.no_reason"))
    before = set(threading.enumerate())
    heartbeat.ping()
    for thread in set(threading.enumerate()) - before:
        thread.join()
    assert hook.requests == 0
    health.recover("channel:1")
    heartbeat.ping()
    wait_for(lambda: hook.requests == 1)


def test_a_watchdog_that_cannot_be_reached_is_a_fault_until_it_can(hook):
    alarms = {"heartbeat_url": f"http://{hook.address}/secret-ping", "heartbeat_every": "1s"}
    health = Health("workers")
    heartbeat = Heartbeat(site_with(alarms=alarms), health)
    hook.down = True
    (fault,) = wait_for(lambda: heartbeat.ping() or health.report().faults)
    assert hook.requests >= 5
    assert "secret-ping" not in repr(fault)
    hook.down = False
    wait_for(lambda: heartbeat.ping() or not health.report().faults)
