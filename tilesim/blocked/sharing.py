"""The handshake by which one core hands a block to the others of its row or column."""

from collections.abc import Sequence

from tilesim.api import Dataflow
from tilesim.blocked.operands import Feed
from tilesim.chip import Coordinates

IN0_READY, IN0_ARRIVED, IN1_READY, IN1_ARRIVED, ONE = range(5)
SEMAPHORES = (0, 0, 0, 0, 1)


class Line:
    """A row or column of `cores` that need the same blocks, as one of its dataflow kernels sees it.

    Every block takes `pages` pages of its buffer, however few it fills, so that none straddles the end.
    """

    def __init__(
        self, k: Dataflow, cores: Sequence[Coordinates], semaphores: tuple[int, int], pages: int, noc: int
    ) -> None:
        self._k, self._pages, self._noc = k, pages, noc
        self._corners = (*cores[0], *cores[-1])
        self._others = len(cores) - 1
        self._ready, self._arrived = map(k.get_semaphore, semaphores)
        self._one = k.get_semaphore(ONE)

    async def share(self, feeds: Sequence[Feed], rows: range, columns: range, sender: Coordinates) -> None:
        """Bring one block of each feed to every core."""
        k = self._k
        for feed in feeds:
            await k.cb_reserve_back(feed.cb, self._pages)
        if k.core != sender:
            await self._receive(sender)
        else:
            for feed in feeds:
                await feed.read(k, rows, columns, k.get_write_ptr(feed.cb), self._noc)
            await k.noc_async_read_barrier(noc=self._noc)
            if self._others:
                await self._send(feeds, len(rows) * len(columns))
        for feed in feeds:
            k.cb_push_back(feed.cb, self._pages)

    async def share_from_l1(self, cb: int, source: int, size: int) -> None:
        """Be the sender of a block that is already in this core's L1, though not in the buffer."""
        k, noc, count = self._k, self._noc, self._others + 1
        await k.cb_reserve_back(cb, self._pages)
        if self._others:
            k.noc_semaphore_set(self._arrived, 0)
            await self._await_receivers()
            target = self._all(k.get_write_ptr(cb))
            k.noc_async_write_multicast_loopback_src(source, target, size, count, linked=True, noc=noc)
            k.noc_semaphore_set_multicast_loopback_src(self._one, self._all(self._arrived), count, noc=noc)
            await k.noc_semaphore_wait(self._arrived, 1)
        else:  # a multicast to the sender alone can hang a card
            k.noc_async_write(source, k.get_noc_addr(*k.core, k.get_write_ptr(cb)), size, noc=noc)
            await k.noc_async_write_barrier(noc=noc)
        k.cb_push_back(cb, self._pages)

    async def finish(self) -> None:
        await self._k.noc_async_write_barrier(noc=self._noc)
        await self._k.noc_async_atomic_barrier(noc=self._noc)

    async def _receive(self, sender: Coordinates) -> None:
        k = self._k
        k.noc_semaphore_set(self._arrived, 0)
        k.noc_semaphore_inc(k.get_noc_addr(*sender, self._ready), 1, noc=self._noc)
        await k.noc_semaphore_wait(self._arrived, 1)

    async def _send(self, feeds: Sequence[Feed], tiles: int) -> None:
        k, noc = self._k, self._noc
        await self._await_receivers()
        for feed in feeds:
            address, size = k.get_write_ptr(feed.cb), tiles * k.get_tile_size(feed.cb)
            k.noc_async_write_multicast(address, self._all(address), size, self._others, linked=True, noc=noc)
        # The flag follows the data on the same NoC and channel, so it needs no barrier before it.
        k.noc_semaphore_set_multicast(self._one, self._all(self._arrived), self._others, noc=noc)

    async def _await_receivers(self) -> None:
        await self._k.noc_semaphore_wait(self._ready, self._others)
        self._k.noc_semaphore_set(self._ready, 0)

    def _all(self, address: int) -> int:
        return self._k.get_noc_multicast_addr(*self._corners, address)
