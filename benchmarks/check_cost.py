"""What the checks add to the time of each of the library's workloads.

    python benchmarks/check_cost.py [--rounds N] [--large] [NAME ...]

Runs take turns on the 8x8 wormhole, and a time is the median CPU time of the rounds.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import gc
import importlib
import multiprocessing
import resource
import time

import numpy as np

import tilesim as ts


def pattern(shape, density):
    return {"pattern": "uniform", "shape": shape, "density": density}


SQUARE = {"shape": [1024, 1024]}
CASES = {
    "attention": {"heads": 8, "sequence": 512, "head_size": 128},
    "attention, decoding": {"mode": "decode", "batch": 4, "heads": 8, "kv_heads": 2, "sequence": 4096},
    "eltwise": {"a": {"shape": [2048, 2048]}, "b": {"shape": [2048, 2048]}},
    "expression": {"expr": "relu(a * b + c)", "inputs": dict.fromkeys("abc", SQUARE), "compare": False},
    "layer_norm": {"shape": [2048, 1024]},
    "layout": {"input": {"shape": [2048, 2048]}},
    "matmul": {"m": 1024, "n": 1024, "k": 1024},
    "matmul, naive": {"strategy": "naive"},
    "reduce": {"cores": 64},
    "rms_norm": {"shape": [2048, 1024]},
    "softmax": {"shape": [2048, 1024]},
    "sparse_matmul": {"sparse": pattern([2048, 2048], 0.1), "dense": 512},
    "spmv": {"sparse": pattern([8192, 2048], 0.005)},
    "stencil": {"shape": [1024, 1024]},
}
LARGE = {"sparse": pattern([4096, 4096], 0.1), "dense": 512}
MODES = {"values": False, "checks": False}, {"checks": False}, {}


def seconds(name, params, mode, device="wormhole"):
    module = importlib.import_module(f"tilesim.kernels.{name.partition(',')[0]}")
    gc.collect()
    began = time.process_time()
    with ts.Session(device, **mode) as session:
        outcome = module.run(session, module.Params.model_validate(params), np.random.default_rng(0))
        if session.values and callable(outcome.result):
            outcome.result()
    return time.process_time() - began


def on_many_cores(mode):
    took = seconds("sparse_matmul", LARGE, mode, ts.load_device("blackhole", grid=[32, 32]))
    return took, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(CASES), help="the workloads to run, if not all")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--large", action="store_true", help="run a sparse product on 32x32 cores instead")
    options = parser.parse_args()
    if options.large:
        for checks in (False, True):
            with multiprocessing.get_context("forkserver").Pool(1) as pool:
                took, megabytes = pool.apply(on_many_cores, [{"checks": checks}])
            print(f"1,024 cores, checks {'on' if checks else 'off'}: {took:.1f} s, {megabytes:.0f} MiB")
        return

    print("| workload | timing only | with values | and checks | checks add |\n|---|---|---|---|---|")
    for name in options.names:
        seconds(name, CASES[name], {})
        gc.freeze()  # what that run imported is no part of any mode's cost
        rounds = [[seconds(name, CASES[name], mode) for mode in MODES] for _ in range(options.rounds)]
        *_, plain, checked = times = np.median(rounds, axis=0)
        cells = " | ".join(f"{each:.2f} s" for each in times)
        print(f"| {name} | {cells} | {checked / plain - 1:.0%} |", flush=True)


if __name__ == "__main__":
    main()
