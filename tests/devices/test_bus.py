"""The poller on a line that misbehaves."""

import itertools
import os
import random
import time

import pytest

from settlewatch.config.bus import Bus
from settlewatch.config.profile import Channel, Profile, Trigger
from settlewatch.devices import poller
from settlewatch.devices.check import check_bus
from settlewatch.devices.modbus.links import LinkError, SerialLink
from settlewatch.devices.sensor import Sensor
from settlewatch.devices.sweeper import Station, Sweeper
from settlewatch.domain.times import Duration
from tests.devices.rig import gauge, master_on, polling, site_of
from tests.support.commands import wait_for
from tests.support.rs485 import Line, site_text


def in_turn(address, *fates):
    """These fates befall the slave's next requests; after them it behaves."""
    rest = iter(fates)
    return lambda asked: next(rest, None) if asked.address == address else None


def text(line, addresses, interval="0s", bus=""):
    return site_text(line.port, addresses, interval, f"baud = {line.baud}\n{bus}")


def two_reads(**settings):
    """Equal in size, so that only their order tells their replies apart."""
    channels = {
        "level_mm": Channel(register=0, type="int32", order="ABCD", scale=0.01),
        "temperature_c": Channel(register=2, type="int32", order="ABCD", scale=0.01),
    }
    return Sensor(1, Profile(channels=channels, max_read=2, **settings), channels)


@pytest.mark.parametrize(
    ("echo", "stray", "piece"),
    [(False, b"", 99), (True, b"", 99), (True, b"", 3), (False, b"\0", 99), (True, b"\0\xff", 1)],
)
def test_echo_and_stray_bytes_need_no_setting(echo, stray, piece):
    with Line([1, 2, 3], echo=echo, stray=stray) as line:
        line.piece = piece
        with polling(text(line, [1, 2, 3])) as polled:
            wait_for(lambda: all(len(polled.values(f"P{a}")) >= 3 for a in (1, 2, 3)))
    assert line.wrong_values(polled.sweeps) == []


