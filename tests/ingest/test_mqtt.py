"""The uplink and the ingester, on a real Mosquitto."""

import json
import threading
import uuid

import msgspec
import pytest

from settlewatch.domain.health import Health, HealthReport
from settlewatch.domain.text import Text
from settlewatch.ingest import helper_thread, ingester
from settlewatch.ingest.ingester import Ingester
from settlewatch.ingest.mqtt import link, packets
from settlewatch.ingest.mqtt.publisher import Publisher
from settlewatch.ingest.spool.inbox import Inbox
from settlewatch.ingest.spool.outbox import Outbox
from settlewatch.ingest.spool.summary import local_summary
from settlewatch.ingest.uplink import Uplink
from settlewatch.store.documents import read_health_reports
from settlewatch.store.open import open_store
from tests.ingest.rig import Sender, T, Wire, ingesting, message, readings, sweep, wait_stored
from tests.support.commands import wait_for
from tests.support.data_path import blast, causes, make_site, running, stored
from tests.support.servers import InfluxDb, Mosquitto


@pytest.fixture
def new_site(tmp_path, mosquitto):
    id = uuid.uuid4().hex

    def new(folder="server", mqtt=(), **tables):
        mqtt = {"url": mosquitto.url, "sender": "gw"} | dict(mqtt)
        return make_site(tmp_path / folder, id, mqtt=mqtt, **tables)

    return new


def gateway(site):
    health = Health("gw")
    outbox = Outbox(site, health)
    return outbox, Uplink(site, outbox, health), health


def backlog(site):
    return local_summary(site)["outbox_backlog"]


def test_the_contracts_message_is_stored_and_then_receipted(new_site, mosquitto, influxdb):
    site = new_site(influxdb={"url": influxdb.url, "database": "mqtt"})
    points = {"A2": {"level_mm": 480, "temperature_c": 12.5}, "A3": {"level_mm": 503.2}}
    body = {"structure": "house", "time": "2023-11-15T06:13:20+08:00", "points": points}
    with ingesting(site) as (store, _), Sender(mosquitto.port, site.id) as sender:
        sender.until_receipt()
        sender.send(json.dumps({"id": "one", "sweeps": [body]}))
        wait_for(lambda: "one" in sender.receipted())
        assert stored(store) == {
            ("A2", "level_mm", T): 480.0,
            ("A2", "temperature_c", T): 12.5,
            ("A3", "level_mm", T): 503.2,
        }
        assert {topic for topic, _ in sender.received} == {f"settlewatch/{site.id}/receipts/logger"}


@pytest.mark.parametrize("qos", [0, 1])
def test_a_burst_with_no_ids_from_a_fast_sender_is_not_dropped(new_site, mosquitto, qos):
    site, count = new_site(), 40_000
    with ingesting(site) as (store, _), Sender(mosquitto.port, site.id) as sender:
        sender.until_receipt()
        payloads = [message(i).encode() for i in range(count)]
        blast(mosquitto.port, f"settlewatch/{site.id}/sweeps/logger", payloads, qos)
        wait_stored(store, readings(range(count)))


def test_bad_messages_are_set_aside_and_hold_nothing_up(new_site, mosquitto):
    site = new_site(mqtt={"max_message_mb": 0.1})
    partly = json.loads(message(1, id="partly"))
    partly["sweeps"][0]["points"]["A99"] = {"level_mm": 1}
    with ingesting(site) as (store, health), Sender(mosquitto.port, site.id) as sender:
        sender.until_receipt()
        for i in range(300):
            sender.send([b"", b"\xff\x00", b"[" * 50_000][i % 3])
        sender.send(b"{}", "health")
        sender.send(message(2, id="big", padding="x" * 200_000))
        sender.send(json.dumps(partly))
        sender.send(message(3, id=7))
        wait_for(lambda: {"big", "partly", 7} <= sender.receipted())
        wait_for(lambda: local_summary(site)["set_aside"] == 303)
        assert stored(store) == readings([1, 3])
        assert not causes(health)
    counts = {id: n for r in sender.receipts() for id, n in r.get("set_aside", {}).items()}
    assert counts == {"big": 1, "partly": 1}


