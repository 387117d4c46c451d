"""Sweeps on a real Dask scheduler and workers, each a process of its own on loopback."""

import json
import socket
import subprocess

import numpy as np
import pytest

pytest.importorskip("distributed")

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


@pytest.fixture
def cluster(python, tmp_path_factory, eventually):
    """The scheduler's address, its process, and a function that starts a worker."""
    folder = tmp_path_factory.mktemp("cluster")
    file = folder / "scheduler.json"
    options = {"cwd": folder, "env": {"TMPDIR": str(folder)}, **QUIET}
    scheduler = python(
        "-m", "distributed.cli.dask_scheduler", *LOOPBACK, "--port", 0, "--scheduler-file", file, **options
    )
    eventually(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
    address = json.loads(file.read_text())["address"]

    def start_worker():
        return python(
            "-m", "distributed.cli.dask_worker", address, *LOOPBACK, "--no-nanny", "--nthreads", 2, **options
        )

    return address, scheduler, start_worker


def test_a_cluster_gives_the_local_rows_and_survives_losses(cluster, python, tilesim, project, eventually):
    address, scheduler, start_worker = cluster
    np.save("x.npy", np.full((64, 8), 3))
    words = ["sweep", "job.yaml", "--json", "--set", f"params={{data: x.npy, flag: {project}/go}}"]
    words += ["--vary", "params.pages=1,2", "--vary", "params.slip=none,deadlock,wait"]
    sweep = python("-m", "tilesim", *words, "--scheduler", address)
    first = start_worker()
    eventually((project / "go.waiting").exists)

    # The second worker starts after the user's files are gone, so it cannot be reading them from disk.
    for name in ("x.npy", "copier.py"):
        (project / name).rename(f"{name}.hidden")
    first.kill()
    first.wait()
    start_worker()
    (project / "go").touch()
    out, err = sweep.communicate(timeout=120)
    assert sweep.returncode == 0, err
    rows = json.loads(out)["rows"]
    assert [row["facts"]["total"] for row in rows[:4]] == [3 * 64 * 8] * 4

    for name in ("x.npy", "copier.py"):
        (project / f"{name}.hidden").rename(name)
    assert tilesim(*words, "--workers", 1, "--results", "local.jsonl").json["rows"] == rows

    for name in ("go", "go.waiting"):
        (project / name).unlink()
    sweep = python("-m", "tilesim", *words, "--scheduler", address, "--set", "seed=1")
    eventually((project / "go.waiting").exists)
    scheduler.kill()
    out, err = sweep.communicate(timeout=120)
    assert (sweep.returncode, json.loads(out)["error"]["code"]) == (2, "no_scheduler")
    assert "Traceback" not in err


def test_an_absent_scheduler_is_one_message(tilesim, project, monkeypatch):
    monkeypatch.setattr("tilesim.workload.sweep.cluster._CONNECT_SECONDS", 0.2)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unanswered.getsockname()[1]}"
        ended = tilesim("sweep", "job.yaml", "--vary", "seed=1", "--scheduler", address)
    assert (ended.status, ended.err.count("\n")) == (2, 1)
    assert address in ended.err
