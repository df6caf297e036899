"""Deliver the queue, with a thread for each channel so that a dead one delays no other."""

import logging
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import requests

from settlewatch.alerts.channels import Channel
from settlewatch.alerts.messages import PREFIX, Message
from settlewatch.alerts.routes import Route, routes_of
from settlewatch.alerts.sender import ChannelSender
from settlewatch.alerts.tables import create_tables
from settlewatch.config.site import Site
from settlewatch.domain.health import Health
from settlewatch.domain.text import Text
from settlewatch.domain.times import DAY_MS, now_ms
from settlewatch.i18n.english import in_english

log = logging.getLogger(__name__)

POLL_S = 0.1
KEEP_MS = 14 * DAY_MS  # sent or not
TIDY_EVERY_S = 3600
HEARTBEAT_FAILURES = 5


def check_channels(site: Site) -> None:
    """Raise InputError for a URL that can't be used, with its secret left out."""
    for route in routes_of(site):
        Channel(route)


def send_directly(site: Site, title: str, body: str) -> bool:
    """The last resort when the queue can't be written: one try, no disk. True if anyone has it."""
    message = Message(PREFIX + title.removeprefix(PREFIX), body, "failure")
    with ThreadPoolExecutor(8) as pool:
        return None in list(
            pool.map(lambda r: Channel(r).send(message, set()), _channel_routes(site))
        )


def _channel_routes(site: Site) -> list[Route]:
    """Return the first route with each URL, whose settings apply to all that share it."""
    return list({route.channel: route for route in reversed(routes_of(site))}.values())


class Delivery:
    def __init__(self, site: Site, path: Path | str, health: Health) -> None:
        self._path = path
        self._health = health
        self._channels = [Channel(route) for route in _channel_routes(site)]

    def run(self, stop: threading.Event) -> None:
        threads = [
            threading.Thread(
                target=self._serve, args=(c, stop), name=f"notify {c.route.name}", daemon=True
            )
            for c in self._channels
        ]
        for thread in threads:
            thread.start()
        while not stop.wait(TIDY_EVERY_S):
            self._tidy()
        deadline_s = time.monotonic() + 1.5
        for thread in threads:
            thread.join(max(0, deadline_s - time.monotonic()))

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self._path, timeout=0.2, isolation_level=None)

    def _serve(self, channel: Channel, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                with closing(self._connect()) as db:
                    create_tables(db)
                    sender = ChannelSender(channel, db, self._health)
                    while not stop.is_set():
                        stop.wait(self._step(channel, sender))
            except sqlite3.Error as error:
                log.warning("The message queue can't be opened yet: %s", error)
                stop.wait(1)

    def _step(self, channel: Channel, sender: ChannelSender) -> float:
        """Return the seconds until the next step."""
        self._health.beat(f"notify {channel.route.name}", within_s=300)
        try:
            return channel.gap_s if sender.step(now_ms()) else max(POLL_S, channel.gap_s)
        except Exception as error:
            # Only its kind: the text of an error from the network can hold the URL.
            route = channel.route
            text = Text.of("detail.channel_error", channel=route.name, error=type(error).__name__)
            log.error("%s", in_english(text))
            self._health.fail(route.fault_cause, text)
            return 5

    def _tidy(self) -> None:
        oldest_ms = now_ms() - KEEP_MS
        try:
            with closing(self._connect()) as db:
                create_tables(db)
                db.execute("DELETE FROM message WHERE sent_ms < ?", (oldest_ms,))
                lost = db.execute(
                    "DELETE FROM message WHERE sent_ms IS NULL AND created_ms < ?", (oldest_ms,)
                ).rowcount
        except sqlite3.Error as error:
            log.debug("The message queue was not tidied: %s", error)
            return
        if lost:
            log.warning("%d messages could not be delivered in 14 days, and were dropped.", lost)
            self._health.count("messages_dropped", lost)


class Heartbeat:
    """Calls an outside watchdog, which raises its own alarm when the calls stop."""

    def __init__(self, site: Site, health: Health) -> None:
        self._url = site.alarms.heartbeat_url
        self._every_s = site.alarms.heartbeat_every.seconds
        self._health = health
        self._channel_faults = {route.fault_cause for route in _channel_routes(site)}
        self._due_s = float("-inf")
        self._failures = 0
        self._call: threading.Thread | None = None

    def ping(self) -> None:
        """Call after each good pass; never blocks."""
        busy = self._call is not None and self._call.is_alive()
        if not self._url or busy or time.monotonic() < self._due_s:
            return
        faults = {fault.cause for fault in self._health.report().faults}
        if self._channel_faults and self._channel_faults <= faults:
            return  # nobody can be told of anything, and only the watchdog can say so
        self._due_s = time.monotonic() + self._every_s
        self._call = threading.Thread(target=self._get, args=(self._url,), daemon=True)
        self._call.start()

    def _get(self, url: str) -> None:
        try:
            with requests.get(url, timeout=10, stream=True) as reply:
                reason = None if reply.ok else f"HTTP {reply.status_code}"
        except (requests.RequestException, ValueError) as error:
            reason = type(error).__name__
        self._failures = self._failures + 1 if reason else 0
        if not reason:
            self._health.recover("heartbeat")
        elif self._failures >= HEARTBEAT_FAILURES:
            self._health.fail("heartbeat", Text.of("detail.heartbeat", reason=reason))
