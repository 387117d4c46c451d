"""The writer's rows of y: collecting their sums, then reducing those that other cores hold too.

The writer only moves numbers. Where a row has several terms, it hands them to compute, one tile for each.
"""

from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tilesim as ts
from tilesim.rowwise import pack

from .memory import LINE_BYTES, receive_word, scratch, send_word, start_reading, start_writing
from .sums import ADD, SEND, STORE, WAIT, Action

Y_WINDOW, INBOX, WORK, TERM_COUNTS, TERMS, TOTALS = range(17, 23)


async def serve_sum(k: ts.Compute) -> bool:
    """Add up, in order and in full float32, as many tiles as the writer asks. It may ask for none."""
    count = await receive_word(k, TERM_COUNTS)
    if not count:
        return False
    await k.tile_regs_acquire()
    for term in range(count):
        await k.cb_wait_front(TERMS, 1)
        k.copy_tile(TERMS, 0, min(term, 1))
        k.cb_pop_front(TERMS, 1)
        if term:
            k.add_binary_tile(0, 1, 0)
    await pack(k, TOTALS)
    return True


class Output:
    def __init__(self, k: ts.Dataflow, y: ts.Tensor, rows: range, zeros: ts.Tensor) -> None:
        self.k, self.y, self.rows, self.zeros = k, y, rows, zeros

    async def begin(self, work: ts.Tensor, actions: int, first_pass: bool) -> None:
        """Fetch the list of actions, and start from zero, or as owner from what earlier passes left."""
        k = self.k
        listed = await scratch(k, WORK)
        self.window = await scratch(k, Y_WINDOW) + 4 * self.rows.start % LINE_BYTES  # aligned as in DRAM
        k.noc_async_read_page(k.group.rank, work, listed)
        self._start_clearing(self.window, 4 * len(self.rows))
        await k.noc_async_read_barrier()
        words = await k.load(listed, "int32", actions * len(Action._fields))
        self.actions = [Action(*fields) for fields in words.reshape(-1, len(Action._fields)).tolist()]
        self.furthest = -1 if first_pass else len(self.rows)  # the rows past this one are still zero
        if not first_pass:
            for action in self.actions:
                if action.kind == STORE:
                    start_reading(k, self.y, *self._place(action))
            await k.noc_async_read_barrier()

    async def add(self, rows: NDArray[Any], results: int, places: NDArray[Any]) -> None:
        """Add the numbers at `places` of a tile of results to `rows`."""
        k, rows = self.k, rows - self.rows.start
        held = (rows >= 0) & (rows < len(self.rows))  # any others are padding, or wait for another pass
        rows, places = rows[held], places[held]
        furthest = np.maximum.accumulate(np.append(self.furthest, rows))
        fresh, self.furthest = rows > furthest[:-1], furthest[-1]

        again: dict[int, list[int]] = {}
        for row, place in zip(rows[~fresh].tolist(), places[~fresh].tolist(), strict=True):
            again.setdefault(row, []).append(place)
        depth = max(map(len, again.values()), default=0)
        await send_word(k, TERM_COUNTS, depth and depth + 1)
        await k.copy_elements(results, places[fresh], self.window, rows[fresh], "float32")
        if not again:
            return
        await self._push_terms(self.window, dict(enumerate(again)), len(again))
        for level in range(depth):
            terms = {at: own[level] for at, own in enumerate(again.values()) if level < len(own)}
            await self._push_terms(results, terms, len(again))
        await k.cb_wait_front(TOTALS, 1)
        await k.copy_elements(
            k.get_read_ptr(TOTALS), np.arange(len(again)), self.window, list(again), "float32"
        )
        k.cb_pop_front(TOTALS, 1)

    async def _push_terms(self, source: int, terms: dict[int, int], count: int) -> None:
        """Push a tile of `count` numbers. `terms` maps some to elements at `source`; the rest are 0."""
        k = self.k
        await k.cb_reserve_back(TERMS, 1)
        if len(terms) < count:
            self._start_clearing(k.get_write_ptr(TERMS), 4 * count)
            await k.noc_async_read_barrier()
        await k.copy_elements(source, list(terms.values()), k.get_write_ptr(TERMS), list(terms), "float32")
        k.cb_push_back(TERMS, 1)

    async def finish(self) -> None:
        """Play this core's part in the reduces, and store the rows that it owns."""
        k = self.k
        for (round, kind, _), listed in groupby(self.actions, lambda a: (a.round, a.kind, a.row)):
            actions = list(listed)
            action, counter = actions[0], k.get_semaphore(round)
            rows, address = self._place(action)
            if kind == SEND:
                peer = k.group.core(action.peer)
                inbox = k.buffer_address(INBOX, peer) + 4 * action.inbox
                k.noc_async_write(address, k.get_noc_addr(*peer, inbox), 4 * len(rows))
                k.noc_semaphore_inc(k.get_noc_addr(*peer, counter), 1)
            elif kind == WAIT:
                await k.noc_semaphore_wait(counter, action.length)
                k.noc_semaphore_set(counter, 0)
            elif kind == ADD:
                inbox = k.buffer_address(INBOX, k.core)
                await self._add_messages(address, [inbox + 4 * each.inbox for each in actions], 4 * len(rows))
            else:
                start_writing(k, self.y, rows, address)
        await send_word(k, TERM_COUNTS, 0)
        await k.noc_async_write_barrier()
        await k.noc_async_atomic_barrier()

    async def _add_messages(self, own: int, messages: list[int], size: int) -> None:
        k = self.k
        await send_word(k, TERM_COUNTS, 1 + len(messages))
        for source in (own, *messages):
            await k.cb_reserve_back(TERMS, 1)
            k.noc_async_read(k.get_noc_addr(*k.core, source), k.get_write_ptr(TERMS), size)
            await k.noc_async_read_barrier()
            k.cb_push_back(TERMS, 1)
        await k.cb_wait_front(TOTALS, 1)
        k.noc_async_read(k.get_noc_addr(*k.core, k.get_read_ptr(TOTALS)), own, size)
        await k.noc_async_read_barrier()
        k.cb_pop_front(TOTALS, 1)

    def _start_clearing(self, address: int, size: int) -> None:
        source, step = self.k.get_page_noc_addr(self.k.group.rank, self.zeros), self.zeros.page_bytes
        for offset in range(0, size, step):
            self.k.noc_async_read(source, address + offset, min(step, size - offset))

    def _place(self, action: Action) -> tuple[range, int]:
        return range(action.row, action.row + action.length), self.window + 4 * (action.row - self.rows.start)
