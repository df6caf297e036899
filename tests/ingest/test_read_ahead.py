import random
import socket
import threading

import pytest

from settlewatch.ingest.mqtt.read_ahead import reading_ahead


@pytest.mark.parametrize("disk", ["works", "fails"])
def test_a_burst_is_taken_unasked_and_passed_on_whole_after_the_broker_closes(tmp_path, disk):
    burst = random.Random(0).randbytes(30_000_000)
    broker, connection = socket.socketpair()
    with reading_ahead(
        connection, None, str(tmp_path / ("" if disk == "works" else "absent"))
    ) as near:
        near.sendall(b"hello")
        assert broker.recv(5) == b"hello"
        sender = threading.Thread(target=lambda: (broker.sendall(burst), broker.close()))
        sender.start()
        if disk == "works":
            sender.join()
        assert near.makefile("rb").read() == burst
    assert not list(tmp_path.iterdir())


def test_the_process_ends_with_its_ingester(tmp_path):
    broker, connection = socket.socketpair()
    with broker, reading_ahead(connection, None, str(tmp_path)) as near:
        near.close()
        assert broker.recv(1) == b""
