import json
import subprocess
import tomllib
from contextlib import contextmanager

import pytest
from msgspec import structs

from settlewatch.config.bus import Bus
from settlewatch.config.structure import Point
from settlewatch.devices.commissioning.lift import judge, steady_heads
from settlewatch.devices.commissioning.scan import PARITIES, Scan, line_settings
from settlewatch.devices.modbus.connect import connected
from tests.devices.rig import gauge, master_on, site_of
from tests.support.commands import COMMAND, settlewatch, settlewatch_json
from tests.support.rs485 import Line, site_text


def test_scan_finds_the_baud_rate_and_prints_entries_that_load():
    with Line([2, 9], baud=19200, echo=True) as line:
        line.checks_baud = True
        options = ["--addresses", "2,8-9", "--parity", "none", "--profile", "simulated-level"]
        done = settlewatch("scan", line.port, *options)
    site = tomllib.loads(done.stdout)
    assert site["bus"] == [{"id": "rs485", "port": line.port, "baud": 19200}]
    assert [point["device"]["address"] for point in site["structure"][0]["point"]] == [2, 9]
    assert site_of('[site]\nid = "s"\n' + done.stdout).buses[0].baud == 19200
    assert {asked.function for asked in line.asked} == {3}
    assert "100%" in done.stderr
    assert done.stdout.count("\n# as simulated-level: level_mm ") == 2


def test_scan_finds_parity_unlikely_addresses_slow_sensors_and_duplicates():
    fates = {31: 0.1, 32: 2, 33: "corrupt"}
    with Line(fates, fate=lambda asked: fates[asked.address]) as line:

        @contextmanager
        def connect(bus):  # a pseudo-terminal has no parity
            line.addresses = set(fates) if bus.parity == "even" else set()
            with connected(structs.replace(bus, parity="none")) as master:
                yield master

        scan = Scan([1, *range(30, 41)], connect=connect)
        scan.run(line_settings(Bus(id="b", port=line.port), [115200], PARITIES))
    found = {address: (each.bus.parity, each.garbled) for address, each in scan.found.items()}
    assert found == {31: ("even", False), 32: ("even", False), 33: ("even", True)}


def test_scan_of_a_silent_bus_fails_with_advice():
    with Line([]) as line:
        options = ["--addresses", "1", "--baud", "9600", "--parity", "none"]
        assert "swap the A and B" in settlewatch("scan", line.port, *options, status=1).stderr


def test_probe_shows_the_frames_and_all_four_orders():
    with Line([1], echo=True) as line:
        line.registers[1] = {0x28: 0x4400, 0x29: 0x1000}
        result = settlewatch_json("probe", line.port, 1, "--register", "0x28")
        shown = settlewatch("probe", line.port, 1, "--profile", "jikan-brg485")
        refused = settlewatch("probe", line.port, 1, status=1)
    assert result["frames"][-1]["sent"] == "01 03 00 28 00 02 44 03"
    assert result["frames"][-1]["received"].endswith("01 03 04 44 00 10 00 E3 03")
    [floats] = [each["by_order"] for each in result["decodings"] if each["type"] == "float32"]
    assert (floats["ABCD"], floats["CDAB"], len(floats)) == (512.25, "denormal", 4)
    assert "level_mm = 512.25" in shown.stdout and "echoes" in shown.stderr
    assert "40001" in refused.stderr


def test_probe_measures_a_sites_error_rate(tmp_path):
    def fate(asked):
        count = sum(each.address == 2 for each in line.asked)
        return "corrupt" if asked.address == 2 and count % 4 == 0 else None

    with Line([1, 2], fate=fate) as line:
        (tmp_path / "site.toml").write_text(site_text(line.port, [1, 2]))
        result = settlewatch_json("probe", tmp_path, "--tries", 8)
    assert [each["failures"] for each in result["sensors"]] == [{}, {"corrupt": 2}]
    assert result["error_percent"] == 12.5


