"""A reader in Metalium's C++: first with a race, then mended, and then faster."""

import os
from pathlib import Path

import numpy as np

import course
import tilesim as ts
from course import trace_file

KERNELS = Path(course.__file__).parent / "22_cpp"
PIPE, BATCH, TILES = 0, 8, 64


async def writer(k: ts.Dataflow, source: ts.Tensor, target: ts.Tensor) -> None:
    for page in range(target.pages):
        await k.cb_wait_front(PIPE, 1)
        k.noc_async_write_page(page, target, k.get_read_ptr(PIPE))
        await k.noc_async_writes_flushed()
        k.cb_pop_front(PIPE, 1)
    await k.noc_async_write_barrier()


def copy(file: str, trace: Path | None = None) -> str:
    """Copy some tiles with the reader in that file, and say how that ended."""
    x = np.random.default_rng(0).integers(-100, 100, (TILES, 32, 32))
    try:
        with ts.Session("wormhole", trace=trace) as session:
            source, target = session.tensor(x), session.empty(x.shape)
            reader = ts.CppKernel(
                KERNELS / file,
                compile_time_args=[PIPE, BATCH, source],
                runtime_args=lambda source, target: [source, source.pages],
            )
            buffers = [ts.Buffer(PIPE, 2 * BATCH, "bfloat16")]
            run = session.load(ts.Program("copy", reader=reader, writer=writer, buffers=buffers))
            result = run.wait(run.submit("copy", group=[(0, 0)], args=[source, target]))
            assert (target.read() == x).all(), "the copy should be right"
    except ts.KernelError as error:
        message = error.message.replace(f"{KERNELS}{os.sep}", "")
        return f"{error.code}: {message}".replace(f"{Path(__file__).parent}{os.sep}", "")
    return f"right, in {result.cycles:,} cycles"


print(f"--- racy.cpp\n{copy('racy.cpp')}\n")
print(f"--- fixed.cpp\n{copy('fixed.cpp')}\n")
print(f"--- fast.cpp\n{copy('fast.cpp', trace_file())}")
