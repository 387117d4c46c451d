"""Placement: which core does which block product decides the memory, the traffic and the time."""

from pathlib import Path

import numpy as np

import tilesim as ts
from course import trace_file
from tilesim import sparse
from tilesim.kernels import sparse_matmul


def place(graph: sparse.Hypergraph, device: ts.DeviceSpec) -> np.ndarray:
    """Give each core a patch of C: some columns of a run of rows, with every product that adds to them."""
    columns = graph.product.c.shape[1]
    row_work = np.bincount(graph.i, graph.work)
    work_before = (row_work.cumsum() - row_work) / row_work.sum()

    def patches(across: int) -> np.ndarray:
        down = device.core_count // across
        run = (work_before[graph.i] * down).astype(int)
        return run * across + graph.j * across // columns

    def most_blocks(core: np.ndarray) -> int:
        """How many blocks of A and B the worst core needs."""
        on_core = core[:, None] == np.unique(core)
        return ((graph.a @ on_core).sum(axis=0) + (graph.b @ on_core).sum(axis=0)).max()

    choices = [patches(across) for across in range(1, min(columns, device.core_count) + 1)]
    return min(choices, key=most_blocks)


def show(device: str, placement: str | Path) -> None:
    band = ts.SparseOperand(pattern="banded", shape=(2048, 2048), density=0.08)
    params = sparse_matmul.Params(sparse=band, dense=ts.DenseOperand(size=128), placement=placement)
    is_traced = device == "wormhole" and isinstance(placement, Path)
    with ts.Session(device, trace=trace_file() if is_traced else None) as session:
        outcome = sparse_matmul.run(session, params, np.random.default_rng(0))
        assert outcome.verified(), "the product is wrong"
        cycles = session.summary().cycles
    name, cores, peak = (outcome.facts[key] for key in ("placement", "cores_used", "exact_bytes"))
    print(f"{device:9} {name:16} {cores:5} {peak // 1024:9} {cycles:7,}")


if __name__ == "__main__":  # tilesim runs this file again to find `place`
    print("device    placement        cores  peak KiB  cycles")
    for device in ("wormhole", "ipu_like"):
        for placement in ("block_group", Path(__file__)):
            show(device, placement)
