"""How the program ends when the machine, and not the input, is in the way."""

import json
import os
import signal

import numpy as np
import pytest

resource = pytest.importorskip("resource")


def capped(limit, amount):
    return lambda: resource.setrlimit(limit, (amount, amount))


def test_help_imports_nothing_heavy(python):
    out, err = python("-X", "importtime", "-m", "tilesim", "--help").communicate()
    imported = {line.rpartition("|")[2].strip() for line in err.splitlines()}
    assert "sweep" in out
    assert "typer" in imported
    assert not imported & {"numpy", "scipy", "pydantic", "simpy", "rich", "textual", "ruamel.yaml", "dask"}


@pytest.mark.parametrize("command", ["run job.yaml", "run job.yaml --json", "list"])
def test_a_closed_pipe_ends_with_one_line(python, project, command):
    reader, writer = os.pipe()
    os.close(reader)
    process = python("-m", "tilesim", *command.split(), stdout=writer)
    os.close(writer)
    assert process.communicate()[1] == "error: The output was closed before all was written.\n"
    assert process.returncode == 141


def test_a_full_disk_keeps_the_old_file_and_the_figures(python, project):
    (project / "out.npz").write_text("old")
    before = set(project.iterdir())
    words = ["run", "job.yaml", "--json", "--save", "out.npz"]
    process = python("-B", "-m", "tilesim", *words, preexec_fn=capped(resource.RLIMIT_FSIZE, 1000))
    out, err = process.communicate()
    assert (process.returncode, err) == (2, "error: Cannot write out.npz: File too large.\n")
    assert (json.loads(out)["verified"], json.loads(out)["error"]["code"]) == (True, "cannot_write")
    assert (set(project.iterdir()), (project / "out.npz").read_text()) == (before, "old")


def test_a_full_disk_under_standard_output_ends_with_one_line(python, project):
    with open("report.txt", "w") as file:
        process = python(
            "-B", "-m", "tilesim", "--help", stdout=file, preexec_fn=capped(resource.RLIMIT_FSIZE, 0)
        )
    assert process.communicate()[1] == "error: Cannot write the output: File too large.\n"
    assert process.returncode == 2


def test_ctrl_c_ends_with_one_line(python, project, eventually):
    words = ["run", "job.yaml", "--set", "params={slip: wait, flag: go}"]
    process = python("-m", "tilesim", *words, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    eventually((project / "go.waiting").exists)
    process.send_signal(signal.SIGINT)
    assert process.communicate() == ("", "error: Interrupted.\n")
    assert process.returncode == 130


EACH_COMMAND = """
import json, sys
from tilesim.cli import main
for words in json.loads(sys.argv[1]):
    assert main([*words, "--json"]) == 2, words
"""

LOADER = """
import numpy as np, tilesim as ts
class Params(ts.Params):
    sparse: ts.SparseOperand | None = None
    tensor: int = 0
    greed: int = 0
def run(session, params, rng):
    np.ones(params.greed)
    if params.sparse:
        params.sparse.load(rng)
    session.tensor(np.broadcast_to(np.float32(0), (params.tensor, params.tensor)), "float32", "tile")
"""


def test_input_past_a_limit_is_refused_within_2_gb(python, project):
    banner = "%%MatrixMarket matrix coordinate real general\n"
    (project / "wide.mtx").write_text(f"{banner}{10**10} {10**10} 1\n1 1 1\n")
    (project / "full.mtx").write_text(f"{banner}{10**6} {10**6} {10**11}\n1 1 1\n")
    with open("huge.npy", "wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f8", "fortran_order": False, "shape": (10**5,) * 2}
        )
    with open("huge.yaml", "wb") as file:
        file.truncate(2**32)
    (project / "laughs.yaml").write_text(
        "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(50))
    )
    (project / "deep.yaml").write_text("a: " + "[" * 100_000)
    (project / "loader.py").write_text(LOADER)
    run = ["run", "job.yaml", "--set"]
    load = [*run, "workload=loader.py", "--set"]
    cases = [
        ("limit matrix_dimension", [*load, "params.sparse=wide.mtx"]),
        ("limit matrix_entries", [*load, "params.sparse=full.mtx"]),
        ("limit matrix_entries", [*load, "params.sparse={shape: [1e6, 1e6], density: 0.5}"]),
        ("limit tensor_bytes", [*load, "params.tensor=1e5"]),
        ("limit tensor_bytes", [*run, "params.data=1e7"]),
        ("past the limit", [*run, "params.data=huge.npy"]),
        ("limit cores", [*run, "device.grid=[1e5, 1e5]"]),
        ("limit yaml_bytes", ["run", "huge.yaml"]),
        ("limit yaml_aliases", ["run", "laughs.yaml"]),
        ("limit yaml_nesting", ["run", "deep.yaml"]),
        ("limit sweep_points", ["sweep", "job.yaml", "--vary", "seed={from: 0, to: 1e15}"]),
        ("ran out of memory", [*load, "params.greed=1e9"]),
    ]
    commands = json.dumps([words for _, words in cases])
    process = python("-c", EACH_COMMAND, commands, preexec_fn=capped(resource.RLIMIT_AS, 2 * 10**9))
    out, err = process.communicate()
    assert process.returncode == 0, err
    for (told, _), line in zip(cases, out.splitlines(), strict=True):
        assert told in json.loads(line)["error"]["message"]
