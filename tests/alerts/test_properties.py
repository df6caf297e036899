"""What holds for any run of readings, silences, faults, forecasts and answers."""

import re
from collections import defaultdict

from hypothesis import given, settings
from hypothesis import strategies as st

from settlewatch.alerts.channels import neutralise
from settlewatch.alerts.machine import AlarmMachine
from settlewatch.domain.times import DAY_MS, HOUR_MS
from tests.alerts.cases import (
    AMBER,
    GRADE_2,
    GRADE_3,
    House,
    assessment,
    outlook,
    silent,
    site_with,
)

RANK = {"green": 0, "amber": 1, "red": 2}

levels = st.tuples(st.integers(1, 4), st.sampled_from(list(RANK)))
turns = st.lists(
    st.one_of(
        st.tuples(st.just("read"), levels, st.booleans()),
        st.tuples(st.just("calm"), st.sampled_from([1, 3, 30])),
        st.tuples(st.just("silence")),
        st.tuples(
            st.just("forecast"),
            st.sampled_from([None, 10, 40]),
            st.sampled_from([GRADE_2, AMBER, GRADE_3]),
        ),
        st.tuples(st.just("answer"), st.sampled_from(["ack", "shelve", "unshelve", "sign-off"])),
    ),
    max_size=25,
)


def inputs(house, script):
    """(method, arguments) for each turn, with the house's clock moved on."""
    grade, read_ms = 1, house.now_ms
    for kind, *options in script:
        for _ in range(options[0] if kind == "calm" else 1):
            house.now_ms += (30 if kind == "silence" else 2) * HOUR_MS
            now_ms = house.now_ms
            if kind in ("read", "calm"):
                (grade, trigger), faulty = options if kind == "read" else ((1, "green"), False)
                read_ms = now_ms
                made = assessment(now_ms, grade, trigger, faults=[silent("A4")] * faulty)
                yield "assessed", (made,)
            elif kind == "silence":
                yield "assessed", (assessment(now_ms, grade, "unknown", reading_ms=read_ms),)
            elif kind == "forecast":
                yield "forecast", (now_ms, [outlook(read_ms, options[0], limit=options[1])])
            elif house.machine.open:
                yield "act", (house.entry(options[0], until_ms=now_ms + DAY_MS),)


def lived(house, script):
    for method, arguments in inputs(house, script):
        events = getattr(house.machine, method)(*arguments)
        house.passed(events)
        yield method, arguments, events


@given(turns)
@settings(max_examples=150)
def test_an_incident_is_raised_once_and_ends_once(script):
    house = House()
    for _ in lived(house, script):
        kinds = [alarm.kind for alarm in house.machine.open]
        assert len(kinds) == len(set(kinds))
    lives = defaultdict(list)
    for event in house.events:
        lives[event.alarm].append(event)
    still_open = {alarm.id for alarm in house.machine.open}
    for id, events in lives.items():
        initials = "".join(event.event[0] for event in events)
        assert re.fullmatch("rw*" if id in still_open else "rw*c", initials)
        assert [e.time_ms for e in events] == sorted(e.time_ms for e in events)


@given(turns)
@settings(max_examples=150)
def test_danger_is_always_in_alarm_and_only_measurement_or_sign_off_ends_it(script):
    house = House()
    latched = False
    for method, (first, *_), events in lived(house, script):
        structural = [event.event for event in events if event.kind == "structural"]
        if method != "assessed":
            assert not structural
            latched &= not (method == "act" and first.action == "sign-off")
        elif first.data == "unknown":
            assert not events
        elif (first.grade, first.trigger) != (1, "green"):
            (alarm,) = (a for a in house.machine.open if a.kind == "structural")
            assert max(event.grade for event in alarm.events) >= first.grade
            assert max(RANK[event.trigger] for event in alarm.events) >= RANK[first.trigger]
            latched |= first.grade >= 3
            if structural:
                assert not alarm.acknowledged_by
                assert not alarm.shelved_until_ms
        else:
            assert structural in ([], ["cleared"])
            assert not (structural and latched)


@given(turns)
def test_restarts_and_repeats_change_nothing(script):
    house, steady = House(), AlarmMachine("house", None)
    for method, arguments, events in lived(house, script):
        assert getattr(steady, method)(*arguments) == events
        assert getattr(steady, method)(*arguments) == []
        assert steady.open == house.machine.open


@given(turns)
def test_a_plain_channel_hears_each_structural_event_exactly_once(script):
    house = House(site_with({"url": "json://127.0.0.1:9", "kinds": ["structural"]}))
    for _, _, events in lived(house, script):
        announced = [state for state in house.states() if not re.search("remind|Ack|helv", state)]
        assert len(announced) == sum(event.kind == "structural" for event in events)


@given(st.lists(st.sampled_from([*"<>@![]() a/#", "at", "all", "沉降"])).map("".join))
def test_no_markup_survives(text):
    safe = neutralise(text)
    assert len(safe) == len(text)
    assert not re.search(r"<[\w!@#/]|@\w|\]\(", safe)
