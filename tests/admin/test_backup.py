import json
import os
import shutil
import sqlite3
import threading
import zipfile
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from settlewatch.admin.backup.archive import Archive, Counts
from settlewatch.admin.backup.restoring import restore
from settlewatch.admin.backup.saving import save
from settlewatch.config.load import load_site
from settlewatch.domain.errors import InputError, SettlewatchError
from settlewatch.domain.journal import Entry
from settlewatch.domain.record import sweeps_of
from settlewatch.domain.sweeps import Sweep
from settlewatch.domain.times import DAY_MS, HOUR_MS, now_ms
from settlewatch.forecast.grade.weights import SHIPPED
from settlewatch.simulation.scenarios import Movement, Scenario
from settlewatch.store.base import END_MS, FIRST_MS, Row
from settlewatch.store.open import open_store
from settlewatch.workers.role import claim_data_dir
from settlewatch.workers.training.site_weights import weights_path
from tests.support.channels import Webhook
from tests.support.commands import settlewatch, settlewatch_json, wait_for
from tests.workers.bench import START_MS, HandWorkers, influx_toml, running, simulated, write_site

RAMP = Scenario("", (Movement("ramp", 5, 1.5),))
FAST = '[schedule]\nassess = "300ms"\n'


def new_site(folder, tables="", sweeps=()):
    path = write_site(folder, tables, site_id="lane")
    with closing(open_store(load_site(path), create=False)) as store:
        store.write(sweeps)
    return path


def back_up(path, target):
    site = load_site(path)
    with closing(open_store(site, create=False)) as store:
        save(site, path, store, target)
    return target


def put_back(path, file, choice=None):
    site = load_site(path)
    with closing(open_store(site, create=False)) as store, Archive(file) as backup:
        return restore(site, store, backup, choice)


def ask(path, method, *arguments):
    with closing(open_store(load_site(path), create=False)) as store:
        return getattr(store, method)(*arguments)


def sweeps_in(path, structure="house"):
    return list(sweeps_of(structure, ask(path, "read", structure)))


def rows_in(path, measurement):
    rows = ask(path, "read_rows", measurement, None, FIRST_MS, END_MS)
    return {(r.structure, r.time_ms, *sorted(r.tags.items())): decoded(r.fields) for r in rows}


def decoded(fields):
    """Numbers are compared as numbers: a reading of -0.0 comes back from InfluxDB as 0.0."""
    return {k: json.loads(v) if str(v).startswith("{") else v for k, v in fields.items()}


def level(time_ms, reading, structure="house"):
    return Sweep(structure, time_ms, {"A2": {"level_mm": reading}})


@pytest.fixture
def small(tmp_path):
    path = new_site(tmp_path / "old", sweeps=[level(START_MS + n, n / 7) for n in range(500)])
    (tmp_path / "old/data/reports").mkdir()
    (tmp_path / "old/data/reports/r1.json").write_text("issued")
    return back_up(path, tmp_path / "small.zip")


@pytest.fixture(scope="module")
def lived(tmp_path_factory):
    """A site whose alarm was sent, backed up while the service ran."""
    folder = tmp_path_factory.mktemp("lived")
    sweeps = simulated(RAMP, 40, start_ms=now_ms() - 40 * DAY_MS)
    sweeps[9].points["A4"]["level_mm"] = "timeout"
    sweeps[-1].points["A4"]["temperature_c"] = -0.0
    with Webhook() as hook:
        tables = f'{FAST}[[notify]]\nurl = "{hook.url}"\nkinds = ["structural"]\n'
        path = new_site(folder, tables, sweeps)
        ask(path, "write", [level(START_MS, 1.5, "demolished")])
        note = Entry(
            id="n", time_ms=START_MS, recorded_ms=1, structure="house", action="note", author="王"
        )
        ask(path, "append_entries", [note])
        with running(folder / "log", path):
            wait_for(lambda: hook.texts and rows_in(path, "forecast"), 120)
            wait_for(lambda: rows_in(path, "alarm"))
            settlewatch("report", path)
            weights = weights_path(load_site(path))
            weights.parent.mkdir(exist_ok=True)
            shutil.copy(SHIPPED, weights)
            file = settlewatch_json("backup", path, folder / "backups")["file"]
        yield SimpleNamespace(path=path, file=Path(file), sweeps=sweeps, hook=hook, tables=tables)


