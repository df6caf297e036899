"""Live workers, driven by hand: against replay, with late data, restarts and failures."""

import json

import pytest

from settlewatch.domain.times import DAY_MS, HOUR_MS
from settlewatch.engine.replay import replay
from settlewatch.i18n.english import in_english
from settlewatch.simulation.scenarios import Fault, Movement, Scenario
from settlewatch.store.base import StoreError
from settlewatch.store.sqlite import SqliteStore
from settlewatch.workers import dispatcher
from settlewatch.workers.jobs import batches, grading
from settlewatch.workers.state import buildings
from settlewatch.workers.status import current
from tests.workers.bench import (
    DROP,
    QUIET,
    START_MS,
    HandWorkers,
    InlinePool,
    building_toml,
    entry,
    influx_toml,
    simulated,
    write_site,
)

EVENTFUL = Scenario(
    "",
    (Movement("ramp", 4, 0.35), Movement("step", 36, 45, points=("A5", "A6"))),
    (Fault("dead", 8, "A4", end_day=11), Fault("refill", 14, size_mm=25)),
)


@pytest.fixture(params=["sqlite", "influxdb"])
def site_path(request, tmp_path):
    on_influx = request.param == "influxdb"
    return write_site(
        tmp_path, influx_toml(request.getfixturevalue("influxdb")) if on_influx else ""
    )


def test_live_gives_the_grades_and_alarms_of_a_replay(site_path):
    sweeps = simulated(EVENTFUL, 40, step_ms=4 * HOUR_MS)
    del sweeps[120:140]  # the link is dead for three days
    live, grades = HandWorkers(site_path), {}
    for number, sweep in enumerate(sweeps):
        live.work(sweep.time_ms, [sweep])
        grades[sweep.time_ms] = live.assessment()["grade"]
        if number % 37 == 0:
            live.restart()

    replayed = replay(live.site, live.site.structures[0], sweeps)
    assert live.events == replayed.events
    assert {event.kind for event in live.events} == {"structural", "forecast", "instrument"}
    for time_ms, grade in grades.items():
        assert grade == [c.grade for c in replayed.changes if c.time_ms <= time_ms][-1]
    assert grades[sweeps[-1].time_ms] >= 3  # over 50 mm


def test_a_backlog_that_comes_after_fresh_data_gives_the_same_state(site_path):
    sweeps = simulated(EVENTFUL, 40, step_ms=2 * HOUR_MS)
    live, now_ms = HandWorkers(site_path), sweeps[-1].time_ms
    live.work(sweeps[299].time_ms, sweeps[:300])
    for part in (sweeps[470:], sweeps[400:470], sweeps[300:400]):
        live.work(now_ms, part)

    expected = replay(live.site, live.site.structures[0], sweeps).status.assessment
    assert current(live.site, live.store, now_ms).structures["house"].assessment == expected
    assert live.events_of("structural").count("raised") == 1


def test_an_excursion_that_lies_wholly_in_late_data_is_told_once(tmp_path):
    there_and_back = (Movement("step", 5, 15), Movement("step", 6, -15))
    sweeps = simulated(Scenario("", there_and_back), 20)
    live = HandWorkers(write_site(tmp_path, buildings=building_toml().replace("true", "false", 1)))
    now_ms = sweeps[-1].time_ms
    live.work(now_ms, sweeps[:96] + sweeps[240:])
    assert live.events_of("structural") == []

    live.work(now_ms, sweeps[96:240])
    live.work(now_ms, sweeps[96:240])  # and a resend
    assert live.events_of("structural") == ["raised"]


def test_silence_is_noticed_without_a_reading_and_is_never_green(site_path):
    sweeps = simulated(QUIET, 3)
    live = HandWorkers(site_path)
    live.work(sweeps[-1].time_ms, sweeps)
    assert (live.assessment()["trigger"], live.events) == ("green", [])

    for hours in (13, 14, 15):
        live.work(sweeps[-1].time_ms + hours * HOUR_MS)
        live.restart()
    assert (live.assessment()["trigger"], live.assessment()["data"]) == ("unknown", "unknown")
    assert [(event.kind, event.event) for event in live.events] == [("instrument", "raised")]


