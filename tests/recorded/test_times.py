from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.recorded.helpers import ms, notes, read, refusal, times, values

AMSTERDAM = ZoneInfo("Europe/Amsterdam")


def column(*cells, name="time"):
    return f"{name};A\n" + "".join(f"{cell};{at}.5\n" for at, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("2024-03-25T14:05:09.25Z", "2024-03-25T14:05:09.250+00:00"),
        ("2024-03-25 14:05:09,5", "2024-03-25T14:05:09.500+00:00"),
        ("2024-03-25 14:05+0530", "2024-03-25T14:05:00+05:30"),
        ("2024-03-25 14:05:00 -07", "2024-03-25T14:05:00-07:00"),
        ("2024-03-25 14:05:00 +0800 CST", "2024-03-25T14:05:00+08:00"),
        ("2024-03-25 14:05 EDT", "2024-03-25T14:05:00-04:00"),
        ("2024/3/25 4:05", "2024-03-25T04:05:00+00:00"),
        ("2024.03.25", "2024-03-25T00:00:00+00:00"),
        ("2024年3月25日 14时05分09秒", "2024-03-25T14:05:09+00:00"),
        ("2024/3/25 下午 2:05:00", "2024-03-25T14:05:00+00:00"),
        ("２０２４-０３-２５", "2024-03-25T00:00:00+00:00"),
        ("25.03.2024 14:05", "2024-03-25T14:05:00+00:00"),
        ("3/25/2024 12:05:00 AM", "2024-03-25T00:05:00+00:00"),
        ("3/25/2024, 12:05 p.m.", "2024-03-25T12:05:00+00:00"),
        ("03/25/24 02:30:00 PM", "2024-03-25T14:30:00+00:00"),
        ("25-Mar-24", "2024-03-25T00:00:00+00:00"),
        ("25MAR2024 14:05", "2024-03-25T14:05:00+00:00"),
        ("25. März 2024", "2024-03-25T00:00:00+00:00"),
        ("Monday, March 25th, 2024 2:05 PM", "2024-03-25T14:05:00+00:00"),
        ("2024-02-29 24:00", "2024-03-01T00:00:00+00:00"),
        ("20240325T140509Z", "2024-03-25T14:05:09+00:00"),
        ("20240325", "2024-03-25T00:00:00+00:00"),
        ("202403251405", "2024-03-25T14:05:00+00:00"),
        ("1711375509", "2024-03-25T14:05:09+00:00"),
        ("1711375509250", "2024-03-25T14:05:09.250+00:00"),
        ("1711375509250000000", "2024-03-25T14:05:09.250+00:00"),
        ("45376.5", "2024-03-25T12:00:00+00:00"),
        ("45376.0417", "2024-03-25T01:00:00+00:00"),
        ("2024-03", "2024-03-01T00:00:00+00:00"),
        ("2024.5", "2024-07-02T00:00:00+00:00"),
    ],
)
def test_spellings(tmp_path, cell, expected):
    assert times(read(tmp_path, column(cell))) == [expected]


@given(
    st.lists(st.datetimes(datetime(1975, 1, 1), datetime(2060, 1, 1)), max_size=20),
    st.sampled_from(
        ["%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d %b %Y %H:%M:%S"]
    ),
)
def test_any_times_come_back(tmp_path_factory, moments, spelling):
    moments = {m.replace(microsecond=0, tzinfo=UTC) for m in [*moments, datetime(2020, 1, 31)]}
    recorded = read(tmp_path_factory.mktemp("t"), column(*(m.strftime(spelling) for m in moments)))
    assert times(recorded) == sorted(m.isoformat() for m in moments)


@pytest.mark.parametrize(
    "content",
    [
        "Date,Time,A\n2024-03-25,23:30,1.5\n2024-03-25,24:00,2.5\n",
        "Time,A,Date\n11:30:00 PM,1.5,25/03/2024\n12:00:00 AM,2.5,26/03/2024\n",
        "Date,Time,AM/PM,A\n3/25/2024,11:30,PM,1.5\n3/26/2024,12:00,AM,2.5\n",
        "Date,Time,A\n20240325,2330,1.5\n20240326,0,2.5\n",
        "Date,Time,A\n45376,0.979166667,1.5\n45377,0,2.5\n",
        "Year,Month,Day,Hour,Minute,A\n2024,3,25,23,30,1.5\n2024,3,26,0,0,2.5\n",
        "Year,DOY,HHMM,A\n2024,85,2330,1.5\n2024,85,2400,2.5\n",
        "2024,85,2330,0,1.5\n2024,86,0,0,2.5\n",
        "2024,3,25,23,30,0,1.5\n2024,3,26,0,0,0,2.5\n",
        "Date Time A\n2024-03-25 23:30:00   1.5\n2024-03-26 00:00:00   2.5\n",
    ],
)
def test_time_in_several_columns(tmp_path, content):
    recorded = read(tmp_path, content)
    assert times(recorded) == ["2024-03-25T23:30:00+00:00", "2024-03-26T00:00:00+00:00"]
    assert list(values(recorded).values()) == [[1.5, 2.5]]


