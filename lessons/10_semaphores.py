"""Semaphores and ports: hand a tile to another core, and tell it that the tile has come."""

import numpy as np

import tilesim as ts
from course import trace_file

OUTBOX, INBOX = 0, 1
LANDED = 0
ARRIVAL = ts.Arrival(INBOX, pages=1)


async def send_by_hand(k: ts.Dataflow) -> None:
    await k.cb_wait_front(OUTBOX, 1)
    x, y = k.group.core(1)
    inbox = k.get_noc_addr(x, y, k.buffer_address(INBOX))
    k.noc_async_write(k.get_read_ptr(OUTBOX), inbox, k.get_tile_size(OUTBOX))
    k.noc_semaphore_inc(k.get_noc_addr(x, y, k.get_semaphore(LANDED)), 1)
    await k.noc_async_write_barrier()
    await k.noc_async_atomic_barrier()
    k.cb_pop_front(OUTBOX, 1)


async def receive_by_hand(k: ts.Dataflow) -> None:
    await k.cb_reserve_back(INBOX, 1)
    await k.noc_semaphore_wait(k.get_semaphore(LANDED), 1)
    k.noc_semaphore_set(k.get_semaphore(LANDED), 0)
    k.cb_push_back(INBOX, 1)


async def send_by_port(k: ts.Dataflow) -> None:
    await k.emit(ARRIVAL, OUTBOX, 1, rank=1, port=0, slot=0)


async def receive_by_port(k: ts.Dataflow) -> None:
    await k.arrive(ARRIVAL, port=0, count=1)


async def reader(k: ts.Dataflow, source: ts.Tensor, target: ts.Tensor, by_hand: bool) -> None:
    if k.group.rank == 0:
        await k.cb_reserve_back(OUTBOX, 1)
        k.noc_async_read_page(0, source, k.get_write_ptr(OUTBOX))
        await k.noc_async_read_barrier()
        k.cb_push_back(OUTBOX, 1)
    else:
        await (receive_by_hand(k) if by_hand else receive_by_port(k))


async def writer(k: ts.Dataflow, source: ts.Tensor, target: ts.Tensor, by_hand: bool) -> None:
    if k.group.rank == 0:
        await (send_by_hand(k) if by_hand else send_by_port(k))
    else:
        await k.cb_wait_front(INBOX, 1)
        k.noc_async_write_page(0, target, k.get_read_ptr(INBOX))
        await k.noc_async_write_barrier()
        k.cb_pop_front(INBOX, 1)


buffers = [ts.Buffer(OUTBOX, 1, "bfloat16"), ts.Buffer(INBOX, 1, "bfloat16")]
program = ts.Program("pass", reader=reader, writer=writer, buffers=buffers, semaphores=[0])
rng = np.random.default_rng(0)

with ts.Session("blackhole", trace=trace_file()) as session:
    run = session.load(program)
    pair = [(0, 0), (1, 0)]
    for by_hand in (True, True, False, False):
        x = rng.integers(-100, 100, (32, 32))
        source, target = session.tensor(x), session.empty(x.shape)
        result = run.wait(run.submit("pass", group=pair, args=[source, target, by_hand], exclusive=True))
        assert (target.read() == x).all(), "the wrong tile came"
        waited = result.cores[1].kernels["reader"]["semaphore"]
        print(f"{'by hand' if by_hand else 'by port'}: core {pair[1]} waited {waited:,} cycles for its tile")
