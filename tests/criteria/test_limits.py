"""Criteria as data, the journal, and what is said about a result."""

from datetime import date, datetime

import pytest
from pytest import approx

from settlewatch.criteria import CRITERIA, RATE_CRITERIA
from settlewatch.criteria.limits import Rules
from settlewatch.domain.errors import InputError
from settlewatch.i18n import phrases
from tests.assess.rig import (
    Run,
    finding,
    house,
    house_tables,
    ms,
    point,
    readings,
    structure,
    verdict,
)


def held(built, **state):
    run = Run(built)
    run.play(0, 0.1, readings(**state))
    return run


def test_each_criterion_is_either_judged_or_listed_with_its_reason():
    result = held(house(height_m=40.0)).last
    judged = {each.criterion for each in result.findings}
    assert judged >= {"total_tilt", "tilt_change", "settlement", "slope", "sagging", "hogging"}
    limited = {name for name in CRITERIA if Rules(house(height_m=40.0), ()).at(name)}
    assert judged | set(result.not_evaluated) == limited
    assert judged.isdisjoint([*result.not_evaluated, *RATE_CRITERIA, "cracks", "sliding"])
    assert result.not_evaluated["daily_rate"] == "short-history"
    bare = held(structure(point("R", reference=True), point("P1"), point("P2"))).last
    assert bare.not_evaluated["slope"] == "no-coordinates"
    for reason in {*result.not_evaluated.values(), *bare.not_evaluated.values()}:
        assert phrases.reason_text(reason, "en") != reason


def test_a_finding_names_criterion_point_value_limit_and_source():
    governing = held(house(stated=True), wall=(3, 9, 24)).last.governing
    assert phrases.describe_finding(governing, "en") == (
        "settlement at P3: 24 mm, limit 10 mm (Rankin 1988; check against the printed standard)"
        ", red at 20 mm"
    )
    assert phrases.describe_finding(governing, "zh") == (
        "P3 累计沉降：24 mm，限值 10 mm（Rankin 1988；须与标准原文核对），红色预警值 20 mm"
    )


def test_a_value_within_rounding_of_a_limit_is_shown_as_that_limit():
    governing = held(house(stated=True), wall=(19.994, 19.994, 19.994)).last.governing
    assert governing.trigger == "red"
    assert ": 20 mm, limit 10 mm" in phrases.describe_finding(governing, "en")


def test_a_grade_that_only_the_dead_band_holds_says_so():
    run = held(house(stated=True), wall=(10.5, 10.5, 10.5))
    run.play(0.2, 1.5, readings(wall=(9.6, 9.6, 9.6)))
    text = phrases.describe_finding(run.last.governing, "en")
    assert "9.6 mm, limit 10 mm" in text and text.endswith("stands until well below it")


@pytest.mark.parametrize(
    ("keys", "state", "expected"),
    [
        ({}, {"wall": (10, 10, 10)}, (2, "green")),
        ({}, {"wall": (9.9, 9.9, 9.9)}, (1, "green")),
        ({}, {"wall": (14, 14, 14)}, (2, "amber")),
        ({}, {"wall": (50, 50, 50)}, (3, "red")),
        ({}, {"wall": (0, -20, 0)}, (2, "red")),
        ({}, {"tilt": (0, 2)}, (2, "red")),
        ({}, {"tilt": (0, 5)}, (3, "red")),
        ({"spacing_m": 2}, {"wall": (0, 4.5, 9)}, (2, "red")),
        ({"spacing_m": 2, "compressibility": "high"}, {"wall": (0, 4.5, 9)}, (1, "amber")),
        ({"spacing_m": 2, "criteria": "strict"}, {"wall": (0, 4.5, 9)}, (3, "red")),
        ({"construction": "infill"}, {"wall": (0, 6, 6)}, (2, "red")),
        ({"spacing_m": 2}, {"wall": (7, 0, 7)}, (3, "red")),
        ({"spacing_m": 2, "criteria": "strict"}, {"wall": (7, 0, 7)}, (4, "red")),
        ({"initial_tilt_mm_per_m": [3, 4]}, {}, (2, "green")),
        ({"initial_tilt_mm_per_m": [25, 0]}, {}, (4, "green")),
        ({"initial_tilt_mm_per_m": [4, 0], "height_m": 80.0}, {}, (3, "green")),
        ({"limits": {"settlement": {"red": 12, "amber": 7}}}, {"wall": (8, 8, 8)}, (1, "amber")),
        ({"limits": {"settlement": {"red": 10}}}, {"wall": (7, 7, 7)}, (1, "amber")),
        ({"limits": {"settlement": {"grade2": "off"}}}, {"wall": (12, 12, 12)}, (1, "green")),
        ({"conventions": {"amber_share": 0.4}}, {"wall": (8, 8, 8)}, (1, "amber")),
    ],
)
def test_limits_by_building(keys, state, expected):
    assert verdict(held(house(stated=True, **keys), **state).last) == expected


