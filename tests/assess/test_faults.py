"""What the instruments do is an instrument fault, and never hides what the building does."""

import pytest
from pytest import approx

from settlewatch.i18n.catalogue import name_of
from settlewatch.i18n.phrases import describe_fault
from tests.assess.rig import (
    WALL,
    Run,
    house,
    ms,
    noisy,
    point,
    readings,
    state_of,
    structure,
    value,
    verdict,
    without,
)

SECOND = 1 / 86_400


def settled(built=None):
    run = Run(built or house())
    run.play(1.5, 3, readings(), noise_mm=0.2)
    return run


def faults(result):
    for fault in result.faults:
        for language in "en", "zh":
            assert "?" not in describe_fault(fault, language)
            assert fault.cause not in (
                name_of("zh", "fault", fault.cause),
                describe_fault(fault, language),
            )
    return [(fault.cause, fault.subject) for fault in result.faults]


def test_nothing_is_known_before_the_first_reading():
    assessor = Run(house(initial_tilt_mm_per_m=[19, 0])).assessor
    result = assessor.at(ms(0))
    assert (result.grade, result.trigger, result.data, result.faults) == (
        None,
        "unknown",
        "unknown",
        (),
    )
    assert (assessor.next_change_ms(ms(0)), assessor.daily_series()) == (None, [])


def test_constant_readings_without_noise_are_graded_and_are_no_fault():
    run = Run(house())
    result = run.play(0, 5, readings())
    assert (verdict(result), result.data, run.causes) == ((1, "green"), "good", set())
    run.play(5, 12, lambda day: readings(wall=(min(day - 5, 2) * 0.5,) * 3))
    assert run.causes == set()


@pytest.mark.parametrize("failure", [None, "timeout"])
def test_a_dead_gauge_is_one_fault_and_its_neighbours_still_count(failure):
    dead = {"P2": {"level_mm": failure}} if failure else {}
    run = settled()
    for index in range(24):
        result = run.step(3 + index / 48, noisy(without(readings(), "P2"), run.rng) | dead)
    assert (faults(result), result.data, run.alarm_day) == ([("silent", "P2")], "degraded", None)
    assert state_of(result, "P2").trigger == "unknown"
    result = run.play(3.5, 3.6, without(readings(wall=(0, 0, 25)), "P2") | dead)
    assert verdict(result) == (2, "red")


def test_a_gauge_that_never_answers_is_silent_too():
    assert faults(Run(house()).play(0, 0.5, without(readings(), "P2"))) == [("silent", "P2")]


def test_losing_the_gauge_that_set_the_grade_does_not_lower_it():
    run = Run(house(stated=True, spacing_m=4))
    assert run.play(0, 1, readings(wall=(6, 0, 6))).governing.criterion == "hogging"
    assert run.play(1, 3, without(readings(wall=(6, 0, 6)), "P2")).grade == 2


def test_with_the_reference_dead_differences_still_raise_the_grade():
    run = settled()
    result = run.play(3, 5, lambda day: without(readings(liquid=25 * (day > 4)), "R"), noise_mm=0.2)
    assert (verdict(result), run.alarm_day) == ((1, "unknown"), None)
    assert "settlement_mm" not in state_of(result, "P3").values
    result = run.play(5, 5.1, without(readings(wall=(0, 25, 25), liquid=25), "R"), noise_mm=0.2)
    assert (verdict(result), result.data) == ((2, "red"), "degraded")


def test_the_reference_s_return_makes_no_daily_rate():
    def scan(day):
        return without(readings(wall=(0.1 * day,) * 3), *("R",) * (3 <= day < 30))

    run = Run(house())
    result = run.play(0, 34, scan, per_day=12)
    assert (run.alarm_day, result.data) == (None, "good")
    assert value(result, "P1") == approx(3.3, abs=0.1)


@pytest.mark.parametrize(
    ("per_day", "quiet_days", "silent_days"),
    [(86_400, 10 * SECOND, 30 * SECOND), (48, 2 / 24, 4 / 24), (1, 3, 5), (1 / 30, 65, 125)],
)
def test_all_points_silent_is_one_fault_after_several_intervals(per_day, quiet_days, silent_days):
    run = Run(house())
    last_ms = run.play(0, 20 / per_day, readings(), per_day).time_ms
    assessor, saved = run.assessor, run.assessor.save()
    assert assessor.at(last_ms + ms(quiet_days) - ms(0)).data == "good"
    change_ms = assessor.next_change_ms(last_ms)
    assert change_ms <= last_ms + ms(silent_days) - ms(0)
    assert assessor.at(change_ms - 1).data == "good"
    result = assessor.at(change_ms)
    assert (verdict(result), result.data) == ((1, "unknown"), "unknown")
    assert (faults(result), result.fresh_until_ms) == ([("link-silent", "")], change_ms - 1)
    assert (assessor.next_change_ms(change_ms), assessor.save()) == (None, saved)


