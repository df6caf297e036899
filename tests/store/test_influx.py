"""What is particular to InfluxDB: its layout, its refusals, its versions and its lack of order."""

import json
import re
import uuid
from urllib.parse import urlencode

import pytest

from settlewatch.domain.errors import SettlewatchError
from settlewatch.domain.journal import Entry
from settlewatch.domain.sweeps import Sweep
from settlewatch.domain.times import now_ms
from settlewatch.store import influx_arrivals, influx_client
from settlewatch.store.base import Row, StoreError
from settlewatch.store.open import open_store
from tests.store.stand_in import CONFLICT, DIRECT, TOKEN, StandIn
from tests.support.data_path import make_site, stored

T = 1_700_000_000_000


def level(i, structure="house", points=("A3",)):
    return Sweep(structure, T + i, {point: {"level_mm": i} for point in points})


def connect(url, database, **settings):
    return open_store(make_site("unused", influxdb={"url": url, "database": database} | settings))


@pytest.fixture
def name():
    return uuid.uuid4().hex


@pytest.fixture
def ask(influxdb, name):
    def ask(query):
        form = urlencode({"db": name, "q": query, "epoch": "ms"}).encode()
        (result,) = json.load(DIRECT.open(f"{influxdb.url}/query", form))["results"]
        assert "error" not in result, result
        tables = result.get("series", [])
        return [dict(zip(t["columns"], v, strict=True)) for t in tables for v in t["values"]]

    return ask


@pytest.fixture
def store(influxdb, name):
    return connect(influxdb.url, name)


@pytest.fixture
def server(influxdb, name, request):
    with StandIn(getattr(request, "param", "v2.7.12"), influxdb.url) as server:
        server.create(name)
        server.connect = lambda: connect(server.url, name, token=TOKEN)
        yield server


def test_other_programs_find_the_documented_layout_as_soon_as_a_write_returns(store, ask):
    store.write([Sweep("house", T, {"A3": {"level_mm": 500, "temperature_c": "timeout"}})])
    entry = {"id": "a", "time_ms": T, "recorded_ms": T, "structure": "house", "author": "engineer"}
    store.append_entries([Entry(**entry, action="refill", comment="two litres")])
    tags = {"time": T, "site": "lane", "structure": "house"}
    assert ask("SELECT * FROM reading") == [
        tags | {"point": "A3", "level_mm": 500, "temperature_c_quality": "timeout"}
    ]
    assert {"fieldKey": "level_mm", "fieldType": "float"} in ask("SHOW FIELD KEYS FROM reading")
    assert ask("SELECT text, author, site, structure, action FROM log") == [
        tags | {"text": "refill: two litres", "author": "engineer", "action": "refill"}
    ]


def test_old_versions_of_a_document_do_not_pile_up(store, ask):
    for i in range(20):
        store.put_documents("status", {"house": b"[%d]" % i})
    assert [row["json"] for row in ask("SELECT json FROM document")] == ["[19]"]


def test_a_field_of_another_type_blocks_only_its_own_point(store, influxdb, name, ask):
    ask(f'CREATE DATABASE "{name}"')
    DIRECT.open(f"{influxdb.url}/write?db={name}&precision=ms", b"reading width_mm=1i %d" % T)
    sweeps = [level(i) for i in range(50)]
    sweeps[17].points["C1"] = {"width_mm": 0.5}
    (refusal,) = store.write(sweeps)
    assert refusal.sweep == Sweep("house", T + 17, {"C1": {"width_mm": 0.5}})
    assert "conflict" in refusal.reason
    assert stored(store) == {("A3", "level_mm", T + i): i for i in range(50)}


def test_readings_past_retention_are_refused_and_the_rest_goes_on(store, name, ask):
    ask(f'CREATE DATABASE "{name}" WITH DURATION 1d')
    cursor, fresh = store.arrivals(None).cursor, level(now_ms() - T)
    assert [r.sweep for r in store.write([level(1), fresh, level(2)])] == [level(1), level(2)]
    store.write_rows([Row("point", "house", t, {"v": 1.0}) for t in (T, fresh.time_ms)])
    assert len(stored(store)) == len(store.read_rows("point", None, 0, 2 * T)) == 1
    assert "house" in store.arrivals(cursor).earliest_ms


@pytest.mark.parametrize("server", CONFLICT, indirect=True)
def test_each_version_stores_all_but_a_refused_point(server):
    store = server.connect()
    cursor = store.arrivals(None).cursor
    sweeps = [level(i, points=("A3", "conflict") if i in (3, 40) else ("A3",)) for i in range(64)]
    refusals = store.write(sweeps)
    assert [r.sweep for r in refusals] == [level(i, points=["conflict"]) for i in (3, 40)]
    assert refusals[0].reason == "field type conflict"
    assert stored(store) == {("A3", "level_mm", T + i): i for i in range(64)}
    assert store.arrivals(cursor).earliest_ms == {"house": T}
    for body in (b"[1]", b"[2]"):
        store.put_documents("status", {"house": body})
    assert server.connect().documents("status") == {"house": b"[2]"}


@pytest.mark.parametrize("server", CONFLICT, indirect=True)
def test_a_missing_database_is_made_except_on_version_2(server):
    store = connect(server.url, uuid.uuid4().hex, token=TOKEN)
    if "v2" in server.version:
        with pytest.raises(StoreError, match="Create the database or bucket"):
            store.write([level(1)])
    else:
        assert store.write([level(1)]) == [] and len(stored(store)) == 1


