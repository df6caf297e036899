"""The workers' checkpoints: which are kept, and what happens when one cannot be used."""

import json
import sqlite3
import time
from contextlib import closing

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from settlewatch.assess.assessor import STATE_VERSION
from settlewatch.domain.errors import SettlewatchError
from settlewatch.engine.progress import Checkpoint, checkpoints_to_keep
from settlewatch.workers.jobs import batches
from settlewatch.workers.state.file import StateFile, state_path
from settlewatch.workers.status import current
from tests.workers.bench import (
    DROP,
    QUIET,
    HandWorkers,
    entry,
    simulated,
    write_site,
)


def edit_state(live, statement, *values):
    with closing(sqlite3.connect(state_path(live.site), isolation_level=None)) as db:
        db.create_function("swap", 3, bytes.replace)
        assert db.execute(statement, values).rowcount


def watch_grading(monkeypatch, fails=lambda job: False):
    """Gives the list of the number of sweeps that each job skipped, thanks to a checkpoint."""
    run, skipped = batches.Grading.run, []

    def watched(self, store):
        skipped.append(self._job.start.sweeps if self._job.start else 0)
        return 1 / 0 if fails(self._job) else run(self, store)

    monkeypatch.setattr(batches.Grading, "run", watched)
    return skipped


@pytest.mark.parametrize(
    "damage",
    [
        "assessor = x'c1'",
        "assessor = x''",
        "day = NULL",
        "assessor = swap(assessor, CAST('sensors' AS BLOB), CAST('sensorz' AS BLOB))",
    ],
)
def test_a_damaged_checkpoint_changes_no_result_alarm_or_action(tmp_path, damage):
    sweeps = simulated(DROP, 4)
    live, now_ms = HandWorkers(write_site(tmp_path)), sweeps[-1].time_ms
    live.work(sweeps[-3].time_ms, sweeps[:-2])
    told = list(live.events)
    alarm = next(event.alarm for event in told if event.kind == "structural")
    actions = [
        entry("ack", sweeps[-3].time_ms + 1, alarm=alarm),
        entry("appraisal", sweeps[-3].time_ms + 2, values={"grade": 2}),
    ]
    live.store.append_entries(actions)
    live.work(sweeps[-2].time_ms, sweeps[-2:-1])
    live.store.write(sweeps[-1:])
    intact = current(live.site, live.store, now_ms).structures["house"]
    assert "appraisal" in [finding.criterion for finding in intact.assessment.findings]

    edit_state(live, f"UPDATE checkpoint SET {damage}")
    by_command = current(live.site, live.store, now_ms).structures["house"]
    live.work(now_ms)
    by_workers = msgspec.json.decode(live.store.documents("status")["house"], type=type(intact))
    for found in (by_command, by_workers):
        assert found.assessment == intact.assessment
        assert [a.acknowledged_by for a in found.alarms if a.id == alarm] == ["duty engineer"]
    assert live.events == told
    assert not live.health.report().faults


def test_only_the_readings_since_the_last_intact_checkpoint_are_graded_again(tmp_path, monkeypatch):
    sweeps = simulated(QUIET, 3)
    live = HandWorkers(write_site(tmp_path))
    for part in (sweeps[:40], sweeps[40:70]):
        live.work(part[-1].time_ms, part)
    edit_state(live, "UPDATE checkpoint SET assessor = x'c1' WHERE sweeps = 70")
    skipped = watch_grading(monkeypatch)
    for sweep in sweeps[70:]:
        live.work(sweep.time_ms, [sweep])
    assert (skipped[0], skipped[-1]) == (40, 71)


@pytest.mark.parametrize("whole_file", [False, True])
def test_a_checkpoint_from_a_newer_version_is_refused(tmp_path, whole_file):
    sweeps = simulated(QUIET, 2)
    live, now_ms = HandWorkers(write_site(tmp_path)), sweeps[-1].time_ms
    live.work(now_ms, sweeps[:-1])
    newer = msgspec.msgpack.encode({"format": STATE_VERSION + 1})
    edit_state(live, "UPDATE checkpoint SET assessor = ?", newer)
    if whole_file:
        edit_state(live, "UPDATE setting SET value = 'of a newer version' WHERE name = 'cache'")
    with pytest.raises(SettlewatchError, match=r"state\.sqlite .* newer Settlewatch"):
        current(live.site, live.store, now_ms)
    with pytest.raises(SettlewatchError, match="newer Settlewatch"):
        live.restart() or live.work(now_ms, sweeps[-1:])