def test_a_printed_profile_can_be_pasted_into_a_site_file():
    printed = settlewatch("probe", "--profiles", "--profile", "keller-series30").stdout
    site = site_of(site_text("/dev/ttyUSB0", [1, 2]) + printed)
    assert site.profiles["keller-series30"].channels["level_mm"].unit == "bar"


def test_a_port_in_use_or_a_bad_argument_gets_one_message():
    with Line([1]) as line, master_on(line):
        assert "another program" in settlewatch("probe", line.port, 1, status=1).stderr
        assert "1 to 255" in settlewatch("probe", line.port, "300", status=2).stderr
        assert "'even'" in settlewatch("scan", line.port, "--parity", "E", status=2).stderr


def test_address_asks_first_and_saves_at_the_new_address():
    def writes():
        return [asked[:4] for asked in line.asked if asked.function != 3]

    def move(asked):
        if asked.register == 0x0D:
            line.addresses = {asked.amount, 3}

    with Line([1, 3], echo=True) as line:
        line.on_write, line.registers = move, dict.fromkeys([1, 3, 7], gauge(1))
        profile = ["--profile", "bwsensing-bwm427"]
        settlewatch("address", line.port, 1, 7, *profile, input="n\n", status=1)
        taken = settlewatch("address", line.port, 1, 3, *profile, "--yes", status=1)
        assert "already answers" in taken.stderr and writes() == []
        done = settlewatch("address", line.port, 1, 7, *profile, input="y\n")
    assert writes() == [(1, 6, 0x0D, 7), (7, 6, 0x0F, 0)]
    assert "now answers at address 7" in done.stdout


AT_REST = {"A2": 480.0, "A3": 500.0, "A4": 510.0, "A5": 520.0}


@pytest.mark.parametrize(
    ("point", "lifted", "back", "advice"),
    [
        ("A3", {"A3": 490.1}, {}, ""),
        ("A2", {"A2": 470.0}, {}, ""),
        ("A3", {"A2": 481.0, "A3": 491.0, "A4": 511.0, "A5": 521.0}, {}, ""),  # the liquid rose
        ("A3", {"A3": 510.0}, {}, "sign is reversed"),
        ("A3", {"A3": 400.0}, {}, "scale by 0.1."),
        ("A3", {"A3": 499.0}, {}, "scale by 10."),
        ("A3", {"A3": 489.48}, {}, "antifreeze"),
        ("A3", {"A4": 500.0}, {}, "A4 moved instead"),
        ("A3", {}, {}, "hardly moved"),
        ("A3", {"A3": 490.0}, {"A3": 498.0}, "did not come back"),
    ],
)
def test_the_lift_test_names_what_is_wrong(point, lifted, back, advice):
    verdict = judge(Point(id=point, kind="level"), 10, AT_REST, AT_REST | lifted, AT_REST | back)
    assert verdict.passed == (not advice)
    assert advice in verdict.advice


def test_the_lift_test_waits_for_the_liquid():
    swinging = iter([{"A3": level} for level in (480, 494, 489, 490.1, 490.0)])
    assert steady_heads(lambda: next(swinging)) == {"A3": 490.0}


def test_lift_guides_a_person_and_uses_the_points_own_sign(tmp_path):
    with Line([1, 2]) as line:
        line.registers = {1: gauge(480.0), 2: gauge(500.0)}
        site = site_text(line.port, [1, 2]) + 'invert = ["level_mm"]'
        (tmp_path / "site.toml").write_text(site)
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        with subprocess.Popen([*COMMAND, "lift", tmp_path, "P2", "--json"], **pipes) as person:
            for instruction, level_mm in ((b"Raise P2", 510.0), (b"Put P2 back", 500.0)):
                said = b""
                while instruction not in said:
                    said += person.stderr.read1() or pytest.fail(said.decode())
                line.registers[2] = gauge(level_mm)
                person.stdin.write(b"\n")
                person.stdin.flush()
            [verdict] = json.loads(person.communicate()[0])["gauges"]
    assert (person.returncode, verdict["passed"], verdict["lifted_mm"]) == (0, True, -10.0)
