"""Forecasts under limits that the site file changes on a date. The days are worked out by hand."""

from datetime import UTC

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from settlewatch.alerts.machine import AlarmMachine
from settlewatch.config.limits import Levels, Limits, Stage
from settlewatch.domain.times import DAY_MS, to_datetime
from settlewatch.engine.timeline import outlooks_of, still_ahead
from settlewatch.i18n.events import event_message
from tests.forecast.grade.buildings import START_MS, ahead, assessed, sweeps, wall


def stage(day, points=(), **levels):
    limits = Limits(**{criterion: Levels(grade2=value) for criterion, value in levels.items()})
    return Stage(start=to_datetime(START_MS + day * DAY_MS, UTC), points=points, limits=limits)


def point(*stages):
    return wall(1, walls=(), stages=stages)


def to_grade_2(assessor, criterion="settlement"):
    outlooks = still_ahead(outlooks_of(assessor), assessor.latest())
    times = (time for outlook in outlooks for time in outlook.to_limits)
    found = [time for time in times if (time.limit.criterion, time.limit.grade) == (criterion, 2)]
    return min(found, key=lambda time: np.inf if time.days is None else time.days, default=None)


def alarm_events(assessor):
    machine, now = AlarmMachine("house", None), assessor.latest()
    machine.assessed(now)
    return machine.forecast(now.time_ms, outlooks_of(assessor))


def test_a_limit_that_is_raised_in_time_is_not_expected():
    # 0.25 mm a day would reach 10 mm on day 40, and reaches 18 mm on day 72.
    assert to_grade_2(assessed(point(), 24, lambda day: 0.25 * day)).confident
    assessor = assessed(point(stage(30, settlement=18)), 24, lambda day: 0.25 * day)
    time = to_grade_2(assessor)
    assert (time.limit.value, time.limit.from_ms) == (18, START_MS + 30 * DAY_MS)
    assert time.earliest_days <= 48 < time.days + 3 and not time.confident


def test_a_limit_that_is_raised_too_late_is_still_expected():
    time = to_grade_2(assessed(point(stage(50, settlement=18)), 24, lambda day: 0.25 * day))
    assert (time.limit.value, time.limit.until_ms) == (10, START_MS + 50 * DAY_MS)
    assert time.days == pytest.approx(16, abs=1.5) and time.confident


@pytest.mark.parametrize("sign", [1, -1])
def test_a_point_at_rest_is_warned_of_a_limit_that_will_fall_below_it(sign):
    def at_rest(*stages):
        return assessed(point(*stages), 50, lambda day: sign * 8 * min(day / 20, 1))

    assert alarm_events(at_rest()) == alarm_events(at_rest(stage(90, settlement=5))) == []
    assessor = at_rest(stage(55, settlement=5))
    (event,) = alarm_events(assessor)
    assert f"limit of {sign * 5} mm (grade 2 in a later stage) in about 5 days" in event_message(
        event, "en"
    )
    assert "后续阶段" in event_message(event, "zh")
    assert to_grade_2(assessor).days == pytest.approx(5)
    week = ahead(assessor)[0]
    assert week.indirect == 2 and week.probabilities[1] > 0.5


def test_a_level_that_is_reached_is_no_news_under_a_lower_limit():
    assessor = assessed(point(stage(55, settlement=5)), 50, lambda day: 12 * min(day / 20, 1))
    assert assessor.latest().grade == 2 and to_grade_2(assessor) is None


def test_a_stage_for_another_point_or_criterion_changes_nothing():
    def times(*stages):
        assessor = assessed(wall(2, stages=stages), 24, lambda day: 0.25 * day)
        return outlooks_of(assessor)[0].to_limits

    assert times(stage(30, ("P1",), settlement=18), stage(33, daily_rate=3)) == times()


@pytest.mark.parametrize(("limit", "days"), [(1.2, 6), (0.5, 3), (3.0, 42)])
def test_a_slope_meets_the_limit_of_its_day(limit, days):
    # 0.2 mm a day over 4 m is 0.05 mm/m a day, and 0.9 mm/m today.
    structure = wall(2, 4.0, stages=(stage(21, slope=limit),))
    time = to_grade_2(assessed(structure, 18, lambda day: np.array([0, 0.2 * day])), "slope")
    assert (time.limit.value, time.limit.from_ms) == (limit, START_MS + 21 * DAY_MS)
    assert time.days == pytest.approx(days, abs=1.5) and time.confident == (days <= 30)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.dictionaries(st.integers(21, 60), st.sampled_from([4, 8, 11, 13]), max_size=3))
def test_the_expected_day_is_the_one_on_which_the_grade_rises(changes):
    structure = point(*(stage(day, settlement=mm) for day, mm in sorted(changes.items())))
    assessor = assessed(structure, 20, lambda day: 0.31 * day, 0)
    expected_days = to_grade_2(assessor).days
    later = map(assessor.step, sweeps(structure, 70, lambda day: 0.31 * day, 0))
    risen = (any(f.criterion == "settlement" and f.grade > 1 for f in x.findings) for x in later)
    assert expected_days == pytest.approx(list(risen).index(True) - 20, abs=1.5)
