"""Signals and logging, for the commands that run until they are stopped."""

import logging
import signal
import threading


def stop_on_signals() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        # The main thread may hold the event's lock when the signal comes.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop


def start_logging(level: int) -> None:
    """Libraries stay at warnings: their chatter can hold URLs with secrets."""
    logging.basicConfig(
        format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%dT%H:%M:%S%z"
    )
    logging.getLogger("settlewatch").setLevel(level)
