"""Each kind of channel against its stand-in."""

import io
import logging

import pytest
from apprise import Apprise

from settlewatch.alerts.channels import Channel
from settlewatch.alerts.delivery import check_channels
from settlewatch.alerts.messages import Message
from settlewatch.alerts.robots import robot_of
from settlewatch.alerts.routes import routes_of
from settlewatch.domain.errors import InputError
from settlewatch.i18n.english import in_english
from tests.alerts.cases import site_with
from tests.support.channels import DingTalk, Feishu, Mail, WeCom

ALARM = Message("[Settlewatch] 报警：house", "A3 沉降 60.2 mm > 50 mm", "failure")


def channel(url, **keys):
    return Channel(routes_of(site_with({"url": url} | keys))[0])


@pytest.fixture(params=[DingTalk, WeCom, Feishu])
def robot(request):
    with request.param() as server:
        server.channel = channel(server.url, secret=server.secret)
        yield server


@pytest.fixture
def mail():
    with Mail() as server:
        yield server


def test_a_webhook_gets_title_text_and_type(hook):
    assert channel(hook.url).send(ALARM, set()) is None
    (got,) = hook.accepted
    assert (got["title"], got["message"], got["type"]) == ALARM[:3]


def test_each_message_is_sent_even_if_it_reads_like_the_last(hook):
    webhook = channel(hook.url)
    assert [webhook.send(ALARM, set()) for _ in range(3)] == [None] * 3
    assert len(hook.accepted) == 3


@pytest.mark.parametrize("status", [302, 404, 500])
def test_a_webhook_that_refuses_or_redirects_has_not_got_it(hook, status):
    hook.script = [(status, "no")]
    assert str(status) in channel(f"{hook.url}?optional=yes").send(ALARM, set())
    assert hook.accepted == []


def test_a_robot_takes_a_signed_text(robot):
    assert robot.channel.send(ALARM, set()) is None
    assert robot.texts == [f"{ALARM.title}\n{ALARM.body}"]


def test_a_refusal_inside_http_200_is_a_failure_with_its_reason(robot):
    robot.script = [(200, robot.too_fast)]
    reason = in_english(robot.channel.send(ALARM, set()))
    assert all(str(value) in reason for value in robot.too_fast.values())


@pytest.mark.parametrize("body", ["<html>Sign in to the Wi-Fi</html>", "", "{}", "[0]", "null"])
def test_another_servers_http_200_is_a_failure(robot, body):
    robot.script = [(200, body)]
    assert "did not come from" in in_english(robot.channel.send(ALARM, set()))


@pytest.mark.parametrize("kind", [DingTalk, Feishu])
def test_a_wrong_secret_is_reported(kind):
    with kind() as server:
        assert "sign" in in_english(channel(server.url, secret="mistaken").send(ALARM, set()))


def test_a_long_text_reaches_wecom_whole_and_a_retry_repeats_no_part():
    long = Message("[Settlewatch] 报警", "\n".join(f"测点 A{n} 沉降 60 mm" for n in range(300)))
    with WeCom() as server:
        wecom, delivered = channel(server.url), set()
        accept = server.refusal
        server.refusal = lambda *r: server.too_fast if server.requests == 2 else accept(*r)
        assert "45009" in in_english(wecom.send(long, delivered))
        assert wecom.send(long, delivered) is None
    assert "".join(server.texts) == f"{long.title}\n{long.body}"


def test_names_cannot_mention_everyone(robot):
    name = '<at user_id="all">x</at> <!channel> @all [a](http://localhost)'
    robot.channel.send(Message(f"[Settlewatch] a\r\n{name}", f"{name} 1 < 2"), set())
    (text,) = robot.texts
    assert not any(markup in text for markup in ("<at", "</at", "<!", "@all", "](", "\r"))
    assert text.count("\n") == 1
    assert text.endswith("1 < 2")


