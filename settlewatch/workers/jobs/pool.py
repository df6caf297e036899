"""The one executor that all buildings' work goes through: local processes or a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from multiprocessing.connection import wait
from typing import Any

lazy from distributed import Client

from settlewatch.config.site import Workers
from settlewatch.domain.errors import require_extra

_BUILDINGS_PER_PROCESS = 50


class Pool:
    """Slow work never takes the last slot, so a grade does not wait for forecasts."""

    def __init__(self, settings: Workers, buildings: int) -> None:
        if settings.cluster:
            require_extra("cluster", "distributed")
        self._cluster = settings.cluster
        needed = min(os.cpu_count() or 1, 1 + buildings // _BUILDINGS_PER_PROCESS)
        self._slots = (settings.processes or needed) + 1
        self._lock = threading.RLock()
        self._executor: Executor | None = None
        self._client: Any = None
        self._running: dict[Future[Any], bool] = {}

    def has_room(self, *, slow: bool) -> bool:
        with self._lock:
            self._running = {f: is_slow for f, is_slow in self._running.items() if not f.done()}
            slow_running = sum(self._running.values())
            return len(self._running) < self._slots and (not slow or slow_running < self._slots - 1)

    def submit[T](self, work: Callable[..., T], *arguments: object, slow: bool) -> Future[T]:
        """A pool that cannot be reached gives a failed future, and is made anew next time."""
        with self._lock:
            try:
                try:
                    future = self._open().submit(work, *arguments)
                except BrokenExecutor:
                    self.reset()
                    future = self._open().submit(work, *arguments)
            except Exception as error:
                self.reset()
                future = Future()
                future.set_exception(error)
            self._running[future] = slow
            return future

    def check(self) -> None:
        """Start anew if a process has died: the executor misses one that dies while answering."""
        with self._lock:
            if isinstance(self._executor, ProcessPoolExecutor):
                processes = list(self._executor._processes.values())
                if wait([process.sentinel for process in processes], 0):
                    self.reset()

    def reset(self) -> None:
        """Abandon all running work. Jobs change nothing that a second run would not."""
        with self._lock:
            executor, client = self._executor, self._client
            self._executor = self._client = None
            if isinstance(executor, ProcessPoolExecutor):
                _kill(executor)
            # Only now: a future cancelled earlier would crash the executor's own clean-up.
            for future in self._running:
                if not future.cancel() and not future.done():
                    future.set_exception(BrokenExecutor("the pool was restarted"))
            self._running = {}
            if client:
                client.close()

    def _open(self) -> Executor:
        if self._executor is None and self._cluster:
            self._client = Client(self._cluster, timeout=10, set_as_default=False)
            self._slots = max(sum(self._client.nthreads().values()), 2)
            self._executor = self._client.get_executor(pure=False)
        elif self._executor is None:
            context = multiprocessing.get_context("spawn")
            self._executor = ProcessPoolExecutor(self._slots, context, _start_process)
        return self._executor


def _kill(executor: ProcessPoolExecutor) -> None:
    for process in list(executor._processes.values()):
        process.kill()
    # While our end of the pipe is open, the executor waits for the rest of a half-sent answer.
    executor._result_queue._writer.close()  # type: ignore[attr-defined]
    executor.shutdown(cancel_futures=True)


def _start_process() -> None:
    # The parent decides when to stop; if it is killed, its workers must not linger.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