def structural(path):
    (house,) = ask(path, "documents", "status").values()
    return [alarm for alarm in json.loads(house)["alarms"] if alarm["kind"] == "structural"]


@pytest.mark.parametrize("to", ["sqlite", "influxdb", "influxdb, in place"])
def test_a_site_moves_with_nothing_lost_and_no_alarm_sent_twice(lived, tmp_path, influxdb, to):
    old_data, told = lived.path.parent / "data", len(lived.hook.texts)
    path = new_site(tmp_path, lived.tables + ("" if to == "sqlite" else influx_toml(influxdb)))
    if "in place" in to:
        shutil.copytree(old_data, tmp_path / "data")
    outcome = settlewatch_json("restore", path, lived.file)
    assert outcome["alarm_state"] == ("kept" if "in place" in to else "restored")
    assert sweeps_in(path) == lived.sweeps
    assert sweeps_in(path, "demolished") == [level(START_MS, 1.5, "demolished")]
    assert ask(path, "entries") == ask(lived.path, "entries") != []
    for measurement in ("alarm", "forecast", "outlook"):
        assert rows_in(path, measurement) == rows_in(lived.path, measurement) != {}
    files = [weights_path(load_site(lived.path)), *(old_data / "reports").rglob("*.*")]
    assert len(files) > 1
    for file in files:
        assert (tmp_path / "data" / file.relative_to(old_data)).read_bytes() == file.read_bytes()
    assert put_back(path, lived.file).added == Counts()

    with running(tmp_path / "log", path):
        wait_for(lambda: ask(path, "documents", "status"), 120)
        assert structural(path) == structural(lived.path) != []
        with closing(sqlite3.connect(tmp_path / "data/state.sqlite")) as db:
            wait_for(lambda: db.execute("SELECT * FROM checkpoint").fetchone())
            wait_for(lambda: not db.execute("SELECT * FROM building WHERE changed_ms").fetchone())
            assert db.execute("SELECT count(*) FROM message").fetchone() == (told,)
    assert len(lived.hook.texts) == told
    back = new_site(tmp_path / "back")
    put_back(back, back_up(path, tmp_path / "again.zip"))
    assert sweeps_in(back) == lived.sweeps and rows_in(back, "alarm") == rows_in(path, "alarm")
    # Whatever the workers store, and is not in the backup, they must have rebuilt.
    with closing(sqlite3.connect(old_data / "store.sqlite")) as db:
        measurements = {name for (name,) in db.execute("SELECT measurement FROM result")}
    for measurement in measurements - {"health"}:
        assert rows_in(lived.path, measurement).items() <= rows_in(path, measurement).items()


readings = st.floats(allow_nan=False, allow_infinity=False) | st.sampled_from(["timeout", "crc"])
histories = st.dictionaries(st.integers(-40, 40).map(lambda n: n**7), readings, max_size=12)


@settings(max_examples=20)
@given(saved=histories, present=histories)
def test_restore_adds_what_is_lacking_and_changes_no_value(tmp_path_factory, saved, present):
    folder = tmp_path_factory.mktemp("merge")
    old = new_site(folder / "old", sweeps=[level(START_MS + t, v) for t, v in saved.items()])
    new = new_site(folder / "new", sweeps=[level(START_MS + t, v) for t, v in present.items()])
    outcome = put_back(new, back_up(old, folder / "b.zip"))
    values = [{t: v for t, v in h.items() if isinstance(v, float)} for h in (saved, present)]
    expected = saved | present | values[0] | values[1]
    assert sweeps_in(new) == [level(START_MS + t, expected[t]) for t in sorted(expected)]
    assert outcome.different_readings == sum(values[1].get(t, v) != v for t, v in values[0].items())


