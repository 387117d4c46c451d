"""Placement: which core does which block product decides the memory, the traffic and the time."""

import numpy as np

import tilesim as ts
from course import trace_file
from tilesim import sparse
from tilesim.kernels import sparse_matmul

PATTERN = ts.SparseOperand(pattern="banded", shape=(1024, 1024), density=0.2)
DENSE_COLUMNS = 128
device = ts.load_device("wormhole", grid=(4, 4))
cores = device.core_count

matrix = PATTERN.load(np.random.default_rng(0))
product = sparse.BlockProduct(sparse.to_blocks(matrix, (32, 32)), DENSE_COLUMNS // 32)


def patches(height: int, width: int) -> sparse.Placement:
    """Give each core a patch of C, of so many blocks, with every product that adds to it."""
    across = product.c.shape[1] // width
    core = product.products.i // height * across + product.products.j // width
    return sparse.Placement.from_assignment(product, cores, core)


placements = {
    "round_robin": sparse.place(product, cores, method="round_robin"),
    "block_group": sparse.place(product, cores, method="block_group"),
    "2x4 patches": patches(2, 4),
}
print("planned      peak KiB  traffic KiB  most products")
for name, placement in placements.items():
    busiest = np.bincount(placement.product_core).max()
    print(f"{name:12} {placement.peak_bytes // 1024:8} {placement.traffic_bytes // 1024:12,} {busiest:14}")

print("\nsimulated      cycles     DRAM KiB")
for method in ("round_robin", "block_group", "multicast"):
    params = sparse_matmul.Params(sparse=PATTERN, dense=ts.DenseOperand(size=DENSE_COLUMNS), placement=method)
    with ts.Session(device, trace=trace_file() if method == "multicast" else None) as session:
        outcome = sparse_matmul.run(session, params, np.random.default_rng(0))
        assert outcome.verified(), f"the {method} product is wrong"
        total = session.summary()
    print(f"{method:12} {total.cycles:8,} {total.dram_bytes // 1024:12,}")