def test_a_flood_of_refused_lines_costs_a_bounded_number_of_requests(server, monkeypatch):
    monkeypatch.setattr(influx_client, "MAX_HALVINGS", 20)
    store = server.connect()
    refusals = store.write([level(i, points=["conflict"]) for i in range(3000)] + [level(3000)])
    assert {T + i for i in range(3000)} <= {refusal.sweep.time_ms for refusal in refusals}
    assert server.requests < 100 and len(stored(store)) == 1


def test_a_body_that_is_too_large_is_halved(server):
    server.intercept = lambda _, __, body: len(body) > 2000 and (413, b"too large")
    assert server.connect().write([level(i) for i in range(300)]) == []
    assert len(stored(server.connect())) == 300


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ((200, b"<html>Log in to the guest network</html>"), "any proxy"),
        ((302, b"", {"Location": "/login"}), "any proxy"),
        ((400, b"everything is refused"), "400: everything is refused"),
        ((401, b'{"code":"unauthorized","message":"expired"}'), "expired. Check the token"),
        ((403, b""), "their rights"),
        ((429, b""), "429"),
        ((500, b'{"error":"no space left on device"}'), "no space left"),
        ((503, b""), "503"),
    ],
)
def test_no_answer_but_204_counts_as_stored_or_blames_the_readings(server, reply, words):
    server.intercept = lambda _, __, body: body.startswith((b"reading", b"probe")) and reply
    with pytest.raises(StoreError, match=words) as error:
        server.connect().write([level(1), level(2)])
    assert TOKEN not in str(error.value)


def test_retry_after_is_honoured(server):
    store = server.connect()
    server.intercept = lambda *_: (429, b"", {"Retry-After": "200"})
    for words in ("429", "asked for a pause"):
        with pytest.raises(StoreError, match=words):
            store.write([level(1)])
    assert server.requests == 1


def test_a_line_is_blamed_for_a_500_only_when_that_goes_on(server, monkeypatch):
    store = server.connect()
    server.intercept = lambda _, __, body: b"point=old" in body and (500, b"beyond retention")
    sweeps = [level(1), level(2, points=["old"]), level(3)]
    with pytest.raises(StoreError):
        store.write(sweeps)
    monkeypatch.setattr(influx_client, "SERVER_ERRORS_S", 0)
    assert [refusal.sweep for refusal in store.write(sweeps)] == [sweeps[1]]
    assert len(stored(store)) == 2


@pytest.mark.parametrize(
    "body",
    [
        b'{"results":[{"error":"max-select-point limit exceeded"}]}',
        b'{"results":[{"series":[{"columns":["time","v"],"values":[[1,2]]}],"partial":true}]}\n',
        b'{"results":[{"series":[{"columns":["ti',
        b"<html></html>",
    ],
)
def test_a_failed_or_cut_answer_with_status_200_is_not_taken_for_data(server, body):
    server.intercept = lambda *_: (200, body)
    with pytest.raises(StoreError):
        server.connect().read("house")


@pytest.mark.parametrize("server", ["3.10.0"], indirect=True)
def test_version_3_is_read_in_windows_when_it_limits_a_query(server):
    times = [T + day * 86_400_000 for day in range(10)]

    def limit(_, query, __):
        if 'FROM "reading"' in query.get("q", ""):
            start, end = map(int, re.findall(r"time [<>]=? (-?\d+)", query["q"]))
            if sum(start <= t * 1_000_000 < end for t in times) > 3:
                return 200, b'{"results":[{"error":"Query would scan 432 Parquet files"}]}'
        return None

    store = server.connect()
    store.write([level(t - T) for t in times])
    server.intercept = limit
    assert store.read("house")["A3", "level_mm"].time_ms.tolist() == times
    assert store.span_ms("house") == (times[0], times[-1])


def test_a_writer_that_dies_before_noting_its_readings_still_has_them_noticed(server, monkeypatch):
    reader = server.connect()
    cursor = reader.arrivals(None).cursor
    server.intercept = lambda _, __, body: b"closes" in body and (503, b"")
    with pytest.raises(StoreError):
        server.connect().write([level(5)])
    server.intercept = lambda *_: None
    for i in range(influx_arrivals.OVERLAP):  # the opening note falls out of the overlap
        reader.write([level(i, "shed")])
    arrivals = reader.arrivals(cursor)
    assert len(stored(reader)) == 1 and arrivals.earliest_ms == {"shed": T}
    monkeypatch.setattr(influx_arrivals, "now_ms", lambda: now_ms() + 100_000)
    arrivals = reader.arrivals(arrivals.cursor)
    assert arrivals.earliest_ms == {"house": T + 5}
    assert reader.arrivals(arrivals.cursor).earliest_ms == {}


def test_a_writer_that_others_overtake_by_far_still_has_them_noticed(server, store):
    cursors = [store.arrivals(None).cursor]

    def overtake(_, __, body):
        if b"closes" in body and len(cursors) == 1:
            for i in range(influx_arrivals.OVERLAP):
                store.write([level(i, "shed")])
            cursors.append(store.arrivals(cursors[0]).cursor)

    server.intercept = overtake
    server.connect().write([level(5)])
    assert store.arrivals(cursors[1]).earliest_ms == {"house": T + 5}


def test_after_the_database_loses_data_everything_is_arrivals(store, name, ask):
    store.write([level(1)])
    cursor = store.arrivals(None).cursor
    ask(f'DROP DATABASE "{name}"')
    store.write([level(2)])
    ask("DROP MEASUREMENT arrival")
    assert store.arrivals(cursor).earliest_ms == {"house": T + 2}


def test_a_newer_format_is_refused(influxdb, name, store, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(influx_arrivals, "FORMAT", influx_arrivals.FORMAT + 1)
        store.write([level(1)])
    with pytest.raises(SettlewatchError, match="newer Settlewatch"):
        connect(influxdb.url, name).write([level(2)])
