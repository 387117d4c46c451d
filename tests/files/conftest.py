import multiprocessing
import sys
from pathlib import Path

import pytest

import tilesim.workload.report  # imported once here, and not in every child
import tilesim.workload.sweep.planning
from tests.workload.conftest import Ended
from tests.workload.test_sweep import InProcess
from tilesim.cli import main
from tilesim.workload.release import code_digest, installation_digest


@pytest.fixture
def tilesim(capfd, monkeypatch, tmp_path):
    """Runs the command line in a fork, since the audit hook that it may add would slow every later test."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tilesim.workload.sweep.workers.LocalWorkers", InProcess)
    code_digest(), installation_digest()

    def call(*words):
        child = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(main(words)))
        child.start()
        child.join()
        return Ended(child.exitcode, *capfd.readouterr())

    return call


@pytest.fixture
def write(tilesim):
    """Writes files, by name, in the folder in which commands run."""

    def write(files):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)

    return write
