"""Split a message into the readings to store and the parts to set aside. No I/O, no clock."""

import re
from collections.abc import Collection
from datetime import UTC, datetime
from itertools import chain
from typing import Any, Literal

import msgspec
from msgspec import Raw, Struct

from settlewatch.config.bus import find_profile
from settlewatch.config.links import EVERY_STRUCTURE
from settlewatch.config.site import Site
from settlewatch.config.structure import Point
from settlewatch.domain.sweeps import OK, TEMPERATURE, Reading, Sweep
from settlewatch.domain.times import HOUR_MS, iso, to_ms
from settlewatch.ingest.mqtt.packets import CUT_SHORT
from settlewatch.ingest.wire import join_message

EARLIEST_MS = 631_152_000_000  # 1990; an earlier time is in seconds, or from a clock never set
MAX_AHEAD_MS = HOUR_MS
MISSING = "missing"  # the quality code for null
CLOCK = "clock"  # a gateway puts a code here when it could not verify the time

type Kind = Literal["malformed", "oversized", "unknown", "forbidden", "time", "refused"]
type MessageId = str | int | None


class Rejection(Struct, gc=False):
    kind: Kind
    reason: str
    payload: bytes  # a message that holds just what was set aside


class _Sweep(Struct, gc=False):
    structure: str
    time: int | float | str
    points: dict[str, dict[str, float | str | None]]


class _Message(Struct, gc=False):
    sweeps: list[_Sweep]
    id: MessageId = None


class _NumericSweep(_Sweep, gc=False):
    """The usual sweep, with no failed read. The decoder checks that, for less than Python can."""

    points: dict[str, dict[str, float]]  # type: ignore[assignment]


class _NumericMessage(_Message, gc=False):
    sweeps: list[_NumericSweep]  # type: ignore[assignment]


class _RawSweep(Struct):
    structure: str
    time: int | float | str
    points: dict[str, Raw]


class _RawMessage(Struct):
    sweeps: list[Raw]


class _Envelope(Struct):
    id: MessageId = None


_decode_numeric = msgspec.json.Decoder(_NumericMessage).decode
_decode_any = msgspec.json.Decoder(_Message).decode
_UNREADABLE = (msgspec.DecodeError, UnicodeError, RecursionError)
_CODE = re.compile(r"[a-z][a-z0-9_-]{0,39}")
_NOT_FINITE = re.compile(rb"(: ?)(?:NaN|-?Infinity)(?=\s{0,99}[,}])")  # as Python writes them


class Validator:
    def __init__(self, site: Site) -> None:
        self._channels = {
            structure.id: {point.id: _channels_of(site, point) for point in structure.points}
            for structure in site.structures
        }
        self._senders: dict[str, Collection[str]] = {}
        if site.mqtt and site.mqtt.senders:
            limits = site.mqtt.senders | {site.mqtt.server_account: (EVERY_STRUCTURE,)}
            self._senders = {
                sender: self._channels if EVERY_STRUCTURE in structures else set(structures)
                for sender, structures in limits.items()
            }

    def knows(self, sender: str) -> bool:
        return not self._senders or sender in self._senders

    def validate(
        self, sender: str, payload: bytes, now_ms: int, max_bytes: float = float("inf")
    ) -> tuple[MessageId, list[Sweep], list[Rejection]]:
        rejections: list[Rejection] = []
        if len(payload) > max_bytes or payload.endswith(CUT_SHORT):
            reason = "the message is over [mqtt] max_message_mb; send it in parts"
            return _id_of(payload), [], [Rejection("oversized", reason, payload)]
        message = _decode(payload, rejections)
        allowed = self._senders.get(sender, ()) if self._senders else self._channels
        sweeps = []
        for sweep in message.sweeps:
            time_ms = _time_ms(sweep.time, now_ms)
            known = self._channels.get(sweep.structure)
            if known is None:
                reason = f"there is no structure {sweep.structure[:80]!r} in the site file"
                rejections.append(_rejection("unknown", reason, sweep))
            elif sweep.structure not in allowed:
                reason = f"[mqtt.senders] does not give this sender {sweep.structure!r}"
                rejections.append(_rejection("forbidden", reason, sweep))
            elif isinstance(time_ms, str):
                rejections.append(_rejection("time", time_ms, sweep))
            elif _all_known_numbers(sweep, known):
                sweeps.append(Sweep(sweep.structure, time_ms, sweep.points))  # type: ignore[arg-type]
            elif points := _validate_points(sweep, known, rejections):
                sweeps.append(Sweep(sweep.structure, time_ms, points))
        return message.id, sweeps, rejections


def _channels_of(site: Site, point: Point) -> frozenset[str]:
    own = find_profile(point.device.profile, site.profiles).channels if point.device else ()
    return frozenset((*point.instrument.channel_names, TEMPERATURE, CLOCK, *own))


