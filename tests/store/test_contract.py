"""What both stores promise."""

import itertools
import math
import sqlite3
import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from settlewatch.domain.errors import SettlewatchError
from settlewatch.domain.journal import Entry
from settlewatch.domain.record import Series
from settlewatch.domain.sweeps import Sweep
from settlewatch.store.base import Row, StoreError
from settlewatch.store.open import open_store
from tests.support.data_path import make_site, stored

T = 1_700_000_000_000
YEAR = 365 * 86_400_000  # more than one shard
AWKWARD = ["东 1 (旧)", "a,b=c d", 'it\'s "x"', "back\\", "two\nlines", "100%b", "#1"]


@pytest.fixture(scope="module", params=["sqlite", "influxdb"])
def new_site(request, tmp_path_factory):
    def new():
        tables = {}
        if request.param == "influxdb":
            tables["influxdb"] = {"url": request.getfixturevalue("influxdb").url, "database": "c"}
        return make_site(tmp_path_factory.mktemp("store"), uuid.uuid4().hex, **tables)

    return new


@pytest.fixture
def store(new_site):
    store = open_store(new_site())
    yield store
    store.close()


def level(time_ms, value=1.0, structure="house", point="A3"):
    return Sweep(structure, time_ms, {point: {"level_mm": value}})


def entry(id, time_ms=T, structure="house", **more):
    more = {"action": "note", "author": "engineer"} | more
    return Entry(id=id, time_ms=time_ms, recorded_ms=T, structure=structure, **more)


def test_a_new_store_is_empty(store):
    assert store.read("house") == {}
    assert store.span_ms("house") is None
    assert store.entries() == store.read_rows("point", None, 0, T) == []
    assert store.documents("status") == {}
    assert store.arrivals(store.arrivals(None).cursor).earliest_ms == {}


def test_ranges_hold_their_start_and_not_their_end(store):
    store.write([level(T + i * YEAR, i) for i in (2, 0, 3, 1)] + [level(0, structure="shed")])
    series = store.read("house", T + YEAR, T + 3 * YEAR)["A3", "level_mm"]
    assert series.time_ms.tolist() == [T + YEAR, T + 2 * YEAR]
    assert series.value.tolist() == [1.0, 2.0]
    assert store.span_ms("house") == (T, T + 3 * YEAR)
    assert len(store.read("house", -(2**62), 2**62)["A3", "level_mm"].value) == 4


def test_a_failed_read_is_a_code_and_never_a_number(store):
    store.write([level(T, "timeout"), level(T + 1, math.nan), level(T + 2, math.inf)])
    series = store.read("house")["A3", "level_mm"]
    assert series.value.size == 0
    assert series.failed == {T: "timeout", T + 1: "not-finite", T + 2: "not-finite"}
    assert store.span_ms("house") == (T, T + 2)


readings = st.one_of(
    st.floats(allow_nan=False, allow_infinity=False),
    st.integers(-1000, 1000),
    st.sampled_from(["timeout", "crc"]),
)
channels = st.dictionaries(st.sampled_from(["level_mm", "temperature_c"]), readings)
sweeps = st.builds(
    Sweep,
    st.just("house"),
    st.sampled_from([T, T + 1, T + YEAR]),
    st.dictionaries(st.sampled_from(["A2", *AWKWARD]), channels, max_size=3),
)


@settings(max_examples=30)
@given(st.lists(st.lists(sweeps, max_size=4), max_size=3))
def test_sweeps_merge_and_read_back_exactly(new_site, batches):
    store = open_store(new_site())
    expected = {}
    for batch in batches:
        assert store.write(batch) == []
        for sweep in batch:
            for point, values in sweep.points.items():
                for channel, value in values.items():
                    key = (point, channel, sweep.time_ms)
                    if not isinstance(value, str) or isinstance(expected.get(key, ""), str):
                        expected[key] = value
    assert stored(store) == expected
    store.close()


@pytest.mark.parametrize("stagger_ms", [0, 7])
def test_records_read_back_and_merge_with_sweeps(store, stagger_ms):
    values = np.random.default_rng(0).normal(500, 3, 300)
    record = {
        (f"P{i}", "level_mm"): Series(T + np.arange(300) * 1000 + i * stagger_ms, values + i)
        for i in range(4)
    }
    record["P0", "temperature_c"] = Series(np.array([T]), np.array([np.float64(9)]), {T + 5: "crc"})
    cursor = store.arrivals(None).cursor
    store.write([level(T, 4.0, point="other")])
    store.write_records({"house": record, "shed": {}})
    found = store.read("house")
    assert found.pop(("other", "level_mm")).value.tolist() == [4.0]
    assert found.keys() == record.keys()
    for key, series in record.items():
        assert np.array_equal(found[key].time_ms, series.time_ms)
        assert np.array_equal(found[key].value, series.value)
        assert found[key].failed == series.failed
    assert store.arrivals(cursor).earliest_ms == {"house": T}


def test_arrivals_gives_each_arrival_once_and_late_data_by_its_own_time(store):
    store.write([level(T)])
    start = store.arrivals(None)
    assert (start.earliest_ms, start.entries) == ({}, [])
    store.write([level(T + 9), level(T + 5), level(T + 7, structure="shed")])
    store.write([level(T + 6)])
    first = store.arrivals(start.cursor)
    assert first.earliest_ms == {"house": T + 5, "shed": T + 7}
    assert store.arrivals(start.cursor).earliest_ms == first.earliest_ms
    store.write([level(T - YEAR)])
    store.append_entries([entry("a")])
    second = store.arrivals(first.cursor)
    assert (second.earliest_ms, second.entries) == ({"house": T - YEAR}, [entry("a")])
    last = store.arrivals(second.cursor)
    assert (last.earliest_ms, last.entries) == ({}, [])