def test_a_point_s_own_limit_names_its_source():
    tables = house_tables(stated=True)
    tables["point"][2]["limits"] = {"settlement": {"grade2": 5, "source": "party wall award"}}
    result = held(structure(**tables), wall=(7, 6, 7)).last
    governing = result.governing
    assert (governing.points, governing.limit, governing.source) == (("P2",), 5, "party wall award")
    assert not governing.recalled
    assert [each.grade for each in result.points] == [1, 1, 2, 1, 1]


def test_limits_take_effect_on_their_dates():
    stages = [
        {"from": datetime(2027, 1, 3, 12), "points": ["P1"], "limits": {"settlement": {"red": 6}}},
        {"from": date(2027, 1, 2), "limits": {"settlement": {"red": 10}}},
    ]
    run = Run(house(stated=True, stage=stages))
    run.play(0, 3, readings(wall=(8, 8, 8)))
    triggers = [run.results[index].trigger for index in (47, 48, 119, 120)]
    assert triggers == ["green", "amber", "amber", "red"]
    assert run.last.moved == ("P1", "P2", "P3")


def test_works_come_and_go_by_stage_or_journal():
    creeping = lambda day: readings(wall=(0.15 * day,) * 3)  # noqa: E731
    run = Run(house(works=False, stage=[{"from": date(2027, 1, 10), "works": True}]))
    assert verdict(run.play(0, 65, creeping, per_day=1)) == (2, "green")
    run.log(64.5, "works-ended")
    assert run.play(65, 120, creeping, per_day=1).grade == 2
    assert run.play(120, 127, creeping, per_day=1).grade == 4


def test_the_hundred_day_rate_waits_for_a_hundred_days():
    run = Run(house(works=False))
    creeping = lambda day: readings(wall=(0.05 * day,) * 3)  # noqa: E731
    assert run.play(0, 100, creeping, per_day=1).not_evaluated["slow_rate"] == "short-history"
    governing = run.step(100, creeping(100)).governing
    assert (governing.criterion, governing.value) == ("slow_rate", approx(0.05))


def test_a_high_rise_whose_tilt_keeps_growing():
    run = Run(house(height_m=40.0, initial_tilt_mm_per_m=[0, 0]))
    result = run.play(0, 61, lambda day: readings(tilt=(0.016 * day, 0.012 * day)), per_day=1)
    assert (result.grade, result.governing.criterion) == (4, "tilt_growth")


def test_grades_3_and_4_stand_until_signed_off():
    run = Run(house())
    run.play(0, 8, lambda day: readings(wall=(0, 0, 3 * (day >= 3))))
    assert (verdict(run.last), run.last.governing.latched) == ((3, "red"), True)
    assert "signed off" in phrases.describe_finding(run.last.governing, "en")
    assert verdict(run.log(8, "sign-off")) == (1, "green")


def test_a_sign_off_does_not_lower_what_is_still_measured():
    assert held(house(stated=True), wall=(60, 60, 60)).log(0.1, "sign-off").grade == 3


@pytest.mark.parametrize(
    ("lean", "crack", "grade"),
    [
        (1, {"width_mm": 3}, 1),
        (1, {"width_mm": 0.1, "new": 1}, 1),
        (1, {"width_mm": 0.2, "new": 1}, 2),
        (1, {"width_mm": 0.1, "growing": 1}, 2),
        (1, {"width_mm": 6, "new": 1}, 2),
        (1, {"width_mm": 6, "growing": 1}, 3),
        (1, {"width_mm": 12}, 1),
        (11, {"width_mm": 6}, 3),
        (11, {"width_mm": 6, "parallel": 1}, 4),
        (11, {"width_mm": 12}, 4),
    ],
)
def test_inspected_cracks(lean, crack, grade):
    assert held(house(initial_tilt_mm_per_m=[lean, 0])).log(0.1, "cracks", **crack).grade == grade