def test_one_late_row_decides_day_and_month_for_all(tmp_path):
    cells = [
        f"01/02/2024 {m // 60:02}:{m % 60:02}:{s:02}" for m in range(1200) for s in (0, 20, 40)
    ]
    assert times(read(tmp_path, column(*cells, "13/02/2024 00:00")))[0].startswith("2024-02-01")
    assert times(read(tmp_path, column(*cells, "01/13/2024 00:00")))[0].startswith("2024-01-02")


def test_ambiguous_dates_name_the_options(tmp_path):
    content = column("01/01/2024", "02/01/2024", "03/01/2024")
    message = refusal(tmp_path, content)
    assert all(text in message for text in ("row 3", "02/01/2024", "--day-first", "--month-first"))
    assert times(read(tmp_path, content, date_order="day"))[1].startswith("2024-01-02")
    assert times(read(tmp_path, content, date_order="month"))[1].startswith("2024-02-01")


def test_a_heading_or_a_run_through_midnight_tells_the_order(tmp_path):
    assert (
        times(read(tmp_path, column("02/01/2024", name="Date (dd/mm/yyyy)")))[0][:10]
        == "2024-01-02"
    )
    night = column("11/03/23 11:00 PM", "11/04/23 12:00 AM")
    assert times(read(tmp_path, night))[0] == "2023-11-03T23:00:00+00:00"


def test_short_years_may_come_first(tmp_path):
    assert times(read(tmp_path, column("24/03/14", "24/03/21", "24/03/28")))[0][:10] == "2024-03-14"
    assert times(read(tmp_path, column("14/03/24", "21/03/24", "28/03/24")))[0][:10] == "2024-03-14"


def test_dates_in_both_orders_are_refused(tmp_path):
    assert "row 4" in refusal(
        tmp_path, column("13/01/2024", "14/01/2024", "01/15/2024"), date_order="day"
    )
    assert "first" in refusal(tmp_path, column("13/01/2024", "01/15/2024"))


def test_impossible_dates_are_counted(tmp_path):
    recorded = read(
        tmp_path, column("2023-02-27", "2023-02-29", "2023-03-01 25:00", "2023-03-02", "2023-03-03")
    )
    assert values(recorded) == {"A": [0.5, 3.5, 4.5]}
    assert "2 rows whose time cannot be read" in notes(recorded) and "rows 3, 4" in notes(recorded)


def test_day_numbers_need_a_start(tmp_path):
    assert "--start-date" in refusal(tmp_path, column(0, 1.5, name="Day"))
    days = read(tmp_path, column(0, 1.5, name="累计天数"), start_date=date(2024, 2, 28))
    assert times(days) == ["2024-02-28T00:00:00+00:00", "2024-02-29T12:00:00+00:00"]
    seconds = read(tmp_path, column(45000, 45060, name="Time (s)"), start_date=date(2024, 2, 28))
    assert times(seconds) == ["2024-02-28T12:30:00+00:00", "2024-02-28T12:31:00+00:00"]
    assert "--start-date" in refusal(tmp_path, column(45000, 45060, name="Time (s)"))


def test_times_of_day_roll_over_midnight(tmp_path):
    assert "--start-date" in refusal(tmp_path, column("23:00", "01:00"))
    recorded = read(tmp_path, column("23:00", "01:00"), start_date=date(2024, 3, 25))
    assert times(recorded)[1] == "2024-03-26T01:00:00+00:00"


@pytest.mark.parametrize("minutes", [10, 30, 60])
@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize("start", ["2024-10-26T22:00Z", "2024-03-30T22:00Z"])
def test_no_reading_is_lost_when_clocks_change(tmp_path, start, newest_first, minutes):
    moments = [datetime.fromisoformat(start) + timedelta(minutes=minutes * n) for n in range(40)]
    rows = [
        f"{moment.astimezone(AMSTERDAM):%Y-%m-%d %H:%M},{name},{n}.5\n"
        for n, moment in enumerate(moments)
        for name in ("A1", "A2")
    ]
    content = "time,point,value\n" + "".join(reversed(rows) if newest_first else rows)
    recorded = read(tmp_path, content, zone=AMSTERDAM)
    assert len(recorded.series) == 2
    for one in recorded.series:
        assert one.series.time_ms.tolist() == [ms(moment.isoformat()) for moment in moments]
        assert one.series.value.tolist() == [n + 0.5 for n in range(40)]


def test_a_clock_that_ignores_summer_time_is_pointed_out(tmp_path):
    recorded = read(tmp_path, column("2024-03-31 01:30", "2024-03-31 02:30"), zone=AMSTERDAM)
    assert times(recorded)[1] == "2024-03-31T03:30:00+02:00"
    assert "--timezone" in notes(recorded)


def test_an_offset_outranks_the_option_which_outranks_the_header(tmp_path):
    content = column("2024-03-25 12:00", name="Time (UTC+8)")
    assert times(read(tmp_path, content)) == ["2024-03-25T12:00:00+08:00"]
    assert times(read(tmp_path, content, zone=AMSTERDAM)) == ["2024-03-25T12:00:00+01:00"]
    assert times(read(tmp_path, column("2024-03-25T12:00Z"), zone=AMSTERDAM))[0].endswith(
        "12:00:00+00:00"
    )
