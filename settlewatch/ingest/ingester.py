"""The ingest role: from the broker, or straight from the outbox, into the store."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import cache, partial

from settlewatch.config.site import Site
from settlewatch.domain.health import Health
from settlewatch.domain.text import Text
from settlewatch.ingest.faults import Fault, check_disk
from settlewatch.ingest.helper_thread import HelperThread
from settlewatch.ingest.intake import Intake
from settlewatch.ingest.spool.inbox import BLOCK_BYTES, Inbox, inbox_files
from settlewatch.ingest.spool.outbox import Outbox
from settlewatch.ingest.subscriber import Subscriber, sender_of
from settlewatch.ingest.wire import join_message
from settlewatch.store.base import Store, StoreError
from settlewatch.store.documents import write_health_reports

LOCAL_SENDER = "local"
GRACE_S = 60  # a broker or database that restarts within this is no fault
_RETRY_S = (0.25, 5.0)
_UPKEEP_S = 5
_GATHER_S = 0.02  # a write costs much the same for one message as for hundreds
_POLL_S = 0.1

# What `run` calls several times a second, and what it calls every few seconds.
type PeriodicCalls = tuple[list[Callable[[], None]], Callable[[], None]]


class Ingester:
    """Helper threads do the work; `run` watches them."""

    def __init__(self, site: Site, store: Store, health: Health) -> None:
        self._site, self._store, self._health = site, store, health
        self._intake = Intake(site, store, health)
        self._broker = Fault(health, "broker-ingester", after_s=GRACE_S)
        self._store_down = Fault(health, "store-unwritable", after_s=GRACE_S)
        self._low_disk = Fault(health, "disk-low")
        self._retry_s = _RETRY_S[0]
        self._newest_seq = 0
        self._adopt_s = 0.0

    def run(self, stop: threading.Event) -> None:
        with closing(self._intake), ExitStack() as stack:
            start = self._start_on_broker if self._site.mqtt else self._start_on_outbox
            checks, upkeep = start(stack)
            upkeep_s = 0.0
            while True:
                self._health.beat("ingester", 120)
                for check in checks:
                    check()
                if time.monotonic() >= upkeep_s:
                    upkeep_s = time.monotonic() + _UPKEEP_S
                    upkeep()
                    self._intake.upkeep()
                    check_disk(self._site.data_dir, self._low_disk)
                if stop.wait(0.25):
                    return

    def _start_on_outbox(self, stack: ExitStack) -> PeriodicCalls:
        outbox = stack.enter_context(closing(Outbox(self._site, self._health)))

        def step(stop: threading.Event) -> None:
            backlog = self._attempt(partial(self._store_from_outbox, outbox))
            if not backlog:
                stop.wait(self._retry_s if backlog is None else _POLL_S)

        return [stack.enter_context(HelperThread("ingester-store", step)).check], outbox.upkeep

    def _start_on_broker(self, stack: ExitStack) -> PeriodicCalls:
        assert self._site.mqtt
        enter, max_bytes = stack.enter_context, self._site.mqtt.inbox_mb * 1e6
        inbox = enter(closing(Inbox.first_free(self._site.data_dir, max_bytes, self._health)))
        subscriber = Subscriber(self._site, inbox, self._intake.validator.knows)
        enter(subscriber)

        threads = [
            HelperThread("ingester-store", partial(self._keep_up, inbox, subscriber)),
            HelperThread("ingester-backlog", partial(self._catch_up, inbox, subscriber)),
        ]
        checks: list[Callable[[], None]] = [
            partial(subscriber.check, self._broker),
            *(enter(t).check for t in threads),
        ]
        return checks, lambda: self._health.gauge("inbox_backlog", inbox.backlog())

    def _keep_up(self, inbox: Inbox, subscriber: Subscriber, stop: threading.Event) -> None:
        inbox.changed.clear()
        due_s = time.monotonic() + _GATHER_S
        worked = self._attempt(partial(self._store_next, inbox, subscriber))
        subscriber.store_is_down(worked is None)
        if worked is None:
            stop.wait(self._retry_s)
            return
        self._store_reports(subscriber)
        if worked:
            stop.wait(max(0, due_s - time.monotonic()))
        else:
            inbox.changed.wait(0.25)

    def _catch_up(self, inbox: Inbox, subscriber: Subscriber, stop: threading.Event) -> None:
        """With a backlog, one block is encoded while the database takes another."""
        store_is_up = self._retry_s == _RETRY_S[0]
        with suppress(StoreError):
            if store_is_up and self._store_next(inbox, subscriber, full=True):
                return
            if store_is_up and time.monotonic() >= self._adopt_s:
                self._adopt_s = time.monotonic() + _UPKEEP_S
                if self._adopt(subscriber):
                    self._adopt_s = 0
                    return
        stop.wait(_POLL_S)

    def _attempt(self, step: Callable[[], bool]) -> bool | None:
        """Whether `step` found work; None if the store failed."""
        try:
            worked = step()
        except StoreError as error:
            self._store_down.fail(Text.of("detail.readings_waiting", error=error.text))
            self._retry_s = min(1.5 * self._retry_s, _RETRY_S[1])
            return None
        self._store_down.clear()
        self._retry_s = _RETRY_S[0]
        return worked

    def _store_from_outbox(self, outbox: Outbox) -> bool:
        """Whether there is a backlog."""
        fresh = outbox.take(BLOCK_BYTES, newer_than=self._newest_seq)
        sweeps = outbox.take(BLOCK_BYTES, fresh) | fresh
        if not sweeps:
            return False
        receipts = self._intake.take(
            (LOCAL_SENDER, join_message([sweep], str(seq))) for seq, sweep in sweeps.items()
        )
        done = [int(id) for receipt in receipts.values() for id in receipt.ids]
        outbox.delivered(done)
        self._newest_seq = max(self._newest_seq, *sweeps)
        return len(done) > len(fresh)

    def _store_next(self, inbox: Inbox, subscriber: Subscriber, *, full: bool = False) -> bool:
        with inbox.taking(full=full) as taken:
            if not taken:
                return False
            sender = cache(sender_of)
            receipts = self._intake.take((sender(name), text) for name, text in taken.messages)
            subscriber.store_is_down(False)
            for name, receipt in receipts.items():
                subscriber.send(name, receipt)
            return inbox.done(taken)

    def _store_reports(self, subscriber: Subscriber) -> None:
        """They must not hold up readings, and newer ones will come."""
        if reports := {name: subscriber.reports.pop(name) for name in list(subscriber.reports)}:
            with suppress(StoreError):
                write_health_reports(self._store, reports)

    def _adopt(self, subscriber: Subscriber) -> bool:
        """Store a block that a dead ingester left in this folder, if there is one."""
        for file in inbox_files(self._site.data_dir):
            with suppress(BlockingIOError), closing(Inbox(file.path, 0, self._health)) as inbox:
                if self._store_next(inbox, subscriber):
                    return True
        return False
