"""A store that 0.1.0 wrote is closed to it once it holds results that 0.1.0 cannot read."""

from contextlib import closing

import pytest

from settlewatch.config.load import load_site
from settlewatch.domain.errors import SettlewatchError
from settlewatch.domain.sweeps import Sweep
from settlewatch.store import influx_arrivals, sqlite
from settlewatch.store.base import Row
from settlewatch.store.documents import check_write_and_read
from settlewatch.store.open import open_store
from tests.workers.bench import START_MS, entry, influx_toml, write_site


@pytest.mark.parametrize("back_end", ["sqlite", "influxdb"])
@pytest.mark.parametrize("result", ["row", "document"])
def test_results_raise_the_version_but_entries_and_the_doctor_do_not(
    tmp_path, request, monkeypatch, back_end, result
):
    tables = influx_toml(request.getfixturevalue("influxdb")) if back_end == "influxdb" else ""
    site = load_site(write_site(tmp_path, tables))

    def as_the_first_release(use):
        with monkeypatch.context() as patch:
            patch.setattr(sqlite, "VERSION", 1)
            patch.setattr(influx_arrivals, "FORMAT", 1)
            with closing(open_store(site)) as store:
                use(store)

    sweep = Sweep("house", START_MS, {"A1": {"level_mm": 1.0}})
    as_the_first_release(lambda store: store.write([sweep]))
    with closing(open_store(site)) as store:
        store.append_entries([entry("note", START_MS)])
        check_write_and_read(store)
        as_the_first_release(lambda store: store.arrivals(None))
        if result == "row":
            store.write_rows([Row("alarm", "house", START_MS, {"json": "{}"})])
        else:
            store.put_documents("status", {"house": b"{}"})
        assert list(store.read("house")) == [("A1", "level_mm")]
    with pytest.raises(SettlewatchError, match="newer Settlewatch"):
        as_the_first_release(lambda store: store.arrivals(None))
