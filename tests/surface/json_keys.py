"""Runs every command, and lists the keys of the JSON that it prints."""

import contextlib
import io
import json
import tempfile
from pathlib import Path

from tilesim import cli
from tilesim.expr.compilation import PASSES
from tilesim.workload.loader import library

# JSON whose keys are the user's own, or are pinned elsewhere.
NOT_OPENED = {
    "diff": {"a", "b"},
    "explain": {"kernels"},
    "list": {"workloads.params.default", "workloads.params.example"},
    "predict": {"ops.params"},
    "replay": {"not_predicted", "unknown_types"},
    "run": {"cores.kernels", "cores.l1_contents", "params"},
    "sweep": {"best", "rows.facts", "rows.point"},
}
SPARSE = {"pattern": "uniform", "shape": [64, 64], "density": 0.5}
# Parameters with which each workload reports all its facts and tables.
REPORTING = {
    "attention": [{"sequence": 8}],
    "eltwise": [{"a": {"shape": [8, 8]}}],
    "expression": [{"expr": "a @ a @ a", "inputs": {"a": [8, 8]}, "show": [*PASSES, "schedule"]}],
    "layer_norm": [{"shape": [8, 8]}],
    "layout": [{"input": {"shape": [8, 8]}}],
    "matmul": [{"m": 8, "k": 8, "n": 8}],
    "reduce": [{"cores": 2}],
    "rms_norm": [{"shape": [8, 8]}],
    "softmax": [{"shape": [8, 8]}],
    "sparse_matmul": [
        {"sparse": SPARSE, "dense": 8, "placement": placement, "reorder": "rcm"}
        for placement in ("block_group", "multicast", "auto")
    ],
    "spmv": [{"sparse": SPARSE, "storage": "auto"}],
    "stencil": [{"shape": [8, 8]}],
}
FAULTY = """
import tilesim as ts

async def reader(k):
    with k.zone("before"):
        pass
    1 / 0

def run(session, params, rng):
    loaded = session.load(ts.Program("faulty", reader=reader))
    loaded.wait(loaded.submit("faulty", group=(0, 1)))
"""


def json_lines():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name in library():
            job = {"device": {"preset": "wormhole", "grid": [2, 2]}, "workload": name}
            for params in REPORTING.get(name, [{}]):
                Path(f"{name}.yaml").write_text(json.dumps(job | {"params": params}))
                report = output_of(f"run {name}.yaml")
                for key in ("facts", "tables"):
                    yield from (f"json run, {name}: {key}.{path}" for path in key_paths(report[key], ()))
        Path("faulty.py").write_text(FAULTY)
        Path("m.mtx").write_text("%%MatrixMarket matrix coordinate real general\n2 2 1\n1 1 1\n")
        read = {"proc": "NCRISC", "sx": 1, "sy": 1, "noc": "NOC_0", "type": "READ", "dx": 2, "dy": 2}
        Path("noc.json").write_text(json.dumps([read | {"num_bytes": 64, "timestamp": 0}]))
        sizes = ",".join(f"INPUT_0_{part}" for part in (*"WZYX", "LAYOUT", "DATATYPE", "MEMORY"))
        Path("ops.csv").write_text(f"OP CODE,{sizes}\nCopy,1,1,32,32,TILE,BFLOAT16,DEV_0_DRAM_INTERLEAVED\n")
        for command in [
            "predict ops.csv --device wormhole",
            "run reduce.yaml --trace t",
            "run reduce.yaml --trace other --set device=blackhole",
            "run reduce.yaml --trace faulted --set workload=faulty.py --set params={}",
            "explain t",
            "explain faulted",
            "diff t other",
            "place m.mtx --cores 2 --map",
            "plot roofline matmul.yaml",
            "plot density sparse_matmul.yaml --densities 1",
            "inspect m.mtx --graph",
            "replay noc.json --device wormhole",
            "sweep reduce.yaml --vary params.cores=2,5 --workers 1",
            "list",
            "new reduce",
        ]:
            name = command.split()[0]
            yield from (
                f"json {name}: {path}" for path in key_paths(output_of(command), NOT_OPENED.get(name, ()))
            )


def output_of(command):
    with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.redirect_stderr(io.StringIO()):
        cli.main([*command.split(), "--json"])
    return json.loads(output.getvalue())


def key_paths(value, not_opened, prefix=""):
    if isinstance(value, list):
        for item in value:
            yield from key_paths(item, not_opened, prefix)
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield prefix + key
            if prefix + key not in not_opened:
                yield from key_paths(inner, not_opened, f"{prefix}{key}.")