def test_no_receipt_comes_before_the_database_has_it_and_no_id_is_needed(
    new_site, mosquitto, tmp_path, monkeypatch
):
    monkeypatch.setattr(ingester, "GRACE_S", 0)
    database = InfluxDb(tmp_path / "influx")
    site = new_site(influxdb={"url": database.url})
    with Sender(mosquitto.port, site.id) as sender:
        with ingesting(site) as (_, health):
            sender.until_receipt()
            sender.send(message(0, id="zero"))
            wait_for(lambda: "store-unwritable" in causes(health))
            for i in [1, 2, 2, 2, 2, 3]:
                sender.send(message(i))
            wait_for(lambda: local_summary(site)["inbox_backlog"] >= 4)
            assert local_summary(site)["inbox_backlog"] < 7
            assert "zero" not in sender.receipted()
        sender.send(message(4))  # while the ingester is stopped too
        with ingesting(site) as (store, health), database:
            wait_for(lambda: "zero" in sender.receipted())
            wait_stored(store, readings(range(5)))
            wait_for(lambda: not causes(health))


def test_after_a_week_offline_fresh_sweeps_go_first_and_workers_hear_of_the_rest(
    new_site, mosquitto
):
    server, site = new_site(), new_site("gateway")
    outbox, uplink, _ = gateway(site)
    week = range(7 * 24 * 60 * 2)
    outbox.append([sweep(i) for i in week])
    with ingesting(server) as (store, _), Sender(mosquitto.port, site.id) as spy:
        spy.client.subscribe(f"settlewatch/{site.id}/sweeps/gw", 1)
        spy.until_receipt()
        cursor = store.arrivals(None).cursor
        with running(uplink):
            wait_for(lambda: backlog(site) == 0)
        assert stored(store) == readings(week)
        assert store.arrivals(cursor).earliest_ms == {"house": T}
    first = next(payload for topic, payload in spy.received if "/sweeps/" in topic)
    assert json.loads(first)["sweeps"][-1]["time"] == sweep(week[-1]).time_ms


def test_the_brokers_acknowledgement_clears_nothing_and_an_old_batch_is_a_fault(new_site):
    site = new_site("gateway", outbox={"alarm_after": "1s"})
    outbox, uplink, health = gateway(site)
    outbox.append([sweep(0)])
    with running(uplink):
        wait_for(lambda: "outbox-stale" in causes(health) and uplink.connected)
        assert backlog(site) == 1
        with ingesting(new_site()) as (store, _):
            wait_stored(store, readings([0]))
            wait_for(lambda: not causes(health))


@pytest.mark.parametrize("fault", ["closed", "silent"])
def test_a_link_that_closes_or_goes_silent_loses_nothing(new_site, mosquitto, fault):
    with Wire(mosquitto.port) as wire, ingesting(new_site()) as (store, _):
        site = new_site("gateway", {"url": f"mqtt://127.0.0.1:{wire.port}", "keepalive": "1s"})
        outbox, uplink, _ = gateway(site)
        with running(uplink):
            outbox.append([sweep(0)])
            wait_for(lambda: backlog(site) == 0)
            wire.silent = True
            outbox.append([sweep(1)])
            if fault == "closed":
                wire.cut()
            wait_for(lambda: not uplink.connected)
            wire.silent = False
            outbox.append([sweep(2)])
            wait_stored(store, readings(range(3)))


def test_a_forgetful_broker_with_small_limits_is_killed(new_site, tmp_path):
    limits = "allow_anonymous true\nmax_queued_messages 5\nmax_packet_size 2000"
    limits += "\nmax_inflight_messages 2"
    with Mosquitto(tmp_path / "broker", limits) as broker:
        server, site = (new_site(name, {"url": broker.url}) for name in ("server", "gateway"))
        outbox, uplink, _ = gateway(site)
        outbox.append([sweep(i) for i in range(3000)])
        with ingesting(server) as (store, _), running(uplink):
            wait_for(lambda: backlog(site) < 2900)
            broker.kill()
            broker.start()
            wait_stored(store, readings(range(3000)))


def test_shared_ingesters_divide_the_work_and_one_may_go(new_site, mosquitto, influxdb):
    tables = {"mqtt": {"shared": True}, "influxdb": {"url": influxdb.url, "database": "mqtt"}}
    site = new_site("gateway")
    outbox, uplink, _ = gateway(site)
    wire = Wire(mosquitto.port)
    first = new_site("one", **tables)
    tables["mqtt"]["url"] = f"mqtt://127.0.0.1:{wire.port}"
    with (
        wire,
        ingesting(first) as (store, one),
        ingesting(new_site("two", **tables)) as (_, two),
        running(uplink),
    ):
        count = 0
        while not all(h.report().figures.get("sweeps_stored", 0) > 3 for h in (one, two)):
            outbox.append([sweep(count)])
            count += 1
            wait_for(lambda: backlog(site) == 0)
        wire.silent = True  # the broker goes on dealing to the second
        outbox.append([sweep(i) for i in range(count, 2000)])
        wait_stored(store, readings(range(2000)))


