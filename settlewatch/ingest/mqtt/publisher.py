"""Publish below `settlewatch/<site>/`, for the server's roles."""

import threading
import time
from typing import Self

from settlewatch.config.site import Site
from settlewatch.i18n.english import in_english
from settlewatch.ingest.mqtt.link import Link
from settlewatch.ingest.wire import topic


class Publisher:
    """Never blocks. The latest retained message of each topic is sent again on each connection."""

    def __init__(self, site: Site, name: str) -> None:
        assert site.mqtt
        self._site = site.id
        self._link = Link(site.mqtt, name, on_change=self._restore)
        self._retained: dict[str, bytes] = {}
        self._last: threading.Event | None = None

    def __enter__(self) -> Self:
        self._link.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        if self._last and self._link.up.is_set():
            self._last.wait(1)
        self._link.__exit__()

    @property
    def problem(self) -> str:
        """Why there is no connection, and the remedy."""
        return in_english(self._link.problem)

    def wait_connected(self, timeout_s: float) -> bool:
        deadline_s = time.monotonic() + timeout_s
        while not self._link.up.wait(0.02):
            if self._link.refused or time.monotonic() > deadline_s:
                return False
        return True

    def publish(self, subtopic: str, payload: bytes, retain: bool = False) -> bool:
        """Whether it was handed to a live connection."""
        if retain:
            self._retained[subtopic] = payload
        sent = self._link.publish(topic(self._site, subtopic), payload, retain=retain)
        self._last = sent or self._last
        return sent is not None

    def _restore(self) -> None:
        """A broker without persistence forgets what it retained."""
        for subtopic in list(self._retained):
            self._link.publish(topic(self._site, subtopic), self._retained[subtopic], retain=True)
