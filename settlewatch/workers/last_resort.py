"""When the workers cannot run, as on a full disk, tell people without touching the disk."""

import logging
import threading
import time
from math import inf

from settlewatch.alerts.delivery import send_directly
from settlewatch.config.site import Site
from settlewatch.domain.health import Part
from settlewatch.domain.text import Text
from settlewatch.i18n.catalogue import render, say
from settlewatch.i18n.english import error_text
from settlewatch.i18n.events import event_message
from settlewatch.store.base import Store
from settlewatch.workers.status import current

log = logging.getLogger(__name__)

_AGAIN_WITHIN_S = 300.0  # one failure is mended by the restart, and has a system alarm
_REPEAT_S = 1800.0


class LastResort:
    def __init__(self, site: Site, store: Store, run: Part) -> None:
        self._site, self._store, self._run = site, store, run
        self._failed_s = self._told_s = -inf
        self._told_alarms: list[str] = []

    def __call__(self, stop: threading.Event) -> None:
        try:
            self._run(stop)
        except Exception as error:
            if time.monotonic() - self._failed_s < _AGAIN_WITHIN_S:
                self._tell(error_text(error))
            self._failed_s = time.monotonic()
            raise

    def _tell(self, why: Text) -> None:
        alarms = self._structural_alarms()
        if alarms == self._told_alarms and time.monotonic() - self._told_s < _REPEAT_S:
            return
        site = self._site.site
        title = say(site.language, "message.stopped_title", site=site.name or site.id)
        body = render(Text.of("message.stopped", why=why), site.language)
        if send_directly(self._site, title, "\n".join([body, *alarms])):
            self._told_s, self._told_alarms = time.monotonic(), alarms

    def _structural_alarms(self) -> list[str]:
        """Grading needs only to read, so a building that moves meanwhile is still named."""
        try:
            statuses = current(self._site, self._store).structures.values()
        except Exception:
            log.exception("The buildings cannot be graded either")
            return []
        return [
            event_message(alarm.events[-1], self._site.site.language)
            for status in statuses
            for alarm in status.alarms
            if alarm.kind == "structural"
        ]
