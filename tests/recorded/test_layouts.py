"""Made-up readings in the layouts that loggers, platforms and surveyors use."""

from datetime import datetime, time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from settlewatch.domain.errors import InputError
from settlewatch.recorded.picking import pick
from tests.recorded.helpers import notes, read, refusal, save_workbook, times, values

ROWS = "2024-03-25 00:00,1.5,20.5\n2024-03-26 00:00,2.5,21.5\n2024-03-27 00:00,3.5,22.5\n"
CLEAN = "time,A,B\n" + ROWS
EXPECTED = {"A": [1.5, 2.5, 3.5], "B": [20.5, 21.5, 22.5]}


def units(recorded):
    return [one.unit for one in recorded.series]


@pytest.mark.parametrize(
    "content",
    [
        "Settlement report\n\n" + CLEAN,
        "Exported,2024-04-01\nSerial,1234\nRows,3\n" + CLEAN,
        "2024-04-01,12,3\n\n" + CLEAN,
        "".join(f"Setting {n},{n}\n" for n in range(900)) + CLEAN,
        "# logger 7\n# time,A,B\n" + ROWS,
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace(".", ","),
        CLEAN.replace(",", " | "),
        CLEAN.replace(",", "，"),
        CLEAN.replace(",", "   "),
        CLEAN.replace("\n", ",\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n") + ",,\n \n",
        CLEAN + "\0" * 500,
        CLEAN + "Mean,2.5,21.5\nChecked by,,\n",
        CLEAN + CLEAN,
        "time,A,B\n" + "".join(reversed(ROWS.splitlines(keepends=True))),
        "time,A,B\n,mm,°C\n" + ROWS,
        ",Readings,\n" + CLEAN,
        ",A,B\n" + ROWS,
        CLEAN.replace("\n2024-03-26", "\n# battery changed\n2024-03-26"),
        CLEAN.replace("2.5,21.5", '" 2.5 ",２１．５'),
        CLEAN + "2024-03-28 00:00,4",
        "```csv\n" + CLEAN + "```\n",
    ],
)
def test_untidy_files_read_like_the_clean_one(tmp_path, content):
    recorded = read(tmp_path, content)
    assert values(recorded) == EXPECTED
    assert times(recorded) == [f"2024-03-{day}T00:00:00+00:00" for day in (25, 26, 27)]


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        ("utf-8", "沉降(mm)"),
        ("utf-8-sig", "沉降(mm)"),
        ("utf-16", "沉降(mm)"),
        ("gbk", "累计沉降(mm)"),
        ("latin-1", "Höhe [µm]"),
        ("latin-1", "Temp °C"),
    ],
)
def test_encodings(tmp_path, encoding, name):
    assert values(read(tmp_path, f"time,{name},B\n{ROWS}".encode(encoding)))[name] == EXPECTED["A"]


def test_a_rarer_encoding_can_be_named(tmp_path):
    assert "沉陷" in values(read(tmp_path, f"時間,沉陷,B\n{ROWS}".encode("big5"), encoding="big5"))


def test_campbell_table_as_wide_as_its_first_line(tmp_path):
    recorded = read(
        tmp_path,
        '"TOA5","Pier","CR300","77","CR300.Std.10","CPU:a.CR300","5","Hourly"\n'
        '"TIMESTAMP","RECORD","V(1)","V(2)","Gap_Max","Gap_TMx","T","Tilt"\n'
        '"TS","RN","","","mm","","Deg C","mrad"\n"","","Smp","Smp","Max","TMx","Smp","Smp"\n'
        '"2024-03-25 01:00:00",0,1,2,"NAN","2024-03-25 00:10:00",7.5,-7999\n'
        '"2024-03-25 02:00:00",1,1,2,4.25,"2024-03-25 01:40:00",7.5,0.5\n',
    )
    assert units(recorded) == ["RN", None, None, "mm", "Deg C", "mrad"]
    assert values(recorded)["Gap_Max"] == [4.25] and values(recorded)["Tilt"] == [0.5]
    assert times(recorded, 4)[0] == "2024-03-25T01:00:00+00:00"


