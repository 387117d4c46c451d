"""Computing on a tile: unpack it, work on it in the Dst registers, and pack the result."""

from collections.abc import Callable

import numpy as np

import tilesim as ts
from course import trace_file

A, B, OUT = 0, 1, 16
TILES = 16
Recipe = Callable[[ts.Compute, int], None]


def add_in_matrix_unit(k: ts.Compute, tile: int) -> None:
    k.add_tiles(A, B, tile, tile, 0)


def add_in_vector_unit(k: ts.Compute, tile: int) -> None:
    k.copy_tile(A, tile, 0)
    k.copy_tile(B, tile, 1)
    k.add_binary_tile(0, 1, 0)


def exp_of_sum(k: ts.Compute, tile: int) -> None:
    k.add_tiles(A, B, tile, tile, 0)
    k.exp_tile(0)


async def reader(k: ts.Dataflow, recipe: Recipe) -> None:
    for cb in (A, B):  # the tiles are in L1 already, so there is nothing to fetch
        await k.cb_reserve_back(cb, TILES)
        k.cb_push_back(cb, TILES)


async def compute(k: ts.Compute, recipe: Recipe) -> None:
    await k.cb_wait_front(A, TILES)
    await k.cb_wait_front(B, TILES)
    for tile in range(TILES):
        await k.tile_regs_acquire()
        recipe(k, tile)
        k.tile_regs_commit()

        await k.cb_reserve_back(OUT, 1)
        await k.tile_regs_wait()
        k.pack_tile(0, OUT)
        k.tile_regs_release()
        k.cb_push_back(OUT, 1)
    k.cb_pop_front(A, TILES)
    k.cb_pop_front(B, TILES)


async def writer(k: ts.Dataflow, recipe: Recipe) -> None:
    await k.cb_wait_front(OUT, TILES)
    k.cb_pop_front(OUT, TILES)


a, b = np.random.default_rng(0).integers(-16, 17, (2, 32, TILES * 32)) / 16
recipes = {add_in_matrix_unit: a + b, add_in_vector_unit: a + b, exp_of_sum: np.exp(a + b)}

with ts.Session("blackhole", trace=trace_file()) as session:
    here = {(0, 0): range(TILES)}
    out = session.empty(a.shape, shards=here)
    tensors = {A: session.tensor(a, shards=here), B: session.tensor(b, shards=here), OUT: out}
    buffers = [ts.Buffer(index, tensor=tensor) for index, tensor in tensors.items()]
    run = session.load(ts.Program("map", reader=reader, compute=compute, writer=writer, buffers=buffers))

    print("cycles of work a tile  unpack   math   pack")
    for recipe, expected in recipes.items():
        result = run.wait(run.submit("map", group=[(0, 0)], args=[recipe]))
        assert np.allclose(out.read(), expected, rtol=2**-8, atol=0), f"{recipe.__name__} is wrong"
        work = [result.cores[0].kernels[stage]["work"] // TILES for stage in ("unpack", "math", "pack")]
        print(f"{recipe.__name__:22}", *(f"{cycles:6}" for cycles in work))