def _time_ms(time: float | str, now_ms: int) -> int | str:
    """The time, or what is wrong with it."""
    if isinstance(time, str):
        try:
            moment = datetime.fromisoformat(time)
        except ValueError:
            return f"time {time[:40]!r} is neither ISO 8601 nor a number of Unix milliseconds"
        if moment.tzinfo is None:
            return f"time {time[:40]!r} has no offset; add one, such as +08:00 or Z"
        time = to_ms(moment, UTC)
    if time < EARLIEST_MS:
        return f"time {time} is before 1990; send Unix milliseconds, and set the sender's clock"
    if time > now_ms + MAX_AHEAD_MS:
        return (
            f"the time is over an hour after the server's, {iso(now_ms - now_ms % 1000, UTC)}; "
            "check both clocks, and that it is in milliseconds"
        )
    return round(time)


def _all_known_numbers(sweep: _Sweep, known: dict[str, frozenset[str]]) -> bool:
    """The usual case, checked with no Python step for each reading."""
    points: dict[str, Any] = sweep.points
    try:
        if not isinstance(sweep, _NumericSweep):
            sum(chain.from_iterable(map(dict.values, points.values())))
        return all(
            map(frozenset.issuperset, map(known.__getitem__, points), points.values(), strict=True)
        )
    except TypeError, KeyError:
        return False


def _validate_points(
    sweep: _Sweep, known: dict[str, frozenset[str]], rejections: list[Rejection]
) -> dict[str, dict[str, Reading]]:
    good: dict[str, dict[str, Reading]] = {}
    bad: dict[Kind, tuple[str, dict[str, Any]]] = {}
    for point, channels in sweep.points.items():
        for channel, value in channels.items():
            kind: Kind = "unknown"
            if point not in known:
                reason = f"there is no point {point[:80]!r} in {sweep.structure!r}"
            elif channel not in known[point]:
                names = ", ".join(sorted(known[point] - {CLOCK}))
                reason = f"{point} has no channel {channel[:80]!r}, only {names}"
            elif isinstance(value, str) and (value == OK or not _CODE.fullmatch(value)):
                kind = "malformed"
                reason = f"{point} {channel}: {value[:40]!r} is neither a number nor a quality code"
            else:
                good.setdefault(point, {})[channel] = MISSING if value is None else value
                continue
            bad.setdefault(kind, (reason, {}))[1].setdefault(point, {})[channel] = value
    for kind, (reason, points) in bad.items():
        rejections.append(_rejection(kind, reason, _Sweep(sweep.structure, sweep.time, points)))
    return good


def _rejection(kind: Kind, reason: str, sweep: _Sweep | _RawSweep | Raw) -> Rejection:
    return Rejection(kind, reason, join_message([msgspec.json.encode(sweep)]))


def _id_of(payload: bytes) -> MessageId:
    try:
        return msgspec.json.decode(payload, type=_Envelope).id
    except _UNREADABLE:
        return None


def _decode(payload: bytes, rejections: list[Rejection]) -> _Message:
    for decode in (_decode_numeric, _decode_any):
        try:
            return decode(payload)
        except _UNREADABLE:
            pass
    return _decode_by_parts(payload, rejections)


def _decode_by_parts(payload: bytes, rejections: list[Rejection]) -> _Message:
    """Keep what can be read of a message that cannot be read whole."""
    text = _NOT_FINITE.sub(rb'\1"not-finite"', payload.removeprefix(b"\xef\xbb\xbf"))
    message = _Message([], _id_of(text))
    try:
        parts = msgspec.json.decode(text, type=_RawMessage).sweeps
    except _UNREADABLE as error:
        rejections.append(Rejection("malformed", _words(error), payload))
        return message
    unreadable, reason = [], ""
    for part in parts:
        try:
            sweep = msgspec.json.decode(part, type=_RawSweep)
        except _UNREADABLE as error:
            unreadable.append(bytes(part))
            reason = reason or f"in a sweep: {_words(error)}"
        else:
            message.sweeps.append(_decode_points(sweep, rejections))
    if unreadable:
        rejections.append(Rejection("malformed", reason, join_message(unreadable)))
    return message


def _decode_points(sweep: _RawSweep, rejections: list[Rejection]) -> _Sweep:
    good: dict[str, Any] = {}
    bad: dict[str, Any] = {}
    for point, text in sweep.points.items():
        try:
            channels = _decode_channels(text)
        except _UNREADABLE:
            bad[point] = text
            continue
        for channel, value in channels.items():
            try:
                reading = _decode_reading(value)
            except _UNREADABLE:
                bad.setdefault(point, {})[channel] = value
            else:
                good.setdefault(point, {})[channel] = reading
    if bad:
        reason = f'point {next(iter(bad))[:80]!r} must be written as {{"channel": number}}'
        part = _RawSweep(sweep.structure, sweep.time, bad)
        rejections.append(_rejection("malformed", reason, part))
    return _Sweep(sweep.structure, sweep.time, good)


_decode_channels = msgspec.json.Decoder(dict[str, Raw]).decode
_decode_reading = msgspec.json.Decoder(float | str | None).decode


def _words(error: Exception) -> str:
    return "it is nested too deeply" if isinstance(error, RecursionError) else str(error)[:200]