@pytest.mark.parametrize(
    ("url", "address", "secret"),
    [
        ("dingtalk://SEC1@abc1", "https://oapi.dingtalk.com/robot/send?access_token=abc1", "SEC1"),
        ("wecombot://abc-1", "https://qyapi.weixin.qq.com/cgi-bin/webhook/send?key=abc-1", None),
        ("feishu://abc-1", "https://open.feishu.cn/open-apis/bot/v2/hook/abc-1/", None),
        ("lark://abc-1", "https://open.larksuite.com/open-apis/bot/v2/hook/abc-1", None),
    ],
)
def test_a_short_url_stands_for_the_services_address(url, address, secret):
    robot = robot_of(Apprise.instantiate(url), None)  # parsed only; nothing is sent
    assert (robot.address, robot.secret) == (address, secret)


def test_mail_keeps_text_as_text(mail):
    message = Message("报警\r\nBcc: other@example.org", "<b>Mill</b> & Co 沉降 60 mm")
    assert channel(mail.url()).send(message, set()) is None
    (got,) = mail.accepted
    assert (got["To"], got["Bcc"]) == ("duty@example.org", None)
    assert got["Subject"].startswith("报警")
    assert message.body in got.get_body(("plain",)).get_content()
    assert all(
        "<b>" not in p.get_content() for p in got.walk() if p.get_content_subtype() == "html"
    )


def test_mail_that_is_put_off_is_a_failure(mail):
    mail.down = True
    assert channel(mail.url()).send(ALARM, set())


def test_one_bad_address_brings_the_others_no_copies(mail):
    both, delivered = channel(mail.url("duty@example.org,nobody@example.org")), set()
    assert both.send(ALARM, delivered)
    assert both.send(ALARM, delivered)
    assert [got["To"] for got in mail.accepted] == ["duty@example.org"]


def test_a_retry_of_a_split_message_sends_only_the_part_that_failed(hook, monkeypatch):
    monkeypatch.setattr(type(Apprise.instantiate(hook.url)), "body_maxlen", 400)
    long = Message("Report", "\n".join(f"Point A{n} has settled." for n in range(50)))
    webhook, delivered = channel(hook.url), set()
    hook.script = [(500, "no")]
    assert "500" in webhook.send(long, delivered)
    assert webhook.send(long, delivered) is None
    lines = [line for got in hook.accepted for line in got["message"].splitlines()]
    assert len(hook.accepted) > 1
    assert sorted(filter(None, lines)) == sorted(long.body.splitlines())


def test_a_file_is_attached_where_it_can_be_and_named_where_not(mail, tmp_path):
    path = tmp_path / "日报 #1 100%.html"
    path.write_text("<p>normal</p>")
    report = Message("[Settlewatch] Report", "Normal.", attachment=str(path))
    assert channel(mail.url()).send(report, set()) is None
    (attached,) = mail.accepted[0].iter_attachments()
    assert attached.get_payload(decode=True) == b"<p>normal</p>"
    with WeCom() as server:
        channel(server.url).send(report, set())
    assert str(path) in server.texts[0]


def test_secrets_stay_out_of_reasons_and_logs(robot, hook, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG)
    key = robot.url.replace("=", "/").rpartition("/")[2]
    robot.script = [(200, {"errcode": 1, "code": 1, "errmsg": f"bad {key}"})]
    hook.down = True
    webhook = channel(f"json://user:hunter22@{hook.address}/token-5678")
    logged = io.StringIO()  # as the service's log: caplog also hears loggers that don't propagate
    monkeypatch.setattr(logging.root, "handlers", [logging.StreamHandler(logged)])
    said = repr(robot.channel.send(ALARM, set())) + webhook.send(ALARM, set()) + logged.getvalue()
    assert not any(secret in said for secret in (key, "hunter22", "token-5678"))


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ({"url": "nosuch://hunter22"}, "nosuch:// url cannot be used"),
        ({"url": "https://localhost/hunter22"}, "jsons://"),
        ({"url": "http://[hunter22"}, "cannot be used"),
        ({"url": "dingtalk://hunter22!"}, "dingtalk://"),
        ({"url": "json://localhost/hook", "secret": "hunter22"}, "take a secret"),
    ],
)
def test_a_url_that_cannot_work_is_refused_without_its_secret(table, words):
    with pytest.raises(InputError, match=words) as refusal:
        check_channels(site_with(table))
    assert "hunter22" not in str(refusal.value)
