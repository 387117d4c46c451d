"""The times that Komorebi's tutorial prints on a Blackhole p150a of 12x10 cores, launch included."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import tilesim as ts
from benchmarks.accuracy.cases import Case, Target, read_table
from tilesim.kernels import reduce

_CONSTANTS = ("launch.core_cycles", "dram.read_cycles")
LESSONS = Target(70, "Komorebi's lessons 19, 22, 26 and 27", 10, 20, _CONSTANTS)

IN0, IN1, OUT = 0, 1, 16


def cases(folder: Path) -> Iterator[Case]:
    for row in read_table(folder / "komorebi_lessons.csv"):
        if row["lesson"] in _LESSONS:
            point = f"{row['variant']}, {row['cores']} cores, {row['cb_pages'] or 1} pages"
            cycles = 1000 * float(row["time_us"]) * ts.load_device("blackhole").clock_ghz
            yield Case(LESSONS, f"lesson {row['lesson']}", point, "blackhole", cycles, partial(predict, row))


def predict(row: dict[str, str], device: ts.DeviceSpec) -> float:
    """Each is run as its program's first command, which pays the warm-up."""
    with ts.Session(device.model_copy(update={"grid": (12, 10)}), values=False) as session:
        _LESSONS[row["lesson"]](session, row)
        return session.summary().cycles


def _run(session: ts.Session, program: ts.Program, row: dict[str, str], args: Sequence[Any]) -> None:
    run = session.load(program)
    run.wait(run.submit(program.name, group=(0, int(row["cores"])), args=args, exclusive=True))


def _share(k: ts.Dataflow | ts.Compute, pages: int) -> range:
    return range(k.group.rank * pages // k.group.size, (k.group.rank + 1) * pages // k.group.size)


async def _write_share(k: ts.Dataflow, source: ts.Tensor, result: ts.Tensor) -> None:
    for page in _share(k, result.pages):
        await k.cb_wait_front(OUT, 1)
        k.noc_async_write_page(page, result, k.get_read_ptr(OUT))
        await k.noc_async_write_barrier()
        k.cb_pop_front(OUT, 1)


async def _pack(k: ts.Compute) -> None:
    k.tile_regs_commit()
    await k.cb_reserve_back(OUT, 1)
    await k.tile_regs_wait()
    k.pack_tile(0, OUT)
    k.tile_regs_release()
    k.cb_push_back(OUT, 1)


def _tiles(session: ts.Session, count: int, format: str = "bfloat16") -> ts.Tensor:
    return session.tensor(np.ones((count, 32, 32)), format)


def _copy(session: ts.Session, row: dict[str, str]) -> None:
    async def reader(k: ts.Dataflow, source: ts.Tensor, result: ts.Tensor) -> None:
        for page in range(source.pages):
            await k.cb_reserve_back(OUT, 1)
            k.noc_async_read_page(page, source, k.get_write_ptr(OUT))
            await k.noc_async_read_barrier()
            k.cb_push_back(OUT, 1)

    buffers = [ts.Buffer(OUT, int(row["cb_pages"]), "uint32")]
    tensors = [_tiles(session, int(row["tiles"]), "uint32") for _ in range(2)]
    _run(session, ts.Program("copy", reader=reader, writer=_write_share, buffers=buffers), row, tensors)


def _add(session: ts.Session, row: dict[str, str]) -> None:
    async def reader(k: ts.Dataflow, source: ts.Tensor, result: ts.Tensor) -> None:
        for page in _share(k, result.pages):
            await k.cb_reserve_back(IN0, 1)
            await k.cb_reserve_back(IN1, 1)
            k.noc_async_read_page(page, source, k.get_write_ptr(IN0))
            k.noc_async_read_page(result.pages + page, source, k.get_write_ptr(IN1))
            await k.noc_async_read_barrier()
            k.cb_push_back(IN0, 1)
            k.cb_push_back(IN1, 1)

    async def compute(k: ts.Compute, source: ts.Tensor, result: ts.Tensor) -> None:
        for _ in _share(k, result.pages):
            await k.cb_wait_front(IN0, 1)
            await k.cb_wait_front(IN1, 1)
            await k.tile_regs_acquire()
            k.add_tiles(IN0, IN1, 0, 0, 0)
            k.cb_pop_front(IN0, 1)
            k.cb_pop_front(IN1, 1)
            await _pack(k)

    buffers = [ts.Buffer(cb, int(row["cb_pages"]), "bfloat16") for cb in (IN0, IN1, OUT)]
    program = ts.Program("add", reader=reader, compute=compute, writer=_write_share, buffers=buffers)
    _run(session, program, row, [_tiles(session, count * int(row["tiles"])) for count in (2, 1)])


def _reduce(session: ts.Session, row: dict[str, str]) -> None:
    params = reduce.Params.model_validate({"cores": row["cores"], "form": row["variant"]})
    reduce.run(session, params, np.random.default_rng(0))


def _broadcast(session: ts.Session, row: dict[str, str]) -> None:
    """The sender waits for each write's acknowledgement, as Komorebi's ports do."""
    window = int(row["cb_pages"])

    async def reader(k: ts.Dataflow, source: ts.Tensor, result: ts.Tensor) -> None:
        sent, receivers = k.get_semaphore(window), k.group.size - 1
        for block in range(source.pages):
            await k.cb_reserve_back(IN0, 1)
            address, free = k.get_write_ptr(IN0), k.get_semaphore(block % window)
            if k.group.rank:
                k.noc_semaphore_inc(k.get_noc_addr(0, 0, free), 1)
                await k.noc_async_atomic_barrier()
                await k.noc_semaphore_wait_min(sent, block + 1)
            else:
                k.noc_async_read_page(block, source, address)
                await k.noc_async_read_barrier()
                await k.noc_semaphore_wait_min(free, receivers * (block // window + 1))
                row_of_cores = partial(k.get_noc_multicast_addr, 1, 0, receivers, 0)
                k.noc_async_write_multicast(address, row_of_cores(address), source.page_bytes, receivers)
                await k.noc_async_write_barrier()
                k.noc_semaphore_set(sent, block + 1)
                k.noc_semaphore_set_multicast(sent, row_of_cores(sent), receivers)
                await k.noc_async_write_barrier()
            k.cb_push_back(IN0, 1)

    async def compute(k: ts.Compute, source: ts.Tensor, result: ts.Tensor) -> None:
        await k.tile_regs_acquire()
        for block in range(source.pages):
            await k.cb_wait_front(IN0, 1)
            k.copy_tile(IN0, 0, min(block, 1))
            k.cb_pop_front(IN0, 1)
            if block:
                k.add_binary_tile(0, 1, 0)
        await _pack(k)

    buffers = [ts.Buffer(IN0, window, "bfloat16"), ts.Buffer(OUT, 1, "bfloat16")]
    program = ts.Program(
        "broadcast",
        reader=reader,
        compute=compute,
        writer=_write_share,
        buffers=buffers,
        semaphores=[0] * (window + 1),
    )
    _run(session, program, row, [_tiles(session, int(row[count])) for count in ("tiles", "cores")])


_LESSONS = {"19": _copy, "22": _add, "26": _reduce, "27": _broadcast}
