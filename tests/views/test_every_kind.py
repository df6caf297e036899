"""Every view shows every kind of instrument. A new kind is checked here without an edit."""

import html
import io
import os
import re
import shutil
import subprocess
import sys
from datetime import datetime
from math import hypot
from pathlib import Path
from types import SimpleNamespace

import httpx
import openpyxl
import pytest
from playwright.sync_api import expect

from settlewatch.domain.sweeps import Sweep
from settlewatch.domain.times import DAY_MS, HOUR_MS, to_ms
from settlewatch.i18n import LANGUAGES
from settlewatch.instruments import INSTRUMENTS
from settlewatch.views.grafana.dashboards import all_dashboards
from settlewatch.views.wording import FOLDER, Wording
from settlewatch.workers.status import catch_up
from tests.support.commands import settlewatch
from tests.views.sites import opened, serving, write_site

DAYS = 20
MADE_UP_KIND = """
from settlewatch.instruments.base import Channel, Instrument, Quantity

class MadeUpGauge(Instrument):
    kind = "made-up"
    channels = (Channel("reach_ft", "ft", "reach", decimals=3),)
    quantity = Quantity("reach_change_ft", "ft", criterion="reach", decimals=3, downward=True)
    travel, step, transient, max_rate_uncertainty = 100.0, 0.25, 0.25, 0.25
"""


def tables_of(instrument):
    """One point, P1, which starts at 1. Grade 2 and red come at two steps."""
    limit = 2 * instrument.step
    levels = f'red = {limit}, grade2 = {limit}, grade3 = "off", grade4 = "off"'
    baseline = ", ".join(f"{name} = 1" for name in instrument.channel_names)
    reference = f'{{ id = "R", kind = "{instrument.kind}", reference = true }}'
    return f"""
[[structure]]
id = "house"
point = [
  {{ id = "P1", kind = "{instrument.kind}", x_m = 0, y_m = 0, baseline = {{ {baseline} }} }},
  {reference if instrument.hydrostatic else ""}
]
[structure.limits]
{instrument.quantity.criterion} = {{ {levels} }}
"""


def sweeps_of(site, instrument):
    """P1's first channel changes steadily, so that its quantity ends at four steps."""
    (structure,) = site.structures
    first, *others = instrument.channel_names
    gain = hypot(*instrument.reduce([1e-3, *(0.0 for _ in others)], structure.points[0])) / 1e-3
    still = dict.fromkeys(instrument.channel_names, 1.0)
    end_ms = to_ms(datetime(2026, 3, 21, 22), site.zone)
    for index, time_ms in enumerate(range(end_ms - DAYS * DAY_MS, end_ms + 1, 2 * HOUR_MS)):
        change = 4 * instrument.step / gain * index / (12 * DAYS)
        # A reading that never changes would count as stuck.
        points = {
            p.id: {name: value + 1e-5 * (index % 2) for name, value in still.items()}
            for p in structure.points
        }
        points["P1"][first] += change
        yield Sweep("house", time_ms, points)


@pytest.fixture(scope="module", params=INSTRUMENTS)
def kind(request, tmp_path_factory):
    instrument, folder = INSTRUMENTS[request.param], tmp_path_factory.mktemp("kind")
    site = write_site(folder, tables_of(instrument))
    with opened(site) as store:
        sweeps = list(sweeps_of(site, instrument))
        store.write(sweeps)
        catch_up(site, store, sweeps[-1].time_ms + 1)
        with (
            serving(site, store) as url,
            httpx.Client(base_url=url, timeout=60, trust_env=False) as client,
        ):
            yield SimpleNamespace(
                instrument=instrument,
                quantity=instrument.quantity,
                value=pytest.approx(4 * instrument.step, rel=0.03),
                limit=2 * instrument.step,
                w=Wording("en", site.zone),
                folder=folder,
                url=url,
                get=lambda path, **query: client.get(path, params=query).raise_for_status(),
            )


def test_the_api_gives_its_curves_limits_and_raw_readings(kind):
    history = kind.get("/api/structures/house/history").json()
    raw = kind.get("/api/structures/house/readings").json()

    curves = {c["quantity"]: c["value"] for c in history["curves"] if c["point"] == "P1"}
    assert curves[kind.quantity.name][-1] == kind.value
    assert curves.keys() >= set(kind.quantity.components)
    limits = {(x["quantity"], x["level"]): x["value"] for x in history["limits"]}
    assert limits[kind.quantity.name, "grade2"] == kind.limit
    assert {c["quantity"] for c in raw["curves"]} == set(kind.instrument.channel_names)
    assert 'settlewatch_grade{site="lane-7",structure="house"} 2.0' in kind.get("/metrics").text


