"""The stored results: their names, which dashboards rely on, and reading back what was written."""

from contextlib import closing

import pytest

from settlewatch.domain.assessment import Assessment, Limit, PointState
from settlewatch.domain.health import HealthReport
from settlewatch.domain.outlook import Derived, Outlook, Step, TimeToLimit
from settlewatch.domain.status import SiteStatus, Status, never_graded
from settlewatch.domain.times import DAY_MS
from settlewatch.store import documents
from settlewatch.store.base import Row
from settlewatch.store.results import alarms, days, forecasts, sweeps
from settlewatch.store.sqlite import SqliteStore

POINT = PointState(
    id="A5", time_ms=7, values={"settlement_mm": 2.5}, quality="ok", grade=1, trigger="green"
)
ASSESSMENT = Assessment(
    structure="house",
    time_ms=7,
    reading_ms=7,
    fresh_until_ms=9,
    grade=2,
    trigger="amber",
    data="degraded",
    governing=None,
    findings=(),
    not_evaluated={},
    moved=(),
    points=(POINT,),
    faults=(),
)


@pytest.fixture
def store(tmp_path):
    with closing(SqliteStore(tmp_path / "store.sqlite")) as store:
        yield store


def test_a_point_without_a_usable_reading_stores_no_old_value(store):
    rows = [sweeps.point_row("house", time_ms, POINT) for time_ms in (7, 8)]
    assert rows == [
        Row(
            "point",
            "house",
            7,
            {"quality": "ok", "settlement_mm": 2.5, "grade": 1},
            {"point": "A5"},
        ),
        Row("point", "house", 8, {"quality": "ok"}, {"point": "A5"}),
    ]
    store.write_rows(rows)
    ((key, series),) = sweeps.read_point_values(store, "house", 0, 9, ["settlement_mm"]).items()
    assert (key, list(series.time_ms), list(series.value)) == (("A5", "settlement_mm"), [7], [2.5])


def test_assessments_and_health_have_the_documented_names():
    fields = {"trigger": "amber", "trigger_level": 1, "data": "degraded", "data_level": 1}
    fields |= {"reading_ms": 7, "fresh_until_ms": 9, "grade": 2}
    assert sweeps.assessment_row(ASSESSMENT) == Row("assessment", "house", 7, fields)
    assert alarms.health_row(HealthReport("pi", 7, (), {"sweeps": 3})) == Row(
        "health", "_site", 7, {"sweeps": 3, "faults": 0}, {"sender": "pi"}
    )


def test_a_day_reads_back(store):
    values = {"settlement_mm": (2.5, 1.0, 4.0)}
    rows = list(days.day_rows(0, ASSESSMENT, {"A5": (48, values)}, 3, 2.0))
    assert {row.measurement: set(row.fields) for row in rows} == {
        "day": {"count", "settlement_mm", "settlement_mm_min", "settlement_mm_max"},
        "closing": {"json", "worst_grade"},
        "daily": {"points", "readings", "worst_grade", "worst_trigger_level"},
    }
    store.write_rows(rows)
    (point,) = days.read_point_days(store, "house", 0, 1)
    assert (point.point, point.readings, point.median("settlement_mm")) == ("A5", 48, 2.5)
    assert (point.extremes("settlement_mm"), point.extremes("temperature_c")) == ((1, 4), None)
    (building,) = days.read_building_days(store, "house", 0, 1)
    assert (building.readings, building.worst_grade, building.worst_trigger) == (48, 3, "red")
    assert building.values_by_point() == {"A5": values}
    assert days.read_closing(store, "house", 100 * DAY_MS) == ASSESSMENT
    assert days.read_closing(store, "house", 0) is None


def test_of_two_limits_at_one_level_the_first_is_kept(store):
    limits = [Limit(criterion="settlement", value=value, grade=3) for value in (50, 60)]
    store.write_rows(list(days.limit_rows("house", 0, {("A5", "settlement_mm"): limits})))
    expected = days.DayLimit("A5", "settlement_mm", "grade3", 50)
    assert days.read_limits(store, "house", 0, 1) == [expected]


def test_a_forecast_is_found_at_its_target_and_its_limit_at_its_origin(store):
    slope = Derived(points=("A4", "A5"), unit="mm/m")
    ahead = TimeToLimit(
        limit=Limit(criterion="slope", value=2),
        days=12,
        earliest_days=8,
        latest_days=None,
        confident=True,
        derived=slope,
    )
    outlook = Outlook(
        point="A5",
        quantity="settlement_mm",
        origin_ms=7,
        origin_value=2.5,
        model="trend",
        steps=(Step(days=1, time_ms=DAY_MS, median=3, lower=2, upper=4),),
        to_limits=(ahead,),
    )
    store.write_rows(list(forecasts.outlook_rows("house", [outlook])))
    assert forecasts.read_forecasts(store, "house", DAY_MS, DAY_MS + 1) == [
        forecasts.StoredForecast("A5", "settlement_mm", 1, DAY_MS, 7, 2.5, 3, 2, 4)
    ]
    assert forecasts.read_outlooks(store, "house", 7, 8) == [
        forecasts.StoredOutlook("A5", "settlement_mm", 7, "slope", 2, 12, slope)
    ]


def test_documents_read_back_under_the_documented_kinds_and_keys(store):
    status = Status(assessment=ASSESSMENT, alarms=())
    site = SiteStatus(time_ms=7, fresh_until_ms=9, alarms=())
    assert (documents.read_status(store, "house"), documents.read_site_status(store)) == (
        None,
        None,
    )
    documents.write_statuses(store, [status])
    documents.write_summaries(store, [never_graded("house")])
    documents.write_site_status(store, site)
    keys = [list(store.documents(kind)) for kind in ("status", "summary", "site")]
    assert keys == [["house"], ["house"], ["workers"]]
    assert documents.read_status(store, "house") == status
    assert documents.read_summaries(store) == {"house": never_graded("house")}
    assert documents.read_site_status(store) == site
