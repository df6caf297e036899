"""Real movement is always seen, and nothing else is taken for it."""

import csv
import math
from datetime import datetime

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pytest import approx

from tests.assess.rig import (
    DAY_MS,
    START_MS,
    ZONE,
    Run,
    finding,
    house,
    ms,
    point,
    readings,
    state_of,
    structure,
    value,
    verdict,
    without,
)

SECOND = 1 / 86_400


def sun_mm(day, size_mm=6.0, hours=6):
    """A sharp-edged patch of sun, on two afternoons in three."""
    return size_mm * (12 <= day % 1 * 24 < 12 + hours) * (int(day) % 3 > 0)


@pytest.mark.parametrize("length", [1, 2])
@pytest.mark.parametrize("name", ["P2", "R"])
@pytest.mark.parametrize("first", [0, 1, 100])
def test_a_spike_never_shows(first, name, length):
    run = Run(house())
    for index in range(200):
        points = readings()
        points[name]["level_mm"] += 80 * (first <= index < first + length)
        run.play(index / 48, (index + 1) / 48, points, noise_mm=0.3)
    assert (run.alarm_day, run.causes) == (None, set())
    assert value(run.last, "P2") == approx(0, abs=2)


def test_a_step_is_confirmed_by_the_third_reading_and_a_spike_does_not_ride_on_it():
    run = Run(house())
    run.play(0, 2, readings(), noise_mm=0.5)
    for index, drop_mm in enumerate([25, 400]):
        result = run.step(2 + index / 48, readings(wall=(0, 0, drop_mm)))
        assert (verdict(result), state_of(result, "P3").quality) == ((1, "green"), "unconfirmed")
    result = run.step(2 + 2 / 48, readings(wall=(0, 0, 25)))
    assert verdict(result) == (2, "red")
    assert "P3" in result.moved


@pytest.mark.parametrize("before", [2, 5, 300])
def test_a_drop_seconds_after_the_start_is_not_taken_into_the_baseline(before):
    run = Run(house())
    run.play(0.5, 0.5 + before * SECOND, readings(), 86_400, noise_mm=0.1)
    start = 0.5 + before * SECOND
    run.play(start, start + 600 * SECOND, readings(wall=(0, 60, 60)), 86_400, noise_mm=0.1)
    assert run.alarm_day == approx(start + 2 * SECOND, abs=1e-8)
    assert value(run.last, "P3") == approx(60, abs=0.6)
    assert {"P2", "P3"} <= set(run.results[before + 2].moved)


def test_a_slide_on_the_first_day_is_not_followed_by_the_baseline():
    run = Run(house())
    result = run.play(0, 1, lambda day: readings(wall=(0, 0, max(day - 0.1, 0) * 70)))
    assert value(result, "P3") > 50


@pytest.mark.parametrize("size_mm", [7, -7])
@pytest.mark.parametrize("hours", [3, 8])
def test_sun_on_a_tube_is_no_alarm_even_near_a_limit(size_mm, hours):
    run = Run(house(stated=True, spacing_m=5))
    run.play(
        0, 20, lambda day: readings(wall=(5, 5 + sun_mm(day, size_mm, hours), 5)), noise_mm=0.5
    )
    assert run.alarm_day is None


@pytest.mark.parametrize("start_day", [5.0, 5.25, 5.45, 5.55, 5.7, 5.95])
@pytest.mark.parametrize("size_mm", [0, 5, -5])
def test_a_fast_rate_is_found_within_two_and_a_half_days(start_day, size_mm):
    def scan(day):
        return readings(wall=(0, 0, 2.6 * max(day - start_day, 0) + sun_mm(day, size_mm)))

    run = Run(house())
    run.play(0, start_day + 2.6, scan, noise_mm=0.4)
    assert start_day < run.alarm_day <= start_day + 2.5


def test_a_fast_rate_turns_the_trigger_red_without_works_too():
    run = Run(house(works=False))
    result = run.play(0, 5, lambda day: readings(wall=(2.6 * max(day - 2, 0),) * 3))
    assert verdict(result) == (1, "red")


def stepped(day_of_step, gap=(0, 0), rate_mm_per_day=0.0, size_mm=6):
    def scan(day):
        wall = 0, 0, size_mm * (day >= day_of_step) + rate_mm_per_day * day
        return None if gap[0] <= day < gap[0] + gap[1] else readings(wall=wall)

    return scan