def test_results_of_any_date_are_kept_and_newer_ones_stay(tmp_path):
    old, new = new_site(tmp_path / "old", sweeps=[level(START_MS, 1.0)]), new_site(tmp_path / "new")
    times_ms = range(START_MS - 99 * DAY_MS, now_ms() + 99 * DAY_MS, 7 * HOUR_MS)
    for measurement, structure in (("forecast", "house"), ("health", "_site"), ("alarm", "_site")):
        ask(old, "write_rows", [Row(measurement, structure, t, {"x": 1.0}) for t in times_ms])
    ask(new, "write_rows", [Row("forecast", "house", times_ms[0], {"x": 2.0})])
    assert put_back(new, back_up(old, tmp_path / "b.zip")).added.results == 3 * len(times_ms) - 1
    assert [f["x"] for f in rows_in(new, "forecast").values()] == [2] + [1] * (len(times_ms) - 1)


def test_a_backup_during_writes_holds_all_that_its_state_has_judged(tmp_path):
    path, sweeps = new_site(tmp_path / "old"), simulated(RAMP, 30)
    live, stop = HandWorkers(path), threading.Event()
    live.work(sweeps[0].time_ms, sweeps[:1])

    def work():
        for sweep in sweeps[1:]:
            if not stop.is_set():
                live.work(sweep.time_ms, [sweep])

    thread = threading.Thread(target=work)
    thread.start()
    files = [back_up(path, tmp_path / f"{number}.zip") for number in range(4)]
    stop.set()
    thread.join()
    for file in files:
        new = new_site(tmp_path / file.stem)
        put_back(new, file)
        judged_ms = HandWorkers(new).dispatcher.buildings.by_id["house"].progress.judged_ms
        kept = sweeps_in(new)
        assert kept == sweeps[: len(kept)] and kept[-1].time_ms >= judged_ms


def test_the_newer_alarm_state_stays_and_a_diverged_one_needs_a_choice(tmp_path):
    sweeps = simulated(RAMP, 31, step_ms=6 * HOUR_MS)
    old, new, fresh = (new_site(tmp_path / name) for name in ("old", "new", "fresh"))
    live = HandWorkers(old)
    live.work(sweeps[9].time_ms, sweeps[:10])
    early = back_up(old, tmp_path / "early.zip")
    live.work(sweeps[-2].time_ms, sweeps[10:-1])
    late = back_up(old, tmp_path / "late.zip")
    assert "raised" in live.events_of("structural")

    outcomes = [put_back(new, file) for file in (early, late, early, late)]
    assert [each.alarm_state for each in outcomes] == ["restored", "restored", "kept", "kept"]
    assert os.listdir(outcomes[1].replaced_in) == ["state.sqlite"]

    HandWorkers(fresh).work(sweeps[-1].time_ms, sweeps[-1:])
    assert "--alarms replace" in settlewatch("restore", fresh, late, status=2).stderr
    assert sweeps_in(fresh) == sweeps[-1:]
    assert "is the backup's" in settlewatch("restore", fresh, late, "--alarms", "replace").stdout
    resumed = HandWorkers(fresh)
    resumed.work(sweeps[-1].time_ms)
    assert resumed.assessment()["grade"] > 1 and "raised" not in resumed.events_of("structural")


def test_a_damaged_state_is_moved_aside(lived, tmp_path):
    path = new_site(tmp_path)
    (tmp_path / "data").mkdir()
    (tmp_path / "data/state.sqlite").write_bytes(b"torn" * 999)
    outcome = put_back(path, lived.file)
    assert outcome.alarm_state == "restored"
    assert (tmp_path / outcome.replaced_in / "state.sqlite").read_bytes() == b"torn" * 999


