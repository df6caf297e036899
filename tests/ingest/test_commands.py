"""`rejected`, `outbox` and `acl`, as a user runs them."""

import json

import pytest

from settlewatch.config.load import load_site
from settlewatch.domain.health import Health
from settlewatch.ingest.intake import Intake
from settlewatch.ingest.spool import rejected
from settlewatch.ingest.spool.outbox import Outbox
from settlewatch.ingest.spool.summary import local_summary
from settlewatch.store.open import open_store
from tests.ingest.rig import ingesting, message, readings, sweep, wait_stored
from tests.ingest.schedules import SHED
from tests.support.commands import settlewatch, settlewatch_json, wait_for
from tests.support.data_path import causes, stored


@pytest.fixture
def path(tmp_path):
    (tmp_path / "site.toml").write_text(f'[site]\nid = "lane"\n{SHED}')
    return tmp_path / "site.toml"


def take(path, *payloads, health=None):
    site = load_site(path)
    intake = Intake(site, open_store(site), health or Health("server"))
    return intake.take([("logger", payload.encode()) for payload in payloads])


def test_set_aside_messages_are_listed_mended_and_fed_in_again(path):
    take(path, message(0), message(1), message(2, "shed")[:-1] + "\x1b", "junk")
    assert settlewatch_json("status", path)["pipeline"]["set_aside"] == 4
    listed = settlewatch_json("rejected", path)
    assert (listed["set_aside_unknown"], listed["set_aside_malformed"]) == (2, 2)
    assert "no structure 'house'" in settlewatch("rejected", path).stdout

    path.write_text(path.read_text() + SHED.replace("shed", "house"))
    fed = settlewatch_json("rejected", path, "--feed")
    assert (fed["stored_sweeps"], fed["set_aside"]) == (2, 2)

    text = settlewatch("rejected", path, "--number", 3, "--show").stdout
    path.with_name("mended.json").write_text(text.replace("\x1b", "}"))
    settlewatch("rejected", path, "--number", 3, "--mended", path.with_name("mended.json"))
    store = open_store(load_site(path))
    assert (stored(store), stored(store, "shed")) == (readings([0, 1]), readings([2]))

    assert "no message 3" in settlewatch("rejected", path, "--number", 3, status=2).stderr
    cleared = settlewatch_json("rejected", path, "--clear")
    assert (cleared["deleted"], cleared["set_aside"]) == (1, 0)


def test_junk_never_pushes_out_real_readings(path, monkeypatch):
    monkeypatch.setattr(rejected, "MAX_BYTES_PER_KIND", 50_000)
    take(path, message(0))
    for _ in range(3):
        take(path, *["x" * 1000] * 100)
    summary = local_summary(load_site(path))
    assert summary["set_aside_unknown"] == 1 and summary["set_aside_malformed"] < 50
    assert summary["set_aside"] + summary["set_aside_dropped"] == 301


def test_what_cannot_be_set_aside_gets_no_receipt_and_blocks_nothing(path):
    (path.parent / "data/rejected.sqlite").mkdir(parents=True)
    health = Health("server")
    receipts = take(path, message(0, id="bad"), message(1, "shed", id="good"), health=health)
    assert receipts["logger"].ids == ["good"] and causes(health) == {"set-aside-unwritable"}


def test_delivered_sweeps_are_sent_again_after_the_database_is_lost(path):
    site = load_site(path)
    assert settlewatch_json("outbox", path)["outbox_backlog"] == 0 and not site.data_dir.exists()
    Outbox(site, Health("gw")).append([sweep(i, "shed") for i in range(100)])
    with ingesting(site):
        wait_for(lambda: local_summary(site)["outbox_backlog"] == 0)
    for file in site.data_dir.glob("store.sqlite*"):
        file.unlink()
    with ingesting(site) as (store, _):
        done = settlewatch("outbox", path, "--resend", "--since", "2023-11-14T22:14:00")
        assert "Queued 60 sweeps" in done.stdout
        wait_stored(store, readings(range(40, 100)), "shed")


def test_the_acl_gives_each_sender_its_own_topics(path):
    assert "no [mqtt]" in settlewatch("acl", path, status=2).stderr
    senders = json.dumps(["shed"])
    path.write_text(f'{path.read_text()}[mqtt]\nurl = "mqtt://127.0.0.1"\nsenders.gw = {senders}')
    assert settlewatch("acl", path).stdout.split("user gw\n")[1].splitlines() == [
        "topic write settlewatch/lane/sweeps/gw",
        "topic write settlewatch/lane/health/gw",
        "topic read settlewatch/lane/receipts/gw",
        "topic read settlewatch/lane/urgent",
    ]
