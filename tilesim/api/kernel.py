"""What every kernel can call, and the bookkeeping behind each call."""

from collections import deque
from collections.abc import Awaitable, Callable, Generator, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager
from numbers import Real
from operator import index
from sys import _getframe
from typing import Any, Generic, TypeVar

from tilesim.api.sites import Sites, kernel_frames, sites_of
from tilesim.chip import Coordinates
from tilesim.engine.buffers import BufferOperation, CircularBuffer, PopFront, PushBack, ReserveBack, WaitFront
from tilesim.engine.control import Chip, Job
from tilesim.engine.memory import Core
from tilesim.engine.time import EnterZone, LeaveZone, Operation, Print, Site, Spend, locate
from tilesim.errors import KernelError
from tilesim.program import Group

_Made = TypeVar("_Made")

NO_STEPS: Iterator[Operation] = iter(())


class Halt(BaseException):
    """Unwinds a kernel that has faulted, past any `except Exception` in it."""


class Pending:
    """What a call that must be awaited returns. Awaiting it takes the call's steps off a list.

    So the kernel's next call can tell if it never was awaited, and no Python code runs when it is.
    """

    __slots__ = ("__await__",)
    __await__: Any

    def __init__(self, unawaited: deque[Iterator[Operation]]) -> None:
        self.__await__ = unawaited.pop


class Memo(dict[Hashable, _Made], Generic[_Made]):
    """Checks a call's arguments and makes its operation only once, however often a loop makes the call."""

    def __init__(self, make: Callable[..., _Made]) -> None:
        self._make = make

    def __missing__(self, arguments: tuple[Any, ...]) -> _Made:
        made = self[arguments] = self._make(*arguments)
        return made


