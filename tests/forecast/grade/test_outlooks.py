import subprocess
import sys
from datetime import UTC

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from settlewatch.assess.assessor import Assessor
from settlewatch.config.limits import Conventions, Levels, Limits
from settlewatch.criteria import CRITERIA, RATE_CRITERIA
from settlewatch.domain.journal import Entry
from settlewatch.domain.record import sweeps_of
from settlewatch.domain.times import DAY_MS
from settlewatch.engine.daily_building import daily_building
from settlewatch.engine.grade_ahead import grade_outlooks
from settlewatch.forecast.grade import weights
from settlewatch.forecast.grade.movement import movement_of
from settlewatch.forecast.paths import rate_places, size_places
from settlewatch.simulation.population import draw_member
from tests.assess.rig import Run, house, readings
from tests.forecast.grade.buildings import START_MS, ahead, assessed, sweeps, wall


def utilisations_today(assessor):
    """Of the limits of grades 2 to 4, by period: now, day, run, slow, months."""
    building, today = daily_building(assessor), np.array([[0]])
    rows, values = range(len(building.series)), building.daily[:, None]
    found = {period: np.zeros(3) for period in ("now", "day", "run", "slow", "months")}
    for places in (
        *size_places(building, values[..., -1:]),
        *rate_places(building, RATE_CRITERIA, rows, values, today, today),
    ):
        worst = found[CRITERIA[places.criterion].period]
        own = [places.utilisation(building, (grade, 0), today).max() for grade in (2, 3, 4)]
        np.maximum(worst, own, out=worst)
    return np.array(list(found.values()))


def hasty_weights(logit):
    arrays = weights.shipped() | {"head.2.bias": np.full(2, logit, np.float32)}
    return weights.encode(arrays)


def test_a_quiet_building_is_expected_to_stay_at_grade_1():
    week, month = ahead(assessed(wall(), 60, lambda day: 0.0))
    assert (week.days, week.indirect, month.days, month.indirect) == (7, 1, 30, 1)
    assert week.probabilities[0] > 0.9
    assert len(week.attention) == 28
    assert sum(week.attention) == pytest.approx(1, abs=0.01)


def test_both_methods_see_a_limit_that_is_three_days_off():
    assessor = assessed(wall(), 22, lambda day: 0.4 * day)  # 8.8 mm of 10
    before = assessor.save()
    week, _ = ahead(assessor)
    assert assessor.latest().grade == 1
    assert week.indirect == 2
    assert week.probabilities[1] > 0.7
    assert assessor.save() == before


def test_a_limit_three_weeks_off_shows_at_30_days_only():
    week, month = ahead(assessed(wall(), 20, lambda day: 0.25 * day))  # 5, then 6.75 and 12.5 mm
    assert (week.indirect, month.indirect) == (1, 2)
    assert week.probabilities[0] > 0.5
    assert month.probabilities[0] < 0.5


def test_the_direct_method_sees_a_rate_that_is_growing_toward_its_limit():
    # 1.8 mm a day now, and 0.1 more each day: past 2 mm a day, grade 3, on the third.
    growing = assessed(wall(), 38, lambda day: 0.05 * max(day - 20, 0) ** 2)
    steady = assessed(wall(), 38, lambda day: 1.8 * max(day - 29, 0))
    assert growing.latest().grade == steady.latest().grade == 2
    assert sum(ahead(growing)[0].probabilities[2:]) > 0.5 > sum(ahead(steady)[0].probabilities[2:])


def test_the_shared_movement_is_cleaner_than_any_one_gauge():
    shape = np.array([1, 0.9, 0.8, 0.8, 0.7, 0.5])
    assessor = assessed(wall(6), 60, lambda day: 0.3 * shape * day, noise_mm=0.15)
    building = daily_building(assessor)
    movement = movement_of(building)
    assert movement.shape == pytest.approx(shape, abs=0.15)
    assert np.diff(movement.course_mm).mean() == pytest.approx(0.3, abs=0.03)
    assert np.diff(movement.course_mm).std() < 0.7 * np.diff(building.daily[0, -40:]).std()


def test_a_buildings_own_limits_are_followed():
    generous = Limits(settlement=Levels(grade2=40.0))
    week, _ = ahead(assessed(wall(limits=generous), 22, lambda day: 0.4 * day))
    assert week.indirect == 1
    assert week.probabilities[0] > 0.7


def test_utilisations_of_a_sagging_wall_match_the_hand_calculation():
    # 0, 12, 4 mm at 8 m after 40 days: slope 1.5 of 2 mm/m, distortion 1.25 mm/m, 0.3 mm a day.
    assessor = assessed(
        wall(spacing_m=8.0), 40, lambda day: np.array([0, 12, 4]) * day / 40, noise_mm=0
    )
    size, day, run, slow, months = utilisations_today(assessor)
    assert size == pytest.approx([12 / 10, 1.25 / (1000 / 300), 1.25 / (1000 / 150)], rel=0.01)
    assert day == pytest.approx([0.3 / 1, 0.3 / 2, 0], rel=0.01)
    assert run[2] == pytest.approx(0.3 / 2, rel=0.01)
    assert not slow.any() and not months.any()