def test_readings_that_came_with_no_note_of_arrival_are_found_before_silence_is_declared(tmp_path):
    sweeps = simulated(DROP, 4)
    live = HandWorkers(write_site(tmp_path))
    live.work(sweeps[47].time_ms, sweeps[:48])
    live.store.write(sweeps[48:])
    live.dispatcher.buildings.cursor = live.store.arrivals(None).cursor
    live.work(sweeps[-1].time_ms)
    assert (live.events_of("instrument"), live.events_of("structural")[0]) == ([], "raised")


def test_an_acknowledgement_outlasts_a_restart_and_a_rebuild(site_path):
    sweeps = simulated(DROP, 4)
    live, now_ms = HandWorkers(site_path), sweeps[-1].time_ms
    live.work(now_ms, sweeps[:10] + sweeps[11:])
    told = list(live.events)
    alarm = next(event.alarm for event in told if event.kind == "structural")
    live.store.append_entries([entry("ack", now_ms + 1, alarm=alarm)])
    live.work(now_ms + 2)
    live.restart()
    live.work(now_ms + 3, [sweeps[10]])

    alarms = current(live.site, live.store, now_ms + 3).structures["house"].alarms
    assert [a.acknowledged_by for a in alarms if a.id == alarm] == ["duty engineer"]
    assert live.events == told


class OneSlot(InlinePool):
    """Takes one batch of each speed at an advance."""

    def __init__(self):
        self.taken = set()

    def has_room(self, *, slow):
        return slow not in self.taken

    def submit(self, work, *arguments, slow):
        self.taken.add(slow)
        return super().submit(work, *arguments, slow=slow)


def test_planning_grows_no_faster_than_the_site(tmp_path, monkeypatch):
    names, sorted_out, reads = [f"house{number}" for number in range(30)], [], []
    is_slow = dispatcher.Dispatcher._is_slow
    monkeypatch.setattr(
        dispatcher.Dispatcher, "_is_slow", lambda *given: sorted_out.append(1) or is_slow(*given)
    )
    monkeypatch.setattr(buildings, "site_weights", reads.append)
    path = write_site(tmp_path, buildings="".join(map(building_toml, names)))
    live, advance = HandWorkers(path, OneSlot()), dispatcher.Dispatcher.advance
    monkeypatch.setattr(
        dispatcher.Dispatcher, "advance", lambda *given: live.pool.taken.clear() or advance(*given)
    )
    sweeps = [sweep for name in names for sweep in simulated(QUIET, 0.1, name=name)]
    live.work(sweeps[-1].time_ms, sweeps)
    assert sorted(live.store.documents("status")) == sorted(names)
    assert len(sorted_out) <= 4 * len(names)
    assert len(reads) == 1

    sweep = simulated(QUIET, 1, name=names[0])[-1]
    live.work(sweep.time_ms, [sweep])
    assert len(reads) == 2  # newly trained weights are used without a restart


def test_a_history_too_long_for_one_job_gives_the_same_result(tmp_path, monkeypatch):
    monkeypatch.setattr(grading, "SWEEPS_PER_JOB", 32)
    sweeps = simulated(DROP, 4)
    live, now_ms = HandWorkers(write_site(tmp_path)), sweeps[-1].time_ms
    live.store.write(sweeps)
    expected = replay(live.site, live.site.structures[0], sweeps, forecasts=False)
    found = current(live.site, live.store, now_ms).structures["house"]
    assert found.assessment == expected.status.assessment

    live.work(now_ms)
    assert live.store.documents("status") == {}  # the past is never shown as the present
    for _ in range(3):
        live.restart()
        live.work(now_ms)
    assert [event for event in live.events if event.kind != "forecast"] == expected.events
    assert live.assessment()["grade"] == expected.status.assessment.grade


def test_changed_settings_regrade_and_enter_the_audit_trail(tmp_path):
    sweeps = simulated(QUIET, 2)
    path = write_site(tmp_path)
    live, now_ms = HandWorkers(path), sweeps[-1].time_ms
    live.work(now_ms, sweeps)
    assert live.assessment()["grade"] == 1

    path.write_text(path.read_text().replace("[1.0, 0.0]", "[5.0, 0.0]"))
    live.restart(path)
    live.work(now_ms + 1)
    assert live.assessment()["grade"] == 2  # total tilt over 4 mm/m
    (change,) = live.store.entries("house")
    assert change.comment == "initial_tilt_mm_per_m: [1.0,0.0] -> [5.0,0.0]"


