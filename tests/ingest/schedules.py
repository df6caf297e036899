"""One seeded schedule of faults against the real command, broker and database.

A gateway polls the simulator, while a second building's sweeps, whose values are known, are put
in its outbox: a week's worth at first, then a steady stream.
"""

import json
import random
import sqlite3
import subprocess
import time
from contextlib import ExitStack, closing
from typing import NamedTuple

from settlewatch.config.load import load_site
from settlewatch.devices.simulator import paper_site_toml, serve
from settlewatch.domain.health import Health
from settlewatch.domain.times import now_ms
from settlewatch.ingest.spool.outbox import Outbox
from settlewatch.ingest.spool.summary import local_summary
from settlewatch.simulation.building import paper_structure
from settlewatch.simulation.scenarios import SCENARIOS
from settlewatch.simulation.world import World
from settlewatch.store.open import open_store
from tests.ingest.rig import Wire, readings, sweep
from tests.support.commands import COMMAND, wait_for
from tests.support.data_path import stored
from tests.support.servers import InfluxDb, Mosquitto

FORGETFUL = "allow_anonymous true\npersistence false\nmax_queued_messages 5"
SHED = """
[[structure]]
id = "shed"
point = [
  { id = "A2", kind = "level", reference = true },
  { id = "A3", kind = "level", x_m = 0, y_m = 0 },
]
"""


class Outcome(NamedTuple):
    faults: list[str]
    readings: int
    lost: int  # or stored with another value
    unexpected: int


class Role:
    def __init__(self, folder, role, tables):
        folder.mkdir()
        self.path, self.role = folder / "site.toml", role
        self.path.write_text(f'[site]\nid = "lane"\n{tables}')

    def start(self):
        with self.path.with_name("log").open("ab") as log:
            command = [*COMMAND, "run", self.path, "--role", self.role]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        return self

    def kill(self):
        assert self.process.poll() is None, self.path.with_name("log").read_text()
        self.process.kill()
        self.process.wait()

    __enter__ = start

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()


def run_schedule(seed, folder, mosquitto=None):
    draw, building = random.Random(seed), paper_structure()
    world = World(building, next(iter(SCENARIOS.values())), start_ms=now_ms(), seed=seed)
    with ExitStack() as stack:
        enter = stack.enter_context
        broker = enter(Mosquitto(folder / "broker", FORGETFUL, mosquitto))
        database = enter(InfluxDb(folder / "influx"))
        ingesters = draw.choice([1, 1, 2])
        wires = {name: enter(Wire(broker.port)) for name in ("gateway", "ingester")}
        buildings = paper_site_toml(enter(serve(building, world.sweep)), "200ms") + SHED

        def role(name, role, wire):
            tables = (
                f'[mqtt]\nurl = "mqtt://127.0.0.1:{wires[wire].port}"\nkeepalive = "2s"\n'
                f'shared = {json.dumps(ingesters > 1)}\n[influxdb]\nurl = "{database.url}"\n'
            )
            return enter(Role(folder / name, role, tables + buildings))

        parts = {"broker": broker, "database": database}
        parts |= {f"ingester {i}": role(f"in{i}", "ingest", "ingester") for i in range(ingesters)}
        parts["gateway"] = gateway = role("gateway", "gateway", "gateway")
        site = load_site(gateway.path)
        outbox = enter(closing(Outbox(site, Health("test"))))
        store = enter(closing(open_store(site)))
        cursor = store.arrivals(None).cursor
        wait_for(lambda: store.span_ms("house"), 200)
        faults, count = _disturb(draw, parts, wires, outbox)
        if ingesters > 1:
            parts["ingester 1"].kill()  # for good
        polled = _settle(site, gateway)
        known = {"shed": readings(range(count)), "house": polled}
        found = {name: stored(store, name) for name in known}
        told = store.arrivals(cursor).earliest_ms
        assert told == {name: min(key[2] for key in known[name]) for name in known}
    return Outcome(
        faults,
        sum(map(len, known.values())),
        sum(len(known[name].items() - found[name].items()) for name in known),
        sum(len(found[name].keys() - known[name].keys()) for name in known),
    )


def _disturb(draw, parts, wires, outbox):
    """Faults begin at random and overlap. Returns their names and the sweeps that were added."""
    faults = {f"kill {name}": (part.kill, part.start) for name, part in parts.items()}
    for name, wire in wires.items():
        faults[f"close {name} link"] = (wire.cut, wire.cut)
        faults[f"silence {name} link"] = (
            lambda wire=wire: setattr(wire, "silent", True),
            lambda wire=wire: setattr(wire, "silent", False),
        )
    chosen = draw.sample(sorted(faults), draw.randint(3, 6))
    events = []
    for name in chosen:
        start_s = draw.uniform(0, 4)
        events += [(start_s, faults[name][0]), (start_s + draw.uniform(0.05, 2.5), faults[name][1])]
    count = 7 * 24 * 60
    outbox.append([sweep(i, "shed") for i in range(count)])
    elapsed_s = 0
    for at_s, act in sorted(events, key=lambda event: event[0]):
        while elapsed_s < at_s:
            outbox.append([sweep(count + i, "shed") for i in range(20)])
            count += 20
            time.sleep(0.05)
            elapsed_s += 0.05
        act()
    return chosen, count


def _settle(site, gateway):
    """Stop the gateway at a moment when all has its receipt, and give what it polled."""

    def settled():
        if local_summary(site)["outbox_backlog"]:
            return False
        gateway.kill()
        if local_summary(site)["outbox_backlog"]:
            gateway.start()
            return False
        return True

    wait_for(settled, 250)
    with closing(sqlite3.connect(site.data_dir / "outbox.sqlite")) as db:
        rows = db.execute("SELECT seq, body FROM delivered ORDER BY seq").fetchall()
    assert rows[-1][0] - rows[0][0] + 1 == len(rows), "sweeps vanished from the outbox"
    return {
        (point, channel, body["time"]): value
        for body in (json.loads(text) for _, text in rows)
        if body["structure"] == "house"
        for point, channels in body["points"].items()
        for channel, value in channels.items()
    }
