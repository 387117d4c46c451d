"""Expressions: write the formula, let tilesim write the kernels, and see what fusing them saves."""

import numpy as np

import tilesim as ts
from course import trace_file
from tilesim import expr

rng = np.random.default_rng(0)
a, b, c = rng.integers(-1, 2, (3, 256, 256))
bias = rng.integers(-8, 9, (1, 256))


def layer(a: expr.Matrix, b: expr.Matrix, c: expr.Matrix, bias: expr.Matrix) -> expr.Matrix:
    return expr.relu((a + b) @ c + bias)


expected = np.maximum((a + b) @ c + bias, 0)

with ts.Session(ts.load_device("wormhole", grid=(4, 4)), trace=trace_file()) as session:
    arrays = {"a": a, "b": b, "c": c, "bias": bias}
    inputs = [expr.matrix(session.tensor(array), name) for name, array in arrays.items()]
    traffic = {}
    for fuse in (False, True):
        done = expr.evaluate(session, layer(*inputs), fuse=fuse)
        assert (done.read() == expected).all(), "the layer is wrong"
        traffic[fuse] = done.dram_bytes
        print(f"fuse={fuse}: {done.cycles:,} cycles, {done.dram_bytes // 1024:,} KiB to or from DRAM")
        for kernel in done.kernels:
            print(f"  {kernel.cycles:6,} cycles  {kernel.computes}")
    assert traffic[True] < traffic[False], "fusion should save traffic"
