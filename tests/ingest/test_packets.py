"""MQTT 5 packets, against bytes written by hand from the standard."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from settlewatch.ingest.mqtt import packets


def packet(payload, qos, properties=b""):
    """An MQTT 5 PUBLISH on the topic "t", with the packet identifier 7."""
    body = b"\x00\x01t" + b"\x00\x07" * qos + bytes([len(properties)]) + properties + payload
    digits = [len(body) >> shift & 127 for shift in range(0, len(body).bit_length(), 7)]
    return bytes([0x30 | qos << 1, *(d | 128 for d in digits[:-1]), digits[-1]]) + body


def split(stream, size):
    splitter = packets.Splitter()
    parts = [splitter.feed(stream[i : i + size]) for i in range(0, len(stream), size)]
    messages = [payload for some, *_ in parts for _, payload in some]
    return messages, b"".join(part[1] for part in parts), [*part[2] for part in parts]


@given(
    st.lists(st.tuples(st.sampled_from([0, 1, 122, 123, 124, 200, 16_400]), st.integers(0, 1))),
    st.integers(1, 300),
)
def test_packets_are_found_wherever_the_stream_is_cut(shapes, size):
    pong = b"\xd0\x00"
    stream = b"".join(packet(b"x" * n, qos, b"\x01\x01" * (n % 2)) + pong for n, qos in shapes)
    assert split(stream, size) == (
        [b"x" * n for n, _ in shapes],
        b"\x40\x02\x00\x07" * sum(qos for _, qos in shapes),
        [(13, b"")] * len(shapes),
    )


@pytest.mark.parametrize("size", [1000, 300_000, 10_000_000])
def test_of_a_huge_message_only_the_start_is_kept(size, monkeypatch):
    monkeypatch.setattr(packets, "MAX_PACKET_BYTES", 500_000)
    (huge, after), acks, _ = split(packet(b"x" * 900_000, 1) + packet(b"next", 1), size)
    assert len(huge) < 300_000 and after == b"next" and len(acks) == 8
    assert huge.endswith(packets.CUT_SHORT)


def test_connect_asks_for_a_session_and_the_widest_window():
    connect = packets.Connect("id", keepalive_s=20, session_s=256, login=("ü", "pw"))
    assert connect.encode() == (
        b"\x10\x1f\x00\x04MQTT\x05\xc0\x00\x14"
        b"\x08\x11\x00\x00\x01\x00\x21\xff\xff"
        b"\x00\x02id\x00\x02\xc3\xbc\x00\x02pw"
    )
    assert "pw" not in repr(connect)


@pytest.mark.parametrize(
    ("length", "encoded"),
    [(127, b"\x7f"), (128, b"\x80\x01"), (16_383, b"\xff\x7f"), (2_097_152, b"\x80\x80\x80\x01")],
)
def test_a_published_length_is_as_the_standard_tables_it(length, encoded):
    payload = b"x" * (length - 6)
    expected = b"\x33" + encoded + b"\x00\x01t\x00\x07\x00" + payload
    assert packets.encode_publish(7, "t", payload, retain=True) == expected


@pytest.mark.parametrize(
    ("connack", "reason", "permanent"),
    [
        (b"\x00\x86\x00", "bad user name or password", True),
        (b"\x00\x89\x00", "server busy", False),
        (b"\x00\x01", "unsupported protocol version", False),  # from a broker of MQTT 3.1.1
    ],
)
def test_a_refusal_is_put_into_words(connack, reason, permanent):
    with pytest.raises(packets.Refused, match=reason) as refusal:
        packets.decode_connack(connack, 20)
    assert refusal.value.permanent == permanent
