"""Faults that a part raises and clears, each logged once."""

import logging
import os
import time
from pathlib import Path

from settlewatch.domain.health import Health
from settlewatch.domain.text import Text
from settlewatch.i18n.english import in_english

LOW_DISK_BYTES = 100_000_000

log = logging.getLogger(__name__)


class Fault:
    def __init__(self, health: Health, cause: str, *, after_s: float = 0, hold_s: float = 0):
        """It is raised once it has lasted `after_s`, and then stands for at least `hold_s`."""
        self._health, self._cause, self._after_s, self._hold_s = health, cause, after_s, hold_s
        self._since_s: float | None = None
        self._raised_s: float | None = None

    def fail(self, text: Text, *, at_once: bool = False) -> None:
        now_s = time.monotonic()
        if self._since_s is None:
            self._since_s = now_s
            log.warning("%s", in_english(text))
        if at_once or now_s - self._since_s >= self._after_s:
            self._raised_s = now_s
            self._health.fail(self._cause, text)

    def clear(self) -> None:
        if self._since_s is None:
            return
        if self._raised_s is not None:
            if time.monotonic() - self._raised_s < self._hold_s:
                return
            self._health.recover(self._cause)
        log.info("Recovered from %s", self._cause)
        self._since_s = self._raised_s = None


def check_disk(folder: Path, fault: Fault) -> None:
    try:
        disk = os.statvfs(folder)  # shutil would load every compression library on a gateway
    except OSError:
        return
    free_bytes = disk.f_bavail * disk.f_frsize
    if free_bytes < LOW_DISK_BYTES:
        fault.fail(
            Text.of("detail.disk_low", free_mb=f"{free_bytes / 1e6:.0f}", folder=str(folder))
        )
    else:
        fault.clear()