@pytest.mark.parametrize("per_day", [48, 24, 12, 8, 6, 4, 3, 2, 1])
@pytest.mark.parametrize("first_hour", [0, 1.2, 3.2, 7.2])
def test_a_small_step_that_lasts_shows_as_a_daily_rate(per_day, first_hour):
    for hour in (0.5, 3, 6.5, 10, 12.5, 14, 19, 22):
        run = Run(house())
        run.play(first_hour / 24, 7, stepped(3 + hour / 24), per_day, noise_mm=0.1)
        assert run.last.grade == 3, hour


GAPS = st.tuples(st.floats(2.3, 4.7), st.floats(0.08, 1.25))  # the first day, and how many


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.floats(3, 4), GAPS, st.sampled_from([48, 12, 6]))
@example(3.32, (2.66, 0.84), 48)
@example(3.48, (3.81, 0.56), 48)
def test_a_small_step_cannot_hide_in_a_power_cut(day, gap, per_day):
    run = Run(house(spacing_m=20))
    run.play(0, 8, stepped(day, gap), per_day, noise_mm=0.1)
    assert day <= run.alarm_day and run.last.grade < 4


@settings(max_examples=30, deadline=None, derandomize=True)
@given(GAPS, st.sampled_from([48, 12, 6]))
def test_a_power_cut_adds_nothing_to_a_steady_rate(gap, per_day):
    run = Run(house(spacing_m=20))
    run.play(0, 8, stepped(0, gap, rate_mm_per_day=0.7, size_mm=0), per_day, noise_mm=0.03)
    assert run.alarm_day is None


@pytest.mark.parametrize(
    ("per_day", "days", "noise_mm"), [(12, 90, 0.6), (6, 90, 0.5), (2, 8, 0.45), (1, 8, 0.35)]
)
def test_noise_on_few_readings_a_day_makes_no_rate(per_day, days, noise_mm):
    for seed in range(8):
        run = Run(house(), seed)
        run.play(0, days, readings(), per_day, noise_mm)
        assert run.alarm_day is None


@pytest.mark.parametrize("per_day", [12, 6, 4, 2, 1])
@pytest.mark.parametrize(("rate_mm_per_day", "noise_mm"), [(1.2, 0.03), (2.6, 0.3)])
def test_a_rate_is_found_on_few_readings_a_day(per_day, rate_mm_per_day, noise_mm):
    run = Run(house(spacing_m=20))
    run.play(
        0,
        6.1,
        lambda day: readings(wall=(rate_mm_per_day * max(day - 3, 0),) * 3),
        per_day,
        noise_mm,
    )
    assert run.alarm_day > 3 and finding(run.last, "daily_rate").grade > 1


def test_a_logger_s_first_reading_alone_makes_no_rate():
    run = Run(house())
    run.step(20 / 24, readings(wall=(0, -1.9, 0)))
    run.play(1, 4, readings(), per_day=6)
    assert run.alarm_day is None


def test_sun_makes_no_rate_on_a_day_whose_nights_were_not_read():
    def scan(day):
        hour = 24 * (day - 5)
        if 0 <= hour < 7.5 or 19 < hour < 24:
            return None
        return readings(wall=(0, 4 * (7.5 < hour < 17), 0))

    run = Run(house())
    run.play(0, 8, scan, per_day=12, noise_mm=0.1)
    assert run.alarm_day is None


def test_partial_days_make_no_rate_from_the_daily_cycle():
    def scan(day):
        missing = 4.0 <= day < 4.45 or 5.55 <= day < 6 or 7.3 <= day < 9.6
        return None if missing else readings(wall=(3 * math.sin(2 * math.pi * day), 0, 0))

    run = Run(house())
    run.play(0.4, 12, scan, noise_mm=0.1)
    assert run.alarm_day is None
    assert max(abs(state_of(r, "P1").values.get("rate_mm_per_day", 0)) for r in run.results) < 0.5


def test_re_reads_and_faster_polling_change_neither_rates_nor_silence():
    run = Run(house())
    days = [0, *(n * 2 * SECOND for n in (1, 2, 3))]
    for index in range(1, 200):
        days += [index / 48 + n * 2 * SECOND for n in range(4 if index % 3 == 0 else 1)]
    days += [200 / 48 + index / 288 for index in range(300)]
    days += [days[-1] + index / 48 for index in range(1, 60)]
    for day in days:
        assert run.assessor.at(ms(day) - 1).faults == ()
        run.step(day, readings(wall=(0.1 * day,) * 3))
    assert value(run.last, "P1", "rate_mm_per_day") == approx(0.1, abs=0.01)


