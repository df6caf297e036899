"""DingTalk, WeCom and Feishu group robots.

Apprise parses their URLs, but can't sign for Feishu, takes a captive portal's page for WeCom's or
Feishu's consent, and drops the reason for a refusal; so the one request is made here.
"""

import hmac
import time
from base64 import b64encode
from dataclasses import dataclass, field
from typing import Any, Literal
from urllib.parse import urlsplit

import requests

from settlewatch.domain.text import Text

type Service = Literal["DingTalk", "WeCom", "Feishu"]

TIMEOUT_S = 8

# A robot is known by its path, so that a private deployment or a relay works as well.
_PATHS: dict[str, Service] = {
    "/robot/send": "DingTalk",
    "/cgi-bin/webhook/send": "WeCom",
    "/open-apis/bot/v2/hook/": "Feishu",
}
# Below the services' own limits: 20, 20 and 100 messages a minute.
PER_MINUTE: dict[Service, int] = {"DingTalk": 18, "WeCom": 18, "Feishu": 90}
MAX_BYTES: dict[Service, int] = {"DingTalk": 16_000, "WeCom": 2048, "Feishu": 16_000}


@dataclass(frozen=True)
class Robot:
    service: Service
    address: str = field(repr=False)
    secret: str | None = field(default=None, repr=False)
    phones: tuple[str, ...] = ()  # DingTalk mentions their owners

    def post(self, text: str) -> Text | None:
        """None if the robot took the text, else why it did not."""
        query, payload = self._request(text)
        try:
            reply = requests.post(
                self.address, params=query, json=payload, timeout=TIMEOUT_S, allow_redirects=False
            )
        except requests.RequestException as error:
            return Text.of(
                "detail.robot_unreachable", service=self.service, error=type(error).__name__
            )
        try:
            answer = reply.json()
            code = answer["code" if self.service == "Feishu" else "errcode"]
        except ValueError, KeyError, TypeError:
            return Text.of(
                "detail.robot_absent", status=str(reply.status_code), service=self.service
            )
        if code in (0, "0") and reply.status_code == 200:
            return None
        said = f"{code} {answer.get('errmsg') or answer.get('msg')}".rstrip(".")
        return Text.of("detail.robot_refused", service=self.service, answer=said)

    def _request(self, text: str) -> tuple[dict[str, str], dict[str, Any]]:
        if self.service == "Feishu":
            payload: dict[str, Any] = {"msg_type": "text", "content": {"text": text}}
            if self.secret:
                stamp = str(int(time.time()))
                payload |= {"timestamp": stamp, "sign": _sign(f"{stamp}\n{self.secret}", "")}
            return {}, payload
        payload = {"msgtype": "text", "text": {"content": text}}
        if self.phones:
            payload["at"] = {"atMobiles": self.phones}
        if not self.secret:
            return {}, payload
        stamp = str(int(time.time() * 1000))
        return {"timestamp": stamp, "sign": _sign(self.secret, f"{stamp}\n{self.secret}")}, payload


def robot_at(address: str, secret: str | None) -> Robot | None:
    """The robot of a webhook address as its service shows it."""
    parts = urlsplit(address)
    if parts.scheme in ("http", "https") and parts.hostname:
        for path, service in _PATHS.items():
            if path in parts.path:
                return Robot(service, address, secret)
    return None


def robot_of(plugin: Any, secret: str | None) -> Robot | None:
    """The robot of a parsed Apprise URL."""
    match plugin.secure_protocol:
        case "dingtalk":
            address = plugin.notify_url.format(token=plugin.token)
            return Robot("DingTalk", address, secret or plugin.secret, tuple(plugin.targets))
        case "wecombot":
            return Robot("WeCom", plugin.api_url, secret)
        case "feishu":
            return Robot("Feishu", plugin.notify_url.format(token=plugin.token), secret)
        case "lark":
            return Robot("Feishu", plugin.webhook_url, secret)
    return None


def _sign(key: str, message: str) -> str:
    return b64encode(hmac.digest(key.encode(), message.encode(), "sha256")).decode()
