import zipfile

import pytest
import xlsxwriter

from settlewatch.domain.errors import InputError
from settlewatch.recorded.tables.grid import MAX_FILE_BYTES
from settlewatch.recorded.tables.loading import read_table
from tests.recorded.helpers import refusal, save, save_workbook

CLEAN = "name,height_m,storeys\nNorth,10.5,3\nSouth,21.25,7\nEast,30,9\n"
EXPECTED = {"name": ["North", "South", "East"], "height_m": [10.5, 21.25, 30], "storeys": [3, 7, 9]}


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "Towers\n\n" + CLEAN,
        "Exported:,2024-03-25\nRows:,3\n" + CLEAN,
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", " "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("storeys\n", "storeys\n,m,-\n"),
        CLEAN + "Total,61.75,19\n",
        CLEAN + ",,\nSource: a survey of the town's towers\n",
    ],
)
def test_untidy_tables_read_like_the_clean_one(tmp_path, content):
    assert read_table(save(tmp_path, content)).to_dict("list") == EXPECTED


def test_a_word_among_numbers_is_kept_for_the_caller_with_its_row(tmp_path):
    table = read_table(save(tmp_path, "Title\n\nx,y\n1,about 2\n\n3,4.5\n5,n/a\n7,8\n"))
    assert table["y"].tolist()[:2] == ["about 2", 4.5] and table["y"].isna().tolist() == [
        0,
        0,
        1,
        0,
    ]
    assert table.attrs["rows"][1] == 6


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("0.5\n-1.5\n", {"column 1": [0.5, -1.5]}),
        ("acc\n0,5\n-1,5\n", {"acc": [0.5, -1.5]}),
        ("1 2.5\n3 4.5\n", {"column 1": [1, 3], "column 2": [2.5, 4.5]}),
        ("1,2\n3,4\n", {"column 1": [1, 3], "column 2": [2, 4]}),
        ("a,m,g\n1,2,3\n", {"a": [1], "m": [2], "g": [3]}),
    ],
)
def test_bare_tables(tmp_path, content, expected):
    assert read_table(save(tmp_path, content)).to_dict("list") == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        ("time,A\n", "no rows"),
        ("a,b\n1,2\n", "--time-column"),
        ("time,A\nspring,1\nsummer,2\n", "row 2: 'spring'"),
        (bytes(range(1, 128)) * 9, "binary"),
        (b"PK\x03\x04 broken", "workbook"),
        (b"\xd0\xcf\x11\xe0 locked", "workbook"),
        ('time,A,note\n2024-03-25,1,a\n2024-03-26,2,"b\n2024-03-27,3,c\n', "row 3: a quote"),
        ('time,A,note\n2024-03-25,1,"a\n2024-03-26,2,b\n2024-03-27,3,c"\n', "row 2: a quote"),
        ("time" + ",a" * 6000 + "\n2024-03-25" + ",1" * 6000, "5,000 columns"),
    ],
    ids=range(10),
)
def test_refusals_name_the_file_and_the_cause(tmp_path, content, cause):
    message = refusal(tmp_path, content)
    assert "log.csv" in message and cause in message


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    assert "at most 512 MB" in refusal(tmp_path, tmp_path / "big.csv")


def test_a_workbook_that_unpacks_hugely_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("settlewatch.recorded.tables.workbook.MAX_FILE_BYTES", 1 << 20)
    book = save_workbook(tmp_path, {"S": [["x"], [1]]})
    with zipfile.ZipFile(book, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", b" " * (2 << 20))
    with pytest.raises(InputError, match="unpacks to more than 1 MB"):
        read_table(book)


@pytest.mark.parametrize("content", [None, 1])
def test_a_far_off_cell_is_refused_unless_it_is_only_a_style(tmp_path, content):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["x", 1, 2])
        sheet.write(1_000_000, 16_000, content, book.add_format({"bold": True}))
    if content:
        with pytest.raises(InputError, match="stray cells"):
            read_table(tmp_path / "far.xlsx")
    else:
        assert read_table(tmp_path / "far.xlsx").to_dict("list") == {"x": [1, 2]}
