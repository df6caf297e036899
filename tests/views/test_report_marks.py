"""A report marks what the criteria would, and an issued report keeps the marks that it had."""

import json
from datetime import date, datetime

import msgspec
import pytest

from settlewatch.domain.sweeps import Sweep
from settlewatch.domain.times import to_ms
from settlewatch.views.history import LimitLine
from settlewatch.views.reports import gather, periods, publish
from settlewatch.views.reports.content import Result
from settlewatch.views.reports.marks import Marker
from settlewatch.workers.status import catch_up
from tests.views.sites import opened, write_site

HOUSE = """
[[structure]]
id = "house"
point = [
  { id = "settlement", kind = "settlement", baseline = { settlement_mm = 0 } },
  { id = "tilt", kind = "tilt" },
  { id = "crack", kind = "crack" },
]
"""


def marks(tmp_path, kind, level, limit, *, latest=None, rate=None):
    (structure,) = write_site(tmp_path, HOUSE).structures
    result = Result(point=kind, kind=kind, reference=False, level="normal", quality="ok")
    result.latest, result.rate_per_day = latest, rate
    line = LimitLine(quantity="", level=level, value=limit, points=(kind,))
    return Marker(structure, []).marks(result, line, line)


@pytest.mark.parametrize(
    ("kind", "level", "limit", "value", "marked"),
    [
        # GB 50911's 20 mm is reached at the value, and 0.05 % is allowed for rounding.
        ("settlement", "red", 20, 20.0, True),
        ("settlement", "red", 20, 19.995, True),
        ("settlement", "red", 20, 19.98, False),
        # Heave counts, on whichever side the day's limit was stored.
        ("settlement", "red", 20, -21.0, True),
        ("settlement", "red", -20, -21.0, True),
        ("settlement", "red", -20, -19.0, False),
        ("tilt", "red", 2, 1.9995, True),
        ("tilt", "red", 2, 1.99, False),
        ("tilt", "grade4", 9.3, 9.4, True),  # what is left to a limit on the total tilt
        ("crack", "grade2", 0.2, 0.2, True),
        ("crack", "grade2", 0.2, -0.3, False),  # closing
    ],
)
def test_a_value_is_marked_by_its_size(tmp_path, kind, level, limit, value, marked):
    assert marks(tmp_path, kind, level, limit, latest=value) == (("latest",) if marked else ())


@pytest.mark.parametrize(
    ("level", "limit", "rate", "marked"),
    [
        ("red", 2, 2.0, True),
        ("red", 2, -2.5, True),
        ("red", 2, -1.5, False),
        # The grade rises only above 1 mm a day.
        ("grade2", 1, 1.0, False),
        ("grade2", 1, 1.0004, False),
        ("grade2", 1, 1.001, True),
    ],
)
def test_a_rate_is_marked_by_its_size(tmp_path, level, limit, rate, marked):
    expected = ("rate_per_day",) if marked else ()
    assert marks(tmp_path, "settlement", level, limit, rate=rate) == expected


def surveyed(tmp_path, mm_per_day, more=""):
    """The site and its report, on the fifth day of a steady movement."""
    site = write_site(tmp_path, HOUSE + more)
    times_ms = [to_ms(datetime(2026, 3, day, 9), site.zone) for day in range(1, 8)]
    with opened(site) as store:
        for days, time_ms in enumerate(times_ms[:6]):
            points = {"settlement": {"settlement_mm": mm_per_day * days}}
            store.write([Sweep("house", time_ms, points)])
        catch_up(site, store)
        period = periods.around("day", date(2026, 3, 6))
        return site, gather.gather(site, store, site.structures, period, times_ms[-1])


def issue_in_format_2(site, content):
    kept = msgspec.to_builtins(content) | {"format": 2, "revision": 1}
    for result in kept["sections"][0]["results"]:
        del result["marks"]
    path = publish.folder_of(site) / "issued" / f"{content.number}-r1.json"
    publish.write_file(path, json.dumps(kept).encode())
    return publish.issued(site, path.name)


def marks_printed(content):
    return publish.as_bytes(content, "en", "html").count(b"n exceeded")


def test_the_limit_of_the_stage_in_force_is_taken(tmp_path):
    stage = "[[structure.stage]]\nfrom = 2026-03-{:02}\nlimits.settlement = {{ red = {} }}\n"

    _, content = surveyed(tmp_path, 1.0, stage.format(20, 30) + stage.format(3, 5))

    result = content.sections[0].results[0]
    assert (result.latest, result.limit, result.marks) == (5, 5, ("value", "latest"))


def test_an_old_report_keeps_its_marks_and_a_changed_mark_is_a_new_revision(tmp_path):
    site, content = surveyed(tmp_path, -2.5)

    old = issue_in_format_2(site, content)
    new = publish.issue(site, content)

    assert (marks_printed(old), marks_printed(new)) == (0, 1)
    assert (new.revision, publish.issued(site, new.name).fingerprint) == (2, new.fingerprint)


def test_an_old_report_with_the_same_marks_keeps_its_revision(tmp_path):
    site, content = surveyed(tmp_path, 2.5)

    old = issue_in_format_2(site, content)
    again = publish.issue(site, content)

    assert (again.revision, again.fingerprint, marks_printed(again)) == (1, old.fingerprint, 1)
