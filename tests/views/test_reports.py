import html
import json
import re
import signal
import subprocess
from datetime import date, datetime
from email import message_from_bytes, policy
from pathlib import Path

import openpyxl
import pytest
from aiosmtpd.controller import Controller
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from settlewatch.domain.journal import Entry
from settlewatch.domain.sweeps import Sweep
from settlewatch.domain.times import DAY_MS, HOUR_MS, to_ms
from settlewatch.views.reports import gather, periods, publish
from settlewatch.views.reports.results import availability
from settlewatch.views.reports.schedule import write_due_reports
from settlewatch.workers.status import catch_up
from tests.support.commands import COMMAND, settlewatch, settlewatch_json, wait_for
from tests.support.servers import free_port
from tests.views.sites import MARKUP, opened, workers_seen, write_site

FORMULA = '=HYPERLINK("http://localhost/", "x")'
HOUSE = f"""
[form]
project = "Metro line 4"
checker = '{FORMULA}'
instrument = [{{model = "HL-200", serial = "0417", calibrated_until = 2026-03-03}}]
[[structure]]
id = "house"
name = '{MARKUP}'
storeys = 3
height_m = 9.0
works = true
walls = [["P1", "P2", "P3"]]
point = [
  {{id = "P1", kind = "settlement", x_m = 0, y_m = 0, baseline = {{settlement_mm = 100}}}},
  {{id = "P2", kind = "settlement", x_m = 8, y_m = 0, baseline = {{settlement_mm = 100}}}},
  {{id = "P3", kind = "settlement", x_m = 16, y_m = 0, baseline = {{settlement_mm = 100}}}},
]
"""


def at(site, day, hour=0):
    return to_ms(datetime(2026, 3, day, hour), site.zone)


def settle(site, store, days):
    """P1, P2 and P3 sink 0.1, 0.4 and 0.9 mm each day of March. P1 misses 6 hours of the 25th."""
    sweeps = []
    for day in days:
        for hour in range(24):
            sunk = {"P1": 0.1 * day, "P2": 0.4 * day, "P3": 0.9 * day}
            points = {p: {"settlement_mm": 100 + mm + 0.001 * (hour % 2)} for p, mm in sunk.items()}
            if day == 25 and 6 <= hour < 12:
                points["P1"] = {"settlement_mm": "timeout"}
            sweeps.append(Sweep("house", at(site, day, hour), points))
    store.write(sweeps)


@pytest.fixture
def house(tmp_path):
    site = write_site(tmp_path, HOUSE)
    with opened(site) as store:
        settle(site, store, range(1, 27))
        catch_up(site, store)
        yield site, store


def content_of(house, kind, day):
    site, store = house
    period = periods.around(kind, date(2026, 3, day))
    return gather.gather(site, store, site.structures, period, at(site, 31))


def text_of(content, language="en"):
    page = publish.as_bytes(content, language, "html").decode().partition("<body>")[2]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def test_the_daily_form_has_each_points_change_rate_limits_and_availability(house):
    content = content_of(house, "day", 25)

    text = text_of(content)
    # Gauge reading, previous, this time, change, rate, latest, limit, rate limit, availability.
    assert "P3 Settlement, mm 122.50 21.60 ▲ 22.50 0.90 0.90 ▲ 22.50 20.0 2.0 100 " in text
    assert "P1 Settlement, mm 102.50 2.40 2.50 0.10 0.10 2.50 20.0 2.0 75 " in text
    for expected in (
        "Metro line 4",
        "lane-7-D20260325",
        f"{MARKUP}: Abnormal",
        "This reading 2026-03-25 23:00 Previous reading 2026-03-24 23:00",
        "HL-200 0417 Calibrated until 2026-03-03 (expired)",
        "Stop nearby works",
        "Not evaluated",
        "Open alarms",
        "not an appraisal",
    ):
        assert expected in text
    assert "habitable" not in text.lower()
    assert "监测日报" in text_of(content, "zh")


def test_a_past_day_shows_nothing_that_came_later(house):
    (section,) = content_of(house, "day", 4).sections

    assert (section.verdict, section.assessment.grade) == ("normal", 1)
    assert (section.events, section.open_alarms, section.forecasts) == ([], [], [])
    assert max(t for curve in section.illustrations.curves for t in curve.time_ms) < at(house[0], 5)


