import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import pytest

from tilesim.cli import main


class Ended(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def tilesim(capfd, monkeypatch):
    """Runs the command line in this process."""
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.delenv("TILESIM_TRACEBACK", raising=False)

    def call(*words):
        status = main([str(word) for word in words])
        return Ended(status, *capfd.readouterr())

    return call


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A current folder that holds a user's workload, copier.py, and job.yaml, which runs it."""
    shutil.copy(Path(__file__).with_name("samples") / "copier.py", tmp_path)
    (tmp_path / "job.yaml").write_text("device: {preset: wormhole, grid: [2, 2]}\nworkload: copier.py\n")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def python():
    """Starts Python in a process of its own, which ends with the test at the latest."""
    started = []

    def start(*words, env=None, **options):
        environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2]), "OPENBLAS_NUM_THREADS": "1"}
        environment.pop("TILESIM_TRACEBACK", None)
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        started.append(
            subprocess.Popen([sys.executable, *map(str, words)], env=environment | (env or {}), **options)
        )
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def eventually():
    def wait(condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline, "gave up waiting"
            time.sleep(0.02)

    return wait
