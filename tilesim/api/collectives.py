"""Ports, reduce and broadcast, written on the calls that any kernel has.

So their cycles are earned, and the checks see them as they would see a user's own version.
"""

from collections.abc import Callable, Iterable
from itertools import groupby

from tilesim.api.kernel import Kernel
from tilesim.api.noc import NocCalls
from tilesim.api.stage_calls import StageCalls
from tilesim.chip import Coordinates
from tilesim.engine.buffers import CircularBuffer
from tilesim.engine.control import WORD_STRIDE
from tilesim.errors import InputError
from tilesim.program import SEMAPHORES, Arrival, Rect, reduce_route

PORTS = 8
_WIDEST_WINDOW = 8

# The counters, which follow the program's semaphores in L1.
_FIRST_PORT = SEMAPHORES
_FIRST_ROUND = _FIRST_PORT + PORTS  # one for each round of a reduce, of up to 2**16 cores
_CREDITS = {"owner": _FIRST_ROUND + 16, "tree": _FIRST_ROUND + 17}
_FIRST_SLOT = _FIRST_ROUND + 18  # one for each block of a broadcast's window
_ONE = _FIRST_SLOT + _WIDEST_WINDOW  # what a broadcast's flags are copied from


async def emit(k: NocCalls, arrival: Arrival, cb: int, n: int, rank: int, port: int, slot: int) -> None:
    await _send(k, arrival, cb, n, rank, _port(k, port), slot)


async def arrive(k: NocCalls, arrival: Arrival, port: int, count: int) -> None:
    counter = _port(k, port)
    _require_exclusive(k)
    buffer = _arrival_buffer(k, arrival, k.core, count, f"{count} arrivals need")
    if buffer.back != buffer.address:
        raise k._fault(
            "arrival_pages",
            f"Slots count from the start of {buffer.description}, but its back has moved on from there.",
            f"Give the arrival all {buffer.pages} of the buffer's pages, and pop them all after each use.",
        )
    await k.cb_reserve_back(arrival.buffer, arrival.pages)
    await _take(k, counter, count)
    k.cb_push_back(arrival.buffer, arrival.pages)


async def reduce_arrive(k: NocCalls, arrival: Arrival, form: str) -> None:
    senders, _ = _route(k, arrival, form)
    repeated = _count_use(k, "reduce_arrive") > 0
    if not senders:
        return
    pages = k._buffer(arrival.buffer).pages
    await k.cb_reserve_back(arrival.buffer, pages)
    if repeated:  # `exclusive` clears the way only for a command's first reduce
        for sender in senders:
            k.noc_semaphore_inc(k.get_noc_addr(*k.group.core(sender), _word(k, _CREDITS[form])), 1)
        await k.noc_async_atomic_barrier()
    counts = [len(senders)] if form == "owner" else [1] * len(senders)
    for round_, count in enumerate(counts):
        await _take(k, _word(k, _FIRST_ROUND + round_), count)
        # The last push takes in the unused pages, so that the buffer is back at its start.
        pushed = pages if round_ == len(counts) - 1 else arrival.tiles
        k.cb_push_back(arrival.buffer, pushed)
        pages -= pushed


async def reduce(k: StageCalls, arrival: Arrival, form: str, combine: Callable[[int], object]) -> None:
    senders, _ = _route(k, arrival, form)
    if not senders:
        return
    pages = k._buffer(arrival.buffer).pages
    for slot in range(len(senders)):
        await k.cb_wait_front(
            arrival.buffer, pages if slot == len(senders) - 1 else (slot + 1) * arrival.tiles
        )
        await k._call_back(combine, slot * arrival.tiles)
    k.cb_pop_front(arrival.buffer, pages)


async def reduce_emit(k: NocCalls, arrival: Arrival, form: str, cb: int, n: int) -> None:
    _, send = _route(k, arrival, form)
    if send is None:
        raise k._fault(
            "bad_argument", "Rank 0 receives a reduce, and sends nothing.", "It calls reduce_result."
        )
    receiver, round_ = send
    if _count_use(k, "reduce_emit"):
        await _take(k, _word(k, _CREDITS[form]), 1)
    slot = k.group.rank - 1 if form == "owner" else round_
    await _send(k, arrival, cb, n, receiver, _word(k, _FIRST_ROUND + round_), slot)


