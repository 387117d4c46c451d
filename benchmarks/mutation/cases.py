"""Small runs that between them reach the library's kernels."""

from types import SimpleNamespace

import numpy as np

import tilesim as ts
from tilesim.kernels import (
    attention,
    eltwise,
    expression,
    layer_norm,
    layout,
    matmul,
    reduce,
    softmax,
    sparse_matmul,
    spmv,
    stencil,
)


def _collectives(session, params, rng):
    """No library workload broadcasts, uses a port or reduces twice in a command, so this one does."""
    blocks, inbox, parts, sums = range(4)
    cores, rounds, x = 3, 6, rng.integers(-8, 9, (6 * 32, 32))
    src, dst = session.tensor(x), session.empty(((rounds + 2) * 32, 32))
    arrival, port = ts.Arrival(parts, 2), ts.Arrival(inbox, 2)

    async def reader(k):
        async def fill(block, address):
            k.noc_async_read_page(block, src, address)
            await k.noc_async_read_barrier()

        await k.broadcast(ts.Arrival(blocks, 2), rounds + 1, lambda block, at: fill(block % rounds, at))
        if k.group.rank == 0:
            await k.arrive(port, 0, 2)

    async def compute(k):
        for turn in range(rounds + 1):
            await k.tile_regs_acquire()
            await k.cb_wait_front(blocks, 1)
            k.copy_tile(blocks, 0, 0)
            k.cb_pop_front(blocks, 1)
            if turn < rounds:
                await k.reduce(
                    arrival, "owner", lambda i: (k.copy_tile(parts, i, 1), k.add_binary_tile(0, 1, 0))
                )
            k.tile_regs_commit()
            await k.cb_reserve_back(sums, 1)
            await k.tile_regs_wait()
            k.pack_tile(0, sums)
            k.tile_regs_release()
            k.cb_push_back(sums, 1)

    async def save(k, cb, page):
        await k.cb_wait_front(cb, 1)
        k.noc_async_write_page(page, dst, k.get_read_ptr(cb))
        await k.noc_async_write_barrier()
        k.cb_pop_front(cb, 1)

    async def writer(k):
        for turn in range(rounds):
            await k.reduce_arrive(arrival, "owner")
            await (k.reduce_emit(arrival, "owner", sums, 1) if k.group.rank else save(k, sums, turn))
        if k.group.rank:
            await k.emit(port, sums, 1, 0, 0, k.group.rank - 1)
            return
        await k.cb_wait_front(sums, 1)
        k.cb_pop_front(sums, 1)
        for slot in range(2):
            await save(k, inbox, rounds + slot)

    buffers = [ts.Buffer(index, 1 if index == sums else 2, "bfloat16") for index in range(4)]
    run = session.load(ts.Program("all", reader=reader, compute=compute, writer=writer, buffers=buffers))
    run.wait(run.submit("all", group=(0, cores), exclusive=True))
    return ts.Outcome(dst.read, np.vstack([cores * x, x[:32], x[:32]]), tolerance=0)


collectives = SimpleNamespace(run=_collectives, Params=ts.Params)


def _sparse(shape, density, **params):
    return {"sparse": {"pattern": "uniform", "shape": shape, "density": density}, **params}


def _expr(text, **shapes):
    return {"expr": text, "inputs": shapes}


_ROWS = {"layout": "row_major"}
_BLOCKS = {"in0_block_w": 1, "out_block": [2, 2], "subblock": [1, 2]}

_CHAIN = {"a": [160, 64], "b": [160, 64], "c": [64, 96], "v": [1, 96], "d": [160, 96]}

# Each has a workload, its parameters and what differs from the 2x2 device. The quicker come first.
CASES = [
    (reduce, {"cores": 4, "form": "tree"}, {}),
    (matmul, {"m": 128, "k": 96, "n": 128, "strategy": "naive"}, {}),
    (collectives, {}, {}),
    (eltwise, {"a": {"shape": [256, 160]}, "b": {"shape": [256, 160]}}, {}),
    (layout, {"input": {"shape": [256, 160]}}, {}),
    (layout, {"op": "tilize", "input": {"shape": [600, 70], **_ROWS}}, {}),
    (layout, {"op": "untilize", "input": {"shape": [600, 70]}}, {}),
    (layout, {"op": "reshape", "input": {"shape": [300, 70], **_ROWS}, "shape": [350, 60]}, {}),
    (layout, {"op": "slice", "input": {"shape": [300, 170]}, "start": [5, 3], "stop": [290, 160]}, {}),
    (layer_norm, {"shape": [300, 70]}, {}),
    (layer_norm, {"shape": [64, 128], "shard_shape": [64, 32], "gamma_layout": "row_major"}, {}),
    (softmax, {"shape": [2, 150, 70], "mask": "causal"}, {}),
    (attention, {"heads": 3, "head_size": 32, "sequence": 128, "q_chunk": 32, "k_chunk": 32}, {}),
    (attention, {"mode": "decode", "kv_heads": 1, "head_size": 32, "sequence": 250, "k_chunk": 32}, {}),
    (stencil, {"shape": [100, 100], "steps": 3}, {}),
    (matmul, {"m": 96, "k": 128, "n": 96, "in0": "l1", "out": "l1", **_BLOCKS}, {}),
    (sparse_matmul, _sparse([128, 256], 0.5, dense=64, parts=4), {}),
    (spmv, _sparse([100, 100], 0.1, storage="dia"), {}),
    (expression, _expr("sum(a * b)", a=[200, 100], b=[200, 100]), {}),
    (expression, _expr("exp(a - max(a, axis=1, keepdims=True)) * 2", a=[200, 70]), {}),
    (expression, _expr("a @ b", a={"shape": [100, 100], **_ROWS}, b=[100, 70]), {}),
    (expression, _expr("relu((a + b) @ c + v) * d", **_CHAIN), {}),
    (matmul, {"m": 160, "k": 96, "n": 160, **_BLOCKS}, {}),
    (spmv, _sparse([120, 120], 0.4, storage="csr"), {}),
    (expression, _expr("a - sum(a, axis=1, keepdims=True)", a=[32, 4096]), {}),
    (expression, _expr("a * 2", a={"shape": [70, 1190], **_ROWS}), {}),
    (
        sparse_matmul,
        _sparse([128, 256], 0.6, dense=96, operands="l1", placement="block_group"),
        {"l1_bytes": 170_000},
    ),
    (sparse_matmul, _sparse([128, 256], 0.6, dense=128, parts=2), {"l1_bytes": 160_000}),
    (sparse_matmul, _sparse([128, 1024], 0.6, dense=128, placement="multicast"), {"l1_bytes": 300_000}),
    (sparse_matmul, _sparse([512, 1024], 0.01, dense=64, block=4, reorder="none"), {"l1_bytes": 300_000}),
    (sparse_matmul, _sparse([256, 256], 0.5, dense=512, mode="sampled"), {"l1_bytes": 200_000}),
    (sparse_matmul, _sparse([256, 256], 0.7, dense=128, mode="sampled", schedule="forward_both"), {}),
    (spmv, _sparse([3, 3000], 0.5, storage="coo"), {}),
    (spmv, _sparse([24_000, 3000], 0.000002, storage="coo"), {"l1_bytes": 160_000}),
]
