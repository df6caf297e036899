"""The pool of local processes."""

import os
import subprocess
import sys
import time
from concurrent.futures import BrokenExecutor
from contextlib import closing

import psutil
import pytest

from settlewatch.config.site import Workers
from settlewatch.workers.jobs.pool import Pool
from tests.support.commands import wait_for


@pytest.fixture
def pool():
    with closing(Pool(Workers(processes=1), 1)) as pool:
        yield pool


def test_slow_work_leaves_a_slot_for_grades(pool):
    pool.submit(time.sleep, 600, slow=True)
    assert (pool.has_room(slow=True), pool.has_room(slow=False)) == (False, True)
    assert pool.submit(abs, -3, slow=False).result(120) == 3


def test_stopping_one_call_spares_the_other_and_frees_its_slot(pool):
    stuck, other = pool.submit(time.sleep, 600, slow=True), pool.submit(time.sleep, 1, slow=False)
    pool.stop(stuck)
    assert isinstance(stuck.exception(120), BrokenExecutor)
    assert pool.has_room(slow=True)
    assert other.result(120) is None


def test_a_process_outlives_an_error_and_is_replaced_when_it_dies(pool):
    first = pool.submit(os.getpid, slow=False).result(120)
    assert isinstance(pool.submit(int, "x", slow=False).exception(120), ValueError)
    assert pool.submit(os.getpid, slow=False).result(120) == first
    assert isinstance(pool.submit(sys.exit, slow=False).exception(120), BrokenExecutor)
    assert pool.submit(os.getpid, slow=False).result(120) != first


def test_a_busy_worker_ends_when_its_parent_is_killed():
    script = (
        "import os, time\n"
        "from settlewatch.config.site import Workers\n"
        "from settlewatch.workers.jobs.pool import Pool\n"
        "pool = Pool(Workers(), 1)\n"
        "worker = pool.submit(os.getpid, slow=False).result()\n"
        "asleep = pool.submit(time.sleep, 600, slow=False)\n"
        "time.sleep(0.5)\n"
        "print(worker, flush=True)\n"
        "asleep.result()\n"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        try:
            worker = psutil.Process(int(parent.stdout.readline()))
        finally:
            parent.kill()

    def has_ended():
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert wait_for(has_ended)