async def broadcast(k: NocCalls, arrival: Arrival, blocks: int, fill: Callable[[int, int], object]) -> None:
    _require_exclusive(k)
    buffer = _arrival_buffer(k, arrival, k.core, 1, "A broadcast needs")
    layout = buffer.address, buffer.back, buffer.pages
    if k._job.command.agreements.setdefault(("layout", _count_use(k, "broadcast")), layout) != layout:
        raise k._fault(
            "arrival_pages",
            f"A multicast writes to one address, but the back of {buffer.description} differs between cores.",
            "Give it one size on every core, and push as many pages on each between broadcasts.",
        )
    window = min(arrival.pages // arrival.tiles, _WIDEST_WINDOW)
    if k.group.rank == 0:
        await _send_blocks(k, arrival, blocks, window, fill)
    else:
        await _receive_blocks(k, arrival, blocks, window)


async def _send_blocks(
    k: NocCalls, arrival: Arrival, blocks: int, window: int, fill: Callable[[int, int], object]
) -> None:
    rectangles = [r for r in _rectangles(map(k.group.core, range(k.group.size))) if r.cores != [k.core]]
    size = arrival.tiles * k._buffer(arrival.buffer).page_bytes
    k.noc_semaphore_set(_word(k, _ONE), 1)
    for block in range(blocks):
        slot = _word(k, _FIRST_SLOT + block % window)
        await k.cb_reserve_back(arrival.buffer, arrival.tiles)
        # Every receiver has room, and so has this slot's last block: its multicast is over too.
        await _take(k, slot, k.group.size - 1)
        address = k.get_write_ptr(arrival.buffer)
        await k._call_back(fill, block, address)
        for r in rectangles:
            corners = r.x, r.y, r.x + r.width - 1, r.y + r.height - 1
            count = r.width * r.height - (k.core in r.cores)
            k.noc_async_write_multicast(
                address, k.get_noc_multicast_addr(*corners, address), size, count, True
            )
            k.noc_semaphore_set_multicast(_word(k, _ONE), k.get_noc_multicast_addr(*corners, slot), count)
        k.cb_push_back(arrival.buffer, arrival.tiles)
    await k.noc_async_write_barrier()


async def _receive_blocks(k: NocCalls, arrival: Arrival, blocks: int, window: int) -> None:
    offered = 0
    for block in range(blocks):
        while offered < min(block + window, blocks):
            await k.cb_reserve_back(arrival.buffer, (offered - block + 1) * arrival.tiles)
            k.noc_semaphore_inc(k.get_noc_addr(*k.group.core(0), _word(k, _FIRST_SLOT + offered % window)), 1)
            offered += 1
        await _take(k, _word(k, _FIRST_SLOT + block % window), 1)
        k.cb_push_back(arrival.buffer, arrival.tiles)
    await k.noc_async_atomic_barrier()


async def _send(k: NocCalls, arrival: Arrival, cb: int, n: int, rank: int, counter: int, slot: int) -> None:
    _require_exclusive(k)
    core = k.group.core(rank)
    target = _arrival_buffer(k, arrival, core, slot + 1, f"Slot {slot} needs")
    size, slot_bytes = n * k._buffer(cb).page_bytes, arrival.tiles * target.page_bytes
    if size > slot_bytes or slot < 0:
        raise k._fault(
            "arrival_pages",
            f"{size:,} bytes from buffer {cb} do not fit slot {slot} of the arrival, of {slot_bytes:,}.",
            "Give the arrival `tiles` to match, and both buffers one format.",
        )
    await k.cb_wait_front(cb, n)
    k.noc_async_write(k.get_read_ptr(cb), k.get_noc_addr(*core, target.address + slot * slot_bytes), size)
    await k.noc_async_write_barrier()
    k.noc_semaphore_inc(k.get_noc_addr(*core, counter), 1)
    await k.noc_async_atomic_barrier()
    k.cb_pop_front(cb, n)


async def _take(k: NocCalls, counter: int, count: int) -> None:
    await k.noc_semaphore_wait_min(counter, count)
    k.noc_semaphore_set(counter, 0)


def _route(k: Kernel, arrival: Arrival, form: str) -> tuple[list[int], tuple[int, int] | None]:
    """This rank's part in a reduce, once the command and the arrival are known to suit it."""
    _require_exclusive(k)
    try:
        senders, send = reduce_route(k.group.rank, k.group.size, form)
    except InputError as error:
        raise k._fault("bad_argument", error.message) from None
    size = k.group.size
    if size > 1:
        slots = size - 1 if form == "owner" else (size - 1).bit_length()
        _arrival_buffer(k, arrival, k.group.core(0), slots, f"The {form} form on {size} cores needs")
    return senders, send


def _arrival_buffer(
    k: Kernel, arrival: Arrival, core: Coordinates, slots: int, needer: str
) -> CircularBuffer:
    buffer = k._buffer_on(arrival.buffer, core)
    if slots * arrival.tiles > min(arrival.pages, buffer.pages):
        raise k._fault(
            "arrival_pages",
            f"{needer} {slots * arrival.tiles} arrival pages. The arrival has {arrival.pages}, "
            f"and {buffer.description} has {buffer.pages} on core {core}.",
            "Give both at least that many pages.",
        )
    return buffer


def _require_exclusive(k: Kernel) -> None:
    if not k._job.command.exclusive:
        raise k._fault(
            "not_exclusive",
            "Ports and collectives write into other cores, which an earlier command might still be using.",
            "Submit the command with exclusive=True.",
        )


def _count_use(k: NocCalls, collective: str) -> int:
    """How often this kernel has called the collective before now."""
    agreements, key = k._job.command.agreements, (collective, k.group.rank)
    uses: int = agreements.get(key, 0)
    agreements[key] = uses + 1
    return uses


def _port(k: NocCalls, port: int) -> int:
    if not 0 <= port < PORTS:
        raise k._fault("bad_argument", f"There is no port {port}: a core has {PORTS}, numbered from 0.")
    return _word(k, _FIRST_PORT + port)


def _word(k: NocCalls, number: int) -> int:
    return k._words + number * WORD_STRIDE


def _rectangles(cores: Iterable[Coordinates]) -> list[Rect]:
    """Cover the cores exactly: runs along rows, joined where they lie one under another."""
    ending_at: dict[tuple[int, int, int], Rect] = {}
    ordered = enumerate(sorted((y, x) for x, y in cores))
    for (y, _), run in groupby(ordered, key=lambda item: (item[1][0], item[1][1] - item[0])):
        xs = [x for _, (_, x) in run]
        above = ending_at.pop((xs[0], len(xs), y - 1), Rect(xs[0], y, len(xs), 0))
        ending_at[xs[0], len(xs), y] = Rect(above.x, above.y, above.width, above.height + 1)
    return list(ending_at.values())