class Kernel:
    """The calls that readers, compute kernels and writers share.

    `group` holds this core's `rank` among the command's `size` cores, and `core` is its logical (x, y).
    """

    # CPython is quick to find only the first thirty attributes in an instance's dictionary.
    __slots__ = (
        *("_buffer_cycles", "_buffers", "_caller", "_chip", "_clock_reads", "_failure", "_job", "_pending"),
        *("_pinned", "_pops", "_pushes", "_reserves", "_sites", "_unawaited", "_waits", "core", "group"),
    )
    group: Group
    core: Coordinates

    def __init__(self, chip: Chip, job: Job, group: Group, buffer_cycles: int) -> None:
        self._chip = chip
        self._job = job
        self._caller = job.unit.caller
        self._unawaited: deque[Iterator[Operation]] = deque()  # the last call's steps, until it is awaited
        self._pending: Awaitable[Any] = Pending(self._unawaited)
        self._failure: KernelError | None = None
        self._pinned = False  # calls keep the site that is set, as a collective's keep the user's line
        self._clock_reads = 0
        self._sites = Sites(None)
        self._buffers = job.command.loaded.buffers[self._caller.core.index]
        self._buffer_cycles = buffer_cycles
        self._reserves, self._pushes, self._waits, self._pops = map(
            self._buffer_operations, (ReserveBack, PushBack, WaitFront, PopFront)
        )
        self.group = group
        self.core = self._caller.core.coordinates

    @property
    def now(self) -> int:
        """This kernel's cycle count, which starts with the session."""
        self._clock_reads += 1
        return self._caller.now

    def spend(self, cycles: float) -> None:
        """Charge that many cycles for scalar work. Fractions add up."""
        self._enter()
        if not (isinstance(cycles, (int, float, Real)) and 0 <= cycles < 2**50):
            raise self._fault("bad_argument", f"A kernel cannot spend {cycles!r} cycles.")
        self._do_everywhere(Spend(float(cycles)))

    def print(self, *values: object) -> None:
        """Print the values with the cycle, core and kernel. It costs no cycles."""
        self._enter()
        self._do_everywhere(Print(" ".join(map(str, values)), len(self._job.unit.processors)))

    def zone(self, name: str) -> AbstractContextManager[None]:
        """`with k.zone(name):` names a stretch of the kernel in reports and traces. It costs no cycles."""
        return self._zone(str(name), self._enter())

    def get_tile_size(self, cb: int) -> int:
        """The bytes of one tile in the buffer's format."""
        return self._buffer(cb).format.tile_bytes

    def buffer_address(self, index: int, core: Coordinates | None = None) -> int:
        """Where a buffer starts in the L1 of `core`, or of this core."""
        return self._buffer_on(index, core or self.core).address

    def _do_everywhere(self, operation: Operation) -> None:
        """Have each of the kernel's processors run an operation that cannot block."""
        raise NotImplementedError

    def _hosting(self, steps: Generator[Operation, None, None]) -> Generator[Operation, None, None]:
        """The kernel's steps, run wherever they need to be."""
        return steps

    def _returned(self) -> None:
        """Check what the kernel has left undone."""

    @contextmanager
    def _zone(self, name: str, site: Site) -> Iterator[None]:
        self._do_everywhere(EnterZone(name))
        try:
            yield
        except Exception:  # the kernel may catch it and go on
            self._leave_zone(name, site)
            raise
        self._leave_zone(name, site)

    def _leave_zone(self, name: str, site: Site) -> None:
        if self._unawaited:
            raise self._missing_await()
        self._caller.site = site
        self._do_everywhere(LeaveZone(name))

    def _enter(self) -> Site:
        """Note the user's line. Every call that makes an operation starts with this."""
        if self._unawaited:
            raise self._missing_await()
        if self._pinned:
            return self._caller.site
        frame = _getframe(2)
        if frame.f_code is not self._sites.code:
            self._sites = sites_of(frame.f_code)
        site = self._caller.site = self._sites[frame.f_lasti]
        return site

    def _awaitable(self, steps: Iterator[Operation]) -> Awaitable[Any]:
        self._unawaited.append(steps)
        return self._pending

    def _as_one_call(self, steps: Any, *arguments: Any) -> Awaitable[None]:
        """Run the coroutine function `steps`, made of public calls, as if it were the call just entered."""

        def run() -> Iterator[Operation]:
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
            raise self._missing_await()
        self._caller.site, self._pinned = site, True

    def _fault(self, code: str, problem: str, fix: str = "") -> Halt:
        """A fault at the call that the kernel is making."""
        if self._unawaited:
            return self._missing_await()
        if not self._pinned and (callers := self._callers()):
            self._caller.site = callers[0]
        return self._halt(self._job.unit.fault(code, problem, fix))

    def _missing_await(self) -> Halt:
        problem, fix = "This call was not awaited, so it waited for nothing.", "Put `await` in front of it."
        return self._halt(self._failure or self._job.unit.fault("missing_await", problem, fix))

    def _halt(self, error: KernelError) -> Halt:
        """Keep the fault, so that it stays one whatever the kernel catches."""
        if not self._failure:
            self._failure = error
            self._unawaited.append(NO_STEPS)  # so that every later call halts again
            # A fault in a helper that several lines share says little without the line that called it.
            places = [str(locate(*site)) for site in self._callers()]
            if len(places) > 1 and places[0] == f"{error.file}:{error.line}":
                error.message += f"\nThe line at fault was called from {', from '.join(places[1:])}."
        return Halt()

    def _callers(self) -> list[Site]:
        """The user's lines that are on the stack, from the innermost out to the kernel itself."""
        return [(frame.f_code, frame.f_lasti) for frame in kernel_frames()]

    def _whole(self, value: Any, name: str, least: int | None = None, most: int | None = None) -> int:
        """An argument that must be a whole number, within any bounds given."""
        try:
            number = index(value)
        except TypeError:
            raise self._fault("bad_argument", f"{name} must be a whole number, not {value!r}.") from None
        if least is not None and not least <= number <= (number if most is None else most):
            bounds = f"at least {least:,}" if most is None else f"from {least:,} to {most:,}"
            raise self._fault("bad_argument", f"{name} must be {bounds}, not {number:,}.")
        return number

    def _buffer_operations(self, kind: type[BufferOperation]) -> Memo[BufferOperation]:
        return Memo(lambda cb, pages: kind(self._buffer(cb), self._pages(cb, pages), self._buffer_cycles))

    def _pages(self, cb: int, pages: int) -> int:
        buffer, pages = self._buffer(cb), self._whole(pages, "The number of pages")
        if not 0 <= pages <= buffer.pages:
            raise self._fault(
                "request_too_large",
                f"The call asks for {pages} pages of {buffer.description}, which has {buffer.pages}.",
                "Give the buffer more pages, or ask for fewer at a time.",
            )
        return pages

    def _buffer(self, cb: int) -> CircularBuffer:
        return self._buffers.get(cb) or self._buffer_on(cb, self.core)

    def _buffer_on(self, cb: int, core: Coordinates) -> CircularBuffer:
        buffers = self._job.command.loaded.buffers[self._core_at(*core).index]
        if cb not in buffers:
            raise self._fault(
                "unknown_buffer",
                f"There is no buffer {cb!r} on core {core}, which has {sorted(buffers) or 'none'}.",
                "Add it to the program's `buffers`, with pages on that core.",
            )
        return buffers[cb]

    def _core_at(self, x: int, y: int) -> Core:
        core = self._chip.core_at.get((x, y))
        if core is None:
            width, height = self._chip.spec.grid
            raise self._fault(
                "no_such_core",
                f"There is no core ({x}, {y}) on this {width}x{height} grid.",
                "Coordinates are logical, and count from 0; `k.group.core(rank)` gives a rank's.",
            )
        return core
