"""Timelines of the alarm machine."""

import pickle

import msgspec
import pytest

from settlewatch.alerts.machine import AlarmMachine
from settlewatch.domain.assessment import InstrumentFault, Limit
from settlewatch.domain.errors import InputError
from settlewatch.domain.health import SystemFault
from settlewatch.domain.text import Text
from settlewatch.domain.times import DAY_MS, HOUR_MS, SECOND_MS
from settlewatch.i18n.events import event_message
from tests.alerts.cases import AMBER, GRADE_3, House, assessment, outlook, silent


@pytest.fixture
def house():
    return House()


def test_one_incident_is_raised_worsened_and_cleared(house):
    assert house.reads(1, "green", hours=5) == []
    assert house.reads(2, "green", hours=5) == ["raised"]
    assert house.reads(2, "amber", hours=5) == ["worsened"]
    assert house.reads(2, "red", hours=5) == ["worsened"]
    assert house.reads(2, "amber", hours=5) == []
    assert house.reads(2, "red", hours=5) == []  # no worse than its worst
    assert house.reads(1, "green", hours=48) == []
    assert house.reads(1, "green") == ["cleared"]
    assert [event.severity for event in house.events] == ["warning", "warning", "alarm", "alarm"]
    assert len({event.alarm for event in house.events}) == 1


def test_an_amber_trigger_alone_raises_it(house):
    assert house.reads(1, "amber") == ["raised"]


def test_the_text_names_building_points_value_and_limit():
    house = House(name="Mill House")
    house.reads(3, "red", mm={"A3": 60.2, "A4": 58.0})
    (event,) = house.events
    assert event.points == ("A3", "A4")
    for language, word in (("en", "grade 3"), ("zh", "3 级")):
        for part in ("Mill House (house)", "A3 60.2 mm", "A4 58.0 mm", "50", word):
            assert part in event_message(event, language)


def test_a_value_hovering_at_a_limit_is_one_incident(house):
    for _ in range(20):
        house.reads(2, hours=4)
        house.reads(1, hours=20)
    assert [event.event for event in house.events] == ["raised"]


def test_a_weekly_relapse_must_stay_away_longer(house):
    for _ in range(8):
        house.reads(2, hours=24, every_ms=2 * HOUR_MS)
        house.reads(1, hours=6 * 24, every_ms=2 * HOUR_MS)
    assert [event.event for event in house.events] == ["raised", "cleared", "raised"]
    assert house.reads(1, hours=7 * 24, every_ms=2 * HOUR_MS) == ["cleared"]


def test_missing_data_neither_raises_nor_clears(house):
    assert house.reads(1, "unknown", hours=24, reading_ms=house.now_ms) == []
    house.reads(2)
    house.reads(1, hours=2)
    assert house.reads(1, "unknown", hours=100, reading_ms=house.now_ms) == []
    assert house.reads(1, hours=40) == []  # the gap counts for nothing
    assert house.reads(1, hours=8) == ["cleared"]


def test_it_stays_while_the_point_that_moved_is_dead(house):
    house.reads(2)
    house.reads(1, hours=100, faults=[silent("A3")])
    assert [alarm.kind for alarm in house.machine.open] == ["structural", "instrument"]


def test_a_backlog_after_an_outage_counts_as_it_would_have_live(house):
    house.reads(2)
    last_ms = house.now_ms
    house.machine.assessed(assessment(last_ms + 5 * DAY_MS, 2, "unknown", reading_ms=last_ms))
    assert house.reads(1, hours=49) == ["cleared"]


def test_a_further_large_step_worsens_an_alarm_at_the_same_grade(house):
    house.reads(3, "red", mm={"A3": 60}, hours=3)
    house.answers("ack")
    assert house.reads(3, "red", mm={"A3": 60, "A4": 30}, hours=3) == ["worsened"]
    assert "step at A4" in event_message(house.events[-1], "en")
    assert house.alarm.acknowledged_by is None
    house.reads(3, "red", mm={"A3": 60, "A4": 0}, hours=3)
    assert house.reads(3, "red", mm={"A3": 60, "A4": 30}) == []  # it has been there before


def test_a_still_neighbour_is_not_said_to_have_moved_and_is_told_at_once_when_it_does(house):
    made = assessment(house.now_ms, 3, "red", mm={"A3": 60, "A4": -0.1})
    slope = msgspec.structs.replace(made.governing, criterion="slope", points=("A3", "A4"))
    made = msgspec.structs.replace(made, moved=("A3", "A4"), findings=(*made.findings, slope))
    house.passed(house.machine.assessed(made))
    assert "Points that moved: A3 60.0 mm." in event_message(house.events[0], "en")
    assert house.reads(3, "red", mm={"A3": 60, "A4": 60}) == ["worsened"]