def test_hobo_export(tmp_path):
    recorded = read(
        tmp_path,
        '"Plot Title: Wall"\n"#","Date Time, GMT-07:00","Temp, °F (LGR S/N: 1, SEN S/N: 1)",'
        '"Coupler Detached (LGR S/N: 1)","End Of File (LGR S/N: 1)"\n'
        "1,06/14/23 11:30:00 PM,68.0,Logged,\n2,06/15/23 12:00:00 AM,50.0\n"
        "3,06/15/23 12:01:07 AM,,,Logged\n",
    )
    picked = pick(recorded, "Temp (LGR S/N: 1, SEN S/N: 1)")
    assert (picked.unit, picked.value.tolist()) == ("°F", [68, 50])
    assert times(recorded)[0] == "2023-06-14T23:30:00-07:00"


def test_solinst_export(tmp_path):
    recorded = read(
        tmp_path,
        "Serial_number:\n1234567\nProject ID:\n\nLocation:\nWell 2\nLEVEL\n"
        "UNIT: m\nOffset: 0.000000 m\n"
        "TEMPERATURE\nUNIT: °C\nDate,Time,ms,LEVEL,TEMPERATURE\n"
        "2024/03/25,05:30:00 pm,0,9.6816,11.9\n2024/03/25,05:30:00 pm,500,9.6817,11.8\n".encode(
            "latin-1"
        ),
    )
    assert values(recorded) == {"LEVEL": [9.6816, 9.6817], "TEMPERATURE": [11.9, 11.8]}
    assert units(recorded) == ["m", "°C"]
    assert times(recorded)[1] == "2024-03-25T17:30:00.500+00:00"


def test_node_export_with_its_zone_above_the_table(tmp_path):
    recorded = read(
        tmp_path,
        '"Node ID",4021\n"Gateway ID",1400\n"Model","TILT"\n"Created",2024-04-01 10:00:00\n'
        '"Timezone","Europe/Madrid"\n\n"Date-and-time","Temp-4021-Ch1","Axis-4021-Ch1"\n' + ROWS,
    )
    assert list(values(recorded).values()) == list(EXPECTED.values())
    assert times(recorded)[0] == "2024-03-25T00:00:00+01:00"


def test_influx_tables_with_different_columns(tmp_path):
    def block(tags, rows):
        return (
            "#group,false,false,false,false,true,true\n#datatype,string,long,dateTime:RFC3339,double,string\n"
            f"#default,_result,,,,,\n,result,table,_time,_value,_field,{tags}\n{rows}\n"
        )

    recorded = read(
        tmp_path,
        block(
            "point",
            ",,0,2024-03-25T00:00:00Z,1.5,level_mm,A2\n,,0,2024-03-26T00:00:00Z,2,level_mm,A2\n",
        )
        + block("host,point", ",,1,2024-03-25T00:00:00Z,7.5,level_mm,pi,A3\n"),
    )
    assert values(recorded) == {"A2 level_mm": [1.5, 2], "A3 level_mm": [7.5]}


def test_joined_downloads_whose_columns_moved(tmp_path):
    recorded = read(tmp_path, CLEAN + "time,B,C,A\n2024-03-28 00:00,23.5,9.5,4.5\n")
    assert values(recorded) == {
        "A": [1.5, 2.5, 3.5, 4.5],
        "B": [20.5, 21.5, 22.5, 23.5],
        "C": [9.5],
    }


def test_two_header_rows(tmp_path):
    content = (
        "日期,A3,,A4,\n,本次沉降,累计沉降,本次沉降,累计沉降\n,(mm),(mm),(mm),(mm)\n"
        "2024年3月25日,0.1,0.1,0.2,0.2\n2024年3月26日,0.3,0.4,0.5,0.7\n"
    )
    recorded = read(tmp_path, content)
    assert values(recorded)["A4 累计沉降"] == [0.2, 0.7] and units(recorded) == ["mm"] * 4
    above = read(tmp_path, ",A3,,A4,\ntime,level,temp,level,temp\n2024-03-25,1.5,2.5,3.5,4.5\n")
    assert list(values(above)) == ["A3 level", "A3 temp", "A4 level", "A4 temp"]


