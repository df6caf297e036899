import json
import re
import socket
from datetime import UTC

import httpx
import jsonschema
import pytest
from msgspec.structs import replace

from settlewatch.domain.errors import SettlewatchError
from settlewatch.domain.health import Health
from settlewatch.domain.text import Text
from settlewatch.domain.times import DAY_MS, HOUR_MS, now_ms
from settlewatch.store.documents import read_site_status, write_site_status
from settlewatch.store.results.days import BuildingDay
from settlewatch.views import current, history
from settlewatch.views.web.server import WebServer
from settlewatch.views.wording import FOLDER, Wording
from settlewatch.workers.state.settings import change_entry
from settlewatch.workers.status import catch_up
from tests.support.servers import free_port
from tests.views.sites import (
    DROPPED,
    action,
    opened,
    serving,
    structural_alarm,
    structure_toml,
    workers_seen,
    write_site,
)


def test_buildings_come_most_urgent_first_and_silence_outranks_normal(served):
    lines = served.client.get("/api/structures").json()["structures"]

    assert [line["id"] for line in lines] == [
        "d 危房",
        "c-creeping",
        "b-silent",
        "e-new",
        "a-quiet",
    ]
    assert [line["level"] for line in lines[1:]] == ["warning", "unknown", "unknown", "normal"]
    assert lines[0]["grade"] >= 3
    assert (lines[2]["grade"], lines[2]["trigger"], lines[2]["data"]) == (1, "unknown", "unknown")
    assert lines[1]["governing"]["source"] in lines[1]["reason"]


def test_nothing_is_green_once_the_workers_stop_but_danger_stays_on_top(served):
    workers_seen(served.store, for_ms=-1)

    overview = served.client.get("/api/structures").json()

    assert not overview["workers"]["running"]
    assert {line["trigger"] for line in overview["structures"]} == {"unknown"}
    assert overview["counts"]["normal"] == 0
    assert overview["structures"][0]["level"] in ("danger", "critical")
    for view in ("buildings", "building/a-quiet", "building/c-creeping"):
        html = served.client.get(f"/view/{view}").text
        assert not re.search(r'class="[^"]*\bnormal\b', html)
        assert "Grading has stopped" in html


def test_a_state_expires_by_itself_even_if_the_workers_claim_to_run(served):
    workers_seen(served.store, for_ms=10 * DAY_MS)
    quiet = served.site.structures[0]

    later = current.building(quiet, served.store, "en", now_ms() + 2 * DAY_MS)

    assert (later.summary.level, later.summary.grade) == ("unknown", 1)
    assert {point.trigger for point in later.assessment.points} == {"unknown"}


def test_history_has_values_limits_forecasts_and_grades(served):
    answer = served.client.get("/api/structures/c-creeping/history").json()

    curves = {(curve["point"], curve["quantity"]): curve for curve in answer["curves"]}
    assert curves["A5", "settlement_mm"]["value"][-1] == pytest.approx(48 * 0.35, abs=2)
    assert ("A5", "raw_settlement_mm") in curves
    limits = {
        (x["level"], x["value"]) for x in answer["limits"] if x["quantity"] == "settlement_mm"
    }
    assert {("grade2", 10), ("amber", 14), ("red", 20)} <= limits
    assert "A5" in {outlook["point"] for outlook in answer["outlooks"]}
    assert [answer["grades"][0]["grade"], answer["grades"][-1]["grade"]] == [1, 2]


def test_a_long_range_gives_days_with_the_same_peak_and_a_zoom_gives_readings(served, monkeypatch):
    def a5(**span):
        answer = served.client.get("/api/structures/c-creeping/history", params=span).json()
        wanted = ("A5", "raw_settlement_mm")
        (curve,) = (c for c in answer["curves"] if (c["point"], c["quantity"]) == wanted)
        return answer["resolution"], max(curve["high"] or curve["value"])

    _, peak = a5()
    monkeypatch.setattr(history, "MAX_READINGS", 1000)

    assert a5(buckets=10) == ("day", peak)
    assert a5(start_ms=now_ms() - 5 * DAY_MS) == ("reading", peak)


def test_a_daily_curve_ends_at_the_latest_reading(served, monkeypatch):
    monkeypatch.setattr(history, "MAX_READINGS", 0)
    points = served.client.get(DROPPED).json()["assessment"]["points"]

    curves = served.client.get(f"{DROPPED}/history").json()["curves"]

    (curve,) = (c for c in curves if (c["point"], c["quantity"]) == ("A5", "settlement_mm"))
    (latest,) = (point for point in points if point["id"] == "A5")
    assert curve["time_ms"][-1] == latest["time_ms"]
    assert curve["value"][-1] == pytest.approx(latest["values"]["settlement_mm"], abs=1e-4)


