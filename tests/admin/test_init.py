import shutil

import pytest

from tests.deploy.stack import ROOT, variables
from tests.support.commands import settlewatch, settlewatch_json


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_plain_init_writes_one_file_that_needs_no_variables(tmp_path):
    settlewatch("init", tmp_path)
    assert list(tmp_path.iterdir()) == [tmp_path / "site.toml"]
    assert settlewatch_json("check", tmp_path, env={})["points"] == 7


def test_secrets_are_private_distinct_and_never_shown(tmp_path):
    secrets = []
    for folder in (tmp_path / "a", tmp_path / "b"):
        done = settlewatch("init", folder, "--compose", "--gateway", "north", umask=0)
        files = [folder / ".env", folder / "gateways/north.env"]
        own = [v for f in files for k, v in variables(f).items() if "PASS" in k or "TOKEN" in k]
        shown = done.stdout + done.stderr + (folder / "site.toml").read_text()
        shown += (folder / "mosquitto/passwords").read_text()
        assert not any(secret in shown for secret in own)
        for path in (*files, *(folder / "mosquitto").iterdir()):
            assert path.stat().st_mode & 0o777 == 0o600
        secrets += own
    assert len(set(secrets)) == 16 and min(map(len, secrets)) >= 32
    assert settlewatch_json("check", folder, env=variables(folder / ".env"))["points"] == 7


def test_a_second_run_only_adds(tmp_path):
    settlewatch("init", tmp_path, "--compose", "--gateway", "north")
    before = contents(tmp_path)
    settlewatch("init", tmp_path, "--compose", "--gateway", "north")
    assert contents(tmp_path) == before
    settlewatch("init", tmp_path, "--compose", "--gateway", "south")
    after, passwords = contents(tmp_path), tmp_path / "mosquitto/passwords"
    assert after.pop(passwords).startswith(before.pop(passwords) + b"south:$7$")
    assert after.pop(tmp_path / "gateways/south.env") and after == before


def test_a_lost_secret_is_not_quietly_made_anew(tmp_path):
    settlewatch("init", tmp_path, "--compose")
    (tmp_path / ".env").unlink()
    assert "Put that file back" in settlewatch("init", tmp_path, "--compose", status=2).stderr
    assert not (tmp_path / ".env").exists()


def test_an_existing_site_is_kept_and_told_what_to_add(tmp_path):
    path = shutil.copy(ROOT / "config/examples/site.toml", tmp_path / "site.toml")
    done = settlewatch("init", tmp_path, "--compose")
    assert path.read_text() == (ROOT / "config/examples/site.toml").read_text()
    assert "settlewatch/lane-7/#" in (tmp_path / "mosquitto/acl").read_text()
    tables = done.stdout[done.stdout.index("[mqtt]") : done.stdout.index("Start or update")]
    path.write_text(f"{path.read_text()}\n{tables}")
    env = variables(tmp_path / ".env") | {"MAIL_USER": "u", "MAIL_PASSWORD": "p"}
    assert settlewatch_json("check", path, env=env)["channels"] == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--interval", "often"], "not a duration"),
        (["--port", "udp://x"], "port must be"),
        (["--port", "simulator"], "--compose"),
        (["--compose", "--gateway", "../north"], "cannot be used"),
        (["--compose", "--gateway", "settlewatch"], "account of the server"),
    ],
)
def test_bad_options_write_nothing(tmp_path, options, cause):
    assert cause in settlewatch("init", tmp_path / "new", *options, status=2).stderr
    assert not (tmp_path / "new").exists()


def test_the_example_gateway_is_valid():
    env = {"MQTT_USER": "north", "MQTT_PASSWORD": "secret"}
    assert settlewatch_json("check", ROOT / "config/examples/gateway.toml", env=env)["buses"] == 1