def test_a_grade_that_fails_from_an_intact_checkpoint_is_made_from_the_readings(
    tmp_path, monkeypatch
):
    sweeps = simulated(DROP, 4)
    live, now_ms = HandWorkers(write_site(tmp_path)), sweeps[-1].time_ms
    live.work(sweeps[47].time_ms, sweeps[:48])
    live.store.write(sweeps[48:])
    skipped = watch_grading(monkeypatch, lambda job: job.start and job.start.sweeps == 48)
    assert current(live.site, live.store, now_ms).structures["house"].assessment.grade >= 3

    skipped.clear()
    for _ in range(3):
        live.work(now_ms)
        monkeypatch.setattr(time, "monotonic", lambda at=time.monotonic: at() + 10)
    assert skipped[:3] == [48, 48, 0]
    assert live.events_of("structural").count("raised") == 1


def test_failed_forecasts_regrade_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "forecast", lambda *_: 1 / 0)
    sweeps = simulated(QUIET, 2.5)
    live, skipped = HandWorkers(write_site(tmp_path)), watch_grading(monkeypatch)
    for part in (sweeps[:57], sweeps[57:58], sweeps[58:59], sweeps[59:]):
        live.work(part[-1].time_ms, part)
    assert [fault.cause for fault in live.health.report().faults] == ["forecasting:house"]
    assert skipped == [0, 57, 58, 59]


def test_a_forecast_is_never_made_from_a_damaged_checkpoint(tmp_path, monkeypatch):
    sweeps = simulated(QUIET, 7)
    live, now_ms = HandWorkers(write_site(tmp_path)), sweeps[-1].time_ms
    with monkeypatch.context() as patch:
        patch.setattr(batches, "forecast", lambda *_: 1 / 0)
        live.work(now_ms, sweeps)
    edit_state(live, "UPDATE checkpoint SET assessor = x'c1'")
    for _ in range(2):
        live.work(now_ms)
    assert json.loads(live.store.documents("status")["house"])["outlooks"]
    assert not live.health.report().faults


@given(st.lists(st.integers(1, 300), min_size=1, max_size=300))
def test_checkpoints_stay_few_and_close_enough(strides):
    kept, newest = set(), 0
    for stride in strides:
        newest += stride
        kept = checkpoints_to_keep([*kept, newest])
    assert newest in kept
    assert len(kept) <= 16
    for lateness in (1, 10, 100, 1000, 10000):
        start = max((count for count in kept if count <= newest - lateness), default=0)
        assert newest - start <= 5 * lateness + 300


def test_checkpoints_of_an_earlier_release_are_rebuilt_without_a_fault_or_an_alarm(tmp_path):
    sweeps = simulated(DROP, 7)
    live, now_ms = HandWorkers(write_site(tmp_path)), sweeps[-1].time_ms
    live.work(now_ms, sweeps)
    told, grade = list(live.events), live.assessment()["grade"]
    building = live.dispatcher.buildings.by_id["house"]
    building.progress.forecast_request += 1  # the release stopped with a forecast due
    earlier = Checkpoint(now_ms, 1, msgspec.msgpack.encode({"format": STATE_VERSION - 1}), b"")
    with closing(StateFile(live.site)) as state:
        state.replace_checkpoints("house", None, [earlier])
        state.save("house", building.settings, None, building.progress)
        state.set("cache", "of an earlier release")
        state.db.execute("PRAGMA user_version = 1")

    live.restart()
    buildings = live.dispatcher.buildings
    assert buildings.latest_checkpoint(buildings.by_id["house"]) is None
    live.work(now_ms + 1)
    assert (live.events, live.assessment()["grade"]) == (told, grade)
    assert not buildings.by_id["house"].needs_forecast()
    with closing(sqlite3.connect(state_path(live.site))) as db:
        assert db.execute("PRAGMA user_version").fetchone()[0] > 1  # 0.1.0 now refuses it
