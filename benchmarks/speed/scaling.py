"""How time and memory grow with the work, and how soon the command line answers.

    python -m benchmarks.speed.scaling

Every run has values and checks, in a process of its own. Its time is the simulation's CPU seconds.
"""

import json
import os
import resource
import subprocess
import sys
import time

import numpy as np

import tilesim as ts
from tilesim.kernels import matmul, sparse_matmul

MIB = 2**20
PATTERN = {"pattern": "uniform", "shape": [2048, 2048], "density": 0.1}
BIG_GRID = {"preset": "blackhole", "grid": [32, 32]}

# Each has a small case, and one with ten times its tile products.
PAIRS = {
    "dense, naive": [("wormhole", {"strategy": "naive", "m": m}) for m in (512, 5120)],
    "dense, multicast": [("wormhole", {"m": m, "k": 2048, "n": 2048}) for m in (1024, 10240)],
    "sparse": [("blackhole", {"sparse": PATTERN, "dense": n}) for n in (512, 5120)],
}


def measure(device, params):
    """Runs in the child: CPU seconds, peak memory over that of the imports, and the tensors' size."""
    workload = sparse_matmul if "sparse" in params else matmul
    warm_up = {"sparse": PATTERN | {"shape": [64, 64]}} if "sparse" in params else {"m": 32, "k": 32, "n": 32}
    with ts.Session(device) as session:
        workload.run(session, workload.Params(**warm_up), np.random.default_rng(0))
    base, began = peak_bytes(), time.process_time()
    with ts.Session(device) as session:
        workload.run(session, workload.Params(**params), np.random.default_rng(0))
        tensors = sum(bank.memory.size for bank in session._machine.banks)
        l1 = sum(core.l1_peak_bytes for core in session.summary().cores)
    return {
        "seconds": time.process_time() - began,
        "base": base,
        "peak": peak_bytes(),
        "tensors": tensors,
        "l1": l1,
    }


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def in_child(device, params):
    command = [sys.executable, "-m", __spec__.name, json.dumps([device, params])]
    return json.loads(subprocess.check_output(command, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}))


def help_seconds():
    began = time.perf_counter()
    subprocess.check_output([sys.executable, "-m", "tilesim", "--help"])
    return time.perf_counter() - began


def main():
    print("| product | time | at 10x the work | peak memory | tensors | buffers | growth per tensor byte |")
    print("|---|---|---|---|---|---|---|")
    for name, cases in PAIRS.items():
        small, large = (in_child(*case) for case in cases)
        growth = (large["peak"] - small["peak"]) / (large["tensors"] - small["tensors"])
        sizes = " | ".join(
            f"{small[key] / MIB:.0f} to {large[key] / MIB:.0f} MiB" for key in ("peak", "tensors", "l1")
        )
        ratio = large["seconds"] / small["seconds"]
        print(f"| {name} | {small['seconds']:.2f} s | {ratio:.1f}x | {sizes} | {growth:.1f} |", flush=True)
    print(f"\nImports alone take {small['base'] / MIB:.0f} MiB.")
    big = in_child(BIG_GRID, {"sparse": PATTERN | {"shape": [4096, 4096]}, "dense": 512})
    print(f"A 4096x4096 sparse product on 32x32 cores: {big['seconds']:.1f} s, {big['peak'] / MIB:.0f} MiB.")
    print(f"--help: {min(help_seconds() for _ in range(5)):.2f} s.")


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(measure(*json.loads(sys.argv[1]))))
    else:
        main()