@pytest.mark.parametrize(("start_mm", "per_day", "grade"), [(8, 0, 1), (1, 0.02, 2), (5, 0.02, 3)])
def test_a_crack_gauge(start_mm, per_day, grade):
    run = Run(structure(point("C", "crack")))
    result = run.play(0, 20, lambda day: {"C": {"width_mm": start_mm + per_day * day}}, per_day=6)
    assert result.grade == grade
    assert result.points[0].values["width_mm"] == approx(start_mm + 20 * per_day, abs=0.01)


def test_surveyed_sliding():
    run = held(house())
    grades = [run.log(i + 1, "survey", sliding_mm=mm).grade for i, mm in enumerate([9, 9, 9])]
    assert grades == [1, 1, 1]
    assert held(house()).log(0.1, "survey", sliding_mm=11).grade == 3
    assert run.log(5, "survey", sliding_mm=11).grade == 4


def test_an_appraisal_sets_a_floor_until_the_next():
    run = held(house())
    assert run.log(0.1, "appraisal", grade=3).governing.criterion == "appraisal"
    assert run.log(0.11, "sign-off").grade == 3
    assert run.log(0.12, "appraisal", grade=1).grade == 1


def test_a_logged_survey_is_a_reading_of_a_settlement_point():
    run = Run(structure(point("S", "settlement", baseline={"settlement_mm": 0})))
    run.log(0, "survey", "S", settlement_mm=24)
    assert verdict(run.log(1, "survey", "S", settlement_mm=24)) == (2, "red")


def test_daily_series_hold_daily_values_and_the_limits_ahead():
    run = Run(house(stated=True, initial_tilt_mm_per_m=[3, 0]))
    run.play(0, 4, readings(wall=(12, 12, 12), tilt=(0, 1)))
    all_series = {(series.point, series.quantity): series for series in run.assessor.daily_series()}
    series = all_series["P1", "settlement_mm"]
    assert series.value == approx([12] * 4)
    assert [(x.value, x.grade, x.trigger) for x in series.limits] == [
        (14, None, "amber"),
        (20, None, "red"),
        (50, 3, None),
    ]
    total = [x for x in all_series["T", "tilt_mm_per_m"].limits if x.criterion == "total_tilt"]
    assert total[0].value == approx(7**0.5, abs=0.001)  # 3² + 7 = 4²
    assert [x.value for x in run.assessor.limits()["P1", "rate_mm_per_day"]] == [1, 1.4, 2, 2]


def test_the_grade_of_a_forecast_changes_nothing():
    run = Run(house())
    run.play(0, 5, readings())
    saved, days = run.assessor.save(), [ms(5.5 + day) for day in range(30)]
    *_, slow = run.assessor.verdicts_if(
        days, {("P2", "settlement_mm"): [0.95 * d for d in range(30)]}
    )
    assert (slow.rank[0], slow.findings[0].criterion) == (3, "sagging")
    *_, fast = run.assessor.verdicts_if(days[:4], {("P2", "settlement_mm"): [0, 2.3, 4.7, 7.3]})
    assert finding(fast, "sustained_rate").grade == 4
    assert [each.rank for each in run.assessor.verdicts_if(days, {})] == [(1, 0)] * len(days)
    assert run.assessor.save() == saved


