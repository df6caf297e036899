"""Help, errors and exit statuses, which are the same for every command."""

import pytest

from settlewatch.cli import check
from settlewatch.cli.main import main
from tests.support.commands import settlewatch


def test_help_shows_arguments_defaults_and_ranges():
    text = " ".join(settlewatch("probe", "-h").stdout.split())
    assert text.startswith("Usage: settlewatch probe [OPTIONS] [PORT|SITE] [SENSOR] ")
    assert "An address, addresses as in 1-7, or a site's point." in text
    assert "[default: 3; 3<=x<=4]" in text


@pytest.mark.parametrize("option", ["--keep=-7", "--keep=seven"])
def test_an_error_names_the_bad_value(option):
    error = settlewatch("backup", "site.toml", option, status=2).stderr
    assert "'--keep'" in error and option.partition("=")[2] in error


def exit_of_check_that_raises(error, monkeypatch):
    def fail(**_):
        raise error

    monkeypatch.setattr(check.app, "callback", fail)
    monkeypatch.setattr("sys.argv", ["settlewatch", "check", "site.toml"])
    monkeypatch.setattr("gc.freeze", lambda: None)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    with pytest.raises(SystemExit) as stopped:
        main()
    return stopped.value.code


def test_ctrl_c_gives_the_status_that_shells_expect(monkeypatch):
    assert exit_of_check_that_raises(KeyboardInterrupt(), monkeypatch) == 130


def test_a_bug_is_reported_with_its_place_and_no_traceback(monkeypatch):
    message = exit_of_check_that_raises(KeyError("A7"), monkeypatch)
    assert message.startswith(f"Internal error: KeyError at {__file__}:") and "'A7'" in message
