"""Profiles against literal frames. Keller's are from its manual; the others are built by hand."""

import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from settlewatch.config.bus import Bus
from settlewatch.config.profile import Channel, Profile, builtin_names, builtin_profile
from settlewatch.devices.decode import decode, encode
from settlewatch.devices.modbus.links import Link
from settlewatch.devices.modbus.master import Master
from settlewatch.devices.modbus.plan import blocks_of, cover, reads_for
from settlewatch.devices.sensor import Sensor
from tests.support.rs485 import with_crc

MM_OF_WATER_PER_BAR = 10197.16


class Script(Link):
    """Answers exactly the requests that it knows."""

    least_wait_s = 0.001

    def __init__(self, exchanges):
        self.replies = {bytes.fromhex(ask): bytes.fromhex(reply) for ask, reply in exchanges}
        self.sent, self.pending = [], b""

    def open(self): ...

    def close(self): ...

    def send(self, data):
        self.sent.append(data)
        self.pending = self.replies.get(data, b"")

    def receive(self, wait_s):
        data, self.pending = self.pending, b""
        return data


def read(name, address, exchanges, channels=None):
    profile, script = builtin_profile(name), Script(exchanges)
    master = Master(Bus(id="b", port="script", baud=115200), script)
    return Sensor(address, profile, channels or profile.channels).read(master), script.sent


def built(request, reply):
    return with_crc(bytes.fromhex(request)).hex(), with_crc(bytes.fromhex(reply)).hex()


X_Y = ["tilt_x_deg", "tilt_y_deg"]
KELLER = [
    ("01 03 00 02 00 02 65 CB", "01 03 04 3F 75 F0 7B E3 DE"),
    ("01 03 00 08 00 02 45 C9", "01 03 04 41 B5 C0 79 6E 0B"),
]
KELLER_BLOCK = ("01 03 01 00 00 04 45 F5", "01 03 08 3F 75 E3 D2 41 B6 1C 20 A0 C7")
WIT_REQUEST = "50 03 00 3D 00 04 D8 44"
GEOKON = [
    built("01 06 01 18 00 01", "01 06 01 18 00 01"),
    ("01 03 01 00 00 02 C5 F7", "01 03 04 8B 44 3E 6C 81 8F"),
    built("01 03 01 17 00 01", "01 03 02 00 00"),
]
FRAMES = {
    "keller-series30": (1, KELLER, None, [0.960701 * MM_OF_WATER_PER_BAR, 22.719]),
    "keller-series30-block": (1, [KELLER_BLOCK], None, [0.960508 * MM_OF_WATER_PER_BAR, 22.7637]),
    "keller-nanolevel": (
        1,
        [KELLER[0], built("01 03 00 06 00 02", "01 03 04 41 B5 C0 79")],
        None,
        [0.960701 * MM_OF_WATER_PER_BAR, 22.719],
    ),
    "bwsensing-bwm427": (
        1,
        [("01 03 00 01 00 02 95 CB", "01 03 04 27 27 26 E2 DA A5")],
        None,
        [0.23, -0.46],
    ),
    "witmotion-wt901c485": (
        0x50,
        [(WIT_REQUEST, "50 03 08 00 2A FF AC 00 00 09 6B D8 40")],
        None,
        [0.23071, -0.46143, 24.11],
    ),
    "witmotion-hwt9053": (
        0x50,
        [(WIT_REQUEST, "50 03 08 00 E7 00 00 FE 33 FF FF C7 73")],
        X_Y,
        [0.231, -0.461],
    ),
    "renke-rs-dip": (
        1,
        [("01 03 00 00 00 03 05 CB", "01 03 06 00 17 FF D2 22 F6 5D BD")],
        None,
        [0.23, -0.46],
    ),
    "solar-2": (
        100,
        [("64 03 00 00 00 04 4D FC", "64 03 08 00 00 00 E7 FF FF FE 33 4E 5D")],
        None,
        [0.231, -0.461],
    ),
    "geokon-6150f": (1, GEOKON, ["tilt_x_deg"], [0.231]),
    "jikan-brg485": (
        1,
        [("01 03 00 28 00 02 44 03", "01 03 04 44 00 10 00 E3 03")],
        None,
        [512.25],
    ),
    "generic-level": (
        1,
        [("01 03 00 02 00 03 A4 0B", "01 03 06 00 11 00 01 14 03 C3 B7")],
        None,
        [512.3],
    ),
}
# That frame also carries the Z axis, which is not wanted; the same bytes, two registers long.
FRAMES["renke-rs-dip"][1].append(built("01 03 00 00 00 02", "01 03 04 00 17 FF D2"))