def test_a_survey_s_typing_error_is_dropped_and_shown_as_doubt_meanwhile():
    run = Run(house("settlement"))
    for week, value_mm in enumerate([0, 0.1, 0.2, 30, 0.4, 0.5]):
        run.step(7 * week, readings("settlement", (0, value_mm, 0)))
    assert run.alarm_day is None
    assert [result.data for result in run.results[2:5]] == ["good", "degraded", "good"]


def test_one_bad_daily_survey_makes_no_rate():
    run = Run(house("settlement"))
    for day, value_mm in enumerate([0, 0, 0, 1.8, 0, 0, 0]):
        run.step(day, readings("settlement", (0, value_mm, 0)))
    assert run.alarm_day is None


def test_measured_plates_under_fill_are_movement_and_not_spikes(data_dir):
    with (data_dir / "series" / "dutch_settlement_plates.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["series"] == "E790M"]
    run = Run(structure(point("E790M", "settlement"), works=True))
    for row in rows:
        time_ms = datetime.fromisoformat(row["time"]).replace(tzinfo=ZONE).timestamp() * 1000
        run.step((time_ms - START_MS) / DAY_MS, {"E790M": {"settlement_mm": float(row["value"])}})
    assert (run.results[2].grade, verdict(run.last), run.causes) == (3, (4, "red"), set())
    assert value(run.last, "E790M") >= float(rows[-2]["value"])
    assert len(run.assessor.daily_series()[0].value) > 0.8 * len(rows)


@pytest.mark.parametrize("apart_s", [1, 400])
def test_points_that_arrive_in_separate_sweeps_show_no_false_shape(apart_s):
    run = Run(house())
    for index in range(60):
        drop_mm, liquid = 45 * (index >= 50), 25 * (index >= 20)
        for turn, (name, each) in enumerate(readings(wall=(drop_mm,) * 3, liquid=liquid).items()):
            run.step(index / 48 + turn * apart_s * SECOND, {name: each})
    assert run.alarm_day > 50 / 48
    assert verdict(run.last) == (2, "red")
    assert max(f.value for r in run.results for f in r.findings if f.criterion == "hogging") < 0.01
    assert run.causes <= {"refill"}


def test_a_reference_that_is_read_less_often_than_the_gauges():
    def scan(day):
        points = readings(wall=(30 * (day >= 1),) * 3, liquid=-0.5 * day)
        return points if round(day * 144) % 6 == 0 else without(points, "R")

    run = Run(house())
    assert verdict(run.play(0, 1.3, scan, per_day=144)) == (2, "red")
    assert run.causes == set()


def test_gauges_with_no_reference_are_measured_from_the_one_that_sank_least():
    run = Run(structure(*(point(name) for name in ("P1", "P2", "P3"))))
    run.play(0, 2, lambda day: readings(liquid=25 * (day > 1)), noise_mm=0.2)
    assert run.alarm_day is None
    result = run.play(2, 2.1, readings(wall=(0, 60, 60), liquid=25), noise_mm=0.2)
    assert (result.moved, result.data) == (("P2", "P3"), "good")
    assert value(result, "P3") == approx(60, abs=1.5)
    assert result.not_evaluated["uniform_settlement"] == "no-reference"


@pytest.mark.parametrize("channels", [("tilt_x_deg", "tilt_y_deg"), ("tilt_y_deg",)])
def test_a_lone_tilt_sensor_that_keeps_leaning(channels):
    def scan(day):
        angles = readings(tilt=(0, 0.15 * max(day - 2, 0)))["T"]
        return {"T": {channel: angles[channel] for channel in channels}}

    result = Run(structure(point("T", "tilt"))).play(0, 6, scan, noise_mm=0.1)
    assert (verdict(result), result.governing.criterion) == ((2, "red"), "tilt_rate")
    assert result.not_evaluated["settlement"] == "no-settlement-points"
    assert result.not_evaluated["total_tilt"] == "no-initial-tilt"


def test_tilt_axes_that_arrive_apart_are_paired():
    run = Run(structure(point("T", "tilt")))
    for index in range(20):
        angles = readings(tilt=(3 * (index >= 10), 4 * (index >= 10)))["T"]
        for turn, (channel, angle) in enumerate(angles.items()):
            run.step(index / 48 + turn * SECOND, {"T": {channel: angle}})
    assert finding(run.last, "tilt_change").value == approx(5, abs=0.01)


def test_a_value_hovering_at_a_limit_does_not_flicker():
    run = Run(house("settlement", stated=True))
    for week, value_mm in enumerate([9.5, 9.5, 10.1, 9.8, 10.2, 9.3, 8.8]):
        run.step(7 * week, readings("settlement", (value_mm,) * 3))
    assert [result.grade for result in run.results] == [1, 1, 2, 2, 2, 2, 1]
