"""What tracing costs a run, and how the viewer's speed depends on a trace's length.

Run `python benchmarks/tracing.py`. Times are the process's CPU time, and each ratio is taken in one run.
"""

import asyncio
import importlib
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import tilesim as ts
from tilesim.trace.reading import open_trace
from tilesim.tui.app import Viewer

SPARSE = {"pattern": "uniform", "shape": [2048, 2048], "density": 0.1}
WORKLOADS = {
    "naive matmul, 512": ("matmul", {"m": 512, "k": 512, "n": 512, "strategy": "naive"}),
    "multicast matmul, 2048": ("matmul", {"m": 2048, "k": 2048, "n": 2048}),
    "1x1 subblocks, long K": (
        "matmul",
        {"m": 1024, "k": 2048, "n": 1024, "in0_block_w": 32, "subblock": [1, 1]},
    ),
    "sparse matmul, 2048": ("sparse_matmul", {"sparse": SPARSE, "dense": 256, "placement": "block_group"}),
}
MODES = {"values and checks": True, "timing only, no checks": False}
LENGTHS = (128, 1280)  # of a naive matmul's sides; the second makes about a million events
REPEATS, MOVES, SCREEN = 2, 15, (160, 48)

# From a new interpreter to the viewer's first screen, as `tilesim view` does it.
OPEN = f"""
import asyncio, sys, time
import tilesim.cli
from tilesim.trace.reading import open_trace
from tilesim.tui.app import Viewer
async def show():
    async with Viewer(open_trace(sys.argv[1])).run_test(size={SCREEN}) as pilot:
        await pilot.pause(0)
        print(time.process_time())
asyncio.run(show())
"""


def simulate(name, params, *, full, trace):
    workload = importlib.import_module(f"tilesim.kernels.{name}")
    began = time.process_time()
    with ts.Session("wormhole", values=full, checks=full, trace=trace) as session:
        workload.run(session, workload.Params(**params), np.random.default_rng(0))
    return time.process_time() - began


def measure_recording(path):
    print(f"{'recording':48}{'plain':>8}{'traced':>8}{'ratio':>7}{'events':>11}{'bytes each':>12}")
    for title, (name, params) in WORKLOADS.items():
        for mode, full in MODES.items():
            pairs = [
                [simulate(name, params, full=full, trace=t) for t in (None, path)] for _ in range(REPEATS)
            ]
            plain, traced = map(min, zip(*pairs, strict=True))
            events = open_trace(path).count
            figures = f"{traced / plain:7.2f}{events:11,}{path.stat().st_size / events:12.1f}"
            print(f"{title:24}{mode:24}{plain:7.2f}s{traced:7.2f}s{figures}")


async def time_moves(trace):
    """The median time from a key to the repainted screen, in milliseconds, for each sort of move."""
    viewer, chance, medians = Viewer(trace), random.Random(0), {}
    async with viewer.run_test(size=SCREEN) as pilot:
        for name, key in {"step": "right", "stall": "s", "cause": "f", "jump": "b"}.items():
            times = []
            for _ in range(MOVES):
                for _ in range(2):  # so that going back is a jump to anywhere
                    viewer.cursor.go_to_event(chance.randrange(trace.count))
                began = time.process_time()
                await pilot.press(key)
                viewer.screen._compositor.render_strips()  # a test's screen is painted only on demand
                times.append(time.process_time() - began)
            medians[name] = 1000 * statistics.median(times)
    return medians


def measure_viewing(path):
    results = []
    for side in LENGTHS:
        simulate("matmul", {"m": side, "k": side, "n": side, "strategy": "naive"}, full=False, trace=path)
        opening = float(subprocess.check_output([sys.executable, "-c", OPEN, path]))
        trace = open_trace(path)
        results.append((trace.count, medians := asyncio.run(time_moves(trace))))
        moves = ", ".join(f"{name} {median:.0f} ms" for name, median in medians.items())
        print(f"viewing {trace.count:9,} events: opens in {opening:.2f} s; {moves}")
    (few, quick), (many, slow) = results
    slowdown = sum(slow.values()) / sum(quick.values())
    print(f"{many / few:,.0f} times the events: a move takes {slowdown:.2f} times as long")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        measure_recording(Path(folder, "run.trace"))
        measure_viewing(Path(folder, "run.trace"))
