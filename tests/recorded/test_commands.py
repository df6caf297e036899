import csv
import io
import tomllib
import uuid
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from settlewatch.admin.transfer import export_csv
from settlewatch.config.load import load_site
from settlewatch.domain.record import sweeps_of
from settlewatch.domain.sweeps import Sweep
from settlewatch.recorded.matching import read_records
from settlewatch.store.open import open_store
from tests.recorded.helpers import point, save, site, site_file
from tests.support.commands import settlewatch, settlewatch_json

HEADER = "time,structure,point,channel,value,quality\n"
LOG = "Logger 7\ntime,A3 (m),Battery (V)\n2024-03-26 08:00,0.0025,12\n2024-03-25 08:00,0.0015,NAN\n"


def test_inspect_gives_values_and_times_as_the_file_does(tmp_path):
    path = save(tmp_path, LOG)
    found = settlewatch_json("inspect", path, "--timezone", "+08:00")["series"]
    assert [(s["name"], s["count"]) for s in found] == [("A3 (m)", 2), ("Battery (V)", 1)]
    assert found[0]["first"] == {"time": "2024-03-25T08:00:00+08:00", "value": 0.0015}
    shown = settlewatch("inspect", path, "--site", site_file(tmp_path, point("A3"))).stdout
    assert "house A3 settlement_mm" in shown
    assert tomllib.loads(shown.splitlines()[-1]) == {"columns": {"settlement_mm": "A3 (m)"}}


def test_import_is_idempotent_and_keeps_stored_readings(tmp_path):
    path, log = site_file(tmp_path, point("A3"), zone="Asia/Shanghai"), save(tmp_path, LOG)
    assert settlewatch_json("import", path, log)["new"] == 2
    again = settlewatch_json("import", path, log)
    assert (again["new"], again["already_stored"]) == (0, 2)
    other = save(tmp_path, "time,A3\n2024-03-26 08:00,9\n2024-03-27 08:00,3.5\n", "other.csv")
    assert "--replace" in settlewatch("import", path, other, status=2).stderr
    assert settlewatch("export", path).stdout == HEADER + (
        "2024-03-25T08:00:00+08:00,house,A3,settlement_mm,1.5,ok\n"
        "2024-03-26T08:00:00+08:00,house,A3,settlement_mm,2.5,ok\n"
    )
    assert settlewatch_json("import", path, other, "--replace")["replaced"] == 1
    day = settlewatch("export", path, "--from", "2024-03-26", "--to", "2024-03-26").stdout
    assert day == HEADER + "2024-03-26T08:00:00+08:00,house,A3,settlement_mm,9.0,ok\n"


def test_one_bad_file_stores_nothing(tmp_path):
    path, bad = (
        site_file(tmp_path, point("A3")),
        save(tmp_path, "time,A3\n01/02/2024,1\n", "bad.csv"),
    )
    assert "bad.csv" in settlewatch("import", path, save(tmp_path, LOG), bad, status=2).stderr
    assert settlewatch("export", path).stdout == HEADER
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize("kind", ["sqlite", "influxdb"])
def test_export_then_import_gives_the_same_data(tmp_path, request, kind):
    def new_site(name):
        tables = ""
        if kind == "influxdb":
            url = request.getfixturevalue("influxdb").url
            tables = f'[influxdb]\nurl = "{url}"\ndatabase = "d{uuid.uuid4().hex}"\n'
        return site_file(tmp_path / name, point("007"), zone="Europe/Amsterdam", tables=tables)

    first, second = new_site("first"), new_site("second")
    sweeps = [
        Sweep("house", 1729987200000 + n * 1_800_001, {
            "007": {"settlement_mm": "timeout" if n % 3 else 0.1 + 0.2 * n},
            "=沉降": {"level_mm": -9999.0, "temperature_c": "nan"},
        })
        for n in range(8)
    ]  # fmt: skip
    store = open_store(load_site(first))
    store.write(sweeps)
    store.close()
    settlewatch("export", first, "--output", tmp_path / "out.csv", "--bom")
    settlewatch("import", second, tmp_path / "out.csv")
    store = open_store(load_site(second))
    assert list(sweeps_of("house", store.read("house"))) == sweeps
    store.close()
    assert settlewatch_json("import", second, tmp_path / "out.csv")["new"] == 0


NAMES = st.sampled_from(
    [
        "A3",
        "007",
        "NA",
        "nan",
        "=1+1",
        "'=x",
        "@a",
        "-1",
        'a,"b"',
        "time",
        "Total",
        "１号",
        "2024-03-25",
    ]
)
READINGS = st.floats(allow_nan=False, allow_infinity=False) | st.sampled_from(
    ["timeout", "-1", "nan", "404", "max"]
)


@given(
    st.dictionaries(
        st.integers(0, 4 * 10**12),
        st.dictionaries(
            NAMES, st.dictionaries(NAMES, READINGS, min_size=1, max_size=2), min_size=1, max_size=3
        ),
        min_size=1,
        max_size=4,
    )
)
def test_any_readings_survive_the_round_trip_and_run_no_formula(tmp_path_factory, readings):
    folder = tmp_path_factory.mktemp("site")
    lane = site(folder, point("A3"))
    sweeps = [Sweep("house", time_ms, points) for time_ms, points in sorted(readings.items())]
    store = open_store(lane)
    store.write(sweeps)
    text = "".join(export_csv(store, ["house"], ZoneInfo("America/St_Johns")))
    store.close()
    for row in csv.DictReader(io.StringIO(text)):
        assert not any(
            row[name].startswith(tuple("=+-@")) for name in ("point", "channel", "quality")
        )
    records, _ = read_records(lane, [save(folder, text)])
    assert list(sweeps_of("house", records["house"])) == sweeps
