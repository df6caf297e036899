"""Follow docs/extending.md on a copy of the package, and use what it adds."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest
import tomlkit

from tests.support.commands import settlewatch, settlewatch_json

ROOT = Path(__file__).parents[1]
BLOCKS = re.findall(r"```\w+\n# (\S+)\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.S)
UNEVEN = """
[site]
id = "uneven"
[[structure]]
id = "house"
point = [{ id = "P1", kind = "settlement" }, { id = "P2", kind = "settlement" }]
"""


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    for name in ("settlewatch", "tests", "docs"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("*.xz"))
    shutil.copy(ROOT / "pyproject.toml", folder)
    for name, block in BLOCKS:
        path = folder / name
        if "/i18n/" in name:
            catalogue = tomlkit.parse(path.read_text())
            for table, words in tomlkit.parse(block).items():
                catalogue[table].update(words)
            path.write_text(tomlkit.dumps(catalogue))
        else:
            path.write_text(f"{path.read_text()}\n{block}" if path.exists() else block)
    return folder


@pytest.fixture(autouse=True)
def in_the_clone(clone, monkeypatch):
    monkeypatch.chdir(clone)
    monkeypatch.setenv("PYTHONPATH", str(clone))


def test_the_new_kind_is_graded_and_told_in_both_languages(clone):
    replayed = settlewatch_json("replay", "site.toml", "loads.csv")
    (event,) = replayed["alarms"]
    assert (event["time"][:10], event["trigger"], event["points"]) == ("2026-03-04", "red", ["S1"])
    assert "strut load at S1: 620 kN, limit 500 kN" in event["message"]

    chinese = (clone / "site.toml").read_text().replace('"pit"', '"pit"\nlanguage = "zh"')
    (clone / "chinese.toml").write_text(chinese)
    (event,) = settlewatch_json("replay", "chinese.toml", "loads.csv")["alarms"]
    assert "S1 支撑轴力变化：620 kN" in event["message"]


def test_the_new_kind_is_in_status_and_in_the_report(clone):
    settlewatch("import", "site.toml", "loads.csv")
    assert re.search(r"S1 .* 620\.0+ kN", settlewatch("status", "site.toml").stdout)
    settlewatch("report", "site.toml", "--date", "2026-03-04", "-o", "report.xlsx")
    sheets = openpyxl.load_workbook(clone / "report.xlsx")
    row = next(row for sheet in sheets for row in sheet.values if row[0] == "S1")
    assert {1820, 620, 500} <= set(row)


def test_the_new_criterion_is_forecast_and_then_graded(clone):
    # The points part by 0.9 mm a day, so they are over 40 mm apart on day 45.
    limits = 'limits.settlement = { grade2 = "off", red = "off" }\n'
    (clone / "uneven.toml").write_text(UNEVEN + limits)
    rows = [f"{1767225600 + 86400 * day},{0.2 * day:.1f},{-0.7 * day:.1f}" for day in range(46)]
    (clone / "uneven.csv").write_text("\n".join(["time,P1,P2", *rows]))
    first, *later = settlewatch_json("replay", "uneven.toml", "uneven.csv")["alarms"]
    second = next(event for event in later if event["kind"] == "structural")
    assert first["kind"] == "forecast"
    assert "differential settlement at P1, P2 may reach the limit of 40 mm" in first["message"]
    assert second["time"][:10] == "2026-02-15"
    assert "ifferential settlement at P1, P2: 40.5 mm, limit 40 mm" in second["message"]


def test_the_new_rate_is_graded_by_the_site_files_limit(clone):
    # 0.9 mm on each of three days is 2.7 mm, and passes no other limit.
    (clone / "rate.toml").write_text(UNEVEN + "limits.three_day_settlement = { grade2 = 2.5 }\n")
    values = [max(0.9 * (day - 10), 0) for day in range(14)]
    rows = [f"{1767225600 + 86400 * day},{mm:.1f},0" for day, mm in enumerate(values)]
    (clone / "rate.csv").write_text("\n".join(["time,P1,P2", *rows]))
    (event,) = settlewatch_json("replay", "rate.toml", "rate.csv", "--no-forecast")["alarms"]
    assert event["time"][:10] == "2026-01-14"
    assert "in three days at P1: 2.7 mm, limit 2.5 mm" in event["message"]


def test_a_point_that_nothing_limits_is_refused_rather_than_called_safe(clone):
    text = (clone / "site.toml").read_text()
    (clone / "bare.toml").write_text(text.replace("limits.load_change = { red = 500 }", ""))
    assert "add limits.load_change" in settlewatch("check", "bare.toml", status=2).stderr
    (clone / "bare.toml").write_text(text.replace("500", '"off"'))
    settlewatch("check", "bare.toml")


@pytest.mark.parametrize(
    ("name", "right", "wrong", "words"),
    [
        (
            "instruments/strut.py",
            "travel =",
            "range =",
            "strut.StrutLoadCell is incomplete: give it travel",
        ),
        ("instruments/strut.py", "),)", "))", "make its channels a tuple"),
        (
            "criteria/rates.py",
            '"mm", SETTLEMENT, "run"',
            '"mm", SETTLEMENT, "3d"',
            "cannot be '3d'",
        ),
        ("standards/settlewatch.toml", "differential", "diferential", "'diferential_settlement'"),
    ],
)
def test_a_slip_in_an_extension_is_named(clone, name, right, wrong, words):
    path = clone / "settlewatch" / name
    text = path.read_text()
    path.write_text(text.replace(right, wrong))
    try:
        assert words in settlewatch("replay", "site.toml", "loads.csv", status=1).stderr
    finally:
        path.write_text(text)


def test_the_new_profile_is_listed():
    assert "[profile.example-tilt]" in settlewatch("probe", "--profiles").stdout


def test_the_contracts_hold_for_what_was_added():
    contracts = (
        "tests/instruments/test_contract.py",
        "tests/criteria/test_contract.py",
        "tests/criteria/test_limits.py",
        "tests/i18n",
    )
    command = [sys.executable, "-m", "pytest", "-v", "-p", "no:cacheprovider", *contracts]
    done = subprocess.run(command, capture_output=True, text=True, timeout=280)
    assert done.returncode == 0, done.stdout
    assert "[strut] PASSED" in done.stdout and "[differential_settlement] PASSED" in done.stdout
