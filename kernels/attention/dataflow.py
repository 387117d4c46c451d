"""The reader fetches a core's keys and values at every step. The writer makes masks and sends results."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

import tilesim as ts
from tilesim.rowwise import make_scalers

from .plan import INBOX, MASKS, OUT, OUTBOX, SCALERS, K, Plan, Q, Task, Tensors, V


async def reader(k: ts.Dataflow, plan: Plan, tensors: Tensors) -> None:
    depth, in_flight = plan.depth, plan.in_flight(tensors.q)
    queries, values = range(plan.q_chunk * depth), range(plan.k_chunk * depth)
    keys = [tile % depth * plan.k_chunk + tile // depth for tile in values]  # transposed
    for task in plan.tasks(k.group.rank):
        head = pages_of(task.matrix // plan.group, plan.k_rows, depth)
        for chunk in task.chunks:
            pages = head[chunk * len(keys) :][: len(keys)]
            await read_chunk(k, K, tensors.k, pages, keys, in_flight)
            if chunk == task.chunks.start:
                await read_chunk(k, Q, tensors.q, query_pages(plan, task), queries, in_flight)
            await read_chunk(k, V, tensors.v, pages, values, in_flight)


def pages_of(matrix: int, rows: int, depth: int) -> range:
    return range(matrix * rows * depth, (matrix + 1) * rows * depth)


def query_pages(plan: Plan, task: Task) -> range:
    return pages_of(task.matrix, plan.q_rows, plan.depth)[task.top * plan.depth :][
        : plan.q_chunk * plan.depth
    ]


async def read_chunk(
    k: ts.Dataflow, cb: int, tensor: ts.Tensor, pages: range, slots: Sequence[int], in_flight: int
) -> None:
    """Put each page in its slot. Slots past a head's end get copies of the first, and count for nothing."""
    await k.cb_reserve_back(cb, len(slots))
    start, size = k.get_write_ptr(cb), tensor.page_bytes
    for first in range(0, len(pages), in_flight):
        for page, slot in zip(pages[first : first + in_flight], slots[first:], strict=False):
            k.noc_async_read_page(page, tensor, start + slot * size)
        await k.noc_async_read_barrier()
    if len(pages) < len(slots):
        for slot in slots[len(pages) :]:
            k.noc_async_read(k.get_noc_addr(*k.core, start), start + slot * size, size)
        await k.noc_async_read_barrier()
    k.cb_push_back(cb, len(slots))


async def writer(k: ts.Dataflow, plan: Plan, tensors: Tensors) -> None:
    await make_scalers(k, SCALERS)
    for name in plan.masks:
        await k.cb_reserve_back(MASKS, 1)
        k.store(k.get_write_ptr(MASKS), mask(plan, name).reshape(2, 16, 2, 16).swapaxes(1, 2), "bfloat16")
        k.cb_push_back(MASKS, 1)
    senders, receiver = plan.route(k.group.rank)
    for task in plan.tasks(k.group.rank):
        for round_ in range(len(senders)):
            await k.cb_reserve_back(INBOX, plan.message)
            await k.noc_semaphore_wait(k.get_semaphore(round_), 1)
            k.cb_push_back(INBOX, plan.message)
        if receiver:
            await send(k, plan, *receiver)
        else:
            await write_chunk(k, plan, tensors.out, query_pages(plan, task))


def mask(plan: Plan, name: str) -> NDArray[np.float64]:
    rows, columns = np.indices((32, 32))
    last_seen = {"hidden": -1, "diagonal": rows, "padding": (plan.params.sequence - 1) % 32}[name]
    return np.where(columns > np.asarray(last_seen), -np.inf, 0)


async def send(k: ts.Dataflow, plan: Plan, part: int, round_: int) -> None:
    """Cores that share keys have one task each, so the receiver's slot is free."""
    core = k.group.core(k.group.rank // plan.parts * plan.parts + part)
    size = plan.message * k.get_tile_size(OUTBOX)
    await k.cb_wait_front(OUTBOX, plan.message)
    k.noc_async_write(
        k.get_read_ptr(OUTBOX), k.get_noc_addr(*core, k.buffer_address(INBOX) + round_ * size), size
    )
    k.noc_semaphore_inc(k.get_noc_addr(*core, k.get_semaphore(round_)), 1)
    await k.noc_async_full_barrier()
    k.cb_pop_front(OUTBOX, plan.message)


async def write_chunk(k: ts.Dataflow, plan: Plan, out: ts.Tensor, pages: range) -> None:
    await k.cb_wait_front(OUT, plan.q_chunk * plan.depth)
    in_flight = plan.in_flight(out)
    for written, page in enumerate(pages, 1):
        k.noc_async_write_page(page, out, k.get_read_ptr(OUT) + (written - 1) * out.page_bytes)
        if written % in_flight == 0:
            await k.noc_async_writes_flushed()
    await k.noc_async_write_barrier()
    k.cb_pop_front(OUT, plan.q_chunk * plan.depth)
