"""A process that runs one call at a time, over a pipe of its own.

Pools from libraries share one pipe among their processes, so one that dies halfway through its
answer leaves them all waiting. Here its pipe closes, and only its own call fails.
"""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from multiprocessing.connection import Connection


class WorkerProcess:
    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, child_end = context.Pipe()
        with child_end:
            self._process = context.Process(target=_serve, args=(child_end,), daemon=True)
            self._process.start()

    def call[T](self, function: Callable[..., T], *arguments: object) -> T:
        """Return what the function returns there, or raise what it raises."""
        try:
            self._pipe.send((function, arguments))
            result, error = self._pipe.recv()
        except EOFError, OSError:
            self.kill()
            raise BrokenExecutor("the process ended before it had answered") from None
        if error:
            raise error
        return result

    def is_alive(self) -> bool:
        return self._process.is_alive()

    def kill(self) -> None:
        """End the process. A call that is under way raises BrokenExecutor."""
        self._process.kill()
        self._process.join(1)


def _serve(pipe: Connection) -> None:
    # The parent decides when to stop; if it is killed, its workers must not linger.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with suppress(EOFError, OSError):
        while True:
            _answer(pipe, *pipe.recv())


def _answer(pipe: Connection, function: Callable[..., object], arguments: tuple[object]) -> None:
    try:
        pipe.send((function(*arguments), None))
    except Exception as error:
        pipe.send((None, error))


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
