"""Sites, records and a hand-driven set of workers for the service's tests."""

import atexit
import csv
import json
import signal
import subprocess
import threading
import uuid
from concurrent.futures import Future
from contextlib import contextmanager
from datetime import UTC, datetime

import numpy as np

from settlewatch.config.load import load_site
from settlewatch.devices.simulator import site_toml
from settlewatch.domain.health import Health
from settlewatch.domain.journal import Entry
from settlewatch.domain.record import sweeps_of
from settlewatch.domain.times import DAY_MS, HOUR_MS
from settlewatch.simulation.building import paper_structure
from settlewatch.simulation.scenarios import SCENARIOS, Movement, Scenario
from settlewatch.simulation.world import World
from settlewatch.store.open import open_store
from settlewatch.workers.dispatcher import Dispatcher
from settlewatch.workers.state.file import StateFile
from tests.support.commands import COMMAND

START_MS = 1_767_225_600_000  # 2026-01-01T00:00Z
QUIET = SCENARIOS["quiet"]
DROP = Scenario("", (Movement("step", 3, 60, points=("A5", "A6")),))


def write_site(folder, tables="", *, buildings=None, site_id=None, name="site.toml"):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / name
    path.write_text(
        f'[site]\nid = "{site_id or uuid.uuid4().hex[:8]}"\ntimezone = "Asia/Shanghai"\n'
        f'[web]\nlisten = "127.0.0.1:0"\n{tables}\n{buildings or building_toml()}'
    )
    return path


def building_toml(name="house"):
    """The paper's building, fed by MQTT or files."""
    text = site_toml(paper_structure(name), "none", "30m")
    lines = text[text.index("[[structure]]") :].splitlines()
    return "\n".join(line for line in lines if not line.startswith("device")) + "\n"


def influx_toml(server):
    return f'[influxdb]\nurl = "{server.url}"\ndatabase = "t{uuid.uuid4().hex[:8]}"\n'


def simulated(scenario, days, *, name="house", seed=0, step_ms=HOUR_MS, start_ms=START_MS):
    world = World(paper_structure(name), scenario, start_ms=start_ms, seed=seed)
    times_ms = np.arange(start_ms, start_ms + round(days * DAY_MS), step_ms)
    return list(sweeps_of(name, world.record(times_ms)))


def entry(action, time_ms, **more):
    return Entry(
        id=f"{action}{time_ms}",
        time_ms=time_ms,
        recorded_ms=time_ms,
        structure="house",
        action=action,
        author="duty engineer",
        **more,
    )


def write_csv(path, sweeps):
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["time", "structure", "point", "channel", "value", "quality"])
        for sweep in sweeps:
            time = datetime.fromtimestamp(sweep.time_ms / 1000, UTC).isoformat()
            for point, channels in sweep.points.items():
                writer.writerows(
                    [time, sweep.structure, point, channel, value, "ok"]
                    for channel, value in channels.items()
                )
    return path


class InlinePool:
    def has_room(self, *, slow):
        return True

    def submit(self, work, *arguments, slow):
        future = Future()
        future.set_result(work(*arguments))
        return future


class HandWorkers:
    """The workers' dispatcher on a clock that the test sets."""

    def __init__(self, path, pool=None):
        self.site = load_site(path)
        self.store, self.health = open_store(self.site), Health("test")
        self.pool, self.events = pool or InlinePool(), []
        atexit.register(self.store.close)
        self.restart()

    def restart(self, path=None):
        self.site = load_site(path) if path else self.site
        self.dispatcher = Dispatcher(
            self.site,
            self.store,
            StateFile(self.site),
            self.pool,
            self.health,
            lambda structure, events, alarms, now_ms: self.events.extend(events),
        )

    def work(self, now_ms, sweeps=()):
        if sweeps:
            assert self.store.write(sweeps) == []
        self.dispatcher.find_work(now_ms)
        self.dispatcher.advance(now_ms)
        while self.dispatcher.futures:
            threading.Event().wait(0 if self.dispatcher.futures[0].done() else 0.01)
            self.dispatcher.advance(now_ms)

    def assessment(self, name="house"):
        return json.loads(self.store.documents("status")[name])["assessment"]

    def events_of(self, kind):
        return [event.event for event in self.events if event.kind == kind]


@contextmanager
def running(log_path, *arguments):
    """`settlewatch run`, which must end cleanly on SIGTERM."""
    with log_path.open("ab") as log:
        process = subprocess.Popen([*COMMAND, "run", *map(str, arguments)], stderr=log)
    try:
        yield process
        if process.poll() != -signal.SIGKILL:
            process.terminate()
            assert process.wait(60) == 0
            assert "Traceback" not in log_path.read_text()
    finally:
        process.kill()
        process.wait()
        print(log_path.read_text())