def test_a_link_whose_points_take_turns_fails_and_returns_as_one_fault():
    run, seen = Run(house()), set()
    for index in [*range(20), *range(60, 64)]:
        for turn, (name, each) in enumerate(readings().items()):
            day = index / 48 + turn * 60 * SECOND
            now_ms = run.last.time_ms if run.results else ms(0)
            while (now_ms := run.assessor.next_change_ms(now_ms)) and now_ms < ms(day):
                seen.update(faults(run.assessor.at(now_ms)))
            seen.update(faults(run.step(day, {name: each})))
    assert (seen, run.last.faults) == ({("link-silent", "")}, ())


def test_a_monthly_survey_does_not_keep_a_dead_logger_green():
    run = Run(structure(point("T", "tilt"), point("S", "settlement")))
    run.play(0, 91, {"S": {"settlement_mm": 0.0}}, per_day=1 / 30)
    run.play(61, 62, readings())
    assert faults(run.assessor.at(ms(63))) == [("silent", "T")]
    assert run.assessor.at(ms(63)).data == "unknown"


def test_a_stated_time_of_silence():
    run = Run(structure(point("S", "settlement", silent_after="2d")))
    last_ms = run.play(0, 1, {"S": {"settlement_mm": 0.0}}).time_ms
    assert run.assessor.next_change_ms(last_ms) == last_ms + ms(2) - ms(0) + 1


@pytest.mark.parametrize("name", ["P2", "R"])
@pytest.mark.parametrize("refill_day", [3.02, 3.2, 4.5])
def test_a_frozen_gauge_is_found_and_a_refill_then_makes_no_movement(name, refill_day):
    run = settled()
    for index in range(96):
        day = 3 + index / 48
        points = noisy(readings(liquid=25 * (day >= refill_day)), run.rng)
        run.step(day, points | {name: readings()[name]})
    assert run.alarm_day is None
    assert ("frozen", "") in faults(run.last)
    assert run.last.data == ("unknown" if name == "R" else "degraded")
    assert run.play(5, 5.5, readings(liquid=25), noise_mm=0.2).data == "good"


@pytest.mark.parametrize("reading", [0.0, -9999.0, 1e38, 21474836.47, float("nan")])
@pytest.mark.parametrize("name", ["P2", "R"])
def test_a_placeholder_is_never_a_step(name, reading):
    run = settled()
    for index in range(48):
        result = run.step(
            3 + index / 48, noisy(readings(), run.rng) | {name: {"level_mm": reading}}
        )
    assert (faults(result), run.alarm_day) == ([("out-of-range", name)], None)


def test_a_gauge_that_keeps_jumping():
    run = settled()
    knocked = lambda day: readings(wall=(0, 40 * (round(day * 48) % 3 == 0), 0))  # noqa: E731
    result = run.play(3, 4, knocked, noise_mm=0.2)
    assert (faults(result), run.alarm_day) == ([("spikes", "")], None)
    assert run.play(4, 7, readings(), noise_mm=0.2).faults == ()


def sloshing(day, drop_mm=0.0):
    index = round((day - 3) * 48)
    slosh_mm = 12 * (-0.75) ** index
    return readings(wall=(slosh_mm, -slosh_mm, drop_mm + slosh_mm / 2), liquid=25)


def test_a_refill_with_sloshing_is_reported_unless_it_was_logged():
    run = settled()
    assert faults(run.play(3, 3.1, sloshing, noise_mm=0.2)) == [("refill", "main")]
    assert (run.play(3.1, 3.4, sloshing, noise_mm=0.2).data, run.alarm_day) == ("good", None)
    run = settled()
    run.log(2.99, "refill")
    run.play(3, 3.4, sloshing, noise_mm=0.2)
    assert (run.causes, run.alarm_day) == (set(), None)


def test_a_drop_during_a_refill_is_seen_within_two_hours():
    run = settled()
    run.play(3, 3.2, lambda day: sloshing(day, 25))
    assert run.alarm_day - 3 <= 1.5 / 24


def test_evaporation_cancels_until_the_liquid_runs_low():
    run = Run(house(circuit=[{"max_loss_mm": 30}]))
    result = run.play(0, 50, lambda day: readings(liquid=-0.5 * day), per_day=6, noise_mm=0.2)
    assert run.causes == set()
    result = run.play(50, 70, lambda day: readings(liquid=-0.5 * day), per_day=6, noise_mm=0.2)
    assert (faults(result), run.alarm_day) == ([("low-liquid", "main")], None)


def test_a_leak_with_its_gradient():
    run = settled()
    result = run.play(
        3, 6, lambda day: readings(wall=(0, -1.2, -2.4), liquid=20 * (3 - day)), noise_mm=0.2
    )
    assert (faults(result), result.data, run.alarm_day) == ([("leak", "main")], "degraded", None)
    assert run.play(6, 8, readings(liquid=-60), noise_mm=0.2).faults == ()
    assert run.alarm_day is None


