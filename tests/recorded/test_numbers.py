import pytest

from settlewatch.recorded.cells.units import split_unit
from tests.recorded.helpers import notes, read, refusal, values


def column(cells, separator=";", name="A"):
    rows = [f'2024-03-{day:02}{separator}"{cell}"\n' for day, cell in enumerate(cells, 1)]
    return f"time{separator}{name}\n" + "".join(rows)


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["1,234", "2,345"], ";", [1.234, 2.345]),
        (["1.234", "2.345"], ";", [1.234, 2.345]),
        (["1.234,5", "1.234", "987,5"], ";", [1234.5, 1234, 987.5]),
        (["1,234.5", "1,234", "987.5"], ",", [1234.5, 1234, 987.5]),
        (["1 234,5", "1'234,5"], ";", [1234.5, 1234.5]),
        (["0,125", "1,234"], "\t", [0.125, 1.234]),
        (["−1.5", "+2.5E-1", ".5", "'7"], ",", [-1.5, 0.25, 0.5, 7]),
        (["1.5 mm", "2.5mm"], ",", [1.5, 2.5]),
        (["1.5", "NAN", "#DIV/0!", "--", "INF", "缺测", "2.5"], ",", [1.5, 2.5]),
        (["OPEN", "OPEN", "OPEN", "1.5", "2.5"], ",", [1.5, 2.5]),
        (["1.5", "-9999", "999999", "-999.9", "3.4e38", "2.5"], ",", [1.5, 2.5]),
        (["(1.25)", "2.5-", "3.5"], ",", [-1.25, -2.5, 3.5]),
        (["700", "999", "1300"], ",", [700, 999, 1300]),
        (["-950", "-999"], ",", [-950, -999]),
    ],
)
def test_numbers(tmp_path, cells, separator, expected):
    assert values(read(tmp_path, column(cells, separator))) == {"A": expected}


def test_a_mark_that_could_be_either_needs_the_option(tmp_path):
    content = column(["987", "1,234"], "\t")
    assert "row 3" in refusal(tmp_path, content) and "--decimal" in refusal(tmp_path, content)
    assert values(read(tmp_path, content, decimal=","))["A"] == [987, 1.234]
    assert values(read(tmp_path, content, decimal="."))["A"] == [987, 1234]


def test_commas_as_both_separator_and_decimal_mark_are_refused(tmp_path):
    assert "semicolons" in refusal(tmp_path, "time,A\n2024-03-25,1,5\n2024-03-26,2,5\n")


def test_what_is_left_out_is_told(tmp_path):
    recorded = read(tmp_path, column(["about 5", "1.5", "-9999", "0", "2.5"]), missing=("0",))
    assert values(recorded) == {"A": [1.5, 2.5]}
    assert "'about 5' (row 2)" in notes(recorded) and "placeholder -9999 in 1 cell" in notes(
        recorded
    )


def test_cells_in_another_unit_than_their_column_are_refused(tmp_path):
    assert "one unit" in refusal(tmp_path, column(["1.5", "2 cm"], name="A (mm)"))
    assert "one unit" in refusal(tmp_path, column(["1.5", "2 m"], name="A (mm)"))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("沉降（mm）", ("沉降", "mm")),
        ("沉降/m", ("沉降", "m")),
        ("Tilt [mm/m]", ("Tilt", "mm/m")),
        ("Tilt mm/m", ("Tilt", "mm/m")),
        ("rate_mm_per_day", ("rate", "mm_per_day")),
        ("temperature_c", ("temperature", "c")),
        ("Gauge (north)", ("Gauge (north)", None)),
        ("Gauge C", ("Gauge C", None)),
        ("Disp_Min", ("Disp_Min", None)),
    ],
)
def test_units_in_names(name, expected):
    assert split_unit(name) == expected
