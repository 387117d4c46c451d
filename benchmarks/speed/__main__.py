"""Times two dense products beside tt-lang-sim, Tenstorrent's untimed simulator, turn and turn about.

    python -m venv .venv-peer && .venv-peer/bin/pip install tt-lang-sim
    python -m benchmarks.speed .venv-peer/bin/tt-lang-sim

Each side is timed in CPU seconds, from making random operands to holding the result. The last two columns
are by the clock instead, since tilesim makes its products on other threads.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import gc
import random
import statistics
import subprocess
import time
from functools import partial
from pathlib import Path

import numpy as np

import tilesim as ts
from tilesim.kernels import matmul

CASES = {"naive": 512, "multicast": 2048}
MODES = {
    "timing only": {"values": False, "checks": False},
    "values": {"values": True, "checks": False},
    "values and checks": {"values": True, "checks": True},
    "the same, by the clock": {"clock": time.perf_counter},
    "and at LoFi": {"clock": time.perf_counter, "math_fidelity": "LoFi"},
}


def seconds(strategy, clock=time.process_time, math_fidelity="HiFi4", **mode):
    gc.collect()  # or a run would pay for the garbage of the one before
    size, began = CASES[strategy], clock()
    with ts.Session("wormhole", **mode) as session:
        params = matmul.Params(m=size, k=size, n=size, strategy=strategy, math_fidelity=math_fidelity)
        outcome = matmul.run(session, params, np.random.default_rng(0))
        if session.values:
            outcome.result()
    return clock() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("peer", help="the tt-lang-sim program")
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()

    order = random.Random(0)
    command = [options.peer, str(Path(__file__).with_name("peer.py"))]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:

        def peer_seconds(strategy):
            print(strategy, file=peer.stdin, flush=True)
            return float(peer.stdout.readline())

        print(f"| product | tt-lang-sim | {' | '.join(MODES)} |\n|{'---|' * (len(MODES) + 2)}")
        for strategy, size in CASES.items():
            peer_seconds(strategy)  # both sides warm up, which keeps late imports out of the times
            seconds(strategy)
            turns = [partial(peer_seconds, strategy)]
            turns += [partial(seconds, strategy, **mode) for mode in MODES.values()]
            times = {turn: [] for turn in turns}
            for _ in range(options.rounds):
                # In a new order each round, since whatever follows the other process starts cold.
                for turn in order.sample(turns, len(turns)):
                    times[turn].append(turn())
            theirs, *ours = map(statistics.median, times.values())
            cells = " | ".join(f"{time:.2f} s, {theirs / time:.1f}x" for time in ours)
            print(f"| {size}^3, {strategy} | {theirs:.2f} s | {cells} |", flush=True)


if __name__ == "__main__":
    main()
