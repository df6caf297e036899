import shutil
from types import SimpleNamespace

import httpx
import pytest

from settlewatch.domain.health import Health
from settlewatch.domain.times import DAY_MS, now_ms
from settlewatch.workers.status import catch_up
from tests.views.sites import (
    MARKUP,
    opened,
    serving,
    simulate,
    structure_toml,
    workers_seen,
    write_site,
)

STREET = "".join(
    [
        structure_toml("a-quiet"),
        structure_toml("b-silent"),
        structure_toml("c-creeping", MARKUP),
        structure_toml("d 危房"),
        structure_toml("e-new"),
    ]
)


@pytest.fixture(scope="session")
def street_data(tmp_path_factory):
    """A still building, one silent for two days, one creeping, one that dropped, and one new."""
    site = write_site(tmp_path_factory.mktemp("street"), STREET)
    quiet, silent, creeping, dropped, _ = site.structures
    time_ms = now_ms()
    with opened(site) as store:
        simulate(store, quiet, "quiet", 20, time_ms)
        simulate(store, silent, "quiet", 10, time_ms - 2 * DAY_MS)
        simulate(store, creeping, "creep", 60, time_ms, start_ms=time_ms - 78 * DAY_MS)
        simulate(store, dropped, "drop", 10, time_ms, start_ms=time_ms - 33 * DAY_MS)
        catch_up(site, store)
    return site.data_dir


@pytest.fixture
def street(street_data, tmp_path):
    """Gives a copy of the street under the settings that it is called with."""
    shutil.copytree(street_data, tmp_path / "data")
    return lambda tables="", **web: write_site(tmp_path, tables + STREET, **web)


@pytest.fixture
def served(street):
    site, health = street(), Health("test")
    with (
        opened(site) as store,
        serving(site, store, health) as url,
        httpx.Client(base_url=url, timeout=60, trust_env=False) as client,
    ):
        workers_seen(store)
        yield SimpleNamespace(site=site, store=store, url=url, client=client, health=health)