def test_a_newer_file_stays_and_an_older_one_is_moved_aside(small, tmp_path):
    path, report = new_site(tmp_path), tmp_path / "data/reports/r1.json"
    report.parent.mkdir(parents=True)
    report.write_text("other")
    assert put_back(path, small).different_files == ["reports/r1.json"]
    os.utime(report, (0, 0))
    aside = put_back(path, small).replaced_in
    assert report.read_text() == "issued"
    assert (tmp_path / aside / "reports/r1.json").read_text() == "other"


def test_restore_waits_for_the_workers_to_stop(small, tmp_path):
    path = new_site(tmp_path)
    with claim_data_dir(load_site(path)), pytest.raises(SettlewatchError, match="Stop them"):
        put_back(path, small)
    status = {"time_ms": now_ms(), "fresh_until_ms": now_ms() + DAY_MS, "alarms": [], "off": {}}
    ask(path, "put_documents", "site", {"workers": json.dumps(status).encode()})
    with pytest.raises(SettlewatchError, match="Workers elsewhere"):
        put_back(path, small)
    assert sweeps_in(path) == []


def edited(file, **changes):
    with zipfile.ZipFile(file) as source:
        parts = {name: source.read(name) for name in source.namelist()}
    parts["manifest.json"] = json.dumps(json.loads(parts["manifest.json"]) | changes)
    parts = {f"files/{name}": "x" for name in changes.get("files", ())} | parts
    with zipfile.ZipFile(file, "w") as out:
        for name, data in parts.items():
            out.writestr(name, data)
    return file


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format": 99}, "newer Settlewatch"),
        ({"site": "other"}, "site 'other'"),
        ({"reading_parts": 9}, "is missing"),
        ({"files": {"../site.toml": 0}}, "no backup does"),
        ({"files": {"reports/../../site.toml": 0}}, "no backup does"),
        ({"files": {"store.sqlite": 0}}, "no backup does"),
    ],
)
def test_a_wrong_backup_writes_nothing(small, tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        put_back(new_site(tmp_path), edited(small, **changes))
    assert not (tmp_path / "data").exists()


def test_a_link_never_leads_a_file_out_of_data_dir(small, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "data/reports").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(InputError, match="leads out"):
        put_back(new_site(tmp_path), small)
    assert os.listdir(tmp_path / "elsewhere") == []


def test_a_flipped_byte_or_a_cut_is_refused_or_harmless(small, tmp_path):
    whole, site, refused = small.read_bytes(), load_site(new_site(tmp_path)), 0
    expected = sweeps_in(tmp_path / "old")
    for at in range(0, len(whole), 3):
        for data in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :]):
            small.write_bytes(data)
            try:
                with Archive(small) as backup:
                    backup.verify()
                    assert [s for r in backup.readings() for s in sweeps_of(*r)] == expected
            except InputError:
                refused += 1
    assert refused > len(whole) // 2 and not site.data_dir.exists()


def test_backups_are_private_never_overwritten_and_pruned_by_name(small, tmp_path):
    old, folder = tmp_path / "old", tmp_path / "backups"
    assert small.stat().st_mode & 0o777 == 0o600
    assert "exists" in settlewatch("backup", old, small, status=2).stderr
    assert "sound" in settlewatch("restore", old, small, "--check").stdout
    folder.mkdir()
    others = {"lane-20200102T000000Z.zip", "lane-2-20200101T000000Z.zip", "lane-mine.zip"}
    for name in (*others, "lane-20200101T000000Z.zip"):
        (folder / name).touch()
    newest = os.path.basename(settlewatch_json("backup", old, folder, "--keep", 2)["file"])
    assert set(os.listdir(folder)) == others | {newest}
    settlewatch("backup", new_site(tmp_path / "emptied"), folder, "--keep", 1)
    assert set(os.listdir(folder)) > others | {newest}