@pytest.mark.parametrize("name", FRAMES)
def test_a_profile_reads_its_literal_frames(name):
    address, exchanges, channels, expected = FRAMES[name]
    readings, _ = read(name, address, exchanges, channels)
    assert list(readings.values()) == pytest.approx(expected, rel=3e-5)


def test_every_profile_states_its_source_and_has_frames():
    assert {name for name in builtin_names() if "simulated" not in name} == set(FRAMES)
    for profile in map(builtin_profile, builtin_names()):
        assert profile.source and profile.description
        assert not profile.checked_on_hardware, "the README says that none has been: correct both"


def test_the_misprinted_crc_in_kellers_manual_is_refused():
    readings, _ = read("keller-series30-block", 1, [(KELLER_BLOCK[0], KELLER_BLOCK[1][:-2] + "77")])
    assert set(readings.values()) == {"corrupt"}


def test_an_exception_is_a_quality_code():
    readings, _ = read("keller-series30", 1, [(KELLER[0][0], "01 83 02 C0 F1"), KELLER[1]])
    assert readings == {"level_mm": "exception-2", "temperature_c": pytest.approx(22.719, abs=1e-3)}


def test_a_sensor_that_missed_its_trigger_gives_no_old_value():
    readings, sent = read("geokon-6150f", 1, GEOKON[1:], ["tilt_x_deg"])
    assert readings == {"tilt_x_deg": "timeout"}
    assert sent[-1] == bytes.fromhex(GEOKON[0][0])


def test_an_error_register_or_another_unit_voids_the_readings():
    reset = [*GEOKON[:2], built("01 03 01 17 00 01", "01 03 02 00 08")]
    assert read("geokon-6150f", 1, reset, ["tilt_x_deg"])[0] == {"tilt_x_deg": "device-error"}
    in_kpa = [built("01 03 00 02 00 03", "01 03 06 00 01 00 01 14 03")]
    assert read("generic-level", 1, in_kpa)[0] == {"level_mm": "device-error"}


