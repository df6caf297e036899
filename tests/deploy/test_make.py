"""`make` stops at once, with the reason, where it could only compile or fail later."""

import os
import shutil
import subprocess

import pytest

from tests.deploy.stack import ROOT


@pytest.fixture
def clone(tmp_path):
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    return tmp_path


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def make(clone, *arguments):
    environment = {"PATH": os.environ["PATH"]}  # without the flags of a make that runs the tests
    command = ["make", "demo", *arguments]
    return subprocess.run(command, cwd=clone, env=environment, capture_output=True, text=True)


def test_another_python_is_refused_before_anything_is_installed(clone):
    old = script(clone / "python", '[ "$1" = --version ] && echo Python 3.11.2')
    done = make(clone, f"PYTHON={old}")
    assert done.returncode != 0 and not (clone / ".venv").exists()
    assert "needs Python 3.15" in done.stderr and "is Python 3.11.2" in done.stderr


def test_only_wheels_are_asked_for_and_a_missing_one_is_explained(clone):
    python = script(clone / ".venv/bin/python", '[ "$1" = -c ] && exit 0; echo "$@" >asked; exit 1')
    done = make(clone, f"PYTHON={python}")
    assert "--only-binary :all:" in (clone / "asked").read_text()
    assert done.returncode != 0 and "no ready-built wheel" in done.stderr