def test_large_changes_between_weekly_surveys_are_no_steps(house):
    for week in range(1, 20):
        house.reads(3, "red", mm={"A3": 60.0 * week}, hours=168, every_ms=7 * DAY_MS)
    assert len(house.events) == 1


def test_grade_3_stays_until_it_is_signed_off(house):
    house.reads(3, "red")
    house.answers("ack")
    assert house.reads(1, hours=100) == []
    assert house.alarm.needs_sign_off
    house.answers("sign-off", comment="gauge was knocked")
    assert house.reads(1) == ["cleared"]
    assert "engineer" in event_message(house.events[-1], "en")
    assert "gauge was knocked" in event_message(house.events[-1], "en")


def test_after_a_sign_off_a_new_rise_is_announced(house):
    house.reads(3, "red")
    house.answers("sign-off")
    assert house.reads(2, "amber") == []
    assert (house.alarm.severity, house.alarm.needs_sign_off) == ("warning", False)
    assert house.reads(3, "red") == ["worsened"]
    assert house.alarm.needs_sign_off


def test_a_sign_off_cannot_close_what_is_still_measured(house):
    house.reads(3, "red")
    house.answers("sign-off")
    assert house.reads(3, "red") == []
    assert house.alarm.needs_sign_off


def test_a_sign_off_with_no_data_clears_nothing(house):
    house.reads(3, "red")
    house.answers("sign-off")
    assert house.reads(1, "unknown", hours=72, reading_ms=house.now_ms) == []


@pytest.mark.parametrize("action", ["ack", "shelve"])
def test_worsening_overrides_an_answer(house, action):
    house.reads(2)
    house.answers(action, until_ms=house.now_ms + DAY_MS)
    assert house.alarm.acknowledged_by or house.alarm.shelved_until_ms
    house.reads(2, "amber")
    assert (house.alarm.acknowledged_by, house.alarm.shelved_until_ms) == (None, None)


def test_an_answer_does_not_cover_a_worsening_that_its_author_had_not_seen(house):
    house.reads(2)
    house.reads(3, "red")
    house.answers("ack", values={"events_seen": 1})
    assert house.alarm.acknowledged_by is None


def test_the_same_entry_twice_changes_nothing(house):
    house.reads(2)
    shelve = house.entry("shelve", until_ms=house.now_ms + DAY_MS)
    house.machine.act(shelve)
    house.answers("unshelve")
    house.machine.act(shelve)
    assert house.alarm.shelved_until_ms is None


def test_each_instrument_fault_is_its_own_incident(house):
    assert house.reads(faults=[silent("A3")], hours=5) == ["raised"]
    assert house.reads(faults=[silent("A3"), silent("A4")], hours=5) == ["raised"]
    assert house.reads(faults=[silent("A4")], hours=5) == ["cleared"]
    assert [(e.kind, e.points) for e in house.events] == [
        ("instrument", (point,)) for point in ("A3", "A4", "A3")
    ]


def test_a_dead_link_that_takes_further_points_is_told_again(house):
    def link(*points):
        return [InstrumentFault(cause="link-silent", subject="", points=points, since_ms=0)]

    assert house.reads(faults=link("A3"), hours=2) == ["raised"]
    house.answers("ack")
    assert house.reads(faults=link("A3", "A4"), hours=2) == ["worsened"]
    assert house.reads(faults=link("A3")) + house.reads(faults=link("A3", "A4")) == []


def test_a_stuck_gauge_that_falls_silent_is_not_mended(house):
    house.reads(faults=[InstrumentFault(cause="frozen", subject="", points=("A3",), since_ms=0)])
    assert house.reads(faults=[silent("A3")], hours=5) == ["raised"]


def test_a_gauge_that_fails_every_night_is_not_told_every_night(house):
    for _ in range(10):
        house.reads(faults=[silent()], hours=6)
        house.reads(hours=18)
    assert [event.event for event in house.events] == ["raised", "cleared", "raised"]


def test_shelving_covers_a_gauge_that_comes_and_goes_under_repair(house):
    house.reads(faults=[silent()])
    house.answers("shelve", until_ms=house.now_ms + DAY_MS)
    assert house.reads(hours=2) == ["cleared"]
    house.reads(faults=[silent()])
    assert house.alarm.is_shelved(house.now_ms)


def forecasts(house, days_ahead, **options):
    names = []
    for days in days_ahead:
        house.now_ms += DAY_MS
        outlooks = [outlook(house.now_ms, days, point=p, **options) for p in ("A3", "A4")]
        names += house.passed(house.machine.forecast(house.now_ms, outlooks))
    return names


