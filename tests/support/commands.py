"""Run the product as a user does."""

import json
import subprocess
import sys
import time

COMMAND = [sys.executable, "-m", "settlewatch"]


def settlewatch(*arguments, status=0, **options):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=280, **options
    )
    assert "Traceback" not in done.stderr and "Internal error" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done


def settlewatch_json(*arguments, **options):
    return json.loads(settlewatch(*arguments, "--json", **options).stdout)


def wait_for(condition, within_s=60):
    """Return the condition's first true value."""
    deadline_s = time.monotonic() + within_s
    while not (value := condition()):
        assert time.monotonic() < deadline_s, f"not true within {within_s} s"
        time.sleep(0.05)
    return value
