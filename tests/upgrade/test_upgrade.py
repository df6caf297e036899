"""Open what each earlier release wrote. README.md says what a fixture holds."""

import json
import tarfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from html.parser import HTMLParser
from pathlib import Path
from shutil import rmtree
from time import time
from types import SimpleNamespace
from uuid import uuid4

import openpyxl
import pytest

from tests.support.commands import COMMAND, settlewatch
from tests.upgrade.harness import STORES, Channels, Site, load_database

HERE = Path(__file__).parent
RELEASES = sorted(path.parent.name for path in HERE.glob("*/sites.tar.xz"))
SOURCES = "data folder", "backup"
EVERY_STORE = pytest.mark.parametrize("store", STORES)
EVERY_SOURCE = pytest.mark.parametrize("source", SOURCES)


class VisibleText(HTMLParser):
    HIDDEN = "style", "script", "svg"

    def __init__(self, path):
        super().__init__()
        self.words, self._hidden = [], 0
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self._hidden += tag in self.HIDDEN

    def handle_endtag(self, tag):
        self._hidden -= tag in self.HIDDEN

    def handle_data(self, data):
        if not self._hidden:
            self.words += data.split()


def report_contents(folder):
    """The words of each page and the cells of each workbook, by file name."""
    contents = {path.name: VisibleText(path).words for path in folder.glob("*.html")}
    for path in folder.glob("*.xlsx"):
        rows = (row for sheet in openpyxl.load_workbook(path) for row in sheet.values)
        contents[path.name] = [cell for row in rows for cell in row if cell is not None]
    return contents


def reproduce_reports(site, reports):
    rmtree(folder := site.folder / "reproduced", ignore_errors=True)
    folder.mkdir()
    for name, language in reports.items():
        site.command(
            "report", "site.toml", "--reproduce", name, "--language", language, "-o", folder
        )
    return report_contents(folder)


@contextmanager
def unpacked(release, store, source, scratch, influxdb):
    """The site as the release left it or, for a backup, restored into an empty one."""
    with tarfile.open(HERE / release / "sites.tar.xz") as archive:
        archive.extractall(scratch, filter="data")
    folder = scratch / store
    expected = json.loads((folder / "expected.json").read_text("utf-8"))
    expected["report_contents"] = report_contents(folder / "data" / "reports")
    database = f"t{uuid4().hex[:8]}"
    with Channels() as channels:
        site = Site(COMMAND, folder, channels, influxdb.url, database)
        if source == "backup":
            rmtree(folder / "data")
            site.command("restore", "site.toml", "backup.zip")
        elif (dump := folder / "influxdb.lp").exists():
            load_database(influxdb.url, database, dump.read_bytes())
        yield site, expected


def serve_until_settled(site, witness, *, regrades):
    """Run the service until it has sent all that it will. Returns the API's buildings."""

    def graded_ms():
        assessments = (each["assessment"] for each in site.buildings().values())
        return [assessment["time_ms"] if assessment else 0 for assessment in assessments]

    def settled():
        before_ms = graded_ms()
        site.wait_for_passes(3)
        return before_ms == graded_ms() and (min(before_ms) > started_ms or not regrades)

    # A new channel is told of the unanswered alarms once the quiet time after a start is over,
    # in the same pass in which the old channels would be told again.
    site.add_tables(f'[[notify]]\nurl = "json://{witness}.invalid/{witness}"\nalive = false\n')
    started_ms = time() * 1000
    with site.running():
        site.wait_for(lambda: site.channels.messages(witness))
        site.wait_for(settled)
        return site.buildings()


def observe(site, expected, buildings):
    return SimpleNamespace(
        **site.printed(),
        buildings=buildings,
        sent={name: site.channels.messages(name) for name in ("duty", "office")},
        reports=reproduce_reports(site, expected["reports"]),
    )


def upgrade(release, store, source, scratch, influxdb, regrades):
    with unpacked(release, store, source, scratch, influxdb) as (site, expected):
        seen = SimpleNamespace(expected=expected, stopped=site.printed())
        seen.served = observe(site, expected, serve_until_settled(site, "first", regrades=regrades))
        if source == "data folder":
            # Besides this note, the site now has the outbox's sweep and a delivery to lose.
            note = "--structure", "house", "--by", "engineer", "-m", "Upgraded"
            site.command("log", "note", "site.toml", *note)
            seen.log_with_note = site.json("log", "site.toml")
            site.command("restore", "site.toml", "backup.zip")
            buildings = serve_until_settled(site, "second", regrades=False)
            seen.restored_over = observe(site, expected, buildings)
        return seen


