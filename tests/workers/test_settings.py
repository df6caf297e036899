"""Which differences between stored and present settings count as a change."""

import json

import pytest

from settlewatch.config.load import load_site
from settlewatch.workers.state.settings import changes_between, settings_of
from tests.workers.bench import QUIET, HandWorkers, building_toml, simulated, write_site
from tests.workers.test_checkpoints import edit_state

LIMITS = """
[structure.limits.settlement]
red = 20
[[structure.stage]]
from = 2027-03-01
works = true
"""


def as_an_earlier_release_stored(settings):
    """Without a key of the building, one of its points, a convention and a criterion."""
    old = json.loads(settings)
    del old["construction"], old["conventions"]["run_days"], old["stage"][0]["points"]
    old["limits"].pop("sliding", None)
    for point in old["point"]:
        del point["circuit"]
    return json.dumps(old | {"a_key_since_removed": 1}).encode()


@pytest.fixture
def path(tmp_path):
    return write_site(tmp_path, buildings=building_toml() + LIMITS)


def settings_in(path):
    site = load_site(path)
    return settings_of(site, site.structures[0])


def test_keys_that_a_release_adds_with_a_default_enter_no_change(path):
    sweeps = simulated(QUIET, 1)
    live, now_ms = HandWorkers(path), sweeps[-1].time_ms
    live.work(now_ms, sweeps)
    old = as_an_earlier_release_stored(settings_in(path))
    edit_state(live, "UPDATE building SET settings = ?", old)
    live.restart()
    live.work(now_ms + 1)
    assert live.store.entries() == []


def test_a_new_key_that_is_set_and_an_edit_beside_it_are_changes(path):
    old = as_an_earlier_release_stored(settings_in(path))
    text = path.read_text().replace("red = 20", "red = 25")
    path.write_text(text + "[structure.conventions]\nrun_days = 5\n")
    expected = "conventions.run_days: 3 -> 5; limits.settlement.red: 20.0 -> 25.0"
    assert changes_between(old, settings_in(path)) == expected


def test_the_order_of_points_is_a_change(path):
    old = json.loads(settings_in(path))
    old["point"].reverse()
    assert changes_between(json.dumps(old).encode(), settings_in(path)) == "the order of points"