def test_arrivals_miss_nothing_among_racing_writers_whose_clocks_jump(new_site, monkeypatch):
    site = new_site()
    reader = open_store(site)
    cursor = reader.arrivals(None).cursor
    clock = itertools.cycle([2e18, 1e15, 1.7e18, 4e18, 1.1e18])
    monkeypatch.setattr("time.time_ns", lambda: int(next(clock)))

    def write(writer):
        store = open_store(site)
        for i in range(25):
            store.write([level(T + i, structure=f"{writer}-{i}")])

    noticed = {}
    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(write, writer) for writer in range(4)]
        while True:
            finished = all(writer.done() for writer in writers)
            arrivals = reader.arrivals(cursor)
            cursor = arrivals.cursor
            noticed |= arrivals.earliest_ms
            if finished:
                break
    assert [writer.result() for writer in writers] == [None] * 4
    assert noticed == {f"{writer}-{i}": T + i for writer in range(4) for i in range(25)}


def test_a_cursor_from_another_store_makes_everything_arrivals(new_site, store):
    store.write([level(T + YEAR), level(T), level(T + 1, "crc", "shed")])
    store.append_entries([entry("a")])
    other = open_store(new_site())
    other.write([level(T)])
    for cursor in (other.arrivals(None).cursor, "something else"):
        arrivals = store.arrivals(cursor)
        assert (arrivals.earliest_ms, arrivals.entries) == (
            {"house": T, "shed": T + 1},
            [entry("a")],
        )


def test_the_journal_keeps_the_first_entry_of_an_id_and_all_of_one_time(store):
    surveys = [entry(f"s{i:04}", action="survey", values={"settlement_mm": i}) for i in range(2000)]
    early = entry("early", T - 1, comment='line one\nline "two" \\', author="张 工")
    site = entry("site", T + 1, "")
    store.append_entries([site, *surveys, early])
    store.append_entries([entry("early", T + 5, comment="changed")])
    assert store.entries() == [early, *surveys, site]
    assert store.entries("house") == [early, *surveys]
    assert store.entries("") == [site]


def test_a_row_replaces_the_earlier_one_whole(store):
    tags = {"point": "A3"}
    store.write_rows([Row("point", "house", T, {"grade": 2, "quality": "ok"}, tags)])
    kept = [
        Row("point", "house", T, {"quality": 'a "b"\n\\', "rate": np.float64(1e-5)}, tags),
        Row("point", "shed", T + 1, {"grade": 1.0, "quality": ""}),
        *(
            Row("point", "house", T + 2 + i, {"v": 1.5}, {"point": p})
            for i, p in enumerate(AWKWARD)
        ),
    ]
    store.write_rows([*reversed(kept), Row("day", "house", T, {"a": 3, "b": math.nan})])
    assert store.read_rows("point", None, T, T + 99) == kept
    assert store.read_rows("point", "house", T, T + 2) == kept[:1]
    (day,) = store.read_rows("day", "house", 0, 2**62)
    assert day.fields == {"a": 3.0} and isinstance(day.fields["a"], float)


def test_documents_are_replaced_by_key(store):
    bodies = {key: f'{{"name":"{i}\\n\\"楼\\""}}'.encode() for i, key in enumerate(AWKWARD)}
    store.put_documents("status", dict.fromkeys(AWKWARD, b"{}"))
    store.put_documents("status", bodies)
    store.put_documents("summary", {f"b{i}": b"[%d]" % i for i in range(200)})
    assert store.documents("status") == bodies
    for key in AWKWARD:
        assert store.documents("status", [key, "absent"]) == {key: bodies[key]}
    assert store.documents("status", []) == {}
    assert len(store.documents("summary", [f"b{i}" for i in range(100)])) == 100


def test_sites_do_not_see_each_other(new_site, store):
    other = open_store(new_site())
    cursor = store.arrivals(None).cursor
    other.write([level(T)])
    other.append_entries([entry("a")])
    other.put_documents("status", {"house": b"{}"})
    assert (
        store.read("house") == store.documents("status") == store.arrivals(cursor).earliest_ms == {}
    )
    assert store.entries() == []


def test_reading_makes_no_file_and_sees_one_that_comes_later(tmp_path):
    site = make_site(tmp_path / "data")
    reader = open_store(site, create=False)
    cursor = reader.arrivals(None).cursor
    assert reader.read("house") == {} and not site.data_dir.exists()
    open_store(site).write([level(T)])
    assert reader.arrivals(cursor).earliest_ms == {"house": T}


def test_a_newer_or_damaged_file_is_refused_and_left_alone(tmp_path):
    path = tmp_path / "store.sqlite"
    sqlite3.connect(path).execute("PRAGMA user_version = 99").connection.close()
    with pytest.raises(SettlewatchError, match="newer Settlewatch"):
        open_store(make_site(tmp_path)).read("house")
    path.write_bytes(b"x" * 9000)
    with pytest.raises(StoreError, match="restore a backup"):
        open_store(make_site(tmp_path)).write([level(T)])
    assert path.read_bytes() == b"x" * 9000
