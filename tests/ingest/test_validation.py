import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from settlewatch.domain.sweeps import Sweep
from settlewatch.ingest.mqtt import packets
from settlewatch.ingest.validation import Validator
from settlewatch.ingest.wire import encode_message
from tests.ingest.rig import T, message, sweep
from tests.support.data_path import make_site

GOOD = '{"structure":"house","time":1700000000000,"points":{"A2":{"level_mm":480}}}'
KEPT = Sweep("house", T, {"A2": {"level_mm": 480.0}})


def validate(payload, sender="logger", **tables):
    payload = payload.encode() if isinstance(payload, str) else payload
    return Validator(make_site("unused", **tables)).validate(sender, payload, T)


def with_time(time):
    return f'{{"sweeps":[{GOOD.replace(str(T), json.dumps(time))}]}}'


@pytest.mark.parametrize(
    "time",
    [T, T + 0.3, "2023-11-14T22:13:20Z", "2023-11-15 06:13:20.000+08:00", "20231114T171320-0500"],
)
def test_spellings_of_one_time(time):
    assert validate(with_time(time)) == (None, [KEPT], [])


@pytest.mark.parametrize(
    ("time", "words"),
    [
        ("2023-11-14T22:13:20", "no offset"),
        (T // 1000, "send Unix milliseconds"),
        (T * 1000, "over an hour"),
        (T + 8 * 3_600_000, "check both clocks"),
        ("yesterday", "ISO 8601"),
        ("0001-01-01T00:00:00+23:00", "before 1990"),
    ],
)
def test_an_ambiguous_time_is_never_guessed(time, words):
    _, sweeps, (rejection,) = validate(with_time(time))
    assert sweeps == [] and rejection.kind == "time" and words in rejection.reason
    assert json.loads(rejection.payload)["sweeps"][0]["time"] == time


@pytest.mark.parametrize(
    "bad",
    [
        "7",
        "null",
        '{"structure":"house"}',
        GOOD.replace("house", "barn"),
        GOOD.replace(str(T), "true"),
    ],
)
def test_one_bad_sweep_leaves_the_others(bad):
    id, sweeps, (rejection,) = validate(f'{{"id":"m","sweeps":[{bad},{GOOD}]}}')
    assert (id, sweeps) == ("m", [KEPT])
    assert json.loads(rejection.payload) == {"sweeps": [json.loads(bad)]}


@pytest.mark.parametrize(
    ("bad", "kind"),
    [
        ('"A99":{"level_mm":1.5}', "unknown"),
        ('"A3":{"level":1.5}', "unknown"),
        ('"A3":{"level_mm":"503.2"}', "malformed"),
        ('"A3":{"level_mm":"503"}', "malformed"),
        ('"A3":{"level_mm":"ok"}', "malformed"),
        ('"A3":{"level_mm":true}', "malformed"),
        ('"A3":{"level_mm":1e999}', "malformed"),
        ('"A3":503.2', "malformed"),
    ],
)
def test_one_bad_reading_leaves_the_others(bad, kind):
    _, sweeps, (rejection,) = validate(f'{{"sweeps":[{GOOD[:-2]},{bad}}}}}]}}')
    assert sweeps == [KEPT] and rejection.kind == kind
    assert json.loads(rejection.payload)["sweeps"][0]["points"] == json.loads(f"{{{bad}}}")


@pytest.mark.parametrize(
    ("value", "code"),
    [
        (None, "missing"),
        (float("nan"), "not-finite"),
        (float("-inf"), "not-finite"),
        ("crc", "crc"),
    ],
)
def test_a_failed_read_becomes_a_quality_code(value, code):
    body = json.loads(message(0))
    body["sweeps"][0]["points"]["A3"]["level_mm"] = value
    _, (kept,), rejections = validate(json.dumps(body))
    assert kept.points == {"A2": {"level_mm": 480.25}, "A3": {"level_mm": code}} and not rejections


def test_a_sender_is_kept_to_its_own_structures():
    mqtt = {"url": "mqtt://127.0.0.1", "senders": {"one": ["shed"], "all": ["*"]}}
    both = encode_message([sweep(0), sweep(0, "shed")])
    allowed = {"one": ["shed"], "all": ["house", "shed"], "stranger": []}
    for sender, structures in (allowed | {"settlewatch": allowed["all"]}).items():
        _, sweeps, rejections = validate(both, sender, mqtt=mqtt)
        assert [kept.structure for kept in sweeps] == structures
        assert [part.kind for part in rejections] == ["forbidden"] * (2 - len(structures))


@settings(max_examples=400)
@given(
    st.integers(0, 140),
    st.integers(0, 12),
    st.binary(max_size=3) | st.sampled_from([b'"\\ud800"', b"[]", b"{}", b"[" * 3000]),
)
def test_no_damage_raises_or_lets_a_stranger_through(at, length, junk):
    text = message(0, id="m").encode()
    _, sweeps, rejections = validate(text[:at] + junk + text[at + length :])
    assert all(kept.structure == "house" and kept.points.keys() <= {"A2", "A3"} for kept in sweeps)
    assert all(part.reason.encode() for part in rejections)


def test_a_message_that_was_cut_short_is_oversized():
    assert validate(GOOD.encode() + packets.CUT_SHORT)[2][0].kind == "oversized"
