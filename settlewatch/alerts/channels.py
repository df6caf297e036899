"""Hand one message to one service, and say truly whether it was taken."""

import logging
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import apprise

from settlewatch.alerts import robots
from settlewatch.alerts.messages import Message
from settlewatch.alerts.routes import Route
from settlewatch.domain.errors import InputError
from settlewatch.domain.text import Text
from settlewatch.i18n.catalogue import say

# Both write URLs, and so secrets, to the log.
logging.getLogger("apprise").propagate = False
logging.getLogger("urllib3").setLevel(logging.ERROR)

PER_MINUTE = 60
MAX_DIGEST_BYTES = 30_000

_ASSET = apprise.AppriseAsset(
    app_id="Settlewatch",
    app_desc="Settlewatch",
    async_mode=False,
    service_timeout=0,  # or sends go to a shared pool, whose threads hold up the exit
    http_redirects=False,  # a redirected POST becomes a GET, which succeeds with no message
)
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_MARKUP = re.compile(r"<(?=[^\s\d=.-])|@(?=\w)|\](?=\()")
_LOOKALIKES = {"<": "＜", "@": "＠", "]": "］"}

# The parts of a message, and the recipients of each, that earlier tries delivered to.
type Delivered = set[object]


class Channel:
    """Raises InputError for a URL that can't be used."""

    def __init__(self, route: Route) -> None:
        self.route = route
        table = route.table
        self._plugin: Any = None
        try:
            self._robot = robots.robot_at(table.url, table.secret)
        except ValueError:
            self._robot = None
        if not self._robot:
            self._plugin = _plugin(route)
            self._record = _DeliveryRecord(self._plugin)
            self._robot = robots.robot_of(self._plugin, table.secret)
        robot = self._robot
        if table.secret and (not robot or robot.service == "WeCom"):
            raise InputError(
                f"notify {route.name}: only DingTalk, Feishu and Lark robots take a secret. "
                "Remove the key."
            )
        self.service = robot.service if robot else str(self._plugin.service_name)
        self.per_minute = table.per_minute or (
            robots.PER_MINUTE[robot.service] if robot else PER_MINUTE
        )
        self.gap_s = 0.25 if robot else 0.0  # Feishu takes five a second
        self.max_bytes: int = (
            robots.MAX_BYTES[robot.service]
            if robot
            else min(self._plugin.body_maxlen, MAX_DIGEST_BYTES)
        )

    def send(self, message: Message, delivered: Delivered) -> str | Text | None:
        """None if it was delivered, else the reason, with no secret in it."""
        title = _CONTROL.sub(" ", message.title.replace("\n", " "))
        body, attachment = _CONTROL.sub(" ", message.body), message.attachment
        can_attach = not self._robot and self._plugin.attachment_support
        if attachment and not (can_attach and Path(attachment).is_file()):
            body += "\n" + say(self.route.language, "message.file", path=attachment)
            attachment = None
        if not self.route.table.url.startswith("mailto"):
            title, body = neutralise(title), neutralise(body)
        if self._robot:
            reason = self._post(self._robot, f"{title}\n{body}", delivered)
        else:
            reason = self._notify(Message(title, body, message.tone, attachment), delivered)
        return reason and self._redact(reason)

    def requests_for(self, message: Message) -> int:
        """A robot counts each part of a long text against its limit."""
        text = neutralise(f"{message.title}\n{message.body}")
        return len(_pieces(text, self.max_bytes)) if self._robot else 1

    def _post(self, robot: robots.Robot, text: str, delivered: Delivered) -> str | Text | None:
        for piece in _pieces(text, self.max_bytes):
            if piece not in delivered and (reason := robot.post(piece)):
                return reason
            delivered.add(piece)
        return None

    def _notify(self, message: Message, delivered: Delivered) -> str | Text | None:
        self._record.delivered = delivered
        with apprise.Apprise(self._plugin, asset=_ASSET).notify(
            message.body,
            message.title,
            message.tone,
            body_format="text",
            attach=message.attachment and Path(message.attachment).resolve().as_uri(),
        ) as result:
            if result:
                return None
            return " ".join(entry.message for entry in result.logs()) or Text("detail.no_reason")

    def _redact(self, reason: str | Text) -> str | Text:
        if isinstance(reason, Text):
            values = {name: self._redact(str(value)) for name, value in reason.values.items()}
            return Text.of(reason.key, **values)
        table = self.route.table
        words = re.split(r"[/:@?&=,]", table.url.partition("://")[2])
        public = getattr(self._plugin, "smtp_host", None)
        for word in (*words, table.secret or ""):
            if len(word) >= 6 and word != public:
                reason = reason.replace(word, "...").replace(unquote(word), "...")
        return _CONTROL.sub(" ", reason.replace("\n", " "))[:300]


class _DeliveryRecord:
    """Answers a plugin's `is_delivered` and `mark_delivered` from a record that outlives a call.

    Apprise remembers who has a message only within one call. With the record kept between tries,
    one bad address among several doesn't bring the others a copy at every retry.
    """

    def __init__(self, plugin: Any) -> None:
        self.delivered: Delivered = set()
        self._part: int | None = None  # of a split message, while it is being sent
        self._send_part = plugin.send
        plugin.send = self.send
        plugin.is_delivered, plugin.mark_delivered = self.is_delivered, self.mark_delivered

    def send(self, *, index: int = 0, **arguments: Any) -> bool:
        if index not in self.delivered:
            self._part = index
            try:
                if self._send_part(index=index, **arguments):
                    self.delivered.add(index)
            finally:
                self._part = None
        return index in self.delivered

    def is_delivered(self, key: object, per_message: bool = False) -> bool:
        return self._part is not None and self._entry(key, per_message) in self.delivered

    def mark_delivered(self, key: object, per_message: bool = False) -> None:
        if self._part is not None:
            self.delivered.add(self._entry(key, per_message))

    def _entry(self, key: object, per_message: bool) -> tuple[int | None, str]:
        return None if per_message else self._part, repr(key)  # a key may be a list


def neutralise(text: str) -> str:
    """Keep a name or a comment from acting as a mention, a tag or a link in a chat."""
    return _MARKUP.sub(lambda match: _LOOKALIKES[match[0]], text)


def _plugin(route: Route) -> Any:
    url = route.table.url
    try:
        plugin: Any = apprise.Apprise.instantiate(url, asset=_ASSET)
    except ValueError:
        plugin = None
    if plugin is None:
        scheme = url.partition("://")[0][:20]
        remedy = (
            "For a webhook, write json:// in place of http:// and jsons:// in place of https://."
            if scheme in ("http", "https")
            else "Check its form at https://appriseit.com/services/."
        )
        raise InputError(f"notify {route.name}: this {scheme}:// url cannot be used. {remedy}")
    if url.startswith("mailto") and not plugin.targets:
        raise InputError(f"notify {route.name}: the url has no valid recipient. Add ?to=ADDRESS.")
    plugin.retry = 0  # the queue does that
    plugin.optional = False  # or a failure would count as a delivery
    if "overflow=" not in url:
        plugin.overflow_mode = apprise.OverflowMode.SPLIT
    return plugin


def _pieces(text: str, max_bytes: int) -> list[str]:
    """Split at a line's end where there is one, and never inside a character."""
    pieces = []
    while len(text.encode()) > max_bytes:
        head = text.encode()[:max_bytes].decode(errors="ignore")
        cut = head.rfind("\n", len(head) // 2) + 1 or len(head)
        pieces.append(text[:cut])
        text = text[cut:]
    return [*pieces, text]
