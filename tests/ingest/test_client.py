"""The MQTT client, against a broker that the test plays."""

import socket
from contextlib import closing
from types import SimpleNamespace

import pytest

from settlewatch.ingest.mqtt import client as client_module
from settlewatch.ingest.mqtt import packets
from settlewatch.ingest.mqtt.client import Client, ConnectionLost

CONNACK = b"\x20\x03\x00\x00\x00"
SUBACK = b"\x90\x04\x00\x01\x00\x01"
PUBLISH = b"\x32\x07\x00\x01t\x00\x07\x00m"
PINGREQ = b"\xc0\x00"


class Broker:
    def __init__(self, end):
        self.end, self.now_s, self.received, self.denied = end, 0.0, [], []

    def say(self, data=b"", *, after_s=0):
        """Returns what the client sends in reply."""
        self.now_s += after_s
        self.end.sendall(data)
        for _ in range(2):
            self.client.exchange(0)
        try:
            return self.end.recv(1 << 16, socket.MSG_DONTWAIT)
        except BlockingIOError:
            return b""


@pytest.fixture
def broker(monkeypatch):
    end, connection = socket.socketpair()
    broker = Broker(end)
    monkeypatch.setattr(client_module, "time", SimpleNamespace(monotonic=lambda: broker.now_s))
    broker.client = Client(
        connection,
        packets.Connect("id", keepalive_s=20, session_s=0, login=("", "")),
        {"t": 1},
        lambda *batch: broker.received.append(batch),
        lambda: broker.denied.append(True),
    )
    with end, connection, closing(broker.client):
        assert broker.say()[:10] == b"\x10\x17\x00\x04MQTT\x05\x02"
        yield broker


def test_it_is_ready_once_subscribed(broker):
    assert broker.say(CONNACK) == b"\x82\x07\x00\x01\x00\x00\x01t\x01"
    assert not broker.client.ready
    broker.say(SUBACK)
    assert broker.client.ready


def test_a_refused_subscription_ends_the_connection(broker):
    with pytest.raises(packets.Refused, match="not authorized"):
        broker.say(CONNACK + b"\x90\x04\x00\x01\x00\x87")


def test_a_message_is_acknowledged_only_when_the_receiver_says_so(broker):
    broker.say(CONNACK + SUBACK)
    assert broker.say(PUBLISH) == b""
    [(messages, acknowledge)] = broker.received
    assert messages == [(b"t", b"m")]
    acknowledge()
    assert broker.say() == b"\x40\x02\x00\x07"


def test_no_more_is_in_flight_than_the_broker_allows_and_a_denial_is_heard(broker):
    broker.say(b"\x20\x06\x00\x00\x03\x21\x00\x01" + SUBACK)  # Receive Maximum is 1
    first, second = (broker.client.publish("t", text, False) for text in (b"a", b"b"))
    assert broker.say() == b"\x32\x07\x00\x01t\x00\x02\x00a"
    assert broker.say(b"\x40\x02\x00\x02") == b"\x32\x07\x00\x01t\x00\x03\x00b"
    assert first.is_set() and not second.is_set() and not broker.denied
    broker.say(b"\x40\x03\x00\x03\x87")
    assert second.is_set() and broker.denied


def test_any_data_answers_a_ping_and_silence_ends_the_connection(broker):
    broker.say(CONNACK + SUBACK)
    assert broker.say(after_s=19) == b""
    assert broker.say(after_s=1) == PINGREQ
    assert broker.say(PUBLISH[:4], after_s=19) == b""
    assert broker.say(after_s=20) == PINGREQ
    with pytest.raises(ConnectionLost):
        broker.say(after_s=20)


def test_the_brokers_shorter_keepalive_is_kept(broker):
    broker.say(b"\x20\x06\x00\x00\x03\x13\x00\x05" + SUBACK)
    assert broker.say(after_s=5) == PINGREQ


@pytest.mark.parametrize("reply", [b"", b"\xe0\x01\x8b", b"SSH-2.0-" + b"x" * 99])
def test_no_answer_a_disconnect_or_another_protocol_ends_the_connection(broker, reply):
    with pytest.raises(ConnectionLost):
        broker.say(reply, after_s=0 if reply else 20)
