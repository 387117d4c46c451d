"""Times the exact tile product beside its share of one float32 BLAS call, turn and turn about.

    python -m benchmarks.tile_product

The first table has CPU time on one thread, for sums over 64 tiles of K, from page bytes to page bytes. The
second has the time by the clock of all the arithmetic in a blocked 2048^3 product, with and without threads.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import statistics
import time
from functools import partial

import numpy as np

from tilesim.numerics import FIDELITY_PHASES, FORMATS, Arithmetic, Dst, Workers, encode_tiles

BFLOAT16 = FORMATS["bfloat16"]
ROUNDS = 41
BLAS_TILES = 32  # along each side
rng = np.random.default_rng(0)


def pages(count):
    return encode_tiles(rng.normal(size=(count, 32, 32)), BFLOAT16).tobytes()


def blocks(arithmetic, rows, columns, steps, calls):
    """A job of about 4,096 tile products, in acquires of so many calls, and how many it has."""
    left, right = pages(rows * steps), pages(steps * columns)
    acquires = 4096 // (rows * columns * steps * calls)

    def job():
        for _ in range(acquires):
            dst = Dst(arithmetic)
            for _ in range(calls):
                dst.matmul(0, left, BFLOAT16, right, BFLOAT16, rows, columns, steps)
            dst.pack(0, BFLOAT16, rows * columns)

    return job, acquires * calls * rows * columns * steps


def seconds(job, clock=time.process_time):
    began = clock()
    job()
    return clock() - began


def beside_blas(job, products):
    """Microseconds for a tile product, for BLAS's share, and the ratio. Each is a median over the rounds."""
    matrix = rng.normal(size=(32 * BLAS_TILES,) * 2).astype(np.float32)
    blas = partial(np.matmul, matrix, matrix.copy(), np.empty_like(matrix))
    job()
    times = np.array([(seconds(job) / products, seconds(blas) / BLAS_TILES**3) for _ in range(ROUNDS)])
    return *np.median(times, axis=0) * 1e6, np.median(times[:, 0] / times[:, 1])


def blocked_product(arithmetic, threads):
    """As 64 cores make it: 8 subblocks each, which the packer adds up in L1 over 8 runs of K."""
    left, right, workers, partials = pages(4 * 8), pages(8 * 2), Workers(threads), [None] * 64 * 8
    for _ in range(8):
        for place, held in enumerate(partials):
            dst = Dst(arithmetic)
            dst.matmul(0, left, BFLOAT16, right, BFLOAT16, 4, 2, 8)
            partials[place] = dst.pack_later(workers, 0, BFLOAT16, 8, onto=held)
    return list(map(bytes, partials))


def main():
    cases = {
        "4x2 tiles, 16-bit Dst": (False, 4, 2, 16, 4),
        "2x2 tiles, 32-bit Dst": (True, 2, 2, 16, 4),
        "a tile at a time, 16-bit Dst": (False, 1, 1, 1, 64),
    }
    print("| calls | fidelity | a tile product | its share of BLAS | ratio |\n|---|---|---|---|---|")
    for name, (wide, *shape) in cases.items():
        for fidelity in ("LoFi", "HiFi2", "HiFi4"):
            arithmetic = Arithmetic(True, FIDELITY_PHASES[fidelity], wide, False)
            ours, blas, ratio = beside_blas(*blocks(arithmetic, *shape))
            print(f"| {name} | {fidelity} | {ours:.1f} µs | {blas:.2f} µs | {ratio:.1f} |", flush=True)

    print("\n| 2048³ | no threads | with threads |\n|---|---|---|")
    for fidelity in ("LoFi", "HiFi4"):
        arithmetic = Arithmetic(True, FIDELITY_PHASES[fidelity], False, False)
        jobs = [partial(blocked_product, arithmetic, threads) for threads in (0, None)]
        times = [[seconds(job, time.perf_counter) for job in jobs] for _ in range(5)]
        alone, threaded = map(statistics.median, zip(*times, strict=True))
        print(f"| {fidelity} | {alone:.2f} s | {threaded:.2f} s |", flush=True)


if __name__ == "__main__":
    main()