def test_a_living_ingester_stores_what_a_dead_one_left(new_site, mosquitto):
    site = new_site()
    left = Inbox(site.data_dir / "inbox-2.sqlite", 1e9, Health("dead"))
    left.put([(b"settlewatch/x/sweeps/logger", message(5).encode())])
    left.close()
    with ingesting(site) as (store, _):
        wait_stored(store, readings([5]))


def test_health_goes_up_and_urgency_comes_down(new_site):
    server, site = new_site(), new_site("gateway")
    _, uplink, health = gateway(site)
    with ingesting(server) as (store, _), Publisher(server, "workers") as publisher:
        assert publisher.wait_connected(60)
        assert publisher.publish("urgent", b'["house"]', retain=True)
        with running(uplink):
            wait_for((site.data_dir / "urgent.json").exists)
            health.fail("port", Text.of("detail.port_gone", path="ttyUSB0"))  # reported at once
            wait_for(lambda: b"ttyUSB0" in store.documents("health").get("gw", b""))
            report = msgspec.json.decode(store.documents("health")["gw"], type=HealthReport)
    assert report.sender == "gw" and report.faults[0].text.key == "detail.port_gone"
    assert report.faults[0].detail.startswith("ttyUSB0 has gone, or another program reads it.")
    assert json.loads((site.data_dir / "urgent.json").read_text()) == ["house"]


def nested(depth):
    inner = nested(depth - 1) if depth else "it broke"
    return {"key": "detail.see_log", "values": {"problem": inner}}


def test_a_fault_with_no_text_or_one_that_is_unknown_here_keeps_its_english(new_site):
    texts = [
        {},  # from version 0.1
        {"text": {"key": "detail.of_a_later_version"}},
        {"text": {"key": "event.about", "values": {"text": "no list"}}},
        {"text": {"key": "detail.bus", "values": {"bus": 10**30}}},
        {"text": nested(20)},
    ]
    faults = [{"cause": "bus", "detail": "It broke.", "since_ms": 1} | text for text in texts]
    payload = json.dumps({"sender": "gw", "time_ms": T, "faults": faults, "figures": {}}).encode()
    server = new_site()
    with ingesting(server) as (store, _), Publisher(server, "gateway") as publisher:

        def arrived():
            publisher.publish("health/gw", payload)
            return read_health_reports(store).get("gw")

        assert [fault.wording for fault in wait_for(arrived).faults] == ["It broke."] * len(texts)


def test_an_exception_on_the_network_thread_costs_one_connection(new_site, monkeypatch):
    feed, blows = packets.Splitter.feed, [KeyError()] * 3

    def faulty(self, data):
        if blows:
            raise blows.pop()
        return feed(self, data)

    monkeypatch.setattr(packets.Splitter, "feed", faulty)
    outbox, uplink, _ = gateway(new_site("gateway"))
    outbox.append([sweep(0)])
    with ingesting(new_site()) as (store, _), running(uplink):
        wait_stored(store, readings([0]))
    assert not blows


def test_a_hung_network_thread_ends_the_run_which_can_start_again(new_site, monkeypatch):
    site = new_site()
    store = open_store(site)
    part, thaw = Ingester(site, store, Health("server")), threading.Event()
    with monkeypatch.context() as patch:
        patch.setattr(helper_thread, "STALL_S", 0.3)
        patch.setattr(link.Link, "_serve", lambda *_: thaw.wait())
        with pytest.raises(RuntimeError, match="has stopped"):
            part.run(threading.Event())
    outbox, uplink, _ = gateway(new_site("gateway"))
    outbox.append([sweep(0)])
    with running(part, uplink):
        wait_stored(store, readings([0]))
    thaw.set()


def test_with_no_broker_the_ingester_drains_the_outbox_file(tmp_path):
    site = make_site(tmp_path)
    outbox = Outbox(site, Health("gateway"))
    outbox.append([sweep(i) for i in range(12_000)])
    with ingesting(site) as (store, _):
        outbox.append([sweep(12_000), sweep(1, "barn")])
        wait_for(lambda: backlog(site) == 0)
        assert stored(store) == readings(range(12_001))
    assert local_summary(site)["set_aside_unknown"] == 1