def test_raw_readings_are_the_stored_ones(served):
    stored = served.store.read("a-quiet")["A3", "level_mm"]

    curves = served.client.get("/api/structures/a-quiet/readings").json()["curves"]

    (curve,) = (c for c in curves if (c["point"], c["quantity"]) == ("A3", "level_mm"))
    assert curve["time_ms"] == stored.time_ms.tolist()
    assert curve["value"] == pytest.approx(stored.value, abs=1e-5)


def test_days_without_fresh_data_leave_a_gap_in_the_grade_history(served):
    start_ms = 1_798_732_800_000  # midnight in Shanghai
    days = [
        BuildingDay(start_ms + day * DAY_MS, 24, 1, trigger, "{}")
        for day, trigger in ((0, "green"), (1, "green"), (2, "unknown"), (4, "green"))
    ]

    runs = history.grade_runs(days, served.site.zone)

    assert [((r.start_ms - start_ms) / DAY_MS, (r.end_ms - start_ms) / DAY_MS) for r in runs] == [
        (0, 2),
        (4, 5),
    ]


def test_acknowledging_and_shelving_reach_the_alarm(served):
    alarm = structural_alarm(served.client)
    for body in (action(alarm), action(alarm, "shelve", hours=4, comment="Propped")):
        served.client.post("/api/actions", json=body | {"author": "Duty"}).raise_for_status()

    workers_seen(served.store, for_ms=-1)
    catch_up(served.site, served.store)

    alarm = structural_alarm(served.client)
    assert alarm["acknowledged_by"] == "Duty"
    assert alarm["shelved_until_ms"] == pytest.approx(now_ms() + 4 * HOUR_MS, abs=HOUR_MS / 4)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"author": " "}, "name"),
        ({"alarm": "gone"}, "no open alarm"),
        ({"action": "delete"}, "action"),
        ({"action": "shelve", "comment": "x"}, "hours"),
        ({"action": "shelve", "comment": "x", "hours": 1e300}, "hours"),
        ({"events_seen": 0}, "got worse"),
    ],
)
def test_a_bad_action_is_explained_and_leaves_no_entry(served, change, cause):
    body = action(structural_alarm(served.client), author="Duty") | change

    answer = served.client.post("/api/actions", json=body)

    assert (answer.status_code, served.store.entries("d 危房")) == (400, [])
    assert cause in answer.json()["error"]


def test_bad_queries_are_explained(served):
    for path, status, cause in [
        ("/api/structures/nowhere", 404, "nowhere"),
        ("/api/structures?lang=fr", 400, "lang"),
        (f"{DROPPED}/history?start_ms=yesterday", 400, "start_ms"),
        (f"{DROPPED}/history?start_ms=5&end_ms=5", 400, "later"),
        (f"{DROPPED}/history?end_ms={10**30}", 400, "end_ms"),
        (f"{DROPPED}/history?start=5", 400, "start"),
        (f"{DROPPED}/report?date=9999-12-31", 400, "future"),
        ("/api/structures/e-new/report", 400, "no readings"),
    ]:
        answer = served.client.get(path)
        assert (answer.status_code, cause in answer.json()["error"]) == (status, True), path


def with_a_fault_and_a_feature_off(served):
    served.health.fail("training", Text("detail.training"))
    off = {"notifications": Text("off.no_channel"), "old": "as version 0.1 put it"}
    write_site_status(served.store, replace(read_site_status(served.store), off=off))


def test_faults_and_features_are_strings_in_the_api_and_translated_on_the_page(served):
    with_a_fault_and_a_feature_off(served)
    answer = served.client.get("/api/system?lang=zh").json()
    (fault,) = answer["senders"][0]["faults"]
    english = "Training failed. Run `settlewatch train` to see why."
    assert fault["detail"] == fault["text"]["en"] == english
    assert answer["workers"]["off"] == {
        "notifications": "the site file has no [[notify]] table, so nobody is told of alarms",
        "old": "as version 0.1 put it",
    }
    page = served.client.get("/view/system?lang=zh").text
    assert "模型训练失败。" in page and "报警不会通知任何人" in page and "0.1 put it" in page