@pytest.fixture(scope="module", params=RELEASES)
def upgrades(request, tmp_path_factory, influxdb):
    """Futures by store and source. They run together, since each start waits for 15 s."""
    release = request.param
    regrades = settlewatch("--version").stdout.split()[-1] != release
    with ThreadPoolExecutor(len(STORES) * len(SOURCES)) as pool:
        return {
            (store, source): pool.submit(
                upgrade, release, store, source, tmp_path_factory.mktemp(store), influxdb, regrades
            )
            for store in STORES
            for source in SOURCES
        }


@pytest.fixture
def seen(upgrades, store, source):
    return upgrades[store, source].result()


def like(actual, expected):
    """`actual` without the keys that `expected` lacks: a later release may print more."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        return {key: like(actual[key], expected[key]) for key in expected if key in actual}
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        return [like(*pair) for pair in zip(actual, expected, strict=True)]
    return actual


def assert_kept(actual, expected):
    assert like(actual, expected) == expected


def assert_same_alarms(actual, expected):
    assert_kept(by_id(actual), by_id(expected))


def by_id(alarms):
    """Without `recovering`, which the outbox's sweep sets for as long as it is fresh."""
    return [alarm | {"recovering": None} for alarm in sorted(alarms, key=lambda a: a["id"])]


def in_order(events):
    return sorted(events, key=lambda event: (event["time"], event["alarm"]))


def test_there_is_a_fixture():
    assert "0.1.0" in RELEASES


@EVERY_STORE
@EVERY_SOURCE
class TestUpgrade:
    def test_commands_show_the_same_before_the_service_has_run(self, seen):
        assert seen.stopped["export"] == seen.expected["export"]
        assert_kept(seen.stopped["log"], seen.expected["log"])
        assert_same_alarms(seen.stopped["alarms"], seen.expected["alarms"])
        assert_kept(in_order(seen.stopped["history"]), in_order(seen.expected["history"]))

    def test_readings_are_kept_and_the_outbox_is_delivered(self, seen, source):
        waiting = seen.expected["waiting_readings"] if source == "data folder" else []
        assert sorted(seen.served.export) == sorted(seen.expected["export"] + waiting)

    def test_the_log_is_kept_and_notes_no_change_of_settings(self, seen):
        assert_kept(seen.served.log, seen.expected["log"])

    def test_open_alarms_keep_their_ids_answers_and_messages(self, seen):
        assert_same_alarms(seen.served.alarms, seen.expected["alarms"])
        for name, before in seen.expected["buildings"].items():
            # The API gives each message in both languages.
            assert_same_alarms(seen.served.buildings[name]["alarms"], before["alarms"])

    def test_the_grade_3_still_awaits_its_sign_off(self, seen):
        house = seen.served.buildings["house"]
        (alarm,) = (each for each in house["alarms"] if each["kind"] == "structural")
        assert house["assessment"]["grade"] == 3
        assert (alarm["acknowledged_by"], alarm["needs_sign_off"]) == ("engineer", True)

    def test_the_alarm_history_is_kept_and_gains_nothing(self, seen):
        assert_kept(in_order(seen.served.history), in_order(seen.expected["history"]))

    def test_stored_forecasts_are_still_scored(self, seen):
        """The last forecast is made again, and its track record comes from the earlier ones."""
        before, after = seen.expected["buildings"]["school"], seen.served.buildings["school"]
        assert {o["point"] for o in after["outlooks"]} == {o["point"] for o in before["outlooks"]}
        assert like(after["track_record"], before["track_record"]) == [
            pytest.approx(record, abs=0.01) for record in before["track_record"]
        ]

    def test_only_the_waiting_message_is_sent_and_only_once(self, seen):
        waiting = {key: seen.expected["waiting_message"][key] for key in ("title", "message")}
        assert_kept(seen.served.sent, {"duty": [], "office": [waiting]})

    def test_issued_reports_are_made_again_with_the_same_content(self, seen):
        assert len(seen.served.reports) == 4  # two languages, in two formats
        assert seen.served.reports == seen.expected["report_contents"]


@EVERY_STORE
def test_restoring_the_old_backup_over_an_upgraded_site_loses_nothing(upgrades, store):
    seen = upgrades[store, "data folder"].result()
    before, after = seen.served, seen.restored_over
    assert after.log == seen.log_with_note != before.log
    assert after.export == before.export
    assert by_id(after.alarms) == by_id(before.alarms)
    assert after.history == before.history
    assert after.sent == before.sent
    assert after.reports == before.reports
    assert after.buildings["school"]["track_record"] == before.buildings["school"]["track_record"]
