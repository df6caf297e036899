"""A system fault reads in the site's language, and in English for the log and for version 0.1."""

import logging
import re
from contextlib import closing

import msgspec

from settlewatch.alerts.machine import AlarmMachine
from settlewatch.config.load import load_site
from settlewatch.domain.health import Health
from settlewatch.domain.sweeps import Sweep
from settlewatch.domain.text import Text
from settlewatch.domain.times import HOUR_MS, now_ms
from settlewatch.i18n.catalogue import read_catalogue, render
from settlewatch.ingest.faults import Fault
from settlewatch.ingest.spool.outbox import Outbox
from settlewatch.service.gateway import gateway_parts
from settlewatch.store.health_files import read_reports, write_report
from tests.devices.rig import running
from tests.support.commands import wait_for
from tests.support.rs485 import site_text
from tests.support.servers import free_port


def english_phrases(words):
    """Runs of English words, outside commands and but for the names of things."""
    return re.findall(r"[A-Za-z]+(?: [a-z]+)+", re.sub(r"`.*?`|\{\w+\}", "", words))


def test_no_chinese_detail_holds_english():
    details = [words for key, words in read_catalogue("zh").items() if key.startswith("detail.")]
    assert len(details) > 60 and english_phrases("\n".join(details)) == []


def test_the_system_alarms_of_a_chinese_site_hold_no_english_sentence(tmp_path):
    more = f'[mqtt]\nurl = "mqtt://127.0.0.1:{free_port()}"\n[outbox]\nalarm_after = "1s"'
    (tmp_path / "site.toml").write_text(site_text(tmp_path / "ttyUSB0", [1], more=more))
    site, health = load_site(tmp_path), Health("gw")
    with closing(Outbox(site, Health("earlier"))) as outbox:
        outbox.append([Sweep("house", now_ms() - HOUR_MS, {"P1": {"level_mm": 1.0}})])
    health.beat("poller", -1)
    with gateway_parts(site, health) as parts, running(parts.values()):
        wait_for(lambda: len(health.report().faults) >= 4)
        write_report(site.data_dir, health.report())
    (report,) = read_reports(site.data_dir)
    machine, faults = AlarmMachine("", "七号院"), {"gw": report.faults}
    events = machine.system(0, faults) + machine.system(HOUR_MS, faults)
    causes = {event.cause.partition(":")[0] for event in events}
    assert causes >= {"bus", "broker-uplink", "outbox-stale", "stalled"}
    chinese = "\n".join(render(event.text, "zh") for event in events)
    assert english_phrases(chinese) == ["Connection refused"]  # from the operating system
    assert "ttyUSB0 不存在。请插好适配器" in chinese and "?" not in chinese


class FaultOfVersion01(msgspec.Struct):
    cause: str
    detail: str
    since_ms: int


def test_a_fault_is_in_english_in_the_log_and_for_version_0_1(tmp_path, caplog):
    health = Health("gw")
    with caplog.at_level(logging.WARNING):
        Fault(health, "disk-low").fail(Text.of("detail.disk_low", free_mb="7", folder="/data"))
    write_report(tmp_path, health.report())
    (fault,) = msgspec.json.decode((tmp_path / "health/gw.json").read_bytes())["faults"]
    english = "Only 7 MB is free on the disk of /data. Free space."
    assert caplog.messages == [english]
    assert msgspec.convert(fault, FaultOfVersion01).detail == english
