"""The built-in page, the report form and scheduled reports."""

import re
from datetime import date, time
from ipaddress import ip_address
from typing import Literal
from urllib.parse import urlsplit

from msgspec import field

from settlewatch.config.base import Table, check_unique
from settlewatch.i18n import KnownLanguage

type Role = Literal["viewer", "operator"]
type Every = Literal["day", "week", "month"]
type Format = Literal["html", "xlsx"]

MIN_PASSWORD_CHARACTERS = 12
_LISTEN = re.compile(r"(?:\[([0-9a-fA-F:.]+)\]|([\w.-]+)):([0-9]{1,5})")
_URL = re.compile(r"https?://(\[[0-9a-fA-F:.]+\]|[\w.-]+)(:[0-9]{1,5})?(/[^\s?#]*)?")


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class User(Table, frozen=True, kw_only=True):
    name: str
    password: str
    role: Role = "viewer"

    def __post_init__(self) -> None:
        if not self.name.strip() or ":" in self.name:
            raise ValueError("give a name, with no colon in it")
        if len(self.password) < MIN_PASSWORD_CHARACTERS:
            raise ValueError(
                f"the password of {self.name!r} is too short; "
                f"use {MIN_PASSWORD_CHARACTERS} characters or more"
            )

    def __repr__(self) -> str:
        return f"User({self.name!r}, {self.role!r})"


class Web(Table, frozen=True, kw_only=True):
    listen: str = "127.0.0.1:8080"
    url: str | None = None  # how people reach the page, for links in notifications
    users: tuple[User, ...] = field(default=(), name="user")

    def __post_init__(self) -> None:
        if self.url is not None and not _URL.fullmatch(self.url):
            raise ValueError(f'url {self.url!r} cannot be used; write it as "https://host/path"')
        check_unique((user.name for user in self.users), "user name")
        # A public url in front of a loopback port means a proxy, which opens the page just as far.
        for key, host in (("listen", self.address[0]), ("url", self.url_host)):
            if host and not is_loopback(host) and not self.users:
                raise ValueError(
                    f"{key} opens the page to other machines, so it needs sign-in; add a "
                    '[[web.user]] with name, password and role ("viewer" or "operator")'
                )

    @property
    def address(self) -> tuple[str, int]:
        match = _LISTEN.fullmatch(self.listen)
        if not match or int(match[3]) > 65535:
            raise ValueError(f'listen {self.listen!r} cannot be used; write it as "127.0.0.1:8080"')
        return match[1] or match[2], int(match[3])

    @property
    def url_host(self) -> str | None:
        return urlsplit(self.url).hostname if self.url else None


class Instrument(Table, frozen=True, kw_only=True):
    model: str
    serial: str = ""
    calibrated_until: date | None = None
    structure: str | None = None  # absent: every structure
    points: tuple[str, ...] = ()


class Form(Table, frozen=True, kw_only=True):
    """What the head and foot of a report say. An absent name leaves a line to fill in by hand."""

    project: str | None = None
    organisation: str = ""
    observer: str = ""
    calculator: str = ""
    checker: str = ""
    in_charge: str = ""
    instruments: tuple[Instrument, ...] = field(default=(), name="instrument")


class Report(Table, frozen=True, kw_only=True):
    every: Every = "day"
    at: str = "07:00"  # local time, on the first day after the period
    language: KnownLanguage | None = None
    structures: tuple[str, ...] = ()  # none: all
    notify: tuple[str, ...] = ()  # ids of [[notify]] tables
    attach: tuple[Format, ...] = ("html",)

    def __post_init__(self) -> None:
        if not re.fullmatch(r"([01]?[0-9]|2[0-3]):[0-5][0-9]", self.at):
            raise ValueError(f'at {self.at!r} is not a time of day; write it as "07:00"')

    @property
    def time_of_day(self) -> time:
        return time(*map(int, self.at.split(":")))  # type: ignore[arg-type]


def check_reports(
    reports: tuple[Report, ...], form: Form, structure_ids: set[str], channel_ids: set[str]
) -> None:
    """A misspelt id would quietly leave a building or a reader out."""
    named = [name for report in reports for name in report.structures]
    named += [item.structure for item in form.instruments if item.structure]
    for name in named:
        if name not in structure_ids:
            raise ValueError(
                f"report or form: there is no structure {name!r}; use a structure's id"
            )
    for report in reports:
        for name in report.notify:
            if name not in channel_ids:
                raise ValueError(f"report: there is no [[notify]] with id {name!r}; add that id")