def test_a_day_without_readings_is_never_normal(tmp_path):
    site = write_site(tmp_path, HOUSE)
    with opened(site) as store:
        settle(site, store, [1, 2, 3])
        catch_up(site, store)

        (section,) = content_of((site, store), "day", 6).sections

    assert (section.verdict, section.assessment.trigger) == ("unknown", "unknown")
    assert {(r.value, r.latest, r.availability, r.level) for r in section.results} == {
        (None, None, 0.0, "unknown")
    }


def test_a_week_runs_from_monday_and_holds_its_notes(house):
    site, store = house
    for day in (8, 10):
        time_ms = at(site, day, 9)
        note = {"action": "note", "author": "Duty", "comment": f"Piling on the {day}th"}
        store.append_entries(
            [Entry(id=str(day), time_ms=time_ms, recorded_ms=time_ms, structure="house", **note)]
        )

    content = content_of(house, "week", 11)

    (section,) = content.sections
    p3 = section.results[2]
    assert (content.period.first, content.period.last) == (date(2026, 3, 9), date(2026, 3, 15))
    assert (p3.previous, p3.value, p3.rate_per_day) == pytest.approx((7.2, 13.5, 0.9), abs=0.01)
    assert [entry.comment for entry in section.entries] == ["Piling on the 10th"]
    assert ("structural", "raised") in [(event.kind, event.event) for event in section.events]


def test_the_workbook_keeps_numbers_as_numbers_and_text_as_text(house, tmp_path):
    path = tmp_path / "report.xlsx"
    path.write_bytes(publish.as_bytes(content_of(house, "day", 25), "zh", "xlsx"))

    form, days = openpyxl.load_workbook(path).worksheets

    p3 = next(row for row in form.values if row[0] == "P3")
    assert p3[2:11] == pytest.approx((122.5, 21.6, 22.5, 0.9, 0.9, 22.5, 20, 2, 100), abs=0.01)
    assert [c.data_type for row in form.rows for c in row if c.value == FORMULA] == ["s"]
    last_day = list(days.values)[-1]
    assert last_day[0] == datetime(2026, 3, 25)
    assert last_day[1:4] == pytest.approx((2.5, 10, 22.5), abs=0.01)


def test_the_html_stands_alone_and_keeps_names_as_text(house):
    page = publish.as_bytes(content_of(house, "month", 25), "en", "html").decode()

    assert "<img src=x" not in page
    assert set(re.findall(r' (?:src|href)="(data:|#|[^"]*)', page)) == {"data:", "#"}
    assert page.count("data:image/svg+xml") == 2  # settlement and rate


def test_an_issued_report_is_made_again_byte_for_byte_after_the_data_changes(tmp_path):
    site = write_site(tmp_path, HOUSE)
    with opened(site) as store:
        settle(site, store, [1, 2, 4])

    def files(*arguments):
        answer = settlewatch_json("report", tmp_path, *arguments)
        return answer["name"], [Path(path).read_bytes() for path in answer["files"]]

    name, first = files()
    assert name == "lane-7-D20260304-r1"
    assert files("--date", "2026-03-04") == (name, first)

    with opened(site) as store:
        settle(site, store, [3])
    write_site(tmp_path, HOUSE.replace("Metro line 4", "Renamed"))

    assert files()[0] == "lane-7-D20260304-r2"
    assert files("--reproduce", f"{name}-en.html", "--output", tmp_path / "again") == (name, first)


def test_a_report_that_was_issued_in_format_1_keeps_its_revision(house):
    first = publish.issue(house[0], structs.replace(content_of(house, "day", 5), format=1))
    again = publish.issue(house[0], content_of(house, "day", 5))
    assert (again.revision, again.fingerprint) == (1, first.fingerprint)


def test_a_newer_or_damaged_issue_is_refused(house):
    site, _ = house
    name = publish.issue(site, content_of(house, "day", 2)).name
    (path,) = (site.data_dir / "reports" / "issued").iterdir()
    for text, cause in ((json.dumps({"format": 99}), "newer"), ("{", "damaged")):
        path.write_text(text)
        with pytest.raises(ValueError, match=cause):
            publish.issued(site, name)


def test_an_alarm_bulletin_names_the_place_and_the_action(house, tmp_path):
    (section,) = content_of(house, "day", 26).sections
    alarm = next(event.alarm for event in section.open_alarms if event.kind == "structural")

    settlewatch(
        "report", tmp_path, "--alarm", alarm, "-o", tmp_path / "b.html", "--weather", "Rain"
    )

    page = (tmp_path / "b.html").read_text()
    assert all(word in page for word in ("Alarm bulletin", "Likely cause", "Stop nearby", "Rain"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "no readings yet"),
        (("--date", "3/4/26"), "2027-01-31"),
        (("--structure", "shed"), "The site has house"),
        (("--output", "report.pdf"), "print the HTML"),
        (("--reproduce", "nothing"), "holds no report"),
    ],
)
def test_bad_requests_name_the_remedy(tmp_path, arguments, cause):
    write_site(tmp_path, HOUSE)

    assert cause in settlewatch("report", tmp_path, *arguments, status=2).stderr


