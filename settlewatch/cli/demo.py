"""`settlewatch demo`."""

import logging
import sys
import textwrap
import time
from math import inf

from click import command, option

from settlewatch.cli.shared.output import note
from settlewatch.cli.shared.process import start_logging, stop_on_signals
from settlewatch.domain.errors import SettlewatchError
from settlewatch.domain.times import Duration
lazy from settlewatch.cli.shared.printing import print_status
lazy from settlewatch.service.demo import DROP, HISTORY_DAYS, open_demo

_DROP_AFTER_S = 4.0
_ALERT_WITHIN_S = 120.0


@command()
@option("--duration", help="How long to run. Default: until Ctrl-C in a terminal, otherwise 20s.")
def app(duration: str | None) -> None:
    """Watch a simulated building, live, with no services needed.

    It has months of history, is polled by Modbus each second, and then drops. The demo does not
    end before that alert has come.
    """
    end_s = time.monotonic() + (
        Duration(duration).seconds if duration else inf if sys.stdout.isatty() else 20
    )
    stop = stop_on_signals()
    note("Simulating a building's history, and starting the service...")
    start_logging(logging.WARNING)
    with open_demo() as show:
        print(f"A simulated building beside an excavation, with {HISTORY_DAYS} days of readings.")
        print(f"The page is at {show.url}", flush=True)
        give_up_s, drop_s = time.monotonic() + _ALERT_WITHIN_S, inf
        shown: object = None
        first_grade, alerted = 0, False
        while not stop.wait(0.2) and not (alerted and time.monotonic() > end_s):
            status = show.status()
            if status and status.outlooks:
                state = status.assessment.grade, status.assessment.trigger
                if state != shown:
                    shown, first_grade = state, first_grade or state[0] or 0
                    print()
                    print_status(show.site, show.site.structures[0], status)
                    drop_s = min(drop_s, time.monotonic() + _DROP_AFTER_S)
                while not show.alerts.empty():
                    print("\nAlert, as a webhook received it:")
                    print(textwrap.indent(show.alerts.get(), "  | "))
                    alerted |= (status.assessment.grade or 0) > first_grade
            if time.monotonic() > drop_s and not show.dropped.is_set():
                print(f"\nNow {' and '.join(DROP.points)} drop {DROP.size_mm:g} mm...")
                show.dropped.set()
                if end_s == inf:
                    note(f"(The demo runs until Ctrl-C. See {show.url})")
            if not alerted and time.monotonic() > give_up_s:
                raise SettlewatchError("The demo's alert did not come. See the messages above.")
            sys.stdout.flush()
