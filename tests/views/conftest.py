import shutil
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect

from settlewatch.domain.health import Health
from settlewatch.domain.times import DAY_MS, now_ms
from settlewatch.workers.status import catch_up
from tests.support.servers import program
from tests.views.browser import chromium
from tests.views.sites import (
    MARKUP,
    opened,
    serving,
    simulate,
    structure_toml,
    workers_seen,
    write_site,
)

expect.set_options(timeout=60_000)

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


@pytest.fixture(scope="module")
def browser():
    with chromium(program("chromium")) as browser:
        yield browser


@pytest.fixture
def page(browser):
    """Fails its test on a script error, a blocked resource, or a request to another host."""
    context = browser.new_context(
        viewport={"width": 1280, "height": 900}, timezone_id="America/Lima"
    )
    context.set_default_timeout(90_000)
    page, problems = context.new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda m: "Content Security" in m.text and problems.append(m.text))
    page.on("request", lambda r: "//127.0.0.1:" in r.url or problems.append(r.url))
    yield page
    context.close()
    assert problems == []
