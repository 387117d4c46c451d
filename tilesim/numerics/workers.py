"""Makes matrix products on other threads while the simulation goes on.

Nothing needs a product until it is packed, nor a packed page until someone reads it. So products are gathered
into batches, each of which is one compiled call that needs nothing of Python. The packs that wait for a batch
are made afterwards on the caller's own thread, in the order asked for, so threads change no result.
"""

import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from tilesim.numerics.products import Products

_BATCH = 8192  # tile products times phases: long beside the 5 ms that a thread may wait for Python's lock
_MOST_THREADS = 4


class Pending:
    """The bytes that a pack will give."""

    __slots__ = ("_bytes", "_pack", "_workers")

    def __init__(self, workers: "Workers", pack: Callable[[], bytes]) -> None:
        self._workers = workers
        self._pack: Callable[[], bytes] | None = pack
        self._bytes = b""

    def __bytes__(self) -> bytes:
        """Wait for them."""
        while self._pack:
            self._workers.finish_oldest()
        return self._bytes

    def make(self) -> None:
        assert self._pack
        self._bytes, self._pack = self._pack(), None


class Workers:
    """One simulation's. It has threads only while they have work, so it need not be closed."""

    def __init__(self, threads: int | None = None) -> None:
        """With no threads, each batch is made by the caller."""
        self._threads = min(os.cpu_count() or 1, _MOST_THREADS) if threads is None else threads
        self._started: deque[tuple[Future[None] | None, list[Pending]]] = deque()
        self._products: Products | None = None  # of the batch that is being gathered
        self._packs: list[Pending] = []
        self.spoilt: list[int] = []  # counts of the simulation's sums that Wormhole's adder got wrong

    def after(self, products: Products, pack: Callable[[], bytes]) -> Pending:
        """Take over the products, and call `pack` once they and all that was asked for earlier are made."""
        if self._products and self._products.arithmetic != products.arithmetic:
            self._start(self._threads > 0)
        self._products = self._products or Products(products.arithmetic, self.spoilt)
        self._products.take(products)
        self._packs.append(pending := Pending(self, pack))
        if (self._products.count + len(self._packs)) * products.arithmetic.phases >= _BATCH:
            self._start(self._threads > 0)
            while len(self._started) > self._threads:  # which bounds the operands that are kept
                self.finish_oldest()
        return pending

    def finish_oldest(self) -> None:
        if not self._started:
            self._start(on_a_thread=False)
        making, packs = self._started[0]
        if making:
            making.result()
        self._started.popleft()
        for pack in packs:
            pack.make()

    def _start(self, on_a_thread: bool) -> None:
        assert self._products
        make, making = self._products.prepared(), None
        if on_a_thread:
            thread = ThreadPoolExecutor(1, "tilesim products")
            making = thread.submit(make)
            thread.shutdown(wait=False)
        else:
            make()
        self._started.append((making, self._packs))
        self._products, self._packs = None, []
