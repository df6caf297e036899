"""Send one channel's messages: worst first, within its rate limit, until they are taken.

A message is marked after it is sent, so a crash can repeat one and never lose one.
"""

import logging
import sqlite3
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from settlewatch.alerts.channels import Channel, Delivered
from settlewatch.alerts.messages import Message, digest
from settlewatch.alerts.queue import GATHER_MS, URGENT_RANK
from settlewatch.domain.assessment import Language
from settlewatch.domain.health import Health
from settlewatch.domain.text import Text
from settlewatch.domain.times import MINUTE_MS, SECOND_MS
from settlewatch.i18n.english import in_english

log = logging.getLogger(__name__)

FAULT_AFTER_MS = 2 * MINUTE_MS
QUICK_RETRIES = 40  # at most 15 s apart, so for ten minutes; then every two minutes
LOOK_AHEAD = 500


class _Row(NamedTuple):
    id: int
    language: Language
    alarm: str
    topic: str
    rank: int
    created_ms: int
    message: Message


@dataclass
class _Tries:
    count: int = 0
    last_ms: int = 0
    delivered: Delivered = field(default_factory=set)

    def is_due(self, now_ms: int) -> bool:
        wait_s = min(2**self.count / 2, 15) if self.count < QUICK_RETRIES else 120
        return abs(now_ms - self.last_ms) >= wait_s * SECOND_MS


class ChannelSender:
    def __init__(self, channel: Channel, db: sqlite3.Connection, health: Health) -> None:
        self._channel = channel
        self._route = channel.route
        self._db = db
        self._health = health
        # In memory, so that a full disk or a long transaction can't cause endless repeats.
        self._tries: dict[int, _Tries] = {}
        self._unmarked: dict[int, tuple[_Row, int]] = {}
        recent = db.execute(
            "SELECT DISTINCT sent_ms FROM message WHERE channel = ? AND sent_ms IS NOT NULL"
            " ORDER BY sent_ms DESC LIMIT ?",
            (self._route.channel, channel.per_minute),
        )
        self._requests_ms = deque(sorted(row[0] for row in recent), maxlen=channel.per_minute)

    def step(self, now_ms: int) -> bool:
        """Try what is due next; True if something was delivered."""
        self._mark()
        waiting = self._waiting(now_ms)
        if not waiting:
            self._tries.clear()
            self._health.recover(self._route.fault_cause)
        batch = self._batch([row for row in waiting if self._is_due(row, now_ms)], now_ms)
        if not batch:
            return False
        tries = [self._tries.setdefault(row.id, _Tries()) for row in batch]
        delivered = tries[0].delivered if len(batch) == 1 else set()
        message = digest(batch[0].language, [row.message for row in batch])
        self._requests_ms.extend([now_ms] * self._channel.requests_for(message))
        reason = self._channel.send(message, delivered)
        if reason:
            self._failed(batch, reason, now_ms)
            # Those who have it must not get it again and again for one bad address.
            if not delivered or (len(batch) == 1 and tries[0].count < QUICK_RETRIES):
                return False
        for row in batch:
            self._unmarked[row.id] = (row, now_ms)
            del self._tries[row.id]
        self._health.count("messages_sent", len(batch))
        self._mark()
        return True

    def _waiting(self, now_ms: int) -> list[_Row]:
        rows = self._db.execute(
            "SELECT id, language, alarm, topic, rank, created_ms, title, body, tone, attachment"
            " FROM message INDEXED BY message_waiting WHERE channel = ? AND sent_ms IS NULL"
            " AND due_ms NOT BETWEEN ? AND ? ORDER BY rank DESC, id LIMIT ?",
            # A later time than any wait can give means that the clock was set back.
            (self._route.channel, now_ms + 1, now_ms + GATHER_MS, LOOK_AHEAD + len(self._unmarked)),
        )
        found = [_Row._make((*row[:6], Message(*row[6:]))) for row in rows]
        newest = {(row.alarm, row.language): row.id for row, _ in self._unmarked.values()}
        return [
            row
            for row in found
            if row.id not in self._unmarked
            and not (row.alarm and row.id < newest.get((row.alarm, row.language), 0))
        ]

    def _is_due(self, row: _Row, now_ms: int) -> bool:
        return row.id not in self._tries or self._tries[row.id].is_due(now_ms)

    def _batch(self, due: list[_Row], now_ms: int) -> list[_Row]:
        """One message, or a digest of one topic or, if the rate limit is near, of all that fit."""
        if not due:
            return []
        due.sort(key=lambda row: (-row.rank, row.id))
        limit = self._channel.per_minute
        left = limit - sum(abs(now_ms - time_ms) < MINUTE_MS for time_ms in self._requests_ms)
        spare = left - limit // 3  # the rest is kept for new structural alarms
        if spare <= 0:
            urgent = [row for row in due if row.rank >= URGENT_RANK and row.id not in self._tries]
            if left <= 0 or not urgent:
                return []
            due, spare = urgent, left
        first = due[0]
        if self._goes_alone(first):
            return [first]
        batch, room = [first], self._channel.max_bytes - 2 * _size(first)
        for row in due[1:]:
            related = len(due) > spare or (first.topic and row.topic == first.topic)
            if related and row.language == first.language and not self._goes_alone(row):
                if (room := room - _size(row)) < 0:
                    break
                batch.append(row)
        return batch

    def _goes_alone(self, row: _Row) -> bool:
        tries = self._tries.get(row.id)
        return bool(row.message.attachment or (tries and tries.delivered))

    def _failed(self, batch: list[_Row], reason: str | Text, now_ms: int) -> None:
        for row in batch:
            tries = self._tries[row.id]
            tries.count, tries.last_ms = tries.count + 1, now_ms
        self._health.count("message_failures")
        name, service = self._route.name, self._channel.service
        if self._tries[batch[0].id].count == 1:
            log.warning(
                "notify %s (%s): not delivered, and will be tried again: %s",
                name,
                service,
                in_english(reason),
            )
        if now_ms - min(row.created_ms for row in batch) >= FAULT_AFTER_MS:
            reason = reason.rstrip(".") if isinstance(reason, str) else reason
            text = Text.of("detail.not_delivered", channel=name, service=service, reason=reason)
            self._health.fail(self._route.fault_cause, text)

    def _mark(self) -> None:
        """Record what was sent, and drop the incident's older messages, which it replaces."""
        try:
            for row, sent_ms in list(self._unmarked.values()):
                if row.alarm:
                    self._db.execute(
                        "DELETE FROM message WHERE channel = ? AND alarm = ? AND language = ?"
                        " AND id < ? AND sent_ms IS NULL",
                        (self._route.channel, row.alarm, row.language, row.id),
                    )
                self._db.execute("UPDATE message SET sent_ms = ? WHERE id = ?", (sent_ms, row.id))
                del self._unmarked[row.id]
        except sqlite3.OperationalError as error:
            log.debug("A delivery is not recorded yet: %s", error)


def _size(row: _Row) -> int:
    # With room for the separators, and for characters that grow when they are neutralised.
    text = row.message.title + row.message.body
    return len(text.encode()) + 2 * sum(map(text.count, "<@]")) + 4
