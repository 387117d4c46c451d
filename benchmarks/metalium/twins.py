"""The host time of C++ kernels over that of their Python twins, once compiled.

    python -m benchmarks.metalium.twins

Each pair does the same work a tile at a time on 16 cores, and they take turns. A time is the
least CPU time of seven. With TT_METAL_HOME set, the C++ is compiled against Metalium's headers.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import gc
import time
from pathlib import Path

import numpy as np

import tilesim as ts

A, B, OUT = range(3)
CORES, TILES = 16, 256  # of each operand, on each core
SOURCE = Path(__file__).with_name("twins.cpp")


async def reader(k, a, b, out, first, depth):
    for page in range(first, first + TILES):
        for cb, tensor in (A, a), (B, b):
            await k.cb_reserve_back(cb, 1)
            k.noc_async_read_page(page, tensor, k.get_write_ptr(cb))
            await k.noc_async_read_barrier()
            k.cb_push_back(cb, 1)


async def compute(k, a, b, out, first, depth):
    operation = k.matmul_tiles if depth > 1 else k.add_tiles
    for _ in range(TILES // depth):
        await k.tile_regs_acquire()
        for _ in range(depth):
            await k.cb_wait_front(A, 1)
            await k.cb_wait_front(B, 1)
            operation(A, B, 0, 0, 0)
            k.cb_pop_front(A, 1)
            k.cb_pop_front(B, 1)
        k.tile_regs_commit()
        await k.cb_reserve_back(OUT, 1)
        await k.tile_regs_wait()
        k.pack_tile(0, OUT)
        k.tile_regs_release()
        k.cb_push_back(OUT, 1)


async def writer(k, a, b, out, first, depth):
    for page in range(first // depth, (first + TILES) // depth):
        await k.cb_wait_front(OUT, 1)
        k.noc_async_write_page(page, out, k.get_read_ptr(OUT))
        await k.noc_async_write_barrier()
        k.cb_pop_front(OUT, 1)


def run(in_cpp, depth, **options):
    x = np.random.default_rng(0).integers(-2, 3, (2, CORES * TILES, 32, 32)).astype(np.float32)
    with ts.Session("wormhole", **options) as session:
        a, b, out = *map(session.tensor, x), session.empty((CORES * TILES // depth, 32, 32))
        kernels = {"reader": reader, "compute": compute, "writer": writer}
        if in_cpp:
            kernels = {
                role: ts.CppKernel(SOURCE, defines={role.upper(): 1}, compile_time_args=[TILES, depth, a])
                for role in kernels
            }
        buffers = [ts.Buffer(cb, 2, "bfloat16") for cb in (A, B, OUT)]
        loaded = session.load(ts.Program("twin", buffers=buffers, fp32_dest_acc_en=True, **kernels))
        args = [a, b, out, ts.PerCore(range(0, CORES * TILES, TILES)), depth]
        gc.collect()
        began = time.process_time()
        cycles = loaded.wait(loaded.submit("twin", group=(0, CORES), args=args)).cycles
        seconds = time.process_time() - began
        if session.values:
            expected = (x[0] @ x[1]).reshape(-1, depth, 32, 32).sum(1) if depth > 1 else x[0] + x[1]
            assert (out.read() == expected).all()
        return seconds, cycles


if __name__ == "__main__":
    for name, depth in {"add": 1, "matmul": 8}.items():
        for label, options in {
            "": {},
            ", timing only and no checks": {"values": False, "checks": False},
        }.items():
            rounds = [[run(in_cpp, depth, **options) for in_cpp in (False, True)] for _ in range(7)]
            (python, cycles), (cpp, cpp_cycles) = map(min, zip(*rounds, strict=True))
            print(
                f"{name}{label}: {cpp / python:.2f} times {python:.2f} s;",
                f"{cpp_cycles:,} cycles against {cycles:,}",
            )
