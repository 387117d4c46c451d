"""The handshakes by which one core hands a block to the others that need it."""

from collections.abc import Sequence

from tilesim.api import Dataflow
from tilesim.blocked.operands import Feed
from tilesim.chip import Coordinates

IN0_READY, IN0_ARRIVED, IN1_READY, IN1_ARRIVED, ONE = range(5)
SEMAPHORES = (0, 0, 0, 0, 1)


class Line:
    """The `cores` that need the same blocks, as one of them or of their `senders` sees them.

    A multicast covers the rectangle around them all. Every block takes `pages` pages of its buffer, however
    few it fills, so that none straddles the end.
    """

    def __init__(
        self,
        k: Dataflow,
        cores: Sequence[Coordinates],
        senders: Sequence[Coordinates],
        semaphores: tuple[int, int],
        noc: int,
    ) -> None:
        self._k, self._cores, self._noc = k, cores, noc
        xs, ys = zip(*cores, *senders, strict=True)
        self._corners = min(xs), min(ys), max(xs), max(ys)
        self._reached = (max(xs) - min(xs) + 1) * (max(ys) - min(ys) + 1) - 1
        self._others = len(cores) - (k.core in cores)
        self._ready, self._arrived = map(k.get_semaphore, semaphores)
        self._one = k.get_semaphore(ONE)

    async def share(
        self, feeds: Sequence[Feed], rows: range, columns: range, pages: int, sender: Coordinates
    ) -> None:
        """Bring one block of each feed to every core."""
        k = self._k
        for feed in feeds:
            await k.cb_reserve_back(feed.cb, pages)
        if k.core != sender:
            await self._receive(sender)
        else:
            for feed in feeds:
                await feed.read(k, rows, columns, k.get_write_ptr(feed.cb), self._noc)
            await k.noc_async_read_barrier(noc=self._noc)
        tiles = len(rows) * len(columns)
        await self._pass_on(
            [(k.get_write_ptr(each.cb), tiles * k.get_tile_size(each.cb)) for each in feeds], sender
        )
        for feed in feeds:
            k.cb_push_back(feed.cb, pages)

    async def send_held(
        self, source: int, size: int, target: int, before: Coordinates | None, after: Coordinates | None
    ) -> None:
        """Send a block from this core's L1, between the blocks of the senders `before` and `after`.

        Cores that the rectangle covers in passing never answer, so where there are any, a sender waits for
        its multicast to land before it lets the next one start.
        """
        k, noc, is_receiver = self._k, self._noc, self._k.core in self._cores
        if not self._reached:  # a multicast to the sender alone can hang a card
            k.noc_async_write(source, k.get_noc_addr(*k.core, target), size, noc=noc)
            await k.noc_async_write_barrier(noc=noc)
            return
        if is_receiver:
            k.noc_semaphore_set(self._arrived, 0)
        await self._await_receivers(self._others + (before not in (None, k.core, *self._cores)))
        if is_receiver:
            count = self._reached + 1
            k.noc_async_write_multicast_loopback_src(
                source, self._all(target), size, count, linked=True, noc=noc
            )
            k.noc_semaphore_set_multicast_loopback_src(self._one, self._all(self._arrived), count, noc=noc)
            await k.noc_semaphore_wait(self._arrived, 1)
        else:
            self._multicast([(source, target, size)])
        if after and after != k.core and self._reached >= len(self._cores):
            await k.noc_async_write_barrier(noc=noc)
            if not is_receiver:
                k.noc_semaphore_inc(k.get_noc_addr(*after, self._ready), 1, noc=noc)

    async def _pass_on(self, blocks: Sequence[tuple[int, int]], sender: Coordinates) -> None:
        if self._others and self._k.core == sender:
            await self._await_receivers(self._others)
            self._multicast([(address, address, size) for address, size in blocks])

    def _multicast(self, blocks: Sequence[tuple[int, int, int]]) -> None:
        k, noc = self._k, self._noc
        for source, target, size in blocks:
            k.noc_async_write_multicast(source, self._all(target), size, self._reached, linked=True, noc=noc)
        # The flag follows the data on the same NoC and channel, so it needs no barrier before it.
        k.noc_semaphore_set_multicast(self._one, self._all(self._arrived), self._reached, noc=noc)

    async def _receive(self, sender: Coordinates) -> None:
        k = self._k
        k.noc_semaphore_set(self._arrived, 0)
        k.noc_semaphore_inc(k.get_noc_addr(*sender, self._ready), 1, noc=self._noc)
        await k.noc_semaphore_wait(self._arrived, 1)

    async def _await_receivers(self, count: int) -> None:
        await self._k.noc_semaphore_wait(self._ready, count)
        self._k.noc_semaphore_set(self._ready, 0)

    def _all(self, address: int) -> int:
        return self._k.get_noc_multicast_addr(*self._corners, address)


class Chain(Line):
    """A line in which each core writes the block to the next, going the way that its NoC runs."""

    def _neighbour(self, hops: int) -> Coordinates:
        place = self._cores.index(self._k.core) + (-hops if self._noc else hops)
        return self._cores[place % len(self._cores)]

    async def _receive(self, sender: Coordinates) -> None:
        await super()._receive(self._neighbour(-1))

    async def _pass_on(self, blocks: Sequence[tuple[int, int]], sender: Coordinates) -> None:
        k, following = self._k, self._neighbour(1)
        if following != sender:
            await self._await_receivers(1)
            for address, size in blocks:
                k.noc_async_write(address, k.get_noc_addr(*following, address), size, noc=self._noc)
            k.noc_semaphore_set_remote(self._one, k.get_noc_addr(*following, self._arrived), noc=self._noc)
