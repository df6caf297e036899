"""Simulated sites, and the page served in front of them."""

import threading
from contextlib import closing, contextmanager

import msgspec
import numpy as np

from settlewatch.config.load import load_site
from settlewatch.domain.health import Health
from settlewatch.domain.status import SiteStatus
from settlewatch.domain.times import DAY_MS, HOUR_MS, now_ms
from settlewatch.simulation.building import paper_structure
from settlewatch.simulation.scenarios import SCENARIOS
from settlewatch.simulation.world import World
from settlewatch.store.documents import write_site_status
from settlewatch.store.open import open_store
from settlewatch.views.web.server import WebServer

MARKUP = '<img src=x onerror="window.injected=1"> & 七号楼'
DROPPED = "/api/structures/d 危房"
USERS = """
[[web.user]]
name = "ops"
password = "an operator's words"
role = "operator"
[[web.user]]
name = "访客"
password = "a viewer's 密码 words"
"""
OPERATOR = ("ops", "an operator's words")
VIEWER = ("访客", "a viewer's 密码 words")


def structure_toml(id, name=None, more=""):
    """The simulated building: A1 tilt, A2 reference, A3 to A7 gauges."""
    structure = paper_structure()
    text = (
        f'[[structure]]\nid = "{id}"\nname = {msgspec.json.encode(name or id).decode()}\n'
        "storeys = 3\nheight_m = 9.0\nworks = true\ninitial_tilt_mm_per_m = [1.0, 0.0]\n"
        f"walls = {[list(wall) for wall in structure.walls]}\n"
    )
    for point in structure.points:
        place = "reference = true" if point.reference else f"x_m = {point.x_m}\ny_m = {point.y_m}"
        text += f'[[structure.point]]\nid = "{point.id}"\nkind = "{point.kind}"\n{place}\n'
    return text + more


def write_site(folder, tables, web='listen = "127.0.0.1:0"'):
    folder.mkdir(parents=True, exist_ok=True)
    head = '[site]\nid = "lane-7"\nname = "Lane 7"\ntimezone = "Asia/Shanghai"\n'
    (folder / "site.toml").write_text(f"{head}[web]\n{web}\n{tables}", encoding="utf-8")
    return load_site(folder)


def simulate(store, structure, scenario, days, end_ms, step_ms=2 * HOUR_MS, start_ms=None):
    """Readings for `days` up to `end_ms`, of a scenario that begins at `start_ms` or with them."""
    times_ms = np.arange(end_ms - days * DAY_MS, end_ms + 1, step_ms)
    world = World(structure, SCENARIOS[scenario], start_ms=start_ms or int(times_ms[0]))
    store.write_records({structure.id: world.record(times_ms)})


def workers_seen(store, for_ms=HOUR_MS, at_ms=None):
    """Leave the sign of life that running workers leave."""
    at_ms = at_ms or now_ms()
    status = SiteStatus(time_ms=at_ms, fresh_until_ms=at_ms + for_ms, alarms=())
    write_site_status(store, status)


def structural_alarm(client):
    return next(a for a in client.get(DROPPED).json()["alarms"] if a["kind"] == "structural")


def action(alarm, name="ack", **more):
    return {"action": name, "structure": alarm["structure"], "alarm": alarm["id"], **more}


@contextmanager
def opened(site):
    with closing(open_store(site)) as store:
        yield store


@contextmanager
def serving(site, store, health=None):
    server = WebServer(site, store, health or Health("test"))
    stop = threading.Event()
    thread = threading.Thread(target=server.run, args=(stop,))
    thread.start()
    try:
        yield server.url
    finally:
        stop.set()
        thread.join()
