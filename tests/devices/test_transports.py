"""Converters that we call, and modems that call us."""

import socket
import struct
import time
from contextlib import ExitStack

import pytest

from settlewatch.config.bus import Bus
from settlewatch.devices.modbus.connect import connected
from settlewatch.devices.modbus.frames import Request
from settlewatch.devices.modbus.links import TcpLink
from tests.devices.rig import gauge, polling, running
from tests.support.commands import wait_for
from tests.support.rs485 import GAUGE, Line, site_text
from tests.support.servers import free_port

IMEIS = (b"861234567890001", b"861234567890002")


def dial(port, *pieces):
    def connect():
        try:
            return socket.create_connection(("127.0.0.1", port))
        except ConnectionRefusedError:
            return None

    connection = wait_for(connect)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for piece in pieces:
        connection.sendall(piece)
        time.sleep(0.02)
    return connection


def modem(port, level_mm, *pieces):
    line = Line([1], over=dial(port, *pieces))
    line.registers[1] = gauge(level_mm)
    return line


def modem_site(port, interval="100ms"):
    tables = (
        f'[[bus]]\nid = "m{n}"\nport = "rtu-listen://127.0.0.1:{port}"\n'
        f'registration = "{registration}"\ninterval = "{interval}"\n'
        f'[[structure]]\nid = "s{n}"\n[[structure.point]]\nid = "P{n}"\nkind = "level"\n'
        f'reference = true\ndevice = {{ bus = "m{n}", address = 1, profile = "gauge" }}\n'
        for n, registration in enumerate([IMEIS[0].decode(), f"hex:{IMEIS[1].hex(' ')}"])
    )
    return f'[site]\nid = "city"\n{GAUGE}' + "".join(tables)


def test_rtu_over_tcp_reconnects():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        port = f"rtu-tcp://127.0.0.1:{server.getsockname()[1]}"
        with polling(site_text(port, [1, 2], "100ms")) as polled:
            for level_mm in (500.0, 501.0):
                line = Line([1, 2], over=server.accept()[0])
                line.registers[2], line.piece = gauge(level_mm), 5
                with line:
                    wait_for(lambda level_mm=level_mm: level_mm in polled.values("P2"))


def test_a_converter_that_hangs_up_at_once_is_a_fault(monkeypatch):
    monkeypatch.setattr(TcpLink, "grace_s", 0)
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        port = f"tcp://127.0.0.1:{server.getsockname()[1]}"
        with polling(site_text(port, [1, 2], "52w")) as polled:
            wait_for(lambda: server.accept()[0].close() or polled.faults().get("bus:line"))
    assert set(polled.levels("P2")) <= {"no-link", "timeout"}


@pytest.mark.parametrize("stale", [b"\3\2\0\7", b"\x83\2"])
def test_modbus_tcp_matches_on_the_transaction_number(stale):
    def frame(transaction, pdu):
        return transaction + struct.pack(">HHB", 0, len(pdu) + 1, 1) + pdu

    def serve(stop):
        with server.accept()[0] as client, client.makefile("rb") as requests:
            first, second = requests.read(12), requests.read(12)
            assert second[2:] == bytes.fromhex("0000 0006 01 03 0005 0001")
            client.sendall(frame(first[:2], stale) + frame(second[:2], b"\3\2\0\x2a"))
            client.sendall(frame(requests.read(12)[:2], b"\x83\x0b"))
            stop.wait()

    with socket.create_server(("127.0.0.1", 0)) as server, running([serve]):
        bus = Bus(id="b", port=f"tcp://127.0.0.1:{server.getsockname()[1]}")
        with connected(bus) as master:
            assert master.ask(Request(1, 3, 0, 1), extra_wait_s=0) == "timeout"
            assert master.ask(Request(1, 3, 5, 1), extra_wait_s=5) == b"\0\x2a"
            assert master.ask(Request(1, 3, 5, 1), extra_wait_s=5) == "timeout"


def test_modems_share_a_port_whatever_they_put_in_the_stream():
    port = free_port()
    first_pieces, merged = (IMEIS[0][:4], IMEIS[0][4:]), IMEIS[1] + b"PING"
    with polling(modem_site(port)) as polled, ExitStack() as stack:
        first, second = modem(port, 500.0, *first_pieces), modem(port, 700.0, merged)
        first.prefix, first.piece = IMEIS[0], 5  # its registration before every packet
        second.stray = b"PINGPING"  # heartbeats, merged with the reply
        stack.enter_context(first)
        stack.enter_context(second)
        wait_for(lambda: len(polled.values("P0")) > 2 and len(polled.values("P1")) > 2)
    assert (set(polled.values("P0")), set(polled.values("P1"))) == ({500.0}, {700.0})


def test_a_reconnection_replaces_a_connection_that_still_looks_alive():
    port = free_port()
    with polling(modem_site(port)) as polled, dial(port, IMEIS[0]) as old:
        assert old.recv(8)
        with modem(port, 501.0, IMEIS[0]):
            wait_for(lambda: 501.0 in polled.values("P0"))
        wait_for(lambda: old.recv(4096) == b"")


def test_an_unlisted_modem_is_sent_nothing_and_disturbs_no_other():
    port = free_port()
    with (
        polling(modem_site(port)) as polled,
        dial(port),
        dial(port, b"869999999999999") as stranger,
    ):
        assert stranger.recv(8) == b""
        with modem(port, 500.0, IMEIS[0]):
            wait_for(lambda: polled.values("P0"))
    assert set(polled.levels("P1")) == {"no-link"}


def test_a_sweep_missed_while_the_modem_was_away_is_made_up_when_it_dials():
    port = free_port()
    with polling(modem_site(port, "52w")) as polled:
        wait_for(lambda: polled.levels("P0") == ["no-link"])
        with modem(port, 500.0, IMEIS[0]):
            wait_for(lambda: polled.levels("P0") == ["no-link", 500.0])