def test_points_with_numbers_for_names(tmp_path):
    assert values(read(tmp_path, "Date,101,102\n" + ROWS))["102"] == EXPECTED["B"]
    long = "time,Sensor ID,dz\n2024-03-25,007,1.5\n2024-03-26,010,2.5\n2024-03-27,007,3.5\n"
    assert values(read(tmp_path, long)) == {"007 dz": [1.5, 3.5], "010 dz": [2.5]}
    rows = "".join(f"2024-03-{day},{n},{n}.{day}\n" for day in (25, 26) for n in (1, 2))
    assert values(read(tmp_path, "time,addr,value\n" + rows)) == {
        "1": [1.25, 1.26],
        "2": [2.25, 2.26],
    }


def test_long_table_with_units_and_remarks(tmp_path):
    recorded = read(
        tmp_path,
        "Time,Messpunkt,Value,Unit,Status\n2024-03-25 00:00,P1,1.5,mm,OK\n"
        "2024-03-25 00:01,P2,0.002,m,OK\n"
        "2024-03-26 00:00,P1,2.5,mm,Alert\n2024-03-26 00:01,P2,0.003,m,OK\n",
    )
    assert values(recorded) == {"P1": [1.5, 2.5], "P2": [0.002, 0.003]}
    assert units(recorded) == ["mm", "m"]


def test_tables_side_by_side_keep_their_own_times(tmp_path):
    recorded = read(
        tmp_path,
        "time,A,time,B\n2024-03-25,1.5,2024-04-01,7.5\n2024-03-26,2.5,2024-04-02,8.5\n2024-03-27,3.5,,\n",
    )
    assert values(recorded) == {"A": [1.5, 2.5, 3.5], "B": [7.5, 8.5]}
    assert times(recorded, 1)[0].startswith("2024-04-01")


def test_points_stacked_without_a_label_are_refused(tmp_path):
    assert "several points" in refusal(tmp_path, CLEAN + "\nPoint 2\n" + CLEAN.replace(".5", ".7"))


def test_survey_sheet_with_dates_across(tmp_path):
    dates = [datetime(2024, 3, 25), datetime(2024, 4, 1), datetime(2024, 4, 8)]
    rows = [
        ["沉降观测成果表 单位:mm"],
        ["序号", "测点", *dates],
        [1, "J1", 0, 1.5, 2.5],
        [2, "J2", 0, "/", 3.5],
    ]
    recorded = read(tmp_path, save_workbook(tmp_path, {"成果": rows}))
    assert (
        values(recorded) == {"J1": [0, 1.5, 2.5], "J2": [0, 3.5]} and units(recorded) == ["mm"] * 2
    )
    grouped = (
        "Point,2024-03-25,,2024-04-01,\n,Height (m),Total (mm),Height (m),Total (mm)\n"
        "J1,10.5,0,10.498,2\nJ2,11.5,0,11.497,3\n"
    )
    assert values(read(tmp_path, grouped))["Total (mm) J2"] == [0, 3]


def test_workbook_with_a_cover_merged_dates_and_text_numbers(tmp_path):
    rows = [
        ["Date", "Time", "Point", "dz (mm)"],
        [datetime(2024, 3, 25), time(8), "P1", 1.234],
        [None, time(9), "P2", " 2.5"],
        [datetime(2024, 3, 26), time(8), "P1", "3,5"],
    ]
    book = save_workbook(
        tmp_path,
        {"Cover": [["Job", 12], ["Issued", datetime(2024, 4, 1)]], "Data": rows},
        ["A2:A3"],
    )
    recorded = read(tmp_path, book)
    assert values(recorded) == {"P1 dz (mm)": [1.234, 3.5], "P2 dz (mm)": [2.5]}
    assert times(recorded, 1) == ["2024-03-25T09:00:00+00:00"]