def test_the_page_draws_it_with_its_unit(kind, page):
    def plotted(what):
        return page.evaluate(f"document.querySelector('.plot').{what}")

    page.goto(kind.url)
    unit = kind.w.symbol(kind.quantity.unit)

    expect(page.locator("[data-plot]").first).to_have_text(kind.w.plot_title(kind.quantity.name))
    expect(page.locator(".plot .ytitle")).to_have_text(unit)
    expect(page.locator(".plot .annotation-text", has_text="Grade 2")).to_be_visible()
    assert next(t for t in plotted("data") if t.get("name") == "P1")["y"][-1] == kind.value
    bottom, top = plotted("layout.yaxis.range")
    assert (bottom > top) == kind.quantity.downward
    number, shown_unit = page.locator("#points tbody td").nth(1).inner_text().split()
    assert (float(number), shown_unit) == (kind.value, unit)
    number, *shown_unit = page.locator("#plan .id + text").text_content().split()
    assert float(number) == kind.value
    assert shown_unit == [unit] or f"in {unit}" in page.locator("#plan .note").inner_text()

    page.get_by_role("button", name="Raw readings").click()
    expect(page.locator(".plot .annotation-text")).to_have_count(0)
    traces = [trace for trace in plotted("data") if trace.get("name", "").startswith("P1")]
    axes = [plotted(f"layout.yaxis{trace['yaxis'][1:]}") for trace in traces]
    units = [(axis.get("ticksuffix") or axis["title"]["text"]).strip() for axis in axes]
    assert sorted(units) == sorted(kind.w.symbol(c.unit) for c in kind.instrument.channels)
    assert len({trace["name"] for trace in traces}) == len(traces)


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_printed_report_marks_and_plots_it(kind, language):
    w = Wording(language, kind.w.zone)

    page = html.unescape(kind.get("/api/structures/house/report", lang=language).text)

    marked = re.findall(r'class="n exceeded">▲ ([\d.]+)', page)
    assert [float(number) for number in marked] == [kind.value] * 2  # this time, and latest
    assert len(marked[0].partition(".")[2]) == kind.quantity.decimals
    assert w.quantity(kind.quantity.name) in page
    assert f'alt="{w.plot_title(kind.quantity.name)}"' in page
    assert kind.quantity.name not in page  # which would stand in for a missing word


def test_the_workbook_has_its_results_and_daily_values(kind):
    book = kind.get("/api/structures/house/report", format="xlsx").content

    form, days = openpyxl.load_workbook(io.BytesIO(book)).worksheets

    row, title = next(r for r in form.values if r[0] == "P1"), kind.w.quantity(kind.quantity.name)
    assert (row[1], row[7], row[8]) == (title, kind.value, kind.limit)
    assert (
        next(column for column in days.columns if column[0].value == title)[-1].value == kind.value
    )


def test_grafana_has_a_panel_with_its_unit_and_limits(kind):
    for quantity in filter(None, (kind.quantity, kind.quantity.rate)):
        (panel,) = (
            panel
            for panel in all_dashboards()["building"]["panels"]
            if f'mean("{quantity.name}")' in panel["targets"][0]["query"]
        )
        assert panel["fieldConfig"]["defaults"]["unit"] == f"suffix: {kind.w.symbol(quantity.unit)}"
        assert f"'{quantity.name}'" in panel["targets"][-1]["query"]


def test_status_prints_its_value_with_its_unit(kind):
    printed = settlewatch("status", kind.folder).stdout

    number, unit = re.search(r"(?m)^P1 +(\S+) (\S+)", printed).groups()
    assert (float(number), unit) == (kind.value, kind.quantity.unit)


def test_a_module_and_its_messages_are_all_that_a_new_kind_needs(tmp_path):
    for folder in FOLDER.parent, Path(__file__).parents[1]:
        shutil.copytree(folder, tmp_path / folder.name, ignore=shutil.ignore_patterns("*.pyc"))
    (tmp_path / "settlewatch/instruments/made_up.py").write_text(MADE_UP_KIND)
    for path in tmp_path.glob("settlewatch/i18n/*.toml"):
        text = path.read_text().replace(
            "\n[quantity]\n", '\n[quantity]\nreach_change_ft = "reach"\n'
        )
        path.write_text(text.replace("\n[criterion]\n", '\n[criterion]\nreach = "reach"\n'))

    command = [sys.executable, "-m", "pytest", "tests/views/test_every_kind.py", "-k", "made-up"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    assert run.returncode == 0, run.stdout


def test_no_view_names_an_instruments_values_or_reads_rows_itself():
    names = {name for each in INSTRUMENTS.values() for name in each.channel_names}
    for main in (each.quantity for each in INSTRUMENTS.values()):
        for quantity in filter(None, (main, main.rate, main.total)):
            names |= {quantity.name, *quantity.components}
    pattern = rf"""["'`]({"|".join(names)})\\?["'`]|\.read_rows\(|\.documents\("""
    sources = (path for ending in ("py", "html", "js") for path in FOLDER.rglob(f"*.{ending}"))

    assert [path.name for path in sources if re.search(pattern, path.read_text())] == []