def test_a_failing_building_holds_up_no_other(tmp_path, monkeypatch):
    run = batches.Grading.run

    def broken(self, store):
        if self._job.structure.id == "first":
            raise ZeroDivisionError("a bug")
        return run(self, store)

    monkeypatch.setattr(batches.Grading, "run", broken)
    live = HandWorkers(write_site(tmp_path, buildings=building_toml("first") + building_toml()))
    sweeps = simulated(DROP, 4, name="first") + simulated(DROP, 4)
    for _ in range(2):
        live.work(sweeps[-1].time_ms, sweeps)
    assert {event.structure for event in live.events} == {"house"}
    assert [fault.cause for fault in live.health.report().faults] == ["grading:first"]


def test_a_store_that_refuses_results_stops_no_alarm_and_gets_them_later(tmp_path, monkeypatch):
    def refuse(self, rows):
        raise StoreError("the disk is full")

    sweeps = simulated(DROP, 4)
    live, now_ms = HandWorkers(write_site(tmp_path)), sweeps[-1].time_ms
    with monkeypatch.context() as patch:
        patch.setattr(SqliteStore, "write_rows", refuse)
        live.work(now_ms, sweeps)
    assert live.events_of("structural").count("raised") == 1
    assert "the disk is full" in in_english(live.dispatcher.store_problem)

    told = list(live.events)
    live.work(now_ms)
    assert len(live.store.read_rows("assessment", "house", 0, now_ms + 1)) == len(sweeps)
    assert (live.events, live.dispatcher.store_problem) == (told, None)


def test_results_are_stored_beside_the_readings_and_forecasts_are_scored(site_path):
    sweeps = simulated(Scenario("", (Movement("ramp", 0, 0.2),)), 30, step_ms=4 * HOUR_MS)
    live = HandWorkers(site_path)
    for start in range(0, len(sweeps), 6):
        live.work(sweeps[start + 5].time_ms, sweeps[start : start + 6])
    end_ms = START_MS + 30 * DAY_MS

    def rows(measurement, **tags):
        found = live.store.read_rows(measurement, "house", 0, end_ms + 31 * DAY_MS)
        return [row.fields for row in found if tags.items() <= row.tags.items()]

    assert len(rows("point", point="A5")) == len(sweeps)
    assert sum(day["count"] for day in rows("day", point="A5")) == len(sweeps)
    assert rows("day", point="A5")[-1]["settlement_mm"] == pytest.approx(6, abs=1)
    assert rows("limit", point="A5", quantity="settlement_mm", level="grade3")[-1]["value"] == 50
    assert rows("forecast", point="A5", days="30")[-1]["median"] == pytest.approx(12, abs=3)
    records = current(live.site, live.store, end_ms).structures["house"].track_record
    (week,) = (record for record in records if record.days == 7)
    assert week.count > 20
    assert week.error_mm < week.naive_error_mm


def test_a_forecast_from_before_a_drop_is_never_shown_after_it(tmp_path, monkeypatch):
    def outlooks():
        return json.loads(live.store.documents("status")["house"])["outlooks"]

    sweeps = simulated(Scenario("", (Movement("step", 6, 60, points=("A5", "A6")),)), 6.25)
    live = HandWorkers(write_site(tmp_path))
    live.work(sweeps[140].time_ms, sweeps[:141])
    assert outlooks()

    monkeypatch.setattr(batches, "forecast", lambda *_: 1 / 0)
    live.work(sweeps[-1].time_ms, sweeps[141:])
    assert live.assessment()["grade"] >= 3
    assert outlooks() == []


def test_status_changes_nothing_so_the_workers_still_raise_the_alarm(site_path):
    sweeps = simulated(DROP, 4)
    live, now_ms = HandWorkers(site_path), sweeps[-1].time_ms
    live.work(sweeps[47].time_ms, sweeps[:48])
    live.store.write(sweeps[48:])
    assert current(live.site, live.store, now_ms).structures["house"].assessment.grade >= 3
    assert live.assessment()["grade"] == 1

    live.work(now_ms)
    assert live.events_of("structural").count("raised") == 1
