import pytest
from hypothesis import given
from hypothesis import strategies as st

from settlewatch.config.bus import Bus
from settlewatch.config.structure import Point
from settlewatch.devices.poller import next_slot_s
from settlewatch.devices.steps import StepWatch
from settlewatch.instruments import INSTRUMENTS


def rereads(levels, *, restarted=False, kind="level", unit="mm"):
    """After each reading, whether another is wanted at once."""
    point, channel = Point(id="A3", kind=kind, unit=unit), INSTRUMENTS[kind].channel_names[0]
    watch, wanted = StepWatch(Bus(id="b", port="p"), [point], restarted=restarted), ""
    for level in levels:
        watch.see({"A3": {channel: level, "temperature_c": 5.0 * len(wanted)}})
        wanted += "y" if watch.confirming else "."
    return wanted


@pytest.mark.parametrize(
    ("levels", "wanted"),
    [
        ([500.0, 500.4, 501.9, 500.1], "...."),
        ([500.0, 560.0, 560.0, 560.0, 560.0, 560.0], ".yyy.."),
        ([500.0, "timeout", 440.0, 440.0, 440.0, 440.0], "..yyy."),
        ([500.0, 560.0, "timeout", 560.0, 560.0, 560.0], ".yyyy."),
        ([500.0, 560.0, 500.0, 500.0, 500.0, 500.0], ".yyyy."),
        ([500.0, 560.0] * 5, ".yyyy.yyyy"),
        ([500.0, 510.0, 520.0, 530.0, 540.0, 600.0, 600.0, 600.0, 600.0], ".yyyy.yy."),
    ],
)
def test_a_step_is_read_again_until_it_is_confirmed(levels, wanted):
    assert rereads(levels) == wanted


def test_a_drop_during_a_restart_is_confirmed_too():
    assert rereads([560.0] * 5, restarted=True) == "yyy.."


def test_tilt_and_pressure_have_limits_in_their_own_units():
    assert rereads([0.2, 0.205, 0.3], kind="tilt") == "..y"
    assert rereads([0.05, 0.0501, 0.051], unit="bar") == "..y"


def test_sweeps_fall_on_the_half_hour_and_return_to_it_after_a_step():
    # It is 12:10:00 at monotonic time 1000.
    offset_s = 12 * 3600 + 600 - 1000
    assert next_slot_s(1000, 1800, offset_s) == 2200
    assert next_slot_s(2199.999, 1800, offset_s) == 4000
    assert next_slot_s(2200, 1800, offset_s + 16) == 3984


@given(st.floats(-2e9, 2e9), st.floats(0.1, 86400))
def test_no_step_of_the_clock_stops_polling(offset_s, interval_s):
    assert 0 < next_slot_s(5000.0, interval_s, offset_s) - 5000 <= 1.051 * interval_s
