"""What every kernel can call, and the bookkeeping behind each call."""

from collections.abc import Awaitable, Iterator
from contextlib import AbstractContextManager, contextmanager
from numbers import Real
from sys import _getframe
from typing import Any

from tilesim.chip import Coordinates
from tilesim.engine.circular import CircularBuffer
from tilesim.engine.commands import Job
from tilesim.engine.driver import Driver
from tilesim.engine.sites import Site
from tilesim.engine.specialise import own_copies
from tilesim.errors import KernelError
from tilesim.program import Group


class Pending:
    """What a call that must be awaited returns. Awaiting it takes the call's steps off the driver's list.

    So the kernel's next call can tell if it never was awaited, and no Python code runs when it is.
    """

    __slots__ = ("__await__",)
    __await__: Any

    def __init__(self, driver: Driver) -> None:
        self.__await__ = driver.unawaited.pop


class Kernel:
    """The calls that readers, compute kernels and writers share.

    `group` holds this core's `rank` among the command's `size` cores, and `core` is its logical (x, y).
    """

    group: Group
    core: Coordinates

    def __init_subclass__(cls) -> None:
        own_copies(cls, "_enter", "_enter_buffer")

    def __init__(self, job: Job) -> None:
        self._job = job
        self._driver = job.driver
        self._caller = job.driver.caller
        self._unawaited = job.driver.unawaited
        self._pending: Awaitable[Any] = Pending(job.driver)
        self._machine = job.driver.machine
        self._buffers = job.command.loaded.buffers[self._caller.core.index]
        self._pinned = False  # inside a collective, whose calls all belong to the user's line
        self.group = job.group
        self.core = self._caller.core.coordinates

    @property
    def now(self) -> int:
        """This kernel's cycle count, which starts with the session."""
        return self._caller.now

    def spend(self, cycles: float) -> None:
        """Take that many cycles over scalar work."""
        self._enter()
        if not (isinstance(cycles, int | Real) and 0 <= cycles < 2**62):
            raise self._fault("bad_argument", f"A kernel cannot spend {cycles!r} cycles.")
        self._spend(round(cycles))

    def print(self, *values: object) -> None:
        """Print the values with the cycle, core and kernel. It costs no cycles."""
        self._enter()
        self._print(" ".join(map(str, values)))

    def zone(self, name: str) -> AbstractContextManager[None]:
        """`with k.zone(name):` names a stretch of the kernel in traces. It costs no cycles."""
        return self._zone(str(name), self._enter())

    def get_tile_size(self, cb: int) -> int:
        """The bytes of one tile in the buffer's format."""
        self._enter()
        return self._buffer(cb).format.tile_bytes

    def buffer_address(self, index: int, core: Coordinates | None = None) -> int:
        """Where a buffer starts in the L1 of `core`, or of this core."""
        self._enter()
        return self._buffer_on(index, core or self.core).address

    def _spend(self, cycles: int) -> None:
        self._caller.spend(cycles)

    def _print(self, text: str) -> None:
        self._caller.print(text)

    def _mark_zone(self, name: str, entering: bool) -> None:
        self._caller.mark_zone(name, entering)

    @contextmanager
    def _zone(self, name: str, site: Site) -> Iterator[None]:
        self._mark_zone(name, True)
        yield
        if self._unawaited:
            raise self._driver.missing_await()
        self._caller.site = site
        self._mark_zone(name, False)

    def _enter(self) -> Site:
        """Note the user's line. Every public call starts with this."""
        if self._unawaited:
            raise self._driver.missing_await()
        if self._pinned:
            return self._caller.site
        frame = _getframe(2)
        site = self._caller.site = frame.f_code, frame.f_lasti
        return site

    def _enter_buffer(self, cb: int, pages: int, depth: int = 2) -> CircularBuffer:
        """`_enter` and `_buffer` in one, for the calls that kernels make most."""
        if self._unawaited:
            raise self._driver.missing_await()
        if not self._pinned:
            frame = _getframe(depth)
            self._caller.site = frame.f_code, frame.f_lasti
        buffer = self._buffers.get(cb) or self._buffer(cb)
        if pages > buffer.pages or pages < 0:
            raise self._fault(
                "request_too_large",
                f"The call asks for {pages} pages of {buffer.description}, which has {buffer.pages}.",
                "Give the buffer more pages, or ask for fewer at a time.",
            )
        return buffer

    def _awaitable(self, steps: Iterator[object]) -> Awaitable[Any]:
        self._unawaited.append(steps)
        return self._pending

    def _as_one_call(self, steps: Any, *arguments: Any) -> Awaitable[None]:
        """Run the coroutine function `steps`, made of public calls, as if it were the call just entered."""

        def run() -> Iterator[object]:
            outer, self._pinned = self._pinned, True
            yield from steps(self, *arguments).__await__()
            self._pinned = outer

        return self._awaitable(run())

    async def _call_back(self, callback: Any, *arguments: Any) -> None:
        """Call the user's own function, plain or async, from inside a collective."""
        site, self._pinned = self._caller.site, False
        result = callback(*arguments)
        if isinstance(result, Awaitable):
            await result
        if self._unawaited:
            raise self._driver.missing_await()
        self._caller.site, self._pinned = site, True

    def _fault(self, code: str, problem: str, fix: str = "") -> KernelError:
        return self._caller.fault(code, problem, fix)

    def _buffer(self, cb: int) -> CircularBuffer:
        return self._buffers.get(cb) or self._buffer_on(cb, self.core)

    def _buffer_on(self, cb: int, core: Coordinates) -> CircularBuffer:
        buffers = self._job.command.loaded.buffers[self._core_index(*core)]
        if cb not in buffers:
            raise self._fault(
                "unknown_buffer",
                f"There is no buffer {cb!r} on core {core}, which has {sorted(buffers) or 'none'}.",
                "Add it to the program's `buffers`, with pages on that core.",
            )
        return buffers[cb]

    def _core_index(self, x: int, y: int) -> int:
        core = self._machine.core_at.get((x, y))
        if core is None:
            width, height = self._machine.spec.grid
            raise self._fault(
                "no_such_core",
                f"There is no core ({x}, {y}) on this {width}x{height} grid.",
                "Coordinates are logical, and count from 0; `k.group.core(rank)` gives a rank's.",
            )
        return core.index
