"""The broker, the database and the outbox."""

import re
import socket
from collections.abc import Collection
from typing import Annotated
from urllib.parse import SplitResult, unquote, urlsplit

from msgspec import Meta

from settlewatch.config.base import Table, check_id
from settlewatch.domain.times import Duration

EVERY_STRUCTURE = "*"
type Megabytes = Annotated[float, Meta(ge=0.1, le=1e7)]


class Server(Table, frozen=True, kw_only=True):
    url: str
    username: str | None = None
    password: str | None = None
    ca_file: str | None = None  # absent: the system's authorities
    cert_file: str | None = None  # this client's own certificate, if the server asks for one
    key_file: str | None = None

    def check_url(self, plain: str, secure: str, example: str) -> None:
        # The URL may hold a password, so no message repeats it.
        try:
            parts = urlsplit(self.url)
            usable = parts.scheme in (plain, secure) and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable or parts.query or parts.fragment:
            raise ValueError(f'url cannot be used; write it as "{example}", or {secure}:// for TLS')
        if parts.scheme == plain and (self.ca_file or self.cert_file):
            raise ValueError(f"certificates need TLS; begin the url with {secure}://")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs its certificate; add cert_file")

    @property
    def parts(self) -> SplitResult:
        return urlsplit(self.url)

    @property
    def tls(self) -> bool:
        return self.parts.scheme.endswith("s")

    @property
    def address(self) -> str:
        """The URL without its secrets."""
        parts = self.parts
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"

    @property
    def login(self) -> tuple[str, str]:
        """Name and password, from their keys or else the URL; empty where there is none."""
        return (
            self.username or unquote(self.parts.username or ""),
            self.password or unquote(self.parts.password or ""),
        )

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.address!r})"


class Mqtt(Server, frozen=True, kw_only=True):
    sender: str | None = None
    senders: dict[str, tuple[str, ...]] = {}  # sender -> its structures; empty: anyone may send
    server_account: str = "settlewatch"
    shared: bool = False
    keepalive: Duration = Duration("20s")
    max_message_mb: Annotated[float, Meta(ge=0.1, le=32)] = 8
    inbox_mb: Megabytes = 4096

    def __post_init__(self) -> None:
        self.check_url("mqtt", "mqtts", "mqtt://127.0.0.1:1883")
        if self.login[1] and not self.login[0]:
            raise ValueError("password needs an account; add username")
        if not 1 <= self.keepalive.seconds <= 3600:
            raise ValueError('keepalive is out of range; give "1s" to "1h"')
        check_id(self.server_account, "server_account")
        for sender in (*self.senders, *([] if self.sender is None else [self.sender])):
            check_id(sender, "sender")
        if self.server_account in self.senders:
            raise ValueError(
                f"{self.server_account!r} is the server's account and cannot be limited; "
                "give the sender another name"
            )

    def check_structures(self, structures: Collection[str]) -> None:
        for sender, allowed in self.senders.items():
            if unknown := sorted({*allowed} - {EVERY_STRUCTURE, *structures}):
                raise ValueError(
                    f"mqtt, senders {sender!r}: there is no structure {unknown[0]!r}; "
                    f'give the ids of its structures, or ["{EVERY_STRUCTURE}"] for all'
                )

    @property
    def sender_id(self) -> str:
        """The name under which this machine's gateway sends."""
        name = self.sender or self.login[0] or socket.gethostname()
        return self.sender or re.sub(r"[^\w.-]", "_", name)[:64].strip(".-") or "gateway"


class InfluxDb(Server, frozen=True, kw_only=True):
    database: str = "settlewatch"
    token: str | None = None

    def __post_init__(self) -> None:
        self.check_url("http", "https", "http://127.0.0.1:8086")
        if not re.fullmatch(r"\w[\w .-]{0,63}", self.database):
            raise ValueError(
                f"database {self.database!r} cannot be used; use letters, digits, _ and -"
            )
        if self.token and self.login[1]:
            raise ValueError("give a token (InfluxDB 2 and 3) or a password (1.x), not both")


class OutboxSettings(Table, frozen=True, kw_only=True):
    max_mb: Megabytes = 1024
    keep: Duration = Duration("7d")  # how long delivered sweeps can be sent again
    alarm_after: Duration = Duration("15m")  # the age at which an unreceipted sweep is a fault

    def __post_init__(self) -> None:
        if self.alarm_after.seconds < 1:
            raise ValueError('alarm_after is too short; give "1s" or more')
