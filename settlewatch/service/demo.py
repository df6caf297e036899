"""A simulated building with months of history, polled live through the whole service."""

import json
import queue
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tomlkit

from settlewatch.config.load import load_site
from settlewatch.config.roles import ROLES
from settlewatch.config.site import Site
from settlewatch.devices.simulator import paper_site_toml, serve
from settlewatch.domain.status import Status
from settlewatch.domain.sweeps import Sweep
from settlewatch.domain.times import DAY_MS, MINUTE_MS, now_ms
from settlewatch.service.roles import open_service
from settlewatch.simulation.building import paper_structure
from settlewatch.simulation.scenarios import Movement, Scenario
from settlewatch.simulation.world import World
from settlewatch.store.base import Store
from settlewatch.store.documents import read_status
from settlewatch.store.open import open_store

HISTORY_DAYS = 90
DROP = Movement("step", 0, 25.0, points=("A5", "A6"))

_CREEP = Scenario("Slow settlement toward an excavation", (Movement("ramp", 60, 0.25),))
_SETTINGS = {
    "site": {"id": "demo", "name": "Demo (simulated)", "timezone": "Asia/Shanghai"},
    "web": {"listen": "127.0.0.1:0"},
    "schedule": {"assess": "500ms"},
}


@dataclass
class Demo:
    site: Site
    store: Store
    url: str
    alerts: queue.Queue[str]  # what a webhook received
    dropped: threading.Event

    def status(self) -> Status | None:
        return read_status(self.store, self.site.structures[0].id)


@contextmanager
def open_demo() -> Iterator[Demo]:
    """Setting `dropped` makes two points drop."""
    end_ms = now_ms()
    structure, start_ms = paper_structure(), end_ms - HISTORY_DAYS * DAY_MS
    before = World(structure, _CREEP, start_ms=start_ms)
    after = World(
        structure, replace(_CREEP, movements=(*_CREEP.movements, DROP)), start_ms=start_ms
    )
    alerts, dropped, stop = queue.Queue[str](), threading.Event(), threading.Event()

    def read(time_ms: int) -> Sweep:
        return (after if dropped.is_set() else before).sweep(time_ms)

    with ExitStack() as stack:
        path = Path(stack.enter_context(TemporaryDirectory(prefix="settlewatch-"))) / "site.toml"
        hook_port = stack.enter_context(_webhook(alerts))
        port = stack.enter_context(serve(structure, read))
        settings = _SETTINGS | {"notify": [{"url": f"json://127.0.0.1:{hook_port}/"}]}
        path.write_text(f"{tomlkit.dumps(settings)}\n{paper_site_toml(port, '1s')}")
        site = load_site(path)
        store = stack.enter_context(closing(open_store(site)))
        history = before.record(np.arange(start_ms, end_ms, 30 * MINUTE_MS))
        store.write_records({structure.id: history})
        service = stack.enter_context(open_service([site], ROLES))
        thread = threading.Thread(target=service.run, args=(stop,))
        thread.start()
        stack.callback(thread.join)
        stack.callback(stop.set)
        yield Demo(site, store, service.web_urls[0], alerts, dropped)


@contextmanager
def _webhook(alerts: queue.Queue[str]) -> Iterator[int]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            alert = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            alerts.put(f"{alert['title']}\n{alert['message']}")
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_: object) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        yield server.server_port
        server.shutdown()
