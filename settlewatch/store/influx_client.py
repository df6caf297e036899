"""InfluxDB 1.6 to 3 over `/write` and `/query`: what each answer means, and what to do about it."""

import time
from base64 import b64encode
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple
from urllib.parse import urlencode

import msgspec
import urllib3
from urllib3.exceptions import HTTPError, ProtocolError, SSLError

from settlewatch.config.links import InfluxDb
from settlewatch.domain.text import Text
from settlewatch.store.base import StoreError
from settlewatch.store.influx_lines import quoted
from settlewatch.store.tls import tls_context

TIMEOUT_S = 30
REQUEST_BYTES = 1_000_000
MAX_RETRY_AFTER_S = 300
SERVER_ERRORS_S = 60  # of 500s in a row, before the lines are suspected
MAX_HALVINGS = 200  # after these a refused part is given up whole, lest it hold up good data
TIMELESS_MS = 4_102_444_800_000  # 2100, out of reach of retention
type Precision = Literal["ms", "ns"]  # the versions disagree on how to spell microseconds


class Reply(NamedTuple):
    status: int
    body: bytes


class Table(msgspec.Struct, gc=False):
    columns: list[str]
    values: list[tuple[Any, ...]] = []
    tags: dict[str, str | None] = {}


class _Result(msgspec.Struct):
    series: list[Table] = []
    error: str = ""
    partial: bool = False


class _Chunk(msgspec.Struct):
    results: list[_Result] = []
    error: str = ""


class _TooWide(StoreError):
    """InfluxDB 3 Core limits the files that one query may open."""


_decode_chunks = msgspec.json.Decoder(_Chunk).decode_lines


