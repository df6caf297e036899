"""All roles for 30 minutes, polling seven simulated slaves ten times a second, on real servers.

python -m benchmarks.soak [MINUTES]
"""

import subprocess
import sys
import time
import urllib.request
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.measure import family_mb
from settlewatch.config.load import load_site
from settlewatch.devices.simulator import paper_site_toml, serve
from settlewatch.domain.times import now_ms
from settlewatch.simulation.building import paper_structure
from settlewatch.simulation.scenarios import SCENARIOS
from settlewatch.simulation.world import World
from settlewatch.store.open import open_store
from tests.support.channels import Webhook
from tests.support.commands import COMMAND
from tests.support.servers import InfluxDb, Mosquitto, free_port
from tests.workers.bench import influx_toml, write_site


def main(minutes):
    world = World(paper_structure(), SCENARIOS["quiet"], start_ms=now_ms())
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        broker = stack.enter_context(Mosquitto(folder / "mosquitto"))
        database = stack.enter_context(InfluxDb(folder / "influxdb"))
        hook = stack.enter_context(Webhook())
        port = stack.enter_context(serve(paper_structure(), world.sweep))
        tables = f'[schedule]\nassess = "1s"\n[mqtt]\nurl = "{broker.url}"\n{hook.toml}'
        buildings = paper_site_toml(port, "100ms").replace("9600", "115200")
        path = write_site(folder, tables + influx_toml(database), buildings=buildings)
        listen = f"127.0.0.1:{free_port()}"
        path.write_text(path.read_text().replace("127.0.0.1:0", listen))
        service = stack.enter_context(subprocess.Popen([*COMMAND, "run", path]))
        stack.callback(service.terminate)
        memory_mb = []
        for minute in range(1, minutes + 1):
            time.sleep(60)
            urllib.request.urlopen(f"http://{listen}/metrics", timeout=30).close()
            memory_mb.append(family_mb(service.pid))
            process = psutil.Process(service.pid)
            print(
                f"minute {minute:3}: {memory_mb[-1]:6.1f} MB, {process.num_threads()} threads,"
                f" {process.num_fds()} files",
                flush=True,
            )
        with closing(open_store(load_site(path))) as store:
            sweeps = len(store.read("house")["A3", "level_mm"].time_ms)
    settled_mb = memory_mb[minutes // 6]
    print(f"{sweeps:,} sweeps stored; {len(hook.texts)} messages sent", *hook.texts, sep="\n")
    print(f"memory at the end / after {minutes // 6 + 1} minutes: {memory_mb[-1] / settled_mb:.3f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 30)
