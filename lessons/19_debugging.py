"""A deadlock and a race: one small program, two planted bugs, and the reports that find them."""

import os
from pathlib import Path

import numpy as np

import tilesim as ts
from course import trace_file

PIPE = 0


async def reader(k: ts.Dataflow, source: ts.Tensor, target: ts.Tensor, bug: str) -> None:
    for page in range(source.pages):
        await k.cb_reserve_back(PIPE, 1)
        k.noc_async_read_page(page, source, k.get_write_ptr(PIPE))
        await k.noc_async_read_barrier()
        k.cb_push_back(PIPE, 1)


async def writer(k: ts.Dataflow, source: ts.Tensor, target: ts.Tensor, bug: str) -> None:
    for page in range(target.pages):
        await k.cb_wait_front(PIPE, 1)
        k.noc_async_write_page(page, target, k.get_read_ptr(PIPE))
        if bug != "no barrier":
            await k.noc_async_write_barrier()
        if bug != "no pop":
            k.cb_pop_front(PIPE, 1)
    await k.noc_async_write_barrier()


def copy(bug: str, *, checks: bool = True, trace: Path | None = None) -> str:
    """Copy 16 tiles through a buffer of two pages, and say how that ended."""
    x = np.random.default_rng(0).integers(-100, 100, (16, 32, 32))
    program = ts.Program("copy", reader=reader, writer=writer, buffers=[ts.Buffer(PIPE, 2, "bfloat16")])
    try:
        with ts.Session("blackhole", checks=checks, trace=trace) as session:
            source, target = session.tensor(x), session.empty(x.shape)
            run = session.load(program)
            result = run.wait(run.submit("copy", group=[(0, 0)], args=[source, target, bug]))
            right = (target.read() == x).all(axis=(1, 2)).sum()
    except ts.KernelError as error:
        return f"{error.code}: {error.message}".replace(f"{Path(__file__).parent}{os.sep}", "")
    return f"{right} of 16 tiles right, in {result.cycles:,} cycles"


endings = {
    "no bug": copy("none"),
    "no pop": copy("no pop", trace=trace_file()),
    "no barrier, checks off": copy("no barrier", checks=False),
    "no barrier": copy("no barrier"),
}
for name, ending in endings.items():
    print(f"--- {name}\n{ending}\n")
assert endings["no bug"].startswith("16 of 16"), "the copy should be right"