@pytest.mark.parametrize(
    ("points", "keys", "words"),
    [
        ([point("A"), point("B")], {"walls": [["A", "X"]]}, "walls names the point 'X'"),
        ([point("A"), point("T", "tilt")], {"walls": [["A", "T"]]}, "'T' is a tilt point"),
        ([point(n, x_m=0, y_m=0) for n in "AB"], {"walls": [["A", "B"]]}, "same place"),
        ([point("A"), point("A")], {}, "point id 'A' is used 2 times"),
        ([point("A", x_m=1)], {}, "give both or neither"),
        ([point("A", baseline={"width_mm": 1})], {}, "use level_mm, temperature_c"),
        ([point("T", "tilt", baseline={"tilt_x_deg": 1})], {}, "only one axis"),
        ([point("T", "tilt", reference=True)], {}, "only for level points"),
        ([point("A", unit="kPa")], {}, "needs the liquid's density"),
        ([point("A")], {"circuit": [{"id": "roof"}]}, "has no gauge"),
        ([point("A"), point("R", reference=True, tied_to="A")], {}, "tied in a ring"),
        ([point("A")], {"limits": {"settlement": {"amber": 9, "red": 5}}}, "make them rise"),
        ([point("A")], {"limits": {"setlement": {"red": 5}}}, "did you mean 'settlement'"),
        ([point("A")], {"limits": {"settlement": {"red": -5}}}, "red"),
        ([point("A")], {"limits": {"settlement": {"red": "5 mm"}}}, "give a number"),
        ([point("A")], {"stage": [{"from": "soon", "works": True}]}, "not a date"),
        ([point("A")], {"stage": [{"from": date(2027, 1, 1)}]}, "changes nothing"),
        ([point("A")], {"construction": "straw"}, "use one of"),
    ],
)
def test_mistakes_in_the_site_file_are_explained(points, keys, words):
    with pytest.raises(InputError, match=words):
        structure(*points, **keys)


def test_a_points_stricter_limit_counts_where_its_segment_is_not_the_walls_worst():
    # The segments bend by 6/4, 4/4 and 2/4 mm/m, and only the last has the stricter limit.
    wall = [point(f"P{i}", "settlement", x_m=4.0 * i, y_m=0.0) for i in range(4)]
    wall[3]["limits"] = {"sagging": {"grade2": 0.4}}
    run = Run(structure(*wall, walls=[[each["id"] for each in wall]]))
    for day, settlements_mm in (0, [0, 0, 0, 0]), (7, [0, 6, 2, 0]), (14, [0, 6, 2, 0]):
        run.step(day, {f"P{i}": {"settlement_mm": mm} for i, mm in enumerate(settlements_mm)})
    found = finding(run.last, "sagging")
    assert (found.grade, found.points, found.value) == (2, ("P2", "P3"), approx(0.5))


@pytest.mark.parametrize(
    ("kind", "channel", "jump"), [("crack", "width_mm", 2), ("settlement", "settlement_mm", 25)]
)
def test_a_surveyed_jump_that_awaits_its_re_read_degrades_the_data(kind, channel, jump):
    run = Run(structure(point("P", kind)))
    states = [run.step(7 * n, {"P": {channel: 3.0 + jump * (n == 4)}}).data for n in range(6)]
    assert states == ["good"] * 4 + ["degraded", "good"]


@pytest.mark.parametrize(
    ("keys", "criterion", "grades", "red"),
    [
        ({}, "total_tilt", [4, 10, 20], None),
        ({"storeys": 2}, "total_tilt", [4, 10, 30], None),
        ({"storeys": 2, "height_m": 30.0}, "total_tilt", [3, 5, 7], None),
        ({"storeys": 8}, "total_tilt", [4, 10, 20], None),
        ({"height_m": 60.0}, "total_tilt", [3, 5, 7], None),
        ({"height_m": 100.0}, "total_tilt", [2.5, 3.5, 5], None),
        ({"height_m": 101.0}, "total_tilt", [2, 3.5, 5], None),
        ({"storeys": 7}, "tilt_growth", [0.5], None),
        ({"compressibility": "high"}, "slope", [3], 3),
        ({"construction": "infill", "criteria": "strict"}, "slope", [0.7, 0.7], 0.7),
        ({"construction": "infill", "compressibility": "high"}, "slope", [1], 1),
        ({"construction": "flexible", "compressibility": "high"}, "slope", [5], 5),
        ({"limits": {"slope": {"grade2": 4}}}, "slope", [4], 2),
        ({"criteria": "strict"}, "hogging", [1, 1.667, 3.333], None),
        ({}, "sustained_rate", [2], 1.4),
        ({"limits": {"daily_rate": {"grade3": 5, "red": 3}}}, "sustained_rate", [5], 2.1),
    ],
)
def test_the_standards_give_the_limits_in_the_manuals_table(keys, criterion, grades, red):
    rule = Rules(structure(**keys), ()).at(criterion)
    assert [limit.value for _, limit in rule.grades] == approx(grades, abs=1e-3)
    assert [limit.value for rank, limit in rule.triggers if rank == 2] == [red] * bool(red)
