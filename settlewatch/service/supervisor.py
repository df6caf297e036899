"""Run the service's parts as threads: restart what fails, and say when something stalls."""

import logging
import os
import socket
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from settlewatch.domain.health import Health, Part
from settlewatch.domain.text import Text
from settlewatch.store.health_files import remove_report, write_report

log = logging.getLogger(__name__)

_LONGEST_RESTART_S = 30.0
_STEADY_S = 60.0
_REPORT_EVERY_S = 30.0
_STOP_WITHIN_S = 10.0


@dataclass
class SiteParts:
    """One site's parts in this process."""

    data_dir: Path
    health: Health
    parts: dict[str, Part]


def supervise(sites: Sequence[SiteParts], stop: threading.Event) -> None:
    """Blocks until `stop` is set and the parts have ended."""
    threads = [
        threading.Thread(target=_keep_running, args=(name, run, each.health, stop), name=name)
        for each in sites
        for name, run in each.parts.items()
    ]
    for thread in threads:
        thread.daemon = True  # a part stuck in a driver must not keep the process alive
        thread.start()
    _tell_systemd("READY=1")
    written: dict[int, tuple[float, list[str]]] = {}
    while not stop.is_set():
        for number, each in enumerate(sites):
            report = each.health.report()
            at_s, written_causes = written.get(number, (-_REPORT_EVERY_S, []))
            causes = [fault.cause for fault in report.faults]
            if causes != written_causes or time.monotonic() - at_s >= _REPORT_EVERY_S:
                write_report(each.data_dir, report)
                written[number] = time.monotonic(), causes
        if not any(each.health.stalled() for each in sites):
            _tell_systemd("WATCHDOG=1")
        stop.wait(1)
    _tell_systemd("STOPPING=1")
    deadline_s = time.monotonic() + _STOP_WITHIN_S
    for thread in threads:
        thread.join(max(deadline_s - time.monotonic(), 0))
        if thread.is_alive():
            log.warning("%s did not stop in time", thread.name)
    for each in sites:
        remove_report(each.data_dir, each.health.sender)


def _keep_running(name: str, run: Part, health: Health, stop: threading.Event) -> None:
    delay_s = 0.5
    while not stop.is_set():
        steady = threading.Timer(_STEADY_S, health.recover, [f"crashed:{name}"])
        steady.daemon = True
        steady.start()
        try:
            run(stop)
        except Exception as error:
            log.exception("%s failed and will be restarted", name)
            health.count("restarts")
            text = Text.of("detail.crashed", part=name, error=type(error).__name__)
            health.fail(f"crashed:{name}", text)
        delay_s = 1.0 if steady.finished.is_set() else min(2 * delay_s, _LONGEST_RESTART_S)
        steady.cancel()
        stop.wait(delay_s)


def _tell_systemd(message: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.sendto(message.encode(), address.replace("@", "\0", 1))