@pytest.mark.parametrize(
    ("name", "settings", "data", "expected"),
    [
        ("level_mm", {"type": "float32", "order": "ABCD"}, "436E9BD4", 238.6087),
        ("level_mm", {"type": "float32", "order": "DCBA"}, "C395CA43", 405.17001),
        ("level_mm", {"type": "float32", "order": "CDAB"}, "00004368", 232.0),
        ("level_mm", {"type": "float32", "order": "BADC"}, "00440010", 512.25),
        ("level_mm", {"type": "float64", "order": "CDAB"}, "0000000000003FF8", 1.5),
        ("level_mm", {"type": "int16", "order": "BADC"}, "0314", 5123),
        ("level_mm", {"type": "fixed32", "order": "ABCD"}, "FFFE8000", -1.5),
        ("level_mm", {"type": "bcd16", "scale": 0.1}, "5123", 512.3),
        ("level_mm", {"type": "int16", "unit": "m", "scale": 0.001, "sign": -1}, "0200", -512),
        ("level_mm", {"type": "int16", "unit": "Pa"}, "2650", 1000.13766),
        ("level_mm", {"type": "int16", "sentinels": ()}, "7FFF", 32767),
        ("tilt_x_deg", {"type": "bcd32", "order": "ABCD", "scale": 1e-4}, "10005120", -0.512),
        ("tilt_x_deg", {"type": "int16", "unit": "sin", "scale": 1e-4}, "1388", 30),
        ("tilt_x_deg", {"type": "int16", "unit": "mm/m"}, "03E8", 45),
        ("temperature_c", {"type": "int16", "unit": "F"}, "00D4", 100),
        ("temperature_c", {"type": "int16", "unit": "K"}, "012C", 26.85),
    ],
)
def test_values(name, settings, data, expected):
    value = decode(name, Channel(register=0, **settings), bytes.fromhex(data))
    assert value == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("settings", "data", "code"),
    [
        ({"type": "int32", "order": "ABCD", "scale": 0.01}, "80000000", "sentinel"),
        ({"type": "int32", "order": "CDAB"}, "FFFF7FFF", "sentinel"),
        ({"type": "int16", "scale": 0.1, "sentinels": (-9999,)}, "D8F1", "sentinel"),
        ({"type": "float32", "order": "ABCD"}, "7FC00000", "not-a-number"),
        ({"type": "float32", "order": "ABCD"}, "FF800000", "not-a-number"),
        ({"type": "float32", "order": "ABCD"}, "00004368", "denormal"),  # swapped words
        ({"type": "float32", "order": "CDAB"}, "44001000", "denormal"),
        ({"type": "int32", "order": "ABCD", "scale": 0.01}, "436E9BD4", "out-of-range"),  # a float
        (
            {"type": "uint16", "scale": 0.01, "offset": -100, "range": (-90, 90)},
            "0000",
            "out-of-range",
        ),
        ({"type": "bcd16"}, "12A4", "bad-digits"),
    ],
)
def test_what_is_not_a_value_becomes_a_code(settings, data, code):
    assert decode("level_mm", Channel(register=0, **settings), bytes.fromhex(data)) == code


@given(st.integers(-(10**8), 10**8))
def test_scaled_integers_come_out_as_the_decimals_they_mean(raw):
    channel = Channel(register=0, type="int32", order="ABCD", scale=0.01)
    value = float(f"{raw}e-2")
    assert decode("level_mm", channel, struct.pack(">i", raw)) == value
    assert encode(channel, value) == struct.pack(">i", raw)


@given(
    st.sampled_from(["int32", "uint32", "bcd32", "fixed32", "float32"]),
    st.binary(min_size=4, max_size=4),
)
def test_any_bytes_give_a_finite_value_or_a_code(kind, data):
    value = decode("tilt_x_deg", Channel(register=0, type=kind, order="CDAB", unit="sin"), data)
    assert isinstance(value, str) or -90 <= value <= 90


def profile_at(registers, **settings):
    names = [*X_Y, "temperature_c"]
    channels = (Channel(register=register, type="int32", order="ABCD") for register in registers)
    return Profile(channels=dict(zip(names, channels, strict=True)), **settings)


@pytest.mark.parametrize(
    ("registers", "settings", "reads"),
    [
        ((0, 2, 4), {}, [(0, 6)]),
        ((0, 2, 6), {}, [(0, 4), (6, 2)]),
        ((0, 2, 6), {"max_skip": 2}, [(0, 8)]),
        ((4, 0, 2), {"max_read": 4}, [(0, 4), (4, 2)]),
    ],
)
def test_neighbours_share_a_read_where_the_profile_allows(registers, settings, reads):
    profile = profile_at(registers, **settings)
    assert [cover(block)[1:] for block in blocks_of(profile, profile.channels)] == reads


@given(st.lists(st.integers(0, 12), min_size=3, max_size=3, unique=True), st.integers(0, 9))
def test_every_other_way_to_read_a_value_holds_it_whole(slots, max_skip):
    profile = profile_at([2 * slot for slot in slots], max_skip=max_skip)
    for block in blocks_of(profile, profile.channels):
        for done, span in enumerate(block):
            reads = [read for _, read in reads_for(block, done)]
            assert all(0 <= r.register <= span.register and span.end <= r.end for r in reads)
            assert len({read.width for read in reads}) >= 3
