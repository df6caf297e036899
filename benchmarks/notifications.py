"""What alarms cost, and how soon and how whole they reach a local stand-in.

    python -m benchmarks.notifications

The peer is Apprise called directly, as a script would: no queue, retry or rate limit.
"""

import random
import sqlite3
import statistics
import tempfile
import threading
import time
from pathlib import Path

from apprise import Apprise

from settlewatch.alerts.channels import Channel
from settlewatch.alerts.delivery import Delivery
from settlewatch.alerts.machine import AlarmMachine
from settlewatch.alerts.queue import MessageQueue
from settlewatch.alerts.routes import routes_of
from settlewatch.alerts.sender import ChannelSender
from settlewatch.domain.health import Health
from settlewatch.domain.times import HOUR_MS, MINUTE_MS, SECOND_MS, now_ms
from tests.alerts.cases import START_MS, assessment, site_with
from tests.support.channels import Webhook, WeCom

BUILDINGS = 1000


def queue_of(url, buildings, path, **keys):
    ids = [f"b{number:04}" for number in range(buildings)]
    site = site_with({"url": url} | keys, structures=ids)
    db = sqlite3.connect(path, isolation_level=None)
    db.execute("PRAGMA journal_mode = WAL")
    return site, db, MessageQueue(site, db), [(id, AlarmMachine(id, None)) for id in ids]


def raise_alarms(db, queue, machines, time_ms):
    db.execute("BEGIN")
    for id, machine in machines:
        queue.announce(id, machine.assessed(assessment(time_ms, 2)), machine.open, time_ms)
    db.execute("COMMIT")


def machine_cost():
    for name, grade in (("quiet", 1), ("in alarm", 2)):
        machine = AlarmMachine("house", None)
        made = [assessment(START_MS + n * HOUR_MS, grade) for n in range(20_000)]
        start_s = time.process_time()
        for each in made:
            machine.assessed(each)
        print(
            f"Machine, {name}: {(time.process_time() - start_s) / len(made) * 1e6:.1f} us a sweep"
        )


def latency(path):
    with Webhook() as hook:
        site, db, queue, machines = queue_of(hook.url, 40, path, per_minute=6000)
        stop = threading.Event()
        thread = threading.Thread(target=Delivery(site, path, Health("bench")).run, args=(stop,))
        thread.start()
        peer, ours_s, direct_s, pause = Apprise(hook.url), [], [], random.Random(0)
        for machine in machines:
            start_s = time.perf_counter()
            peer.notify("Grade 2", "Warning")
            direct_s.append(time.perf_counter() - start_s)
            time.sleep(pause.uniform(0, 0.2))
            start_s, before = time.perf_counter(), len(hook.accepted)
            raise_alarms(db, queue, [machine], now_ms())
            while len(hook.accepted) == before:
                time.sleep(0.001)
            ours_s.append(time.perf_counter() - start_s)
        stop.set()
        thread.join()
    ours_ms, direct_ms = (statistics.median(times_s) * 1000 for times_s in (ours_s, direct_s))
    print(
        f"Event to webhook: median {ours_ms:.0f} ms, worst {max(ours_s) * 1000:.0f} ms;"
        f" {ours_ms / direct_ms:.1f} x a direct call ({direct_ms:.1f} ms)"
    )


def flood(path):
    """Every building at once, to a robot that takes 20 messages a minute, on a simulated clock."""
    with WeCom() as robot:
        site, db, queue, machines = queue_of(robot.url, BUILDINGS, path)
        start_s = time.process_time()
        raise_alarms(db, queue, machines, START_MS)
        raised_s = time.process_time()
        queue.follow_up([a for _, machine in machines for a in machine.open], START_MS)
        print(
            f"{BUILDINGS} alarms: {(raised_s - start_s) * 1000:.0f} ms to raise and queue,"
            f" {(time.process_time() - raised_s) * 1000:.0f} ms a pass to follow up"
        )
        sender, time_ms = ChannelSender(Channel(routes_of(site)[0]), db, Health("bench")), START_MS
        while db.execute("SELECT 1 FROM message WHERE sent_ms IS NULL").fetchone():
            sender.step(time_ms := time_ms + SECOND_MS)
    text = "".join(robot.texts)
    named, minutes = sum(id in text for id, _ in machines), (time_ms - START_MS) / MINUTE_MS
    print(
        f"Flood to WeCom: {named} of {BUILDINGS} buildings in {len(robot.texts)} messages and"
        f" {minutes:.1f} min; {BUILDINGS / 20 / minutes:.1f} x as fast as one message each"
    )


if __name__ == "__main__":
    machine_cost()
    with tempfile.TemporaryDirectory() as folder:
        latency(Path(folder, "latency.sqlite"))
        flood(Path(folder, "flood.sqlite"))
