"""TLS, accounts and the generated ACL, on real servers."""

import subprocess
from urllib.parse import urlencode

import pytest
import trustme

from settlewatch.domain.errors import InputError
from settlewatch.domain.health import Health
from settlewatch.i18n.english import in_english
from settlewatch.ingest.mqtt.acl import mosquitto_acl
from settlewatch.ingest.mqtt.publisher import Publisher
from settlewatch.ingest.spool.outbox import Outbox
from settlewatch.ingest.spool.summary import local_summary
from settlewatch.ingest.uplink import Uplink
from settlewatch.store.base import StoreError
from settlewatch.store.open import open_store
from tests.ingest.rig import Sender, ingesting, message, readings, sweep, wait_stored
from tests.store.stand_in import DIRECT
from tests.support.commands import wait_for
from tests.support.data_path import causes, make_site, running, stored
from tests.support.servers import InfluxDb, Mosquitto, free_port, program

PASSWORD = "p@ss:w/ord 1"
SENDERS = {"gw": ["house"], "logger": ["shed"]}


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("keys"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    trustme.CA().cert_pem.write_to_path(folder / "other-ca.pem")
    for name, subject in {"server": "127.0.0.1", "client": "gw.example"}.items():
        pair = authority.issue_cert(subject)
        pair.private_key_and_cert_chain_pem.write_to_path(folder / f"{name}.pem")
    return folder


@pytest.fixture(scope="module")
def broker(keys):
    site = make_site("unused", mqtt={"url": "mqtt://127.0.0.1", "senders": SENDERS})
    (keys / "acl").write_text(mosquitto_acl(site))
    (keys / "accounts").write_text("".join(f"{n}:secret-{n}\n" for n in [*SENDERS, "settlewatch"]))
    subprocess.run([program("mosquitto_passwd"), "-U", keys / "accounts"], check=True)
    ports = free_port(), free_port()
    tls = f"cafile {keys}/ca.pem\ncertfile {keys}/server.pem\nkeyfile {keys}/server.pem"
    settings = (
        f"allow_anonymous false\npassword_file {keys}/accounts\nacl_file {keys}/acl\n"
        f"listener {ports[0]} 127.0.0.1\n{tls}\n"
        f"listener {ports[1]} 127.0.0.1\n{tls}\nrequire_certificate true"
    )
    with Mosquitto(keys / "broker", settings) as server:
        server.tls_url, server.mutual_url = (f"mqtts://127.0.0.1:{port}" for port in ports)
        yield server


@pytest.fixture(scope="module")
def database(keys):
    with InfluxDb(keys / "influx", "auth-enabled = true") as server:
        query = f"CREATE USER admin WITH PASSWORD '{PASSWORD}' WITH ALL PRIVILEGES"
        reply = DIRECT.open(f"{server.url}/query", urlencode({"q": query}).encode())
        assert b"error" not in reply.read()
    with (keys / "influx/influxdb.conf").open("a") as settings:
        settings.write(f'https-enabled = true\nhttps-certificate = "{keys}/server.pem"\n')
    with server:
        url, ca_file = server.url.replace("http", "https"), str(keys / "ca.pem")
        yield {"url": url, "username": "admin", "password": PASSWORD, "ca_file": ca_file}


@pytest.fixture
def account(broker, keys):
    def account(name, **more):
        login = {"username": name, "password": f"secret-{name}", "senders": SENDERS}
        return {"url": broker.tls_url, "ca_file": str(keys / "ca.pem")} | login | more

    return account


@pytest.mark.parametrize("shared", [False, True])
def test_a_backlog_crosses_tls_with_accounts(account, broker, database, keys, tmp_path, shared):
    database = database | {"database": f"shared-{shared}"}
    server = make_site(tmp_path, mqtt=account("settlewatch", shared=shared), influxdb=database)
    mutual = account("gw", url=broker.mutual_url, cert_file=str(keys / "client.pem"))
    site, health = make_site(tmp_path / "gw", mqtt=mutual), Health("gw")
    outbox = Outbox(site, health)
    outbox.append([sweep(i) for i in range(5000)])
    with ingesting(server) as (store, _), running(Uplink(site, outbox, health)):
        wait_for(lambda: local_summary(site)["outbox_backlog"] == 0)
        assert stored(store) == readings(range(5000)) and not causes(health)


def test_a_sender_speaks_only_as_itself_and_of_its_own_structures(account, broker, tmp_path):
    site = make_site(tmp_path, mqtt=account("settlewatch"))
    logger, other = (Sender(broker.port, "lane", n, (n, f"secret-{n}")) for n in ("logger", "gw"))
    with ingesting(site) as (store, _), logger, other:
        other.until_receipt()
        logger.send(message(1), name="gw")
        logger.send(message(2))
        logger.send(message(3, "shed"))
        logger.until_receipt()
        wait_stored(store, readings([3]), "shed")
        assert stored(store) == {}
    assert local_summary(site)["set_aside"] == local_summary(site)["set_aside_forbidden"] == 1
    assert {topic for topic, _ in logger.received} == {"settlewatch/lane/receipts/logger"}


def test_a_gateway_that_the_acl_refuses_says_so_and_keeps_its_sweeps(account, tmp_path):
    site, health = make_site(tmp_path, mqtt=account("logger", sender="gw")), Health("gw")
    outbox = Outbox(site, health)
    outbox.append([sweep(0)])
    with running(Uplink(site, outbox, health)):
        (fault,) = wait_for(lambda: health.report().faults)
    assert (
        "settlewatch acl" in in_english(fault.text) and local_summary(site)["outbox_backlog"] == 1
    )


def test_the_broker_is_verified_and_a_refusal_names_its_cause(account, broker, keys):
    for change, words in [
        ({"password": "a-wrong-secret"}, "username and password"),
        ({"ca_file": str(keys / "other-ca.pem")}, "TLS failed"),
        ({"ca_file": None}, "TLS failed"),
        ({"url": broker.tls_url.replace("127.0.0.1", "localhost")}, "mismatch"),
        ({"url": broker.mutual_url}, "No connection"),
    ]:
        with Publisher(make_site("unused", mqtt=account("gw", **change)), "test") as publisher:
            wait_for(lambda words=words, publisher=publisher: words in publisher.problem)
            assert not publisher.publish("urgent", b"[]") and "secret" not in publisher.problem


def test_the_ingester_verifies_the_broker_too(account, broker, keys, tmp_path):
    for change in (
        {"ca_file": str(keys / "other-ca.pem")},
        {"url": broker.tls_url.replace("127.0.0.1", "localhost")},
    ):
        with ingesting(make_site(tmp_path, mqtt=account("settlewatch", **change))) as (_, health):
            (fault,) = wait_for(lambda health=health: health.report().faults)
        assert "TLS failed" in in_english(fault.text)


def test_the_database_is_verified_and_a_refusal_names_its_cause(database, keys):
    for change, words in [
        ({"password": "a-wrong-secret"}, "401"),
        ({"ca_file": str(keys / "other-ca.pem")}, "Check ca_file"),
        ({"ca_file": None}, "Check ca_file"),
        ({"url": database["url"].replace("127.0.0.1", "localhost")}, "names this host"),
    ]:
        with pytest.raises(StoreError, match=words) as error:
            open_store(make_site("unused", influxdb=database | change)).write([sweep(0)])
        assert "secret" not in str(error.value)


@pytest.mark.parametrize(
    ("tables", "words"),
    [
        ({"mqtt": {"url": "user:secret@127.0.0.1:1883"}}, "mqtt://"),
        ({"mqtt": {"url": "mqtt://user:secret@127.0.0.1:port"}}, "url cannot be used"),
        ({"mqtt": {"url": "mqtt://127.0.0.1", "ca_file": "ca.pem"}}, "mqtts://"),
        ({"mqtt": {"url": "mqtt://127.0.0.1", "password": "secret"}}, "add username"),
        ({"mqtt": {"url": "mqtt://127.0.0.1", "senders": {"a/#": ["house"]}}}, "sender"),
        ({"influxdb": {"url": "http://127.0.0.1", "database": 'a";DROP'}}, "database"),
        ({"influxdb": {"url": "https://127.0.0.1", "ca_file": "absent.pem"}}, "absent.pem"),
    ],
)
def test_a_mistake_in_the_settings_names_the_remedy_and_no_secret(tables, words):
    with pytest.raises(InputError, match=words) as error:
        open_store(make_site("unused", **tables), create=False)
    assert "secret" not in str(error.value)
