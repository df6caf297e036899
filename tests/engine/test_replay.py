"""`settlewatch replay`."""

from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from settlewatch.config.site import Site, SiteTable
from settlewatch.domain.times import HOUR_MS
from settlewatch.engine.replay import replay
from settlewatch.simulation.building import paper_structure
from settlewatch.simulation.scenarios import SCENARIOS, Fault, Movement, Scenario
from tests.support.commands import settlewatch, settlewatch_json
from tests.workers.bench import building_toml, simulated, write_csv, write_site

SITE = Site(site=SiteTable(id="test", timezone="Asia/Shanghai"), structures=(paper_structure(),))
STORIES = [
    Scenario("", (Movement("ramp", 3, 0.5),), (Fault("dead", 9, "A2", end_day=11),)),
    Scenario("", (Movement("step", 12, 30),), (Fault("spikes", 0, "A4", 30),)),
    Scenario("", (Movement("acceleration", 2, 40),), (Fault("leak", 6, "A6", 20, end_day=9),)),
]


@cache
def whole(number):
    sweeps = simulated(STORIES[number], 28, step_ms=3 * HOUR_MS)
    return sweeps, replay(SITE, SITE.structures[0], sweeps).events


@settings(max_examples=15)
@given(st.sampled_from(range(len(STORIES))), st.integers(1, 223))
def test_cutting_off_the_end_changes_no_earlier_alarm(number, kept):
    sweeps, events = whole(number)
    assert events
    cut = replay(SITE, SITE.structures[0], sweeps[:kept]).events
    assert cut == [event for event in events if event.time_ms <= sweeps[kept - 1].time_ms]


@pytest.fixture
def ramp(tmp_path):
    """0.5 mm a day from 11 January: 10 mm on the 31st, 14 mm (amber) on 8 February."""
    sweeps = simulated(Scenario("", (Movement("ramp", 10, 0.5),)), 44, step_ms=2 * HOUR_MS)
    return write_site(tmp_path), write_csv(tmp_path / "ramp.csv", sweeps)


def structural(document):
    return [(a["event"], a["time"][:10]) for a in document["alarms"] if a["kind"] == "structural"]


def test_a_replay_warns_then_alarms_and_stores_nothing(ramp, tmp_path):
    document = settlewatch_json("replay", *ramp)
    house = document["structures"][0]
    assert (house["id"], house["grade"], house["trigger"]) == ("house", 2, "amber")
    (raised, worsened) = structural(document)
    assert raised[0] == "raised" and "2026-01-29" <= raised[1] <= "2026-02-02"
    assert worsened[0] == "worsened" and "2026-02-06" <= worsened[1] <= "2026-02-10"
    assert document["alarms"][0]["kind"] == "forecast"
    assert all(alarm["time"].endswith("+08:00") for alarm in document["alarms"])
    assert not (tmp_path / "data").exists()

    plain = settlewatch_json("replay", *ramp, "--no-forecast")
    assert plain["alarms"] == [a for a in document["alarms"] if a["kind"] != "forecast"]


def test_the_store_replays_as_its_files_do_over_any_dates(ramp):
    path, record = ramp
    dates = ("--from", "2026-02-04", "--to", "2026-02-11", "--no-forecast")
    assert "no readings" in settlewatch("replay", path, status=2).stderr
    settlewatch("import", path, record)
    document = settlewatch_json("replay", path, *dates)
    assert document == settlewatch_json("replay", path, record, *dates)
    assert [event for event, _ in structural(document)] == ["worsened"]
    assert document["structures"][0]["reading"].startswith("2026-02-11T22")


def test_other_limits_move_add_and_remove_alarms(ramp, tmp_path):
    def changes(old, new):
        other = write_site(tmp_path, buildings=building_toml().replace(old, new), name="other.toml")
        document = settlewatch_json("replay", *ramp, "--no-forecast", "--compare", other)
        return [(d["change"], (d["alarm"] or d["other"])["event"]) for d in document["differences"]]

    assert changes("storeys = 3", "storeys = 4") == []
    assert changes("[1.0, 0.0]", "[5.0, 0.0]") == [("moved", "raised")]
    assert ("removed", "worsened") in (leaning := changes("[1.0, 0.0]", "[11.0, 0.0]"))
    assert ("added", "worsened") in leaning


def test_the_timeline_is_a_table_and_a_picture(ramp, tmp_path):
    text = settlewatch("replay", *ramp, "--no-forecast", "--plot", tmp_path / "t.svg").stdout
    assert all(word in text for word in ("528 sweeps", "amber", "raised", "screening"))
    assert "structural alarm" in (tmp_path / "t.svg").read_text()


def test_a_quiet_building_has_no_alarm_of_any_kind():
    assert replay(SITE, SITE.structures[0], simulated(SCENARIOS["quiet"], 60)).events == []


def test_measured_plates_give_a_grade_a_handful_of_alarms_and_a_forecast(tmp_path, data_dir):
    points = "".join(
        f'[[structure.point]]\nid = "{name}"\nkind = "settlement"\n' for name in ("E790M", "E990M")
    )
    path = write_site(tmp_path, buildings=f'[[structure]]\nid = "fill"\n{points}')
    document = settlewatch_json("replay", path, data_dir / "series/dutch_settlement_plates.csv")
    (fill,) = document["structures"]
    assert fill["grade"] >= 3  # they settle 1.7 and 2.0 m
    assert 1 <= len(document["alarms"]) <= 8
    assert {forecast["point"] for forecast in fill["forecasts"]} == {"E790M", "E990M"}
