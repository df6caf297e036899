"""Local stand-ins for the services that take messages, written from their published rules."""

import base64
import hashlib
import hmac
import json
import socket
import threading
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from aiosmtpd.controller import Controller


class Webhook:
    """Keeps the JSON of what it accepts. `script` holds replies to give first: (status, body)."""

    def __init__(self):
        self.accepted = []
        self.requests = 0
        self.script = []
        self.down = False
        self.answering = threading.Event()
        self.answering.set()
        stand_in = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, body = stand_in.reply(self.path, json.loads(data or "{}"))
                body = (body if isinstance(body, str) else json.dumps(body)).encode()
                self.send_response(status)
                self.send_header("Content-Length", str(len(body)))
                self.send_header("Location", "/portal")
                self.end_headers()
                self.wfile.write(body)

            do_GET = do_POST

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.answering.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def url(self):
        return f"json://{self.address}/hook"

    @property
    def toml(self):
        return f'[[notify]]\nurl = "{self.url}"\n'

    @property
    def texts(self):
        return [f"{message['title']}\n{message['message']}" for message in self.accepted]

    def reply(self, path, payload):
        self.requests += 1
        self.answering.wait()
        if self.down:
            return 503, "down"
        if self.script:
            return self.script.pop(0)
        query = {key: value for key, (value,) in parse_qs(urlsplit(path).query).items()}
        if refusal := self.refusal(query, payload):
            return 200, refusal
        self.accepted.append(payload)
        return 200, self.consent

    consent = "ok"

    def refusal(self, query, payload):
        return None


def signature(key, message):
    digest = hmac.new(key.encode(), message.encode(), hashlib.sha256).digest()
    return base64.b64encode(digest).decode()


class WeCom(Webhook):
    consent = {"errcode": 0, "errmsg": "ok"}  # noqa: RUF012
    too_fast = {"errcode": 45009, "errmsg": "api freq out of limit"}  # noqa: RUF012
    secret = None

    @property
    def url(self):
        return f"http://{self.address}/cgi-bin/webhook/send?key=wecom-key-1234"

    @property
    def texts(self):
        return [message["text"]["content"] for message in self.accepted]

    def refusal(self, query, payload):
        if query.get("key") != "wecom-key-1234" or payload["msgtype"] != "text":
            return {"errcode": 93000, "errmsg": "invalid webhook url"}
        if len(payload["text"]["content"].encode()) > 2048:
            return {"errcode": 40058, "errmsg": "text.content exceed max length 2048"}
        return None


class DingTalk(WeCom):
    too_fast = {"errcode": 130101, "errmsg": "send too fast"}  # noqa: RUF012
    secret = "SECdingsecret"

    @property
    def url(self):
        return f"http://{self.address}/robot/send?access_token=dingtoken1234"

    def refusal(self, query, payload):
        expected = signature(self.secret, f"{query.get('timestamp')}\n{self.secret}")
        if query.get("sign") != expected or len(query["timestamp"]) != 13:
            return {"errcode": 310000, "errmsg": "sign not match"}
        if query.get("access_token") != "dingtoken1234":
            return {"errcode": 300001, "errmsg": "token is not exist"}
        if "Settlewatch" not in payload["text"]["content"]:
            return {"errcode": 310000, "errmsg": "keywords not in content"}
        return None


class Feishu(Webhook):
    consent = {"code": 0, "msg": "success", "data": {}}  # noqa: RUF012
    too_fast = {"code": 11232, "msg": "frequency limited"}  # noqa: RUF012
    secret = "feishusecret"

    @property
    def url(self):
        return f"http://{self.address}/open-apis/bot/v2/hook/feishu-token-1234"

    @property
    def texts(self):
        return [message["content"]["text"] for message in self.accepted]

    def refusal(self, query, payload):
        expected = signature(f"{payload.get('timestamp')}\n{self.secret}", "")
        if payload.get("sign") != expected or len(payload["timestamp"]) != 10:
            return {"code": 19021, "msg": "sign match fail"}
        return None


class Mail:
    """An SMTP server that knows every recipient but `nobody@`."""

    def __init__(self):
        self.accepted = []
        self.down = False
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self._controller = Controller(
            self, "127.0.0.1", self.port, server_hostname="localhost", ready_timeout=60
        )

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()

    def url(self, to="duty@example.org"):
        return f"mailto://127.0.0.1:{self.port}?from=watch@example.org&to={to}"

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody@"):
            return "550 no such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if self.down:
            return "451 try again later"
        self.accepted.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"
