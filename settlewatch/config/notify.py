"""Who is told, and how alarms are followed up."""

import re
from datetime import time
from typing import Annotated

from msgspec import Meta

from settlewatch.config.base import Table, check_id, check_unique
from settlewatch.domain.alarms import KINDS, AlarmKind, Severity
from settlewatch.domain.times import MINUTE_MS, Duration
from settlewatch.i18n import KnownLanguage


class Notify(Table, frozen=True, kw_only=True):
    url: str
    id: str | None = None
    secret: str | None = None  # signs the messages of a DingTalk, Feishu or Lark robot
    language: KnownLanguage | None = None
    kinds: tuple[AlarmKind, ...] = KINDS
    min_severity: Severity = "advice"
    structures: tuple[str, ...] = ()  # none: all
    after: Duration = Duration("0s")  # told only once an alarm has gone unanswered this long
    alive: bool | None = None  # absent: only if the channel takes every alarm at once
    per_minute: Annotated[int, Meta(ge=1, le=6000)] | None = None

    def __post_init__(self) -> None:
        if self.id is not None:
            check_id(self.id)
        if "://" not in self.url:
            raise ValueError('url is not a URL; write one such as "json://127.0.0.1:9000/hook"')

    def __repr__(self) -> str:
        return f"Notify(id={self.id!r})"  # the URL is a secret


class AlarmSettings(Table, frozen=True, kw_only=True):
    clear_after: Duration = Duration("2d")
    system_after: Duration = Duration("10s")
    remind_warning: Duration = Duration("1d")
    remind_alarm: Duration = Duration("4h")
    remind_emergency: Duration = Duration("30m")
    shelve_at_most: Duration = Duration("7d")
    alive_at: str = "08:00"
    heartbeat_url: str | None = None
    heartbeat_every: Duration = Duration("1m")

    def __post_init__(self) -> None:
        for key in ("remind_warning", "remind_alarm", "remind_emergency"):
            if getattr(self, key).ms < MINUTE_MS:
                raise ValueError(f'{key} is too short; give "1m" or more')
        if not re.fullmatch(r"([01]?[0-9]|2[0-3]):[0-5][0-9]", self.alive_at):
            raise ValueError(f'alive_at {self.alive_at!r} is not a time of day; write "08:00"')
        if self.heartbeat_url is not None and not re.match(r"https?://[^/\s]", self.heartbeat_url):
            raise ValueError("heartbeat_url cannot be used; give an http:// or https:// address")
        if self.heartbeat_every.ms < 1000:
            raise ValueError('heartbeat_every is too short; give "1s" or more')

    def __repr__(self) -> str:
        return "AlarmSettings(...)"  # the heartbeat's URL is a secret

    @property
    def alive_time(self) -> time:
        hour, minute = self.alive_at.split(":")
        return time(int(hour), int(minute))


def check_notify(tables: tuple[Notify, ...], structure_ids: set[str]) -> None:
    """A misspelt id would quietly leave a building without anyone to tell."""
    check_unique((table.id for table in tables if table.id), "notify id")
    for table in tables:
        for name in table.structures:
            if name not in structure_ids:
                raise ValueError(f"notify: there is no structure {name!r}; use a structure's id")