def test_the_gap_is_kept_and_neighbours_share_a_read():
    with Line([1, 2], baud=9600) as line, polling(text(line, [1, 2])) as polled:
        wait_for(lambda: len(polled.sweeps) >= 5)
    assert line.asked[0][:4] == (1, 3, 0, 4)
    # A slave starved of CPU answers a retry first, and its gaps then mean nothing.
    gaps_s = sorted(asked.gap_s for asked in line.asked)
    assert gaps_s[len(gaps_s) // 3] >= 3.5 * 10 / 9600


def test_late_replies_are_never_stored_under_another_request_or_sweep():
    chance = random.Random(3)

    def fate(asked):
        roll = chance.random()
        return chance.uniform(0.1, 1.5) if roll < 0.1 else "corrupt" if roll < 0.15 else None

    with Line([1, 2, 3], fate=fate) as line, polling(text(line, [1, 2, 3])) as polled:
        wait_for(lambda: polled.health.report().figures.get("bus_late", 0) >= 10)
    assert line.wrong_values(polled.sweeps) == []
    assert all(polled.values(f"P{address}") for address in (1, 2, 3))


def test_the_answer_to_a_retry_is_not_taken_for_the_next_read_of_that_size():
    """The first reply comes during the retry, and the retry's when the next read is due."""
    with Line([1], fate=in_turn(1, 0.4, 0.3, 0.6)) as line, master_on(line) as master:
        line.registers[1] = gauge(500.0, 20.0)
        sensor = two_reads()
        assert sensor.read(master, extra_wait_s=0.0)["level_mm"] == "timeout"
        seen = [sensor.read(master, extra_wait_s=2.0) for _ in range(3)]
    assert {each["temperature_c"] for each in seen} <= {20.0, "timeout"}
    assert {each["level_mm"] for each in seen} <= {500.0, "timeout"}
    assert seen[-1] == {"level_mm": 500.0, "temperature_c": 20.0}


def test_a_slave_that_is_always_slow_is_learned_and_read():
    with (
        Line([1, 2], fate=lambda asked: 1.4 if asked.address == 2 else None) as line,
        polling(text(line, [1, 2])) as polled,
    ):
        wait_for(lambda: polled.values("P2"))
    assert line.wrong_values(polled.sweeps) == []


def test_a_lost_reply_costs_no_reading_then_or_afterwards():
    with Line([1, 2], fate=in_turn(2, None, "lost")) as line, master_on(line) as master:
        sensor = Sensor(
            2, site_of(text(line, [2])).profiles["gauge"], ["level_mm", "temperature_c"]
        )
        master.link.least_wait_s = 1.0
        sweeper, stations = Sweeper(master), [Station("P2", sensor)]
        sweeps = [sweeper.sweep(stations, spare_time=True) for _ in range(4)]
    assert all(isinstance(value, float) for points in sweeps for value in points["P2"].values())


def test_a_dead_slave_is_backed_off_and_found_again():
    with Line([1, 3]) as line, polling(text(line, [1, 2, 3])) as polled:
        wait_for(lambda: len(polled.values("P3")) >= 60)
        assert set(polled.levels("P2")) == {"timeout"}
        tries = sum(asked.address == 2 for asked in line.asked)
        assert tries < len(polled.sweeps) / 3
        line.addresses.add(2)
        wait_for(lambda: polled.values("P2"))
    assert line.wrong_values(polled.sweeps) == []


def test_with_time_to_spare_a_dead_slave_is_tried_in_every_sweep():
    with Line([]) as line, master_on(line) as master:
        sweeper, stations, tries = Sweeper(master), [Station("P", two_reads(), tried=True)], []
        for _ in range(3):
            assert sweeper.sweep(stations, spare_time=True)["P"]["level_mm"] == "timeout"
            tries.append(len(line.asked))
    assert tries[0] < tries[1] < tries[2]


def test_a_sensor_that_needs_a_longer_silence_gets_it_unasked():
    def fate(asked):
        return "lost" if asked.address == 2 and asked.gap_s < 0.012 else None

    with Line([1, 2], fate=fate) as line, polling(text(line, [1, 2])) as polled:
        wait_for(lambda: len(polled.values("P2")) >= 15)
    assert sum(fate(asked) == "lost" for asked in line.asked) <= 4


@pytest.mark.parametrize(
    ("exception", "code"), [(6, "busy"), (2, "exception-2"), (4, "exception-4")]
)
def test_an_exception_is_a_code_and_never_zero_or_the_last_value(exception, code):
    with Line([1, 2], stray=b"\0") as line, polling(text(line, [1, 2])) as polled:
        line.registers[2] = gauge(500.0)
        wait_for(lambda: 500.0 in polled.values("P2"))
        line.fate = lambda asked: exception if asked.address == 2 else None
        wait_for(lambda: polled.levels("P2").count(code) >= 3)
    levels = polled.levels("P2")
    assert all(isinstance(level, str) for level in levels[levels.index(code) :])


def test_a_write_is_not_confirmed_by_its_own_echo():
    with Line([1], echo=True, fate=lambda asked: "lost" if asked.function == 6 else None) as line:
        sensor = two_reads(trigger=Trigger(register=0))
        with master_on(line) as master:
            assert sensor.read(master, extra_wait_s=0.3)["level_mm"] == "timeout"
        line.fate, line.registers[1] = lambda asked: None, gauge(500.0)
        with master_on(line) as master:
            assert sensor.read(master, extra_wait_s=5)["level_mm"] == 500.0


def test_the_first_reading_after_power_up_is_dropped_if_the_profile_says_so():
    def warm(asked):
        line.registers[1] = gauge(500.0 if len(line.asked) > 2 else 0.0)

    with Line([1], fate=warm) as line, master_on(line) as master:
        assert two_reads(warm_up=Duration("0s")).read(master, extra_wait_s=5)["level_mm"] == 500.0


def test_an_unplugged_adapter_is_a_fault_and_is_opened_again(tmp_path, monkeypatch):
    monkeypatch.setattr(SerialLink, "grace_s", 0)
    port = tmp_path / "ttyUSB0"
    with polling(site_text(port, [1, 2])) as polled:
        for level_mm in (500.0, 501.0):
            wait_for(lambda: "no such port" in polled.faults().get("bus:line", ""))
            with Line([1, 2]) as line:
                line.registers[2] = gauge(level_mm)
                port.symlink_to(line.port)
                wait_for(lambda level_mm=level_mm: level_mm in polled.values("P2"))
                wait_for(lambda: polled.faults() == {})
                port.unlink()
            wait_for(lambda: polled.levels("P2")[-1] == "no-link")


def test_an_adapter_that_returns_under_another_number_is_found_by_its_socket(tmp_path):
    socket = tmp_path / "platform-usb-0:1.2"
    with Line([1]) as first, Line([1]) as renumbered:
        socket.symlink_to(first.port)
        link = SerialLink(Bus(id="b", port=first.port), by_path=tmp_path)
        link.open()
        link.close()
        socket.unlink()
        with pytest.raises(LinkError):  # the old number may be another bus's by now
            link.open()
        socket.symlink_to(renumbered.port)
        link.open()
        link.send(bytes.fromhex("01 03 00 02 00 02 65 CB"))
        wait_for(lambda: renumbered.asked)
        link.close()
    assert first.asked == []


def test_an_unforeseen_error_does_not_end_polling(monkeypatch):
    calls, real = itertools.count(), Sensor.interpret
    monkeypatch.setattr(Sensor, "interpret", lambda *a: real(*a) if next(calls) else 1 / 0)
    with Line([1, 2]) as line, polling(text(line, [1, 2])) as polled:
        wait_for(lambda: polled.values("P2"))
        wait_for(lambda: polled.faults() == {})


def test_a_bus_that_hangs_does_not_hold_up_another():
    with Line([]) as dead, Line([9]) as line:
        other = f'[[bus]]\nid = "other"\nport = "{line.port}"\ninterval = "0s"\n'
        site = site_text(dead.port, range(1, 10), more=other)
        with polling(
            site.replace('"line", address = 9', '"other", address = 9').replace(
                "reference = true", "reference = false"
            )
        ) as polled:
            wait_for(lambda: polled.levels("P1"))
            assert len(polled.values("P9")) >= 3


def test_a_burst_gives_the_median_so_that_a_knock_is_not_stored():
    levels = itertools.cycle([500.0, 560.0, 500.2])

    def knock(asked):
        line.registers[2] = gauge(next(levels)) if asked.address == 2 else line.registers[2]

    with Line([1, 2], fate=knock) as line:
        line.registers[2] = gauge(500.0)
        with polling(text(line, [1, 2], "1h", "burst = 5")) as polled:
            wait_for(lambda: polled.sweeps)
    assert polled.levels("P2")[0] == 500.2


def test_a_step_is_confirmed_at_once_with_the_reference_and_an_alarm_speeds_polling(monkeypatch):
    monkeypatch.setattr(poller, "REREAD_S", 0.05)
    with Line([1, 2]) as line:
        line.registers = {1: gauge(480.0), 2: gauge(560.0)}
        site = text(line, [1, 2], "52w", 'alarm_interval = "100ms"')
        with polling(site + "baseline = { level_mm = 500.0 }") as polled:
            wait_for(lambda: polled.values("P2") == [560.0] * 4)
            assert polled.values("P1")[-2:] == [480.0] * 2
            time.sleep(0.5)
            count = len(polled.sweeps)
            assert count <= 5
            polled.urgent.add("house")
            wait_for(lambda: len(polled.sweeps) > count + 3)


def test_check_bus_says_why_a_port_does_not_open(tmp_path):
    def check(port):
        site = site_of(site_text(port, [1, 2]))
        return check_bus(site.buses[0])

    assert "no such port" in check(tmp_path / "absent")
    assert "cannot be used as a serial port" in check(os.devnull)
    with Line([1]) as line:
        assert check(line.port) is None
        with master_on(line):
            assert check(line.port) is None  # the service holds it
    assert line.asked == []
