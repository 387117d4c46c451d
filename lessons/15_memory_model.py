"""The memory model: cutting K into parts trades copies of operands for partial sums."""

import numpy as np

import tilesim as ts
from course import trace_file
from tilesim import sparse
from tilesim.kernels import sparse_matmul

PATTERN = ts.SparseOperand(pattern="uniform", shape=(128, 2048), density=0.5)
DENSE_COLUMNS = 64
device = ts.load_device("wormhole", grid=(8, 4))

matrix = PATTERN.load(np.random.default_rng(0))
product = sparse.BlockProduct(sparse.to_blocks(matrix, (32, 32)), DENSE_COLUMNS // 32)
print(f"{product.product_count} block products for {len(product.c)} outputs, on {device.core_count} cores\n")

peaks = {}
print("       estimate, KiB     exact, KiB")
print("parts  multiply  reduce        peak")
for parts in (1, 2, 4, 8, 16, 32):
    estimate = sparse.estimate_memory(product, device.core_count, split="col", parts=parts)
    peaks[parts] = sparse.place(product, device.core_count, split="col", parts=parts).peak_bytes
    multiply, reduce = estimate.multiply_bytes / 1024, estimate.reduce_bytes / 1024
    print(f"{parts:5} {multiply:9.0f} {reduce:7.0f} {peaks[parts] / 1024:11.0f}")

best = min(peaks, key=lambda parts: peaks[parts])
params = sparse_matmul.Params(
    sparse=PATTERN, dense=ts.DenseOperand(size=DENSE_COLUMNS), split="col", parts=best, operands="l1"
)
with ts.Session(device, trace=trace_file()) as session:
    outcome = sparse_matmul.run(session, params, np.random.default_rng(0))
    assert outcome.verified(), "the product is wrong"
    allocated = max(core.l1_peak_bytes for core in session.summary().cores)
print(f"\nwith {best} parts the product is right")
print(f"passes: {outcome.facts['passes']}; the fullest core allocated {allocated // 1024} KiB")
