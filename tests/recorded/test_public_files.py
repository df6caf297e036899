"""Real files, against the readings that their collection lists."""

import pytest

from settlewatch.recorded.series import read_series
from tests.recorded.helpers import times


@pytest.mark.parametrize(
    ("file", "name", "count", "first", "last", "start", "end"),
    [
        (
            "zion_toa5.dat",
            "Disp_Lower",
            1000,
            77.6429,
            77.68034,
            "2019-11-07T17:30",
            "2019-11-18T03:15",
        ),
        (
            "nahuku_toa5.csv",
            "Disp_100",
            1200,
            52.73783,
            52.73617,
            "2019-11-25T09:00",
            "2019-12-03T16:50",
        ),
        (
            "fuquan_report.xlsx",
            "F17-D-位移(mm)",
            706,
            -0.648,
            12.361,
            "2020-11-01T00",
            "2020-11-30T23",
        ),
        (
            "influx_annotated.csv",
            "outdoor temperature",
            68,
            24.3,
            46,
            "2025-05-08T12",
            "2025-05-08T13:56",
        ),
        ("zbase_E790M.csv", "column 7", 47, 0, 1.747, "2014-10-30", "2015-11-25"),
        (
            "trout_logger.txt",
            "Pitch [deg]",
            594,
            91.21,
            46.31,
            "2021-10-12T16:12:37",
            "2021-10-14T17:37:48",
        ),
        (
            "bridge_tilt_QJJ.csv",
            "value_x",
            200,
            -0.751,
            -0.75,
            "2026-01-01T00:00:01",
            "2026-01-01T00:03:39",
        ),
        ("usgs_addicks.txt", "CUMULATIVE_COMPACTION", 595, 0, 3.757, "1974-07-11", "2020-12-30"),
    ],
)
def test_file(data_dir, file, name, count, first, last, start, end):
    recorded = read_series(data_dir / "files" / file)
    at = [one.name for one in recorded.series].index(name)
    value, when = recorded.series[at].series.value, times(recorded, at)
    assert (len(value), value[0], value[-1]) == (count, first, last)
    assert when[0].startswith(start) and when[-1].startswith(end)


def test_placeholders_are_not_counted(data_dir):
    counts = {
        s.name: len(s.series.value) for s in read_series(data_dir / "files/zion_toa5.dat").series
    }
    assert counts["Disp_CTRL"] == 1000 - 410


def test_all_37_measured_series_are_found(data_dir):
    files = (data_dir / "series").glob("*.csv")
    assert sum(not s.is_temperature for file in files for s in read_series(file).series) == 37