def test_the_fixed_words_of_a_change_of_settings_are_translated():
    changes = 'height_m: none -> 9; storeys: 3 -> none; note: "none" -> "a"'
    entry, chinese = change_entry("house", changes, 0), Wording("zh", UTC)
    assert Wording("en", UTC).detail(entry) == f"site file · {changes}"
    assert (
        chinese.detail(entry)
        == '站点文件 · height_m: 无 -> 9; storeys: 3 -> 无; note: "none" -> "a"'
    )
    assert chinese.detail(change_entry("house", "the order of points", 0)) == "站点文件 · 测点顺序"


def test_every_answer_matches_the_openapi_document(served):
    with_a_fault_and_a_feature_off(served)
    document = served.client.get("/openapi.json").json()
    checked = set()
    for path, methods in document["paths"].items():
        for building in ("c-creeping", "b-silent", "e-new") if "get" in methods else ():
            schema = methods["get"]["responses"]["200"]["content"].get("application/json", {})
            if "schema" in schema:
                answer = served.client.get(path.format(id=building)).raise_for_status().json()
                whole = schema["schema"] | {"components": document["components"]}
                jsonschema.Draft202012Validator(whole).validate(answer)
                checked.add(path)

    assert len(checked) == 6
    assert "requestBody" in document["paths"]["/api/actions"]["post"]


def test_an_answer_gives_an_events_text_in_every_language(served):
    (event, *_) = structural_alarm(served.client)["events"]
    assert event["text"]["en"].startswith("d 危房: Screening grade")
    assert event["text"]["zh"].startswith("d 危房：筛查等级")
    assert event in served.client.get(f"{DROPPED}/events").json()["alarms"]


def test_metrics_follow_the_text_format(served):
    served.health.gauge('odd "name"\n\\', 2)

    lines = served.client.get("/metrics").text.splitlines()

    label = r'\w+="([^"\\\n]|\\["n\\])*"'
    sample = re.compile(rf"settlewatch_\w+\{{{label}(,{label})*\}} -?[0-9.e+]+")
    assert all(sample.fullmatch(line) for line in lines if not line.startswith("# "))
    assert 'settlewatch_grade{site="lane-7",structure="c-creeping"} 2.0' in lines
    assert 'settlewatch_trigger_level{site="lane-7",structure="b-silent"} -1.0' in lines


def test_healthz_fails_on_a_stall(served):
    assert served.client.get("/healthz").json() == {"status": "ok"}

    served.health.beat("ingest", within_s=-1)

    answer = served.client.get("/healthz")
    assert (answer.status_code, answer.json()["problems"]) == (503, ["ingest has stalled"])


def test_a_store_that_is_down_is_an_error_and_not_an_empty_list(tmp_path):
    database = f'[influxdb]\nurl = "http://127.0.0.1:{free_port()}"\n'
    site = write_site(tmp_path, database + structure_toml("house"))
    with opened(site) as store, serving(site, store) as url:
        client = httpx.Client(base_url=url, timeout=60, trust_env=False)

        assert [client.get(path).status_code for path in ("/healthz", "/api/structures")] == [
            503,
            503,
        ]
        assert 'settlewatch_store_up{site="lane-7"} 0.0' in client.get("/metrics").text


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        listen = f"127.0.0.1:{taken.getsockname()[1]}"
        site = write_site(tmp_path, structure_toml("house"), web=f'listen = "{listen}"')
        with opened(site) as store, pytest.raises(SettlewatchError, match=listen):
            WebServer(site, store, Health("test"))


def test_a_building_with_no_plan_and_no_readings_has_a_page(tmp_path):
    site = write_site(tmp_path, '[[structure]]\nid = "shed"\npoint = [{id = "C1", kind = "crack"}]')
    with opened(site) as store, serving(site, store) as url:
        client = httpx.Client(base_url=url, timeout=60, trust_env=False)

        assert "No usable readings yet" in client.get("/view/building/shed").text
        assert client.get("/api/structures/shed/readings").json()["curves"] == []
        assert "Stopped" in client.get("/view/system").text


def test_the_page_is_sent_every_word_that_its_scripts_use(served):
    settings = re.search(r'id="settings">(.*?)</script>', served.client.get("/").text)[1]
    words = json.loads(settings)["words"]
    scripts = "".join(path.read_text() for path in FOLDER.glob("static/*.js"))

    beginnings = re.findall(r"""["`](?!xaxis)([a-z_]+\.[a-z_]*)(?:"[,) ]|\$\{)""", scripts)

    assert len(beginnings) > 20
    assert [b for b in beginnings if not any(key.startswith(b) for key in words)] == []