@pytest.mark.parametrize(("works", "expected"), [(False, [1.5, 1.5, 0.75]), (True, [1.5, 0, 0])])
def test_works_cap_the_monthly_rate_at_grade_2(works, expected):
    assessor = assessed(wall(works=works), 70, lambda day: 0.1 * day, noise_mm=0)
    assert utilisations_today(assessor)[4] == pytest.approx(expected, rel=0.01)


def test_nothing_below_a_latched_grade_is_expected_even_by_a_model_that_never_warns():
    assessor = assessed(wall(works=False), 40, lambda day: 60.0 * (10 <= day < 20))
    assert assessor.latest().grade == 3
    for each in ahead(assessor, hasty_weights(-99)):
        assert each.indirect >= 3
        assert each.probabilities == (0, 0, 1, 0)


@pytest.mark.parametrize("hour", [3, 13, 21])
@pytest.mark.parametrize(("works", "grade"), [(True, 3), (False, 2)])
def test_a_drop_is_expected_to_give_the_grade_that_its_daily_rate_then_does(hour, works, grade):
    run, drop_day = Run(house(works=works)), 12 + hour / 24
    run.play(0, drop_day, readings(), noise_mm=0.1)
    assert run.play(drop_day, drop_day + 0.1, readings(wall=(15, 15, 15)), noise_mm=0.1).grade == 2
    week, _ = ahead(run.assessor)
    assert run.play(drop_day + 0.1, 19.5, readings(wall=(15, 15, 15)), noise_mm=0.1).grade == grade
    assert week.indirect == 1 + np.argmax(week.probabilities) == grade


def test_an_appraisal_is_a_floor():
    assessor, time_ms = assessed(wall(), 20, lambda day: 0.0), START_MS + 20 * DAY_MS + 1
    entry = {"id": "1", "structure": "house", "action": "appraisal", "author": "engineer"}
    assessor.apply(Entry(time_ms=time_ms, recorded_ms=time_ms, values={"grade": 2}, **entry))
    assert [each.probabilities[0] for each in ahead(assessor)] == [0, 0]


def test_the_sites_own_weights_are_used():
    week, _ = ahead(assessed(wall(), 20, lambda day: 0.0), hasty_weights(99))
    assert week.probabilities == (0, 0, 0, 1)


def test_a_short_record_gets_no_probabilities_and_an_empty_one_nothing():
    assert ahead(Assessor(wall(), UTC)) == ()
    week, _ = ahead(assessed(wall(), 4, lambda day: 0.0))
    assert (week.indirect, week.probabilities, week.attention) == (1, None, ())


@pytest.mark.parametrize("every_days", [30, 200])
def test_rare_surveys_get_the_indirect_grade_only(every_days):
    assessor = Assessor(wall(), UTC)
    for sweep in list(sweeps(wall(), 5 * every_days, lambda day: 0.002 * day))[::every_days]:
        assessor.step(sweep)
    assert [(each.indirect, each.probabilities) for each in ahead(assessor)] == [(1, None)] * 2


@pytest.mark.parametrize("days", [(7, 7), (180, 365)])
def test_any_periods_may_be_set(days):
    conventions = Conventions(month_days=days[0], slow_days=days[1], run_days=14)
    week, _ = ahead(assessed(wall(1, walls=(), conventions=conventions), 30, lambda day: 0.0))
    assert week.probabilities[0] > 0.9


@settings(max_examples=12)
@given(st.integers(4_000_000, 5_000_000), st.integers(25, 70))
def test_any_building_gets_probabilities_that_add_up(seed, days):
    member = draw_member(seed)
    structure, times_ms = member.world.structure, member.times_ms
    record = member.world.record(times_ms[times_ms < times_ms[0] + days * DAY_MS])
    assessor = Assessor(structure, UTC)
    for sweep in sweeps_of(structure.id, record):
        assessor.step(sweep)
    now, found = assessor.latest(), grade_outlooks(assessor, (), None)
    assert len(found) == (0 if now.data == "unknown" else 2)
    assert msgspec.json.encode(found)
    for each in found:
        assert min(each.probabilities) >= 0
        assert sum(each.probabilities) == pytest.approx(1, abs=1e-3)
        assert now.grade < 3 or not any(each.probabilities[: now.grade - 1])


def test_looking_ahead_imports_no_torch():
    code = (
        "import sys; from tests.forecast.grade.buildings import *; "
        "assert ahead(assessed(wall(), 20, lambda day: 0.0))[0].probabilities; "
        "assert 'torch' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code], timeout=280).returncode == 0
