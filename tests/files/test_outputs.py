"""No command loses or exposes a file."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tilesim as ts
from tests.trace import scenarios
from tilesim.trace.reading import open_trace

WORKLOAD = """
import numpy as np, tilesim as ts
from pathlib import Path
from helper import ONE

class Params(ts.Params):
    named: Path = Path("named.csv")
    ending: str = ""

async def reader(k):
    k.spend(10)

def run(session, params, rng):
    loaded = session.load(ts.Program("idle", reader=reader))
    loaded.wait(loaded.submit("idle", group=(0, 1)))
    exec(params.ending)
    return ts.Outcome(ONE, np.loadtxt(Path(__file__).with_name("opened.csv")))
"""
INPUTS = {
    "job.yaml": "{workload: mine, device: chip.yaml}",
    "chip.yaml": "preset: base.yaml",
    "base.yaml": "{preset: wormhole, grid: [1, 1]}",
    "mine/__init__.py": WORKLOAD,
    "mine/unused.py": "",
    "mine/opened.csv": "1",
    "named.csv": "2",
    "helper.py": "ONE = 1",
}
NOC_TRACE = '[{"proc": "BRISC", "sx": 1, "sy": 1, "type": "WRITE_", "dx": 2, "dy": 2, "num_bytes": 64, "timestamp": 0}]'  # noqa: E501


def contents():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def mode_of(name):
    return os.stat(name).st_mode & 0o777


@pytest.mark.parametrize("option", ["--save", "--trace"])
@pytest.mark.parametrize("target", [*INPUTS, "mine/../chip.yaml", "soft", "hard"])
def test_a_run_replaces_none_of_its_inputs(tilesim, write, option, target):
    write(INPUTS)
    os.symlink("base.yaml", "soft")
    os.link("mine/opened.csv", "hard")
    before = contents()
    ended = tilesim("run", "job.yaml", option, target, "--json")
    assert (ended.status, ended.json["error"]["code"], contents()) == (2, "cannot_write", before)


@pytest.mark.parametrize(
    "command",
    [
        "sweep job.yaml --vary seed=1 --output named.csv",
        "sweep job.yaml --vary seed=1 --output mine/opened.csv",
        "sweep job.yaml --vary seed=1 --results mine/unused.py",
        "sweep job.yaml --vary seed=1 --results rows.jsonl --output ./rows.jsonl",
        "run job.yaml --save new --trace ./new",
        "replay noc.json --device chip.yaml --trace base.yaml",
        "replay noc.json --recorded-on chip.yaml --trace chip.yaml",
        "replay noc.json --device wormhole --trace noc.json",
        "new mine mine/inner/copy",
    ],
)
def test_nor_does_any_other_command(tilesim, write, command):
    write(INPUTS | {"noc.json": NOC_TRACE})
    before = contents()
    for _ in range(2):  # a sweep's second time runs no point
        assert tilesim(*command.split(), "--json").json["error"]["code"] == "cannot_write"
    assert {name: data for name, data in contents().items() if name != "job.results.jsonl"} == before


def test_nor_does_a_session(write):
    write(INPUTS)
    with pytest.raises(ts.InputError, match="already uses"):
        ts.Session("chip.yaml", trace="base.yaml")


def test_earlier_outputs_are_replaced_and_keep_their_permissions(tilesim, write):
    outputs = {"mine/out.npz": 0o600, "run.trace": 0o640, "rows.csv": 0o604, "run.json": 0o660}
    write(INPUTS | dict.fromkeys(outputs, "old"))
    for name, mode in outputs.items():
        os.chmod(name, mode)
    assert tilesim("run", "job.yaml", "--save", "mine/out.npz", "--trace", "run.trace").status == 0
    assert tilesim("sweep", "job.yaml", "--vary", "seed=1", "--output", "rows.csv").status == 0
    assert tilesim("export", "run.trace", "-o", "run.json").status == 0
    assert {name: mode_of(name) for name in outputs} == outputs
    assert b"old" not in contents().values()


def test_drafts_and_copies_of_private_files_are_private(tilesim, write):
    write(INPUTS | {"run.trace": "old"})
    for name in ("run.trace", "mine/__init__.py"):
        os.chmod(name, 0o600)
    with ts.Session("wormhole", trace="run.trace") as session:
        scenarios.relay(session)
        assert [mode_of(draft) for draft in Path().glob(".*.part")] == [0o600]
    tilesim("export", "run.trace")
    tilesim("new", "mine", "copy")
    assert mode_of("run.trace.json") == mode_of("copy/__init__.py") == 0o600


@pytest.mark.parametrize(
    ("setting", "status"),
    [
        ("params.ending=raise KeyboardInterrupt", 130),
        ("params.ending=raise MemoryError", 2),
        ("params.ending=1 / 0", 2),
        ("params.ending=session.empty([1e9])", 2),
        ("params.unknown=1", 2),
    ],
)
def test_a_run_that_is_cut_short_keeps_the_earlier_files(tilesim, write, setting, status):
    write(INPUTS | {"run.trace": "old", "out.npz": "old"})
    before = contents()
    ended = tilesim("run", "job.yaml", "--set", setting, "--trace", "run.trace", "--save", "out.npz")
    assert (ended.status, contents()) == (status, before)


def test_a_run_that_is_refused_leaves_no_empty_trace(tilesim, write):
    write({"job.yaml": "{workload: reduce, params: {cores: 999}}"})
    assert tilesim("run", "job.yaml", "--trace", "run.trace").status == 2
    assert list(contents()) == ["job.yaml"]


def test_a_fault_or_a_failed_assertion_does_replace_the_trace(write):
    write({"run.trace": "old"})
    with pytest.raises(ts.KernelError), ts.Session("wormhole", trace="run.trace") as session:
        scenarios.deadlock(session)
    assert open_trace("run.trace").ending.outcome == "faulted"
    with pytest.raises(AssertionError), ts.Session("wormhole", trace="run.trace") as session:
        scenarios.relay(session)
        raise AssertionError
    assert open_trace("run.trace").ending.outcome == "finished"


def test_ctrl_c_keeps_the_trace_of_a_script_that_never_closes_its_session(write):
    write({"run.trace": "old"})
    script = "import tilesim; from tests.trace import scenarios\n"
    script += "scenarios.relay(tilesim.Session(trace='run.trace')); raise KeyboardInterrupt"
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, check=False)
    assert (done.stderr.splitlines()[-1], contents()) == (b"KeyboardInterrupt", {"run.trace": b"old"})


@pytest.mark.parametrize(
    ("result", "dtype"),
    [
        ("np.int32([16_777_217, 2**31 - 1])", "int32"),
        ("np.int64([2**60 + 1])", "int64"),
        ("np.float64([0.1, 1e300])", "float64"),
        ("np.float64([0.5, np.nan])", "float32"),
    ],
)
def test_save_changes_no_value(tilesim, write, result, dtype):
    code = f"import numpy as np, tilesim\ndef run(*_): return tilesim.Outcome({result}, {result})"
    write({"job.yaml": "workload: mine.py", "mine.py": code})
    tilesim("run", "job.yaml", "--save", "out.npz")
    with np.load("out.npz") as saved:
        assert (saved["result"].dtype, str(saved["result"].tolist())) == (dtype, str(eval(result).tolist()))
