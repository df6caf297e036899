from datetime import datetime

import pytest
import xlsxwriter

from settlewatch.config.load import load_site
from settlewatch.domain.errors import InputError
from settlewatch.domain.times import iso
from settlewatch.recorded.options import ReadOptions
from settlewatch.recorded.series import read_series


def save(folder, content, name="log.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def save_workbook(folder, sheets, merges=(), name="book.xlsx"):
    with xlsxwriter.Workbook(folder / name, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for cells in merges:
                sheet.merge_range(cells, "")
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
    return folder / name


def read(folder, content, **options):
    path = save(folder, content) if isinstance(content, str | bytes) else content
    return read_series(path, ReadOptions(**options))


def refusal(folder, content, **options):
    with pytest.raises(InputError) as error:
        read(folder, content, **options)
    return str(error.value)


def values(recorded):
    return {one.name: one.series.value.tolist() for one in recorded.series}


def times(recorded, at=0):
    return [iso(int(t), recorded.zone) for t in recorded.series[at].series.time_ms]


def notes(recorded):
    return "\n".join(recorded.notes)


def ms(text):
    return round(datetime.fromisoformat(text).timestamp() * 1000)


def point(id, kind="settlement", more=""):
    return f'[[structure.point]]\nid = "{id}"\nkind = "{kind}"\n{more}\n'


def site_file(folder, *points, zone="UTC", tables=""):
    folder.mkdir(exist_ok=True)
    head = f'[site]\nid = "lane"\ntimezone = "{zone}"\n{tables}\n[[structure]]\nid = "house"\n'
    return save(folder, head + "".join(points), "site.toml")


def site(folder, *points, **settings):
    return load_site(site_file(folder, *points, **settings))