def test_choosing_sheets(tmp_path):
    sheets = {
        name: [["date", "value"], ["2024-03-25", n], ["2024-03-26", n]]
        for n, name in enumerate(["P1", "P2"])
    }
    book = save_workbook(tmp_path, sheets)
    assert "'P2'" in notes(read(tmp_path, book))
    assert (
        values(read(tmp_path, book, sheet="2"))
        == values(read(tmp_path, book, sheet="p2"))
        == {"value": [1, 1]}
    )
    assert values(read(tmp_path, book, sheet="all")) == {"P1 value": [0, 0], "P2 value": [1, 1]}
    assert "'P1', 'P2'" in refusal(tmp_path, book, sheet="P3")


def test_dates_that_a_spreadsheet_half_swapped_are_refused(tmp_path):
    cells = [datetime(2024, 11, 3), datetime(2024, 12, 3), "13/03/2024", "14/03/2024"]
    book = save_workbook(tmp_path, {"S": [["date", "A"], *([cell, 1.5] for cell in cells)]})
    assert "exchanged day and month" in refusal(tmp_path, book)


def test_repeated_times_are_counted(tmp_path):
    recorded = read(tmp_path, CLEAN + "2024-03-25 00:00,1.5,20.5\n2024-03-27 00:00,9.5,22.5\n")
    assert values(recorded)["A"] == [1.5, 2.5, 9.5]
    assert "repeats (row 2)" in notes(recorded) and "later is kept (row 4)" in notes(recorded)


@pytest.mark.parametrize("at", [1, 2, 3])
def test_a_garbled_row_is_counted_wherever_it_is(tmp_path, at):
    lines = (CLEAN + "2024-03-28 00:00,4.5,23.5\n").splitlines()
    lines[at] += lines[at]
    recorded = read(tmp_path, "\n".join(lines))
    assert len(values(recorded)["A"]) == 3 and f"row {at + 1})" in notes(recorded)


def test_picking_finds_the_matching_temperature(tmp_path):
    content = (
        "time,Gap_up,Temp_up (°F),Gap_low,Temp_low\n"
        "2024-03-25,1.5,50,2.5,7\n2024-03-26,1.6,68,2.6,8\n"
    )
    recorded = read(tmp_path, content)
    assert pick(recorded, "gap up").temperature_c.tolist() == [10, 20]
    assert pick(recorded, "Gap_low").temperature_c.tolist() == [7, 8]
    with pytest.raises(InputError, match="--series one of 'Gap_up', 'Gap_low'"):
        pick(recorded)


WORDS = "time A 1 2.5 1,234 NAN 2024-03-25 1/2/24 12:00 mm day point value 1e999 45376 年"


@given(
    st.lists(st.sampled_from([*'\n\n\n,,,;\t" #-', *WORDS.split()]), max_size=40),
    st.sampled_from(["", CLEAN, "time,point,value\n"]),
)
def test_any_text_is_read_or_refused_with_a_message(tmp_path_factory, pieces, start):
    try:
        recorded = read(tmp_path_factory.mktemp("f"), start + "".join(pieces))
    except InputError as error:
        assert "log.csv" in str(error)
    else:
        for one in recorded.series:
            assert one.series.time_ms.tolist() == sorted(set(one.series.time_ms.tolist()))


def test_longer_cells_far_down_are_read_whole(tmp_path):
    rows = "".join(f"{2000 + n // 20}-01-{n % 20 + 1:02},P1,1.5\n" for n in range(2500))
    last = "2126-01-01T08:00:00.500+08:00,a point with a long name,2.5\n"
    recorded = read(tmp_path, "time,point,value\n" + rows + last)
    assert values(recorded)["a point with a long name"] == [2.5]
    assert times(recorded, 1) == ["2126-01-01T00:00:00.500+00:00"]


def test_a_slip_in_a_label_does_not_split_its_series(tmp_path):
    names = ["Pe\u0301rou", "Pérou", "PÉROU", "Pérou.", "Pérou "]
    rows = "".join(f"2024-03-2{n},{name},{n}.5\n" for n, name in enumerate(names))
    assert values(read(tmp_path, "time,point,value\n" + rows)) == {
        "Pérou": [0.5, 1.5, 2.5, 3.5, 4.5]
    }
