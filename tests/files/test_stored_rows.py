"""A sweep reuses a row exactly as long as nothing that made it has changed."""

import os
import runpy
import sys
from pathlib import Path

import pytest

import tilesim as ts
from tilesim.workload.release import installation_digest

WORKLOAD = """
import importlib, os, tempfile, numpy as np, tilesim as ts
from pathlib import Path

def optional(name):
    try:
        return Path(name).read_text()
    except FileNotFoundError:
        return "1"

def scratch():
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/x.npy", 0)
        return np.load(f"{folder}/x.npy")

def run(session, params, rng):
    return ts.Outcome(1, 1, facts={"answer": int(ANSWER) + int(scratch())})
"""


@pytest.fixture
def answers(tilesim):
    def sweep():
        report = tilesim("sweep", "jobs/job.yaml", "--json").json
        return [row["facts"]["answer"] for row in report["rows"]], report["reused"]

    return sweep


def job(answer):
    return {
        "jobs/job.yaml": "{workload: mine.py, device: {preset: wormhole, grid: 1x1}, sweep: {seed: [0, 1]}}",
        "jobs/mine.py": WORKLOAD.replace("ANSWER", answer),
    }


@pytest.mark.parametrize(
    ("answer", "files", "change"),
    [
        ("__import__('far').N", {"lib/far.py": "N = 1"}, {"lib/far.py": "N = 2"}),
        ("__import__('far').N", {"lib/far.py": "from b import N", "lib/b.py": "N=1"}, {"lib/b.py": "N=2"}),
        ("__import__('far').N", {"lib/far.py": "N = open('n').read()", "n": "1"}, {"n": "2"}),
        ("importlib.import_module('near').N", {"jobs/near.py": "N = 1"}, {"jobs/near.py": "N = 2"}),
        ("importlib.import_module('far').N", {"far.py": "N = 1"}, {"jobs/far.py": "N = 2"}),
        ("importlib.import_module('far').N", {"lib/far.py": "N = 1"}, {"first/far.py": "N = 2"}),
        ("np.loadtxt('n.txt')", {"n.txt": "1"}, {"n.txt": "2"}),
        ("Path(__file__).with_name('n').read_text()", {"jobs/n": "1"}, {"jobs/n": "2"}),
        ("len(os.listdir('data'))", {"data/a": ""}, {"data/b": ""}),
        ("optional('n')", {}, {"n": "2"}),
    ],
)
def test_a_change_to_whatever_was_read_runs_every_point_again(
    answers, write, monkeypatch, answer, files, change
):
    monkeypatch.setattr(sys, "path", [os.path.abspath("first"), *sys.path, os.path.abspath("lib"), ""])
    write(job(answer) | files)
    assert answers() == ([1, 1], 0)
    write({"unrelated.py": "", "jobs/unrelated.py": "", "lib/unrelated.py": ""})
    assert answers() == ([1, 1], 2)
    write(change)
    assert answers() == ([2, 2], 0)


def test_so_does_another_search_path(answers, write, monkeypatch):
    write(job("__import__('far').N") | {"v1/far.py": "N = 1", "v2/far.py": "N = 2"})
    for version in (1, 2):
        monkeypatch.syspath_prepend(f"v{version}")
        assert answers() == ([version, version], 0)


def test_so_does_a_package_that_is_installed_again(write, monkeypatch):
    monkeypatch.syspath_prepend("site")
    digests = set()
    for checksum in ("a", "b"):
        write({"site/mine-1.0.dist-info/RECORD": f"mine.py,sha256={checksum},1"})
        digests.add(installation_digest.__wrapped__())
    assert len(digests) == 2


def test_so_does_the_order_of_random_inputs(tilesim, write):
    for names in ("a: [8, 8], b: [8, 8]", "b: [8, 8], a: [8, 8]"):
        write({"job.yaml": f"{{workload: expression, params: {{expr: a / b, inputs: {{{names}}}}}}}"})
        assert tilesim("sweep", "job.yaml", "--vary", "seed=0", "--json").json["reused"] == 0


PASSING = """
import os, tilesim as ts

def stumble():
    if "TROUBLE" in os.environ:
        exec(os.environ["TROUBLE"])

async def reader(k):
    stumble()

def run(session, params, rng):
    loaded = session.load(ts.Program("case", reader=reader))
    try:
        loaded.wait(loaded.submit("case", group=(0, 1)))
    except ts.KernelError as fault:
        if isinstance(fault.__cause__, ConnectionError):
            raise ts.InputError("bad_value", "The server is down.") from None
        raise
    return ts.Outcome(1, 1)
"""


@pytest.mark.parametrize(
    ("trouble", "code"),
    [
        ("raise MemoryError", "out_of_memory"),
        ("raise RuntimeError('cannot start a thread')", "kernel_exception"),
        ("raise ConnectionError", "bad_value"),
    ],
)
def test_a_passing_condition_is_not_stored(tilesim, write, monkeypatch, trouble, code):
    write({"job.yaml": "{workload: mine.py, sweep: {seed: [0]}}", "mine.py": PASSING})
    monkeypatch.setenv("TROUBLE", trouble)
    assert tilesim("sweep", "job.yaml", "--json").json["rows"][0]["error"]["code"] == code
    monkeypatch.delenv("TROUBLE")
    assert "error" not in tilesim("sweep", "job.yaml", "--json").json["rows"][0]


def test_results_of_the_first_release_stay_in_the_file(tilesim, write):
    stored = '{"format": "tilesim-sweep-results", "version": 1}\n{"key": "0", "point": {}, "figures": {}}\n'
    write({"job.yaml": "{workload: reduce, sweep: {seed: [0]}}", "job.results.jsonl": stored})
    assert tilesim("sweep", "job.yaml").status == 0
    assert Path("job.results.jsonl").read_text().startswith(stored)


def test_code_among_the_parameters_of_a_library_workload_is_watched_too(tilesim, write, monkeypatch):
    class Params(ts.Params):
        plan: Path

    def run(session, params, rng):
        return ts.Outcome(1, 1, facts={"answer": runpy.run_path(params.plan)["N"]})

    monkeypatch.setattr("tilesim.kernels.reduce.Params", Params)
    monkeypatch.setattr("tilesim.kernels.reduce.run", run)
    monkeypatch.syspath_prepend("lib")
    write({"job.yaml": "{workload: reduce, params: {plan: plan.py}, sweep: {seed: [0, 1]}}"})
    write({"plan.py": "from far import N", "lib/far.py": "N = open('n').read()"})
    for text in "12":
        write({"n": text})
        rows = tilesim("sweep", "job.yaml", "--json").json["rows"]
        assert [row["facts"]["answer"] for row in rows] == [text, text]
    assert tilesim("run", "job.yaml", "--save", "n", "--json").json["error"]["code"] == "cannot_write"
