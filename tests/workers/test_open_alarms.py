"""Commands that ask for one building, on a site whose other tables name the others."""

import pytest

from settlewatch.domain.times import DAY_MS, now_ms
from tests.support.commands import settlewatch, settlewatch_json
from tests.workers.bench import DROP, HandWorkers, building_toml, simulated, write_site

NAMING_THE_BARN = """
[[notify]]
url = "json://127.0.0.1:9/"
structures = ["barn"]
[mqtt]
url = "mqtt://127.0.0.1:9"
senders = { north = ["barn"] }
[[form.instrument]]
model = "Level"
structure = "barn"
"""


@pytest.fixture
def path(tmp_path):
    path = write_site(tmp_path, NAMING_THE_BARN, buildings=building_toml() + building_toml("barn"))
    start_ms = now_ms() - 4 * DAY_MS
    sweeps = [s for n in ("house", "barn") for s in simulated(DROP, 4, name=n, start_ms=start_ms)]
    HandWorkers(path).work(now_ms(), sweeps)
    return path


def test_an_alarm_is_acknowledged_by_its_building(path):
    settlewatch("alarms", "ack", path, "house", "--by", "Duty engineer")
    alarms = settlewatch_json("alarms", path)["alarms"]
    answers = {a["structure"]: a["acknowledged_by"] for a in alarms if a["kind"] == "structural"}
    assert answers == {"house": "Duty engineer", "barn": None}
    own = settlewatch_json("alarms", path, "--structure", "house")["alarms"]
    assert {alarm["structure"] for alarm in own} == {"house"}


def test_one_building_is_replayed(path):
    replayed = settlewatch_json("replay", path, "--structure", "house", "--no-forecast")
    assert [each["id"] for each in replayed["structures"]] == ["house"]
