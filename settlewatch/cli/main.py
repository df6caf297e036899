"""The `settlewatch` command. Only the module of the command that was asked for is loaded."""

import gc
import os
import sys
from importlib import import_module
lazy from collections.abc import Callable
lazy from difflib import get_close_matches
lazy from importlib.metadata import version
lazy from traceback import extract_tb
lazy from typing import Any, NoReturn

lazy import click

from settlewatch.domain.errors import InputError, SettlewatchError

# Each command is the `app` of the module of its name.
COMMANDS = {
    "Start": {
        "demo": "Watch a simulated building, live, with no services needed.",
        "init": "Write a starting site.",
        "check": "Validate a site file.",
        "run": "Run the service.",
        "doctor": "Check port, broker, database, clock, disk and channels.",
    },
    "Daily work": {
        "status": "Show the current state, whether or not the service is running.",
        "alarms": "List, acknowledge, shelve and sign off alarms; test a channel.",
        "log": "Record a refill, replacement, survey, cracks or works; show the audit trail.",
        "report": "Write a daily or periodic report.",
    },
    "Sensors": {
        "scan": "Find the addresses, baud rate and parity on a bus.",
        "probe": "Show a sensor's raw frames and decodings, or a bus's error rate.",
        "lift": "Check a gauge's sign and scale by raising it on a block.",
        "address": "Change a sensor's address.",
        "simulate": "Serve a simulated building or a recorded series as Modbus slaves.",
    },
    "Recorded data": {
        "inspect": "Show how a recorded file is read.",
        "import": "Load recorded files into the store.",
        "export": "Write the raw readings as CSV.",
        "replay": "Run recorded data through the core; stores nothing, notifies no one.",
        "forecast": "Forecast a recorded series.",
        "backtest": "Score the forecasts on a recorded series.",
    },
    "Upkeep": {
        "outbox": "Show the outbox, or send delivered sweeps again.",
        "rejected": "List the messages that were set aside, or feed them in again.",
        "acl": "Print a Mosquitto ACL for the site's senders.",
        "backup": "Save a site's readings, journal and alarm state to one file.",
        "restore": "Load a backup into the site's store.",
        "train": "Train the attention LSTM that warns of the coming grade.",
    },
    "Offline": {
        "period": "Predict, train on or identify a building's natural period.",
        "sensitivity": "Find which inputs drive a model's response.",
        "column": "Predict the failure mode of RC columns.",
    },
}


def overview() -> str:
    lines = [
        "Usage: settlewatch COMMAND [--help]",
        "",
        "Is a building moving, and how dangerous is it?",
    ]
    for group, commands in COMMANDS.items():
        lines += ["", f"{group}:", *(f"  {name:<12} {job}" for name, job in commands.items())]
    return "\n".join(lines)


def run(arguments: list[str], after_loading: Callable[[], None] = lambda: None) -> None:
    name = arguments[0] if arguments else "--help"
    known = [command for commands in COMMANDS.values() for command in commands]
    if name in ("--help", "-h"):
        print(overview())
    elif name == "--version":
        print(f"settlewatch {version('settlewatch')}")
    elif name in known:
        module = import_module(f"settlewatch.cli.{'import_' if name == 'import' else name}")
        after_loading()
        _invoke(module.app, f"settlewatch {name}", arguments[1:])
    else:
        hint = "".join(f" Did you mean {near!r}?" for near in get_close_matches(name, known, n=1))
        raise InputError(f"There is no command {name!r}.{hint} `settlewatch --help` lists them.")


def _invoke(command: click.Command, name: str, arguments: list[str]) -> NoReturn:
    """Run the command and exit. Left to itself, Click would exit with 1 on Ctrl-C, not 130."""
    settings: dict[str, Any] = {"help_option_names": ["-h", "--help"], "show_default": True}
    try:
        sys.exit(command.main(arguments, name, standalone_mode=False, **settings) or 0)
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except click.Abort as error:
        sys.exit(130 if isinstance(error.__cause__, KeyboardInterrupt) else "Aborted!")


def main() -> None:
    # Our matrices are small and our parallelism is by process: BLAS threads only cost time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        # What is loaded stays, and searching it for garbage only slows a short command.
        run(sys.argv[1:], after_loading=gc.freeze)
    except SettlewatchError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except BrokenPipeError:
        # The reader, such as `head`, has what it wanted; keep the final flush quiet.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
    except KeyboardInterrupt:  # while the command's module loads
        sys.exit(130)
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        place = extract_tb(error.__traceback__)[-1]
        sys.exit(
            f"Internal error: {type(error).__name__} at {place.filename}:{place.lineno}: {error}\n"
            "Please report it. With PYTHONDEVMODE=1, the command shows the calls that led there."
        )