def test_a_wavering_forecast_is_one_incident_for_the_building(house):
    assert forecasts(house, [None, 50, 28]) == []
    assert forecasts(house, [20, 35, None, None, 22, 55, 18] * 4) == ["raised"]
    text = event_message(house.events[0], "en")
    assert all(part in text for part in ("A3", "A4", "7.5 mm", "10 mm", "20 days", "16 to 25"))
    assert forecasts(house, [None] * 7) == []
    assert forecasts(house, [None]) == ["cleared"]


def test_a_forecast_of_a_level_already_reached_is_no_alarm(house):
    house.reads(2, "amber")
    assert forecasts(house, [5]) == []
    assert forecasts(house, [5], limit=AMBER) == []
    assert forecasts(house, [5], limit=GRADE_3) == ["raised"]


def test_a_forecast_of_a_higher_level_worsens_and_one_that_came_true_ends(house):
    forecasts(house, [10])
    assert forecasts(house, [20, 20], limit=AMBER) == ["worsened"]
    house.reads(2, "amber")
    assert forecasts(house, [5] * 8, limit=AMBER) == ["cleared"]
    assert "has been reached" in event_message(house.events[-1], "en")
    assert house.alarm.kind == "structural"


def test_heave_is_not_forecast_from_a_sinking_reference(house):
    fault = InstrumentFault(cause="reference-moved", subject="A2", points=("A2",), since_ms=0)
    house.reads(faults=[fault])
    assert forecasts(house, [10], limit=Limit(criterion="settlement", value=-10, grade=2)) == []
    assert forecasts(house, [10]) == ["raised"]


def test_a_forecast_from_old_data_neither_raises_nor_clears(house):
    old = outlook(house.now_ms - 90 * DAY_MS, 10)
    assert house.machine.forecast(house.now_ms, [old]) == []
    forecasts(house, [10])
    for day in range(30):
        later_ms = house.now_ms + day * DAY_MS
        assert house.machine.forecast(later_ms, [outlook(house.now_ms, None)]) == []
        assert house.machine.forecast(later_ms, []) == []


def system(house, seconds, *senders):
    names = []
    for _ in range(seconds // 5):
        house.now_ms += 5 * SECOND_MS
        faults = {sender: [SystemFault("broker", "The broker is down.", 0)] for sender in senders}
        names += house.passed(house.machine.system(house.now_ms, faults))
    return names


def test_a_system_fault_is_one_alarm_for_all_senders_and_a_brief_one_is_none():
    site = House(id="", name="lane-7")
    assert system(site, 10, "gateway") + system(site, 5) + system(site, 10, "gateway") == []
    system(site, 5)
    assert system(site, 120, "gateway", "ingester") == ["raised"]
    assert event_message(site.events[0], "en").count("The broker is down.") == 1
    assert system(site, 30) + system(site, 120, "gateway") == []
    assert system(site, 120, "gateway", "another") == ["worsened"]
    assert system(site, 120) == ["cleared"]


def test_a_fault_is_not_announced_again_when_its_gateway_is_upgraded():
    site = House(id="", name="lane-7")
    assert system(site, 120, "gateway") == ["raised"]
    upgraded = {"gateway": [SystemFault("broker", "", 0, Text("detail.broker_lost"))]}
    machine = AlarmMachine("", "lane-7", site.machine.save())
    assert [machine.system(site.now_ms + n * HOUR_MS, upgraded) for n in range(3)] == [[]] * 3
    assert len(machine.open) == 1


def test_it_can_be_pickled(house):
    house.reads(2)
    copy = pickle.loads(pickle.dumps(house.machine))
    (event,) = copy.assessed(assessment(house.now_ms + HOUR_MS, 3, "red"))
    assert (event.event, event.alarm) == ("worsened", house.alarm.id)
    assert b"worsened" in copy.save()


def test_a_newer_state_is_refused():
    with pytest.raises(InputError, match="newer"):
        AlarmMachine("house", None, msgspec.msgpack.encode({"format": 3}))


def test_a_state_of_format_1_is_saved_as_format_2_which_version_0_1_refuses():
    house = House()
    house.reads(2)
    state = msgspec.msgpack.decode(house.machine.save()) | {"format": 1}
    (event,) = state["ledger"]["incidents"]["structural"][""]["alarm"]["events"]
    event["text"] = {"en": "It moved.", "zh": "有变形。"}

    machine = AlarmMachine("house", None, msgspec.msgpack.encode(state))

    assert event_message(machine.open[0].events[0], "zh") == "有变形。"
    assert msgspec.msgpack.decode(machine.save()) == state | {"format": 2}
