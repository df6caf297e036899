"""The site file, `init` and `check`."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from settlewatch.config.load import load_site
from settlewatch.domain.errors import InputError
from settlewatch.domain.times import Duration
from tests.support.commands import settlewatch, settlewatch_json

SITE = """\
[site]
id = "lane-7"
timezone = "Asia/Shanghai"

[schedule]
assess = "10s"

[[bus]]
id = "rs485"
port = "/dev/ttyUSB0"
baud = 9600

[profile.my-gauge.channels]
level_mm = { register = 0, function = 3, type = "int32", order = "ABCD", scale = 0.01 }

[[structure]]
id = "house"
storeys = 3

[[structure.point]]
id = "A2"
kind = "level"
reference = true

[[structure.point]]
id = "A3"
kind = "level"
device = { bus = "rs485", address = 3, profile = "my-gauge" }
baseline = { level_mm = 500.0 }
"""


def load(folder, text, **options):
    (folder / "site.toml").write_text(text)
    return load_site(folder / "site.toml", **options)


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("storeys", "stories", ["structure 'house'", "'stories'", "did you mean 'storeys'"]),
        ("[schedule]", "[zzz]", ["unknown key 'zzz'", "the keys here are site"]),
        ("storeys = 3", 'storeys = "three"', ["storeys", "a whole number"]),
        ('kind = "level"\nref', 'kind = "lvl"\nref', ["point 'A2'", "kind", "'tilt'"]),
        ('id = "lane-7"\n', "", ["site", "'id' is missing"]),
        ("Asia/Shanghai", "Shanghai", ["timezone", "Asia/Shanghai"]),
        ('"10s"', "10", ["schedule, assess", '"10s"']),
        ('"int32"', '"int33"', ["profile 'my-gauge'", "level_mm", "int32"]),
        ("scale", "scael", ["level_mm", "did you mean 'scale'"]),
        ("500.0", '"high"', ["point 'A3'", "baseline 'level_mm'", "a number"]),
        ("500.0", "nan", ["baseline.level_mm", "ordinary number"]),
        ('bus = "rs485"', 'bus = "rs486"', ["A3", "rs486"]),
        ('id = "A3"', 'id = "A2"', ["'A2'", "2 times"]),
        ("/dev/ttyUSB0", "${NO_SUCH_VARIABLE}", ["bus.port", "NO_SUCH_VARIABLE"]),
        ("baud = 9600", "baud = 96 00", ["line 11"]),
        ("baud = 9600", "baud\u00a0= 9600", ["line 11", "no-break space"]),
        ('"house"', "“house”", ["line 17", "quotation mark"]),
        ('"lane-7"', '"lane/7"', ["site", "'lane/7'", "letters"]),
        ('"lane-7"', '"lane.drill.7"', ["kept for drills"]),
    ],
)
def test_a_mistake_gets_one_message_with_the_place_and_the_remedy(tmp_path, right, wrong, words):
    with pytest.raises(InputError) as caught:
        load(tmp_path, SITE.replace(right, wrong, 1))
    message = str(caught.value)
    assert all(word in message for word in ["site.toml", *words]), message
    assert "\n" not in message


def test_a_secret_stays_text_and_only_its_users_need_it(tmp_path, monkeypatch):
    text = SITE + '[influxdb]\nurl = "http://127.0.0.1:8086"\ntoken = "${TOKEN_FOR_A_TEST}"\n'
    assert load(tmp_path, text, without=["influxdb"]).influxdb is None
    monkeypatch.setenv("TOKEN_FOR_A_TEST", 'a"\n[b] ${c}\\1')
    assert load(tmp_path, text).influxdb.token == 'a"\n[b] ${c}\\1'


def test_a_file_from_windows_loads_and_data_dir_is_beside_it(tmp_path):
    (tmp_path / "site.toml").write_bytes(SITE.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_site(tmp_path).data_dir == tmp_path / "data"


def test_deep_nesting_is_refused(tmp_path):
    with pytest.raises(InputError, match="nested too deeply"):
        load(tmp_path, "a = " + "[" * 5000 + "]" * 5000)


@given(st.integers(0, 999), st.integers(0, 59), st.integers(0, 999))
def test_durations_add_up(hours, minutes, ms):
    assert Duration(f"{hours}h{minutes}m{ms}ms").ms == (hours * 60 + minutes) * 60_000 + ms


def test_init_writes_a_valid_site_and_overwrites_nothing(tmp_path):
    folder = tmp_path / "new site"
    settlewatch("init", folder)
    assert settlewatch_json("check", folder / "site.toml")["points"] == 7
    state = settlewatch_json("status", folder)["structures"][0]
    assert (state["grade"], state["trigger"], state["data"]) == (None, "unknown", "unknown")
    assert "exists" in settlewatch("init", folder, status=2).stderr


def test_bad_input_is_one_line_and_status_2(tmp_path):
    done = settlewatch("check", tmp_path / "absent.toml", status=2)
    assert (done.stdout, len(done.stderr.splitlines())) == ("", 1)
    assert "Did you mean 'status'" in settlewatch("stauts", status=2).stderr
