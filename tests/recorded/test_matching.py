import pytest

from settlewatch.domain.errors import InputError
from settlewatch.recorded.matching import read_records
from settlewatch.recorded.options import ReadOptions
from tests.recorded.helpers import ms, point, save, site

SHED = '[[structure]]\nid = "shed"\n'


def fed(folder, points, content, name="log.csv", structure=None, **options):
    paths = [save(folder, content, name)]
    records, _ = read_records(site(folder, *points), paths, ReadOptions(**options), structure)
    return {
        f"{structure} {point_id} {channel}": series.value.tolist()
        for structure, record in records.items()
        for (point_id, channel), series in record.items()
    }


@pytest.mark.parametrize(
    "content",
    [
        "time,A3,A3 temp\n2024-03-25,1.5,20\n",
        "time,a3_settlement_mm,A3.temperature_c,A3 rate,A30\n2024-03-25,1.5,20,9,9\n",
        "time,Settlement A3 (cm),A3 (°F)\n2024-03-25,0.15,68\n",
        "日期,A3本次沉降,A3累计沉降,A3温度\n2024-03-25,9,1.5,20\n",
        ",A3,,B1,\ntime,settlement,temp,settlement,temp\n2024-03-25,1.5,20,9,9\n",
        "series,time,value,temperature\nA3,2024-03-25,1.5,20\nB1,2024-03-25,9,9\n",
        "测点,时间,高程(m),累计沉降(mm),温度(℃)\nA3,2024-03-25,9,1.5,20\n",
        "time,point,field,value\n2024-03-25,A3,settlement_m,0.0015\n2024-03-25,A3,temp,20\n2024-03-25,A3,pressure,9\n",
    ],
)
def test_points_are_found_by_id(tmp_path, content):
    assert fed(tmp_path, [point("A3")], content) == {
        "house A3 settlement_mm": [1.5],
        "house A3 temperature_c": [20],
    }


@pytest.mark.parametrize(
    ("kind", "channel", "unit", "value", "expected"),
    [
        ("settlement", "settlement_mm", "m", 1.747, 1747),
        ("settlement", "settlement_mm", "ft", 2, 609.6),
        ("crack", "width_mm", "µm", 250, 0.25),
        ("tilt", "tilt_x_deg", "mrad", 10, 0.572958),
        ("tilt", "tilt_x_deg", "mm/m", 1000, 45),
        ("tilt", "tilt_y_deg", "arcsec", 1800, 0.5),
        ("crack", "temperature_c", "°F", 212, 100),
    ],
)
def test_columns_entries_and_units(tmp_path, kind, channel, unit, value, expected):
    points = [point("P", kind, f'columns = {{ {channel} = "gauge 3" }}')]
    found = fed(tmp_path, points, f"time,Gauge 3 [{unit}]\n2024-03-25,{value}\n")
    assert found == {f"house P {channel}": [pytest.approx(expected, abs=1e-6)]}


def test_the_unit_option_fills_in_overrides_and_turns_the_sign(tmp_path):
    points, content = [point("A"), point("B")], "time,A,B (cm),A temp\n2024-03-25,2,3,20\n"
    assert list(fed(tmp_path, points, content, units=("m",)).values()) == [[2000], [30], [20]]
    assert list(fed(tmp_path, points, content, units=("B=-mm",)).values()) == [[2], [-3], [20]]


def test_a_raw_signal_is_not_taken_for_millimetres(tmp_path):
    with pytest.raises(InputError, match="'digits', which cannot be turned into mm"):
        fed(tmp_path, [point("A3")], "time,A3 (digits)\n2024-03-25,5000.5\n")


def test_a_file_for_each_sensor(tmp_path):
    columns = 'columns = { settlement_mm = "column 3" }'
    points = [point("P1", more=columns), point("P2", more=columns)]
    assert fed(tmp_path, points, "P2,2024-03-25,1.5\n") == {"house P2 settlement_mm": [1.5]}
    assert fed(tmp_path, points, "2024-03-25,0,1.5\n", "march P1.csv") == {
        "house P1 settlement_mm": [1.5]
    }
    with pytest.raises(InputError, match="could feed"):
        fed(tmp_path, points, "2024-03-25,0,1.5\n")
    tilt = fed(
        tmp_path, [point("T1", "tilt")], "ts,value_x,value_y\n2024-03-25,0.1,0.2\n", "T1.csv"
    )
    assert tilt == {"house T1 tilt_x_deg": [0.1], "house T1 tilt_y_deg": [0.2]}


def test_structures_that_share_point_ids(tmp_path):
    points, wide = [point("A3"), SHED, point("A3")], "time,A3\n2024-03-25,1.5\n"
    with pytest.raises(InputError, match="--structure"):
        fed(tmp_path, points, wide)
    assert fed(tmp_path, points, wide, structure="shed") == {"shed A3 settlement_mm": [1.5]}
    long = "time,building,point,value\n2024-03-25,house,A3,1.5\n2024-03-25,shed,A3,2.5\n"
    assert fed(tmp_path, points, long) == {
        "house A3 settlement_mm": [1.5],
        "shed A3 settlement_mm": [2.5],
    }


def test_ids_that_differ_only_in_punctuation_stay_apart(tmp_path):
    found = fed(tmp_path, [point("A-1"), point("A.1")], "time,A-1,A.1\n2024-03-25,1.5,2.5\n")
    assert found == {"house A-1 settlement_mm": [1.5], "house A.1 settlement_mm": [2.5]}


def test_a_misspelt_column_gets_a_suggestion(tmp_path):
    with pytest.raises(InputError, match="did you mean 'Gauge 3'"):
        fed(
            tmp_path,
            [point("P", more='columns = { settlement_mm = "Guage 3" }')],
            "time,Gauge 3\n2024-03-25,1\n",
        )


def test_overlapping_files_merge_in_the_sites_zone(tmp_path):
    first = save(tmp_path, "time,A3,B\n2024-03-26,2.5,0\n2024-03-27,3.5,0\n", "1.csv")
    second = save(tmp_path, "time,A3\n2024-03-25,1.5\n2024-03-26,2.75\n", "2.csv")
    records, notes = read_records(
        site(tmp_path, point("A3"), zone="Asia/Shanghai"), [first, second]
    )
    series = records["house"]["A3", "settlement_mm"]
    assert series.value.tolist() == [1.5, 2.75, 3.5]
    assert series.time_ms[0] == ms("2024-03-24T16:00Z")
    assert any("disagree on 1 reading" in note for note in notes)
    assert any("takes 'B'" in note for note in notes)


def test_the_structure_option_leaves_the_other_structures_rows(tmp_path):
    points = [point("A3"), SHED, point("A3")]
    long = "time,building,point,value\n2024-03-25,house,A3,1.5\n2024-03-25,shed,A3,2.5\n"
    assert fed(tmp_path, points, long, structure="shed") == {"shed A3 settlement_mm": [2.5]}
