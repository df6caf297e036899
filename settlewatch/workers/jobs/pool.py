"""The one pool that all buildings' work goes through: local processes or a Dask cluster."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, NamedTuple

lazy from distributed import Client

from settlewatch.config.site import Workers
from settlewatch.domain.errors import require_extra
from settlewatch.workers.jobs.process import WorkerProcess

_BUILDINGS_PER_PROCESS = 50


class _Call(NamedTuple):
    slow: bool
    process: WorkerProcess | None  # None on a cluster


class Pool:
    """Slow work never takes the last slot, so a grade does not wait for forecasts."""

    def __init__(self, settings: Workers, buildings: int) -> None:
        if settings.cluster:
            require_extra("cluster", "distributed")
        self._cluster = settings.cluster
        needed = min(os.cpu_count() or 1, 1 + buildings // _BUILDINGS_PER_PROCESS)
        self._slots = (settings.processes or needed) + 1
        self._lock = threading.RLock()
        self._client: Any = None
        self._executor: Any = None
        self._idle: list[WorkerProcess] = []
        self._running: dict[Future[Any], _Call] = {}

    def has_room(self, *, slow: bool) -> bool:
        with self._lock:
            self._free_finished()
            slow_running = sum(call.slow for call in self._running.values())
            return len(self._running) < self._slots and (not slow or slow_running < self._slots - 1)

    def submit[T](self, work: Callable[..., T], *arguments: object, slow: bool) -> Future[T]:
        """A cluster that cannot be reached, or a process that cannot start, fails the future."""
        future, process = Future[T](), None
        with self._lock:
            try:
                if self._cluster:
                    future = self._connected().submit(work, *arguments)
                else:
                    process = self._idle_process() or WorkerProcess()
                    call = (future, process, work, *arguments)
                    threading.Thread(target=_complete, args=call, daemon=True).start()
            except Exception as error:
                self._disconnect()
                future.set_exception(error)
            self._running[future] = _Call(slow, process)
        return future

    def stop(self, future: Future[Any]) -> None:
        """Abandon one call or, on a cluster, all. Jobs change nothing that a rerun would not."""
        with self._lock:
            if self._cluster:
                self._disconnect()
            elif (call := self._running.pop(future, None)) and call.process:
                call.process.kill()

    def close(self) -> None:
        """Abandon all running work, and end the processes."""
        with self._lock:
            for future in list(self._running):
                self.stop(future)
            self._disconnect()
            while self._idle:
                self._idle.pop().kill()

    def _free_finished(self) -> None:
        for future in [future for future in self._running if future.done()]:
            if process := self._running.pop(future).process:
                self._idle.append(process)

    def _idle_process(self) -> WorkerProcess | None:
        self._free_finished()
        self._idle = [process for process in self._idle if process.is_alive()]
        return self._idle.pop() if self._idle else None

    def _connected(self) -> Any:
        if self._executor is None:
            self._client = Client(self._cluster, timeout=10, set_as_default=False)
            self._slots = max(sum(self._client.nthreads().values()), 2)
            self._executor = self._client.get_executor(pure=False)
        return self._executor

    def _disconnect(self) -> None:
        client, self._client, self._executor = self._client, None, None
        if client:
            for future in self._running:
                future.cancel()
            client.close()


def _complete[T](
    future: Future[T], process: WorkerProcess, work: Callable[..., T], *arguments: object
) -> None:
    try:
        future.set_result(process.call(work, *arguments))
    except Exception as error:
        future.set_exception(error)
