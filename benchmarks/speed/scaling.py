"""How time and memory grow with the work, and how soon the command line answers.

    python -m benchmarks.speed.scaling

Every run is a `tilesim run` with values, checks and verification, in a process of its own. Its time is
CPU seconds, without the imports.
"""

import contextlib
import io
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from unittest import mock

import tilesim as ts
from tilesim.cli import main as tilesim

MIB = 2**20
# The kernels' buffers, and the checks' notes on them, grow until L1 is full. The last step is past that.
SCALES = 1, 10, 20, 40


def dense(**params):
    return {"device": "wormhole", "workload": "matmul", "params": params}


def sparse(shape, columns, device="blackhole"):
    params = {"sparse": {"pattern": "uniform", "shape": shape, "density": 0.1}, "dense": columns}
    return {"device": device, "workload": "sparse_matmul", "params": params}


# Each gives the workload with so many times its smallest case's tile products.
PRODUCTS = {
    "dense, naive": lambda scale: dense(m=512 * scale, strategy="naive"),
    "dense, multicast": lambda scale: dense(m=1024 * scale, k=2048, n=2048),
    "sparse, more columns": lambda scale: sparse([2048, 2048], 512 * scale),
    "sparse, more rows": lambda scale: sparse([2048 * scale, 2048], 512),
}
WARM_UPS = {"matmul": dense(m=32, k=32, n=32), "sparse_matmul": sparse([64, 64], 32)}


def run(workload):
    """The run's report, and the bytes of its tensors, which are all in DRAM."""
    sizes, summary = [], ts.Session.summary

    def noting_tensors(session):
        sizes.append(sum(bank.contents.size for bank in session._chip.banks))
        return summary(session)

    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.object(ts.Session, "summary", noting_tensors),
        contextlib.redirect_stdout(io.StringIO()) as output,
    ):
        file = Path(folder, "workload.yaml")
        file.write_text(json.dumps(workload))
        tilesim(["run", str(file), "--json"])
    report = json.loads(output.getvalue())
    if not report.get("verified"):
        raise SystemExit(f"{workload}: {report['error']['message']}")
    return report, sizes[-1]


def measure(workload):
    """Runs in the child."""
    run(WARM_UPS[workload["workload"]])
    base, began = peak_bytes(), time.process_time()
    report, tensors = run(workload)
    return {
        "seconds": time.process_time() - began,
        "base": base,
        "peak": peak_bytes(),
        "tensors": tensors,
        "l1": sum(core["l1_peak_bytes"] for core in report["cores"]),
    }


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def in_child(workload):
    command = [sys.executable, "-m", __spec__.name, json.dumps(workload)]
    child = subprocess.run(
        command, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}, capture_output=True, text=True
    )
    if child.returncode:
        raise SystemExit(child.stderr)
    return json.loads(child.stdout)


def help_seconds():
    began = time.perf_counter()
    subprocess.check_output([sys.executable, "-m", "tilesim", "--help"])
    return time.perf_counter() - began


def main():
    print(f"Sizes are in MiB, at {', '.join(map(str, SCALES))} times the work.\n")
    print("| product | time | at 10x | peak memory | tensors | buffers in L1 | added per byte of tensors |")
    print("|---|---|---|---|---|---|---|")
    for name, workload in PRODUCTS.items():
        runs = [in_child(workload(scale)) for scale in SCALES]
        cells = [f"{runs[0]['seconds']:.2f} s", f"{runs[1]['seconds'] / runs[0]['seconds']:.1f}x"]
        cells += [", ".join(f"{each[key] / MIB:.0f}" for each in runs) for key in ("peak", "tensors", "l1")]
        growths = ((b["peak"] - a["peak"]) / (b["tensors"] - a["tensors"]) for a, b in pairwise(runs))
        cells.append(", ".join(f"{growth:.1f}" for growth in growths))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print(f"\nThe imports and a product of a few tiles take {runs[0]['base'] / MIB:.0f} MiB.")
    big = in_child(sparse([4096, 4096], 512, {"preset": "blackhole", "grid": [32, 32]}))
    print(f"A 4096x4096 sparse product on 32x32 cores: {big['seconds']:.1f} s, {big['peak'] / MIB:.0f} MiB.")
    print(f"--help: {min(help_seconds() for _ in range(5)):.2f} s.")


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(measure(json.loads(sys.argv[1]))))
    else:
        main()
