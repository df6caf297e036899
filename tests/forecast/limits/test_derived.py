"""Days to the limits on shape and on slow rates. The expected days are worked out by hand."""

from datetime import UTC

import numpy as np
import pytest

from settlewatch.alerts.machine import AlarmMachine
from settlewatch.assess.assessor import Assessor
from settlewatch.config.limits import Stage
from settlewatch.domain.sweeps import Sweep
from settlewatch.domain.times import DAY_MS, to_datetime
from settlewatch.engine.timeline import outlooks_of, still_ahead
from settlewatch.i18n.events import event_message
from tests.forecast.grade.buildings import START_MS, assessed, sweeps, wall


def derived(assessor):
    """By criterion and level: the point that drives it, and the time to it."""
    return {
        (time.limit.criterion, time.limit.grade or time.limit.trigger): (outlook.point, time)
        for outlook in outlooks_of(assessor)
        for time in outlook.to_limits
        if time.derived
    }


def confident(assessor):
    return {key for key, (_, time) in derived(assessor).items() if time.confident}


def first_alarms(structure, days, settlement_mm, forecast_from=0):
    """The day and the event of the first alarm of each kind."""
    assessor, machine, first = Assessor(structure, UTC), AlarmMachine("house", None), {}
    for day, sweep in enumerate(sweeps(structure, days, settlement_mm)):
        events = machine.assessed(assessor.step(sweep))
        if day >= forecast_from and not first:
            events += machine.forecast(sweep.time_ms, outlooks_of(assessor))
        for event in events:
            first.setdefault(event.kind, (day, event))
    return first


@pytest.mark.parametrize("sign", [1, -1])
def test_a_slope_is_expected_before_any_points_own_limit(sign):
    # 0.2 mm a day over 4 m: amber, at 1.4 mm/m, comes on day 28, and 10 mm only on day 50.
    assessor = assessed(wall(2, 4.0), 18, lambda day: np.array([0, sign * 0.2 * day]))
    point, time = derived(assessor)["slope", "amber"]
    assert (point, time.derived.points, time.derived.unit) == ("P1", ("P0", "P1"), "mm/m")
    assert (time.limit.value, time.confident) == (1.4, True)
    assert time.earliest_days <= time.days == pytest.approx(10, abs=1)
    assert outlooks_of(assessor)[1].to_limits[0] == time


def test_hogging_is_expected_where_the_ends_of_a_wall_sink():
    # 0.15 mm a day over 6 m reaches 1 mm/m on day 40.
    assessor = assessed(wall(3, 6.0), 25, lambda day: np.array([0.15, 0, 0.15]) * day)
    _, time = derived(assessor)["hogging", 2]
    assert time.confident and time.days == pytest.approx(15, abs=1.5)


def test_even_settlement_beside_a_dead_gauge_is_no_slope():
    structure = wall(3, 3.0)
    assessor = Assessor(structure, UTC)
    for day, sweep in enumerate(sweeps(structure, 24, lambda day: 0.3 * day)):
        alive = {name: read for name, read in sweep.points.items() if name != "P1" or day < 10}
        assessor.step(Sweep("house", sweep.time_ms, alive))
    assert not {criterion for criterion, _ in confident(assessor)} & {"slope", "hogging"}


def test_creep_after_a_long_quiet_is_warned_of_a_week_before_the_slow_rate():
    # 0.35 mm a day makes 4 mm in 100 days on its twelfth day.
    first = first_alarms(wall(1, walls=()), 135, lambda day: 0.35 * max(day - 120, 0), 110)
    (warned, event), (reached, _) = first["forecast"], first["structural"]
    assert reached == 132 and 120 < warned <= reached - 7
    assert "long-term settlement rate at P0 may reach the limit of 0.04 mm/day" in event_message(
        event, "en"
    )
    assert "长期沉降速率" in event_message(event, "zh") and "0.04 mm/天" in event_message(
        event, "zh"
    )


@pytest.mark.parametrize(("works", "grade"), [(False, 3), (True, 2)])
def test_the_monthly_rate_is_expected_once_the_record_holds_two_months(works, grade):
    assessor = assessed(wall(1, walls=(), works=works), 47, lambda day: 0.1 * day)
    found = {level: time for (c, level), (_, time) in derived(assessor).items() if "month" in c}
    assert list(found) == [grade]
    assert found[grade].confident and found[grade].days == pytest.approx(10, abs=1)


def test_the_cap_of_the_works_lifts_two_months_after_their_dated_end():
    end = Stage(start=to_datetime(START_MS + 80 * DAY_MS, UTC), works=False)
    assessor = assessed(wall(1, walls=(), stages=(end,)), 70, lambda day: 0.1 * day)
    assert derived(assessor)["monthly_rate", 3][1].days == pytest.approx(70, abs=6)


def test_settlement_that_has_stopped_still_counts_on_the_hundredth_day():
    def stopped(size_mm):
        return assessed(wall(1, walls=()), 85, lambda day: size_mm * min(day / 20, 1))

    assert derived(stopped(7.0))["slow_rate", 2][1].days == pytest.approx(15, abs=1)
    assert confident(stopped(7.0)) == {("slow_rate", 2)}
    assert confident(stopped(3.0)) == set()


@pytest.mark.parametrize("read_days", [range(50, 86), range(40)], ids=["added late", "dead"])
def test_no_slow_rate_is_expected_of_a_point_without_a_hundred_days(read_days):
    structure = wall(2, walls=())
    assessor, start = Assessor(structure, UTC), read_days[0]
    moved = sweeps(structure, 85, lambda day: np.array([0, np.clip((day - start) * 0.7, 0, 7)]))
    for day, sweep in enumerate(moved):
        read = {name: r for name, r in sweep.points.items() if name == "P0" or day in read_days}
        assessor.step(Sweep("house", sweep.time_ms, read))
    assert confident(assessor) == set()


@pytest.mark.parametrize("seed", range(3))
def test_seasons_and_weather_raise_no_forecast_alarm(seed):
    random = np.random.default_rng(seed)
    weather = np.convolve(random.normal(0, 0.15, 250), 0.8 ** np.arange(20), "valid")
    season = 1.5 * np.sin(2 * np.pi * (np.arange(231) / 365 + random.random()))
    structure = wall(2, 6.0, works=False)
    assessor = Assessor(structure, UTC)
    moved = sweeps(structure, 230, lambda day: np.array([0, (season + weather)[day]]), 0.1)
    for day, sweep in enumerate(moved):
        assessor.step(sweep)
        assert day % 5 != seed or confident(assessor) == set()


def test_a_limit_that_was_reached_since_the_forecast_is_no_longer_ahead():
    def moved(day):
        return np.array([0, 0.2 * day])

    before = outlooks_of(assessed(wall(2, 4.0), 26, moved))
    after = still_ahead(before, assessed(wall(2, 4.0), 30, moved).latest())
    amber = [
        [time.limit.trigger for time in each[1].to_limits if time.derived].count("amber")
        for each in (before, after)
    ]
    assert amber == [1, 0]
