"""Fine-tune on schedule, in a process of its own that yields to polling and alarms."""

import logging
import os
import subprocess
import sys
import threading
import time
from pathlib import Path
from tempfile import TemporaryFile

from settlewatch.config.site import Site
from settlewatch.domain.health import Health
from settlewatch.domain.text import Text

log = logging.getLogger(__name__)

_TIME_LIMIT_S = 4 * 3600.0


def train_on_schedule(site: Site, path: Path, health: Health, stop: threading.Event) -> None:
    """The last run is dated on disk, so that restarts neither repeat nor put off training."""
    stamp, every_s = site.data_dir / "trained", site.schedule.train.seconds
    if not stamp.exists():
        stamp.touch()
    while not stop.wait(min(every_s, 60)):
        if abs(time.time() - stamp.stat().st_mtime) < every_s:
            continue
        status, said = _train(path, stop)
        if stop.is_set():
            return
        stamp.touch()
        if status == 0:
            log.info("Training: %s", said.partition("\n")[0])
            health.recover("training")
        else:
            health.fail("training", Text("detail.training"))


def _train(path: Path, stop: threading.Event) -> tuple[int, str]:
    command = [sys.executable, "-m", "settlewatch", "train", str(path.absolute())]
    deadline_s = time.monotonic() + _TIME_LIMIT_S
    with TemporaryFile("w+") as output:
        with subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL) as process:
            os.setpriority(os.PRIO_PROCESS, process.pid, 19)
            while process.poll() is None:
                if stop.wait(0.5) or time.monotonic() > deadline_s:
                    process.kill()
                    process.wait()
        output.seek(0)
        return process.returncode, output.read()
