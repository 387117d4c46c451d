"""What the checks add to a run's time and memory, at one and at ten times the work.

    python benchmarks/check_cost.py [--rounds N] [--large]

Runs with and without checks take turns, with values, on the 8x8 wormhole; a time is the median CPU time
of the rounds, of which the short runs get three times as many.
Memory is the difference in peak resident size between two fresh processes.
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


CASES = {
    "matmul, naive": lambda work: ("matmul", {"m": 256, "n": 256, "k": 768 * work, "strategy": "naive"}),
    "matmul, multicast": lambda work: ("matmul", {"m": 1024, "n": 1024, "k": 512 * work}),
    "sparse_matmul": lambda work: (
        "sparse_matmul",
        {"sparse": pattern([1024 * work, 1024], 0.1), "parts": 2},
    ),
    "spmv": lambda work: ("spmv", {"sparse": pattern([2048 * work, 2048], 0.005)}),
}
LARGE = "sparse_matmul", {"sparse": pattern([4096, 4096], 0.1), "parts": 8}


def seconds(workload, params, checks, **device):
    module = importlib.import_module(f"tilesim.kernels.{workload}")
    gc.collect()
    began = time.process_time()
    with ts.Session(ts.load_device("wormhole", **device), checks=checks) as session:
        outcome = module.run(session, module.Params.model_validate(params), np.random.default_rng(0))
        if callable(outcome.result):
            outcome.result()
    return time.process_time() - began


def measured(*case, **device):
    return seconds(*case, **device), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def in_fresh_process(*case, **device):
    """The seconds and the peak megabytes of one run."""
    with multiprocessing.get_context("forkserver").Pool(1) as pool:
        return pool.apply(measured, case, device)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--large", action="store_true", help="run the sparse product on 32x32 cores instead")
    options = parser.parse_args()
    if options.large:
        for checks in (False, True):
            took, megabytes = in_fresh_process(*LARGE, checks, grid=[32, 32])
            print(f"1,024 cores, checks {'on' if checks else 'off'}: {took:.1f} s, {megabytes:.0f} MB")
        return

    print("| workload | work | unchecked | checks add | that is | and in memory |\n|---|---|---|---|---|---|")
    for name, case in CASES.items():
        seconds(*case(1), checks=True)
        gc.freeze()  # what that run imported is no part of either side's cost
        for work in (1, 10):
            off, on = (in_fresh_process(*case(work), checks)[1] for checks in (False, True))
            rounds = [
                [seconds(*case(work), checks) for checks in (False, True)]
                for _ in range(options.rounds * (3 if work == 1 else 1))
            ]
            plain, checked = np.median(rounds, axis=0)
            added = f"{checked - plain:.2f} s | {checked / plain - 1:.0%} | {on - off:.0f} MB"
            print(f"| {name} | {work}x | {plain:.2f} s | {added} |", flush=True)


if __name__ == "__main__":
    main()
