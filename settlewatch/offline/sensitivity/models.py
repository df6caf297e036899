"""The user's command or Python function, each run apart from this process."""

import hashlib
import json
import os
import re
import runpy
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from functools import cache
from importlib import import_module
from multiprocessing import get_context, parent_process
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from settlewatch.domain.errors import InputError

_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_TAIL_BYTES = 65_536


class RunError(Exception):
    """One run failed; the others go on."""


def fingerprint(words: Iterable[str]) -> str:
    """Hash the words and the files that they name, so that an edited script is another model."""
    digest = hashlib.sha256()
    for word in words:
        digest.update(os.fsencode(word) + b"\0")
        if os.path.isfile(word):
            with open(word, "rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


class Command:
    """A program, started with no shell. `{name}` in an argument becomes that input's value, and
    all values arrive on standard input as JSON. Its last line is a number or a JSON object.
    """

    def __init__(self, arguments: Sequence[str], timeout_s: float | None = None) -> None:
        if not arguments or shutil.which(arguments[0]) is None:
            raise InputError(
                f"There is no program {''.join(arguments[:1])!r}. Put it and its arguments "
                "after `--` as separate words, with ./ before a script in this folder."
            )
        self.arguments, self.timeout_s = list(arguments), timeout_s
        self.identity = fingerprint(arguments)
        self._running: set[int] = set()

    def check(self, names: Sequence[str]) -> None:
        for argument in self.arguments:
            whole = re.fullmatch(r"(?:[-\w]+=)?\{(\w+)\}", argument)
            if whole and whole[1] not in names:
                raise InputError(f"{argument} names no input. The inputs are: {', '.join(names)}.")

    def __call__(self, /, **values: float) -> Any:
        def filled(found: re.Match[str]) -> str:
            return repr(values[found[1]]).removesuffix(".0") if found[1] in values else found[0]

        arguments = [_PLACEHOLDER.sub(filled, argument) for argument in self.arguments]
        # Files, not pipes: a solver's log may be far larger than memory.
        with TemporaryFile() as out, TemporaryFile() as err:
            status = self._execute(arguments, json.dumps(values).encode(), out, err)
            if status:
                raise RunError(f"exit status {status}: {_last_line(err)[:300]}")
            line = _last_line(out)
        try:
            return json.loads(line) if line.startswith("{") else float(line)
        except ValueError:
            raise RunError(f"its last line is no number or JSON object: {line[:100]!r}") from None

    def _execute(self, arguments: list[str], given: bytes, out: IO[bytes], err: IO[bytes]) -> int:
        with subprocess.Popen(
            arguments, stdin=subprocess.PIPE, stdout=out, stderr=err, start_new_session=True
        ) as process:
            self._running.add(process.pid)
            try:
                process.communicate(given, self.timeout_s)
            except subprocess.TimeoutExpired:
                _kill(process.pid)
                raise RunError(f"no result within {self.timeout_s:g} s") from None
            finally:
                self._running.discard(process.pid)
        return process.returncode

    def close(self) -> None:
        for pid in list(self._running):
            _kill(pid)


class Function:
    """`FILE.py:NAME` or `MODULE:NAME`, called with the inputs (and `fixed`) as keywords.

    Each calling thread keeps one worker process, so a crash or a hang costs only that run.
    """

    def __init__(self, where: str, timeout_s: float | None = None, **fixed: Any) -> None:
        source, _, name = where.rpartition(":")
        if not source or (source.endswith(".py") and not Path(source).is_file()):
            raise InputError(f"There is no function {where!r}. Write FILE.py:NAME or MODULE:NAME.")
        self.source, self.name, self.timeout_s, self.fixed = source, name, timeout_s, fixed
        self.identity = fingerprint([source, name, *map(str, fixed.values())])
        self._workers: dict[int, tuple[ProcessPoolExecutor, int]] = {}

    def __call__(self, /, **values: float) -> Any:
        thread = threading.get_ident()
        if thread not in self._workers:
            pool = ProcessPoolExecutor(1, get_context("spawn"))
            self._workers[thread] = pool, pool.submit(_prepare_worker).result()
        call = self._workers[thread][0].submit(_call, self.source, self.name, values | self.fixed)
        try:
            return call.result(self.timeout_s)
        except BrokenProcessPool:
            self._workers.pop(thread, None)
            raise RunError("the process crashed") from None
        except TimeoutError:
            self._end(thread)
            raise RunError(f"no result within {self.timeout_s:g} s") from None

    def _end(self, thread: int) -> None:
        if worker := self._workers.pop(thread, None):
            _kill(worker[1])
            worker[0].shutdown()

    def close(self) -> None:
        for thread in list(self._workers):
            self._end(thread)


def _kill(pid: int) -> None:
    """Kill a process that we started, and whatever it started."""
    with suppress(ProcessLookupError):
        if sys.platform == "win32":
            os.kill(pid, signal.SIGTERM)
        else:
            os.killpg(pid, signal.SIGKILL)


def _last_line(file: IO[bytes]) -> str:
    file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
    return file.read().decode(errors="replace").strip().rpartition("\n")[2].strip()


def _prepare_worker() -> int:
    if sys.platform != "win32":
        os.setsid()
    os.dup2(2, 1)  # What the function prints must not mix with our results.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    return os.getpid()


def _end_with_parent() -> None:
    if parent := parent_process():
        parent.join()
        os._exit(1)


@cache
def _load(source: str, name: str) -> Callable[..., Any]:
    is_file = source.endswith(".py")
    sys.path.insert(0, str(Path(source).resolve().parent if is_file else Path.cwd()))
    try:
        found = runpy.run_path(source) if is_file else vars(import_module(source))
    except Exception as error:
        raise InputError(f"{source}: cannot be loaded: {type(error).__name__}: {error}") from None
    if not callable(found.get(name)):
        raise InputError(f"{source}: there is no function {name!r}.")
    return found[name]


def _call(source: str, name: str, values: Mapping[str, Any]) -> Any:
    function = _load(source, name)
    try:
        return function(**values)
    except (Exception, SystemExit) as error:
        raise RunError(f"{type(error).__name__}: {error}") from None