@pytest.mark.parametrize(("fluid", "warned"), [("water", True), ("ethylene-glycol-40", False)])
def test_near_freezing_depends_on_the_fluid(fluid, warned):
    cold = {name: channels | {"temperature_c": 1.5} for name, channels in readings().items()}
    result = Run(house(circuit=[{"fluid": fluid}])).play(0, 0.2, cold)
    assert faults(result) == [("near-freezing", "main")] * warned


@pytest.mark.parametrize("sinking", [lambda day: 25, lambda day: 2.6 * (day - 3)])
def test_a_sinking_reference_is_a_fault_that_hides_nothing_and_a_survey_mends(sinking):
    run = settled()
    result = run.play(3, 13, lambda day: readings(wall=(-sinking(day),) * 3), noise_mm=0.2)
    assert (faults(result), run.alarm_day) == ([("reference-moved", "R")], None)
    sunk_mm = sinking(13)
    dropped = readings(wall=(-sunk_mm, -sunk_mm, 25 - sunk_mm))
    assert verdict(run.play(13, 13.1, dropped, noise_mm=0.2)) == (2, "red")
    run.log(13.1, "survey", "R", settlement_mm=sunk_mm)
    result = run.play(13.11, 13.5, dropped, noise_mm=0.2)
    assert (result.faults, value(result, "P3")) == ((), approx(25, abs=1))


def test_heave_is_believed_once_a_survey_shows_the_reference_to_be_still():
    run = settled()
    assert run.play(3, 4, readings(wall=(-15,) * 3), noise_mm=0.2).grade == 1
    assert verdict(run.log(4, "survey", "R", settlement_mm=0)) == (2, "amber")


def test_a_reference_on_the_building_that_sinks_is_settlement():
    points = [point(name, x_m=8 * i, y_m=0) for i, name in enumerate(WALL)]
    run = settled(structure(*points, point("R", reference=True, x_m=24, y_m=0)))
    result = run.play(3, 3.1, readings(wall=(-25,) * 3), noise_mm=0.2)
    assert (verdict(result), "R" in result.moved) == ((2, "red"), True)


def test_a_second_reference_checks_the_first_and_stands_in_for_it():
    references = point("R", reference=True), point("P1", reference=True)
    run = settled(structure(*references, point("P2"), point("P3")))
    result = run.play(3, 4, readings(wall=(5, 0, 0)), noise_mm=0.2)
    assert faults(result) == [("references-disagree", "P1")]
    run.play(4, 4.3, without(readings(wall=(5, 0, 0)), "R"), noise_mm=0.2)
    result = run.play(4.3, 4.4, without(readings(wall=(5, 30, 30)), "R"), noise_mm=0.2)
    assert verdict(result) == (2, "red")


def test_a_check_survey_that_disagrees_with_a_gauge():
    run = settled()
    assert faults(run.log(3, "survey", "P2", settlement_mm=6)) == [("survey-disagrees", "P2")]
    assert run.log(3.01, "survey", "P2", settlement_mm=0.5).faults == ()


@pytest.mark.parametrize("rigid", [True, False])
def test_tilt_is_checked_against_the_settlement_plane_and_never_suppressed(rigid):
    plan = [point(n, x_m=x, y_m=y) for n, x, y in zip(WALL, (0, 0, 8), (0, 8, 0), strict=True)]
    run = settled(structure(*plan, point("R", reference=True), point("T", "tilt")))
    result = run.play(3, 3.9, readings(wall=(0, 0, 20 * rigid), tilt=(2.5, 0)), noise_mm=0.2)
    assert verdict(result) == (2, "red")
    assert faults(result) == ([] if rigid else [("tilt-disagrees", "T")])


def test_a_lone_reading_grows_stale():
    run = Run(house())
    assert run.step(0, readings()).data == "good"
    assert verdict(run.assessor.at(run.assessor.next_change_ms(ms(0)))) == (1, "unknown")
    assert run.assessor.at(ms(1)).data == "unknown"


def test_a_thermometer_s_spike_or_return_makes_no_movement():
    def scan(day):
        air_c = 30 - day
        shown = {"temperature_c": 75.0 if 2 <= day < 2.03 else air_c} if not 4 <= day < 24 else {}
        return {"S": {"settlement_mm": 0.2 * air_c, **shown}}

    run = Run(structure(point("S", "settlement", thermal={"per_c": 0.2}), works=True))
    run.play(0, 20, scan)
    assert "temperature_c" not in run.last.points[0].values
    result = run.play(20, 28, scan)
    assert (run.alarm_day, value(result, "S")) == (None, approx(0, abs=0.01))


def test_a_second_tilt_axis_that_comes_to_life_is_no_step():
    run = Run(structure(point("T", "tilt")))
    run.play(0, 2, {"T": {"tilt_x_deg": 0.3}})
    run.play(2, 3, readings())
    assert run.alarm_day is None


def test_a_gauge_that_dies_in_a_jump_says_so():
    run = settled()
    run.step(3, readings(wall=(0, 0, 60)))
    (fault,) = run.assessor.at(ms(4)).faults
    assert "look at the building" in describe_fault(fault, "en")