class InfluxClient:
    def __init__(self, settings: InfluxDb) -> None:
        self._database, self._address = settings.database, settings.address
        user, secret = settings.login
        secret = settings.token or secret
        headers = {"Content-Type": "text/plain; charset=utf-8"}
        if secret:
            login = b64encode(f"{user or 'settlewatch'}:{secret}".encode()).decode()
            headers["Authorization"] = f"Basic {login}"
        self._http = urllib3.PoolManager(
            headers=headers,
            maxsize=16,
            timeout=urllib3.Timeout(total=TIMEOUT_S),
            ssl_context=tls_context(settings) if settings.tls else None,
        )
        self._quiet_until_s = 0.0
        self._failing_s = (-1e9, -1e9)  # the first and the last of a run of 500s
        self._version: str | None = None  # its first digit, as of the last answer

    def close(self) -> None:
        self._http.clear()

    def is_core(self) -> bool:
        """Whether this is InfluxDB 3."""
        if self._version is None:
            self._call("GET", "/ping", {})
        return self._version == "3"

    def write(self, lines: Sequence[bytes], precision: Precision) -> dict[int, str]:
        """Store `lines`. Returns the position of each that is refused for good, with the reason."""
        refused: dict[int, str] = {}
        parts, halvings, probed = deque(_requests(lines)), 0, False
        while parts:
            part = parts.popleft()
            body = b"".join(lines[part.start : part.stop])
            if not body or (reply := self._post(body, precision)).status == 204:
                continue
            if reply.status not in (400, 413, 422) and not self._keeps_failing(reply):
                raise self._failure(reply)
            if reply.status == 500 or not probed:
                # The lines are to blame only if the server takes a good one.
                if (probe := self._post(b"probe ok=1 %d\n" % TIMELESS_MS, "ms")).status != 204:
                    raise self._failure(probe)
                probed = True
            if len(part) > 1 and (reply.status == 413 or halvings < MAX_HALVINGS):
                halvings += reply.status != 413
                parts += part[: len(part) // 2], part[len(part) // 2 :]
            else:
                refused |= dict.fromkeys(part, _reason(reply))
        return dict(sorted(refused.items()))

    def _keeps_failing(self, reply: Reply) -> bool:
        """A 500 mostly passes, but some versions give it for lines that they will never take."""
        if reply.status != 500:
            return False
        now_s = time.monotonic()
        first_s, last_s = self._failing_s
        self._failing_s = (first_s if now_s - last_s < 2 * TIMEOUT_S else now_s), now_s
        return now_s - self._failing_s[0] >= SERVER_ERRORS_S

    def write_all(self, lines: Sequence[bytes], precision: Precision) -> None:
        if refused := self.write(lines, precision):
            raise self.refusal(refused)

    def refusal(self, refused: dict[int, str]) -> StoreError:
        count, reason = str(len(refused)), min(refused.values())
        return StoreError(
            Text.of("detail.influx_refused", address=self._address, count=count, reason=reason)
        )

    def _post(self, body: bytes, precision: Precision) -> Reply:
        reply = self._call("POST", "/write", {"precision": precision}, body)
        if reply.status == 404:
            # Only 1.x can do this; elsewhere the second 404 tells the user what to do.
            # A query pays for each shard in its range, and the default is one a week.
            create = f"CREATE DATABASE {quoted(self._database)} WITH SHARD DURATION 26w"
            with suppress(StoreError):
                self._call("POST", "/query", {"q": create})
            reply = self._call("POST", "/write", {"precision": precision}, body)
        return reply

    def select(
        self,
        head: str,
        start: int,
        end: int,
        tail: str = "",
        *,
        unit: Precision = "ms",
        newest_first: bool = False,
    ) -> Iterator[Table]:
        """`head AND time in [start, end) tail`, in as many windows as the server needs."""
        if start >= end:
            return
        scale = 1_000_000 if unit == "ms" else 1
        query = f"{head} AND time >= {start * scale} AND time < {end * scale} {tail}"
        try:
            tables = self._query(query, unit)
        except _TooWide:
            middle = (start + end) // 2
            if middle == start:
                raise
            halves = [(start, middle), (middle, end)]
            for half in reversed(halves) if newest_first else halves:
                yield from self.select(head, *half, tail, unit=unit, newest_first=newest_first)
        else:
            yield from tables

    def _query(self, query: str, epoch: Precision) -> list[Table]:
        reply = self._call("GET", "/query", {"q": query, "epoch": epoch, "chunked": "true"})
        if reply.status != 200:
            return self._no_tables(_reason(reply), self._failure(reply))
        try:
            chunks = _decode_chunks(reply.body)
        except msgspec.DecodeError:
            raise self._failure(reply) from None
        results = [result for chunk in chunks for result in chunk.results]
        errors = [chunk.error for chunk in chunks] + [result.error for result in results]
        if error := max(errors, default=""):
            text = Text.of("detail.influx_error", address=self._address, error=error)
            return self._no_tables(error, StoreError(text))
        if results and results[-1].partial:
            raise StoreError(Text.of("detail.influx_broke_off", address=self._address))
        return [table for result in results for table in result.series]

    def _no_tables(self, reason: str, error: StoreError) -> list[Table]:
        """A database that is made on the first write is empty until then."""
        if "database not found" in reason:
            if self._version == "2":
                raise self._failure(Reply(404, reason.encode()))
            return []
        raise _TooWide(error.text) if "Parquet files" in reason else error

    def _call(
        self,
        method: str,
        path: str,
        parameters: dict[str, str],
        body: bytes = b"",
        again: bool = True,
    ) -> Reply:
        if time.monotonic() < self._quiet_until_s:
            raise StoreError(Text.of("detail.influx_busy", address=self._address))
        url = f"{self._address}{path}?{urlencode({'db': self._database} | parameters)}"
        try:
            # A redirect could carry the password elsewhere.
            response = self._http.urlopen(
                method, url, body=body or None, retries=False, redirect=False
            )
        except (HTTPError, OSError) as error:
            if again and isinstance(error, ProtocolError):  # the server closed a kept connection
                return self._call(method, path, parameters, body, again=False)
            raise self._unreachable(error) from None
        reason = str(response.reason).encode() if response.status >= 300 else b""
        reply = Reply(response.status, response.data or reason)
        headers = response.headers
        if version := headers.get("X-Influxdb-Version"):
            self._version = version.lstrip("v")[:1]
        elif path == "/ping" and reply.status < 300:
            self._version = ""
        if (pause := headers.get("Retry-After", "")).isdigit():
            self._quiet_until_s = time.monotonic() + min(int(pause), MAX_RETRY_AFTER_S)
        return reply

    def _unreachable(self, cause: Exception) -> StoreError:
        tls = isinstance(cause, SSLError)
        remedy = Text("detail.influx_check_tls" if tls else "detail.influx_check_url")
        error = str(cause).rpartition(": ")[2]
        return StoreError(
            Text.of("detail.influx_unreachable", address=self._address, error=error, remedy=remedy)
        )

    def _failure(self, reply: Reply) -> StoreError:
        if reply.status in (401, 403):
            remedy = Text("detail.influx_check_login")
        elif reply.status == 404:
            remedy = Text.of("detail.influx_create", database=repr(self._database))
        elif reply.status < 400:
            remedy = Text("detail.influx_check_proxy")
        else:
            remedy = Text("detail.influx_check_disk")
        return StoreError(
            Text.of(
                "detail.influx_answered",
                address=self._address,
                status=str(reply.status),
                reason=_reason(reply),
                remedy=remedy,
            )
        )


def _requests(lines: Sequence[bytes]) -> Iterator[range]:
    start = size = 0
    for end, text in enumerate(lines, 1):
        size += len(text)
        if size >= REQUEST_BYTES or end == len(lines):
            yield range(start, end)
            start, size = end, 0


def _reason(reply: Reply) -> str:
    """The versions word and wrap their errors differently."""
    text = reply.body[:2000].decode(errors="replace")
    with suppress(msgspec.DecodeError):
        wrapped = msgspec.json.decode(text, type=dict[str, Any])
        text = str(wrapped.get("error") or wrapped.get("message") or text)
    return " ".join(text.split())[:300]