def test_the_schedule_issues_each_report_once_and_makes_up_for_missed_days(house, tmp_path):
    _, store = house
    site = write_site(tmp_path, '[[report]]\nat = "07:00"\n' + HOUSE)

    def due(day, hour, workers_ms=None):
        workers_seen(store, at_ms=workers_ms or at(site, day, hour))
        return write_due_reports(site, store, at(site, day, hour))

    def days(messages):
        return [int(re.search(r"D202603(\d\d)", path.name)[1]) for _, _, path, _ in messages]

    assert days(due(3, 7)) == [2]
    assert days(due(3, 8)) == days(due(4, 6)) == []
    assert days(due(4, 7, workers_ms=at(site, 3, 23))) == []
    assert days([next(due(4, 7))]) == [3]  # a crash before the message is queued
    assert days(due(5, 7)) == [3, 4]


def test_the_service_mails_the_daily_report(street, tmp_path):
    mails = []

    class Inbox:
        async def handle_DATA(self, server, session, envelope):
            mails.append(message_from_bytes(envelope.content, policy=policy.default))
            return "250 OK"

    def reports():
        return [(mail, part) for mail in mails for part in mail.walk() if part.get_filename()]

    smtp = Controller(Inbox(), hostname="127.0.0.1", port=free_port(), ready_timeout=60)
    url = f"mailto://127.0.0.1:{smtp.port}?from=watch@example.org&to=site@example.org"
    street(
        '[schedule]\nassess = "1s"\n'
        f'[[notify]]\nid = "mail"\nurl = "{url}"\n'
        '[[report]]\nat = "00:00"\nnotify = ["mail"]\nstructures = ["a-quiet"]\nlanguage = "zh"\n'
    )
    smtp.start()
    with subprocess.Popen([*COMMAND, "run", tmp_path, "--role", "workers"]) as service:
        try:
            mail, attachment = wait_for(reports, within_s=240)[0]
        finally:
            service.send_signal(signal.SIGTERM)
            smtp.stop()

    assert "监测日报" in mail["Subject"]
    assert "a-quiet: 正常" in attachment.get_payload(decode=True).decode()


@given(st.dates(date(1990, 1, 1), date(2100, 1, 1)), st.sampled_from(["day", "week", "month"]))
def test_periods_tile_the_calendar(day, every):
    period = periods.around(every, day)
    following = periods.around(every, period.last + periods.ONE_DAY)

    assert period.first <= day <= period.last
    assert following.first == period.last + periods.ONE_DAY
    assert following.code != period.code


def test_availability_counts_what_was_due():
    two_days = {0: DAY_MS, DAY_MS: DAY_MS}

    assert availability({0: 500}, two_days, HOUR_MS) == 0.5  # a busy day hides no silent one
    assert availability({0: 6}, {0: 6 * HOUR_MS}, HOUR_MS) == 1
    assert availability({}, two_days, 7 * DAY_MS) is None  # no weekly survey was due


def test_a_limit_on_a_slope_is_named_in_its_own_unit(tmp_path):
    # P3 sinks 0.2 mm a day, 4 m from P2: amber, at 1.4 mm/m, comes long before 10 mm.
    site = write_site(tmp_path, HOUSE.replace("x_m = 16", "x_m = 12").replace(', "P3"]]', "]]"))
    with opened(site) as store:
        for day in range(1, 21):
            sunk = {"P1": 0, "P2": 0, "P3": 0.2 * day}
            points = {name: {"settlement_mm": 100 + mm} for name, mm in sunk.items()}
            store.write([Sweep("house", at(site, day, 9), points)])
        catch_up(site, store)
    limit = "1.4 mm/m (slope between neighbours at P2, P3)"

    settlewatch("report", tmp_path, "-o", tmp_path / "out")

    page, book = (next((tmp_path / "out").glob(f"*.{kind}")) for kind in ("html", "xlsx"))
    assert f"P3 may reach its next limit, {limit}, in 8 days" in page.read_text()
    assert limit in [c for s in openpyxl.load_workbook(book) for row in s.values for c in row]
