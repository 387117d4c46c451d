"""Reduce: every core holds a tile, and their sum ends up on one core, by two different routes."""

import numpy as np

import tilesim as ts
from course import trace_file

MINE, INBOX, SUM = 0, 1, 16


async def reader(k: ts.Dataflow, parts: ts.Tensor, total: ts.Tensor, inbox: ts.Arrival, form: str) -> None:
    await k.cb_reserve_back(MINE, 1)
    k.noc_async_read_page(k.group.rank, parts, k.get_write_ptr(MINE))
    await k.noc_async_read_barrier()
    k.cb_push_back(MINE, 1)
    await k.reduce_arrive(inbox, form)


async def compute(k: ts.Compute, parts: ts.Tensor, total: ts.Tensor, inbox: ts.Arrival, form: str) -> None:
    def add(page: int) -> None:
        k.copy_tile(INBOX, page, 1)
        k.add_binary_tile(0, 1, 0)

    await k.cb_wait_front(MINE, 1)
    await k.tile_regs_acquire()
    k.copy_tile(MINE, 0, 0)
    k.cb_pop_front(MINE, 1)
    await k.reduce(inbox, form, add)
    k.tile_regs_commit()

    await k.cb_reserve_back(SUM, 1)
    await k.tile_regs_wait()
    k.pack_tile(0, SUM)
    k.tile_regs_release()
    k.cb_push_back(SUM, 1)


async def writer(k: ts.Dataflow, parts: ts.Tensor, total: ts.Tensor, inbox: ts.Arrival, form: str) -> None:
    if k.group.rank == 0:
        await k.reduce_result(SUM, 1)
        k.noc_async_write_page(0, total, k.get_read_ptr(SUM))
        await k.noc_async_write_barrier()
        k.cb_pop_front(SUM, 1)
    else:
        await k.reduce_emit(inbox, form, SUM, 1)


def add_up(session: ts.Session, cores: int, form: str) -> float:
    """Sum one tile from each core, check every number, and return the microseconds it took."""
    # bfloat16 holds whole numbers up to 256 exactly, and 128 of these cannot add up to more.
    numbers = np.random.default_rng(cores).integers(-2, 3, (cores, 32, 32))
    parts, total = session.tensor(numbers), session.empty((32, 32))

    slots = cores - 1 if form == "owner" else (cores - 1).bit_length()
    inbox = ts.Arrival(INBOX, pages=slots)
    sizes = {MINE: 1, INBOX: slots, SUM: 1}
    buffers = [ts.Buffer(index, pages, "bfloat16", cores=(0, cores)) for index, pages in sizes.items()]
    run = session.load(ts.Program("reduce", reader=reader, compute=compute, writer=writer, buffers=buffers))
    handle = run.submit("reduce", group=(0, cores), args=[parts, total, inbox, form], exclusive=True)
    result = run.wait(handle)
    run.stop()

    assert (total.read() == numbers.sum(axis=0)).all(), f"the {form} form's total is not NumPy's"
    return result.microseconds


with ts.Session("blackhole", trace=trace_file()) as session:
    for form in ("owner", "tree"):
        print(f"{form:5} form: the exact sum of 8 tiles in {add_up(session, 8, form):.1f} microseconds")

    print("\ncores   owner    tree  (microseconds)")
    for cores in (2, 4, 8, 16, 32, 64, 128):
        owner, tree = add_up(session, cores, "owner"), add_up(session, cores, "tree")
        print(
            f"{cores:5} {owner:7.1f} {tree:7.1f}  {'the tree pays' if tree < 0.95 * owner else ''}".rstrip()
        )
    assert tree < owner, "on 128 cores the tree should win"
