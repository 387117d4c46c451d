"""What a reader or a writer calls on its own core: buffers, loads, stores and semaphores."""

from collections.abc import Awaitable, Generator, Iterator
from sys import _getframe
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tilesim.api.kernel import NO_STEPS, Kernel
from tilesim.api.sites import sites_of
from tilesim.engine.control import WORD_STRIDE, Chip, Job
from tilesim.engine.memory import Addresses, extremes
from tilesim.engine.movers import Copy, Load, Mover, SetSemaphore, Store, WaitSemaphore
from tilesim.engine.time import Operation
from tilesim.errors import KernelError
from tilesim.numerics import format_named
from tilesim.program import Group

WORD = 2**32


class LocalCalls(Kernel):
    def __init__(self, chip: Chip, job: Job, group: Group) -> None:
        assert isinstance(job.unit, Mover)
        super().__init__(chip, job, group, chip.spec.dataflow.buffer_cycles)
        self._port = job.unit.port
        self._costs = chip.spec.dataflow
        self._timeline = chip.timeline
        self._l1_bytes = chip.spec.l1_bytes
        self._words = job.command.loaded.words_address

    def cb_reserve_back(self, cb: int, pages: int) -> Awaitable[None]:
        """Wait until the buffer has room for that many pages."""
        self._unawaited.append(self._do(self._reserves[cb, pages]))
        return self._pending

    def cb_push_back(self, cb: int, pages: int) -> None:
        """Hand reserved pages to the consumer. This does not wait for reads into them."""
        self._do(self._pushes[cb, pages])

    def cb_wait_front(self, cb: int, pages: int) -> Awaitable[None]:
        """Wait until the buffer holds that many pages, counted from its front."""
        self._unawaited.append(self._do(self._waits[cb, pages]))
        return self._pending

    def cb_pop_front(self, cb: int, pages: int) -> None:
        """Give pages back to the producer. This does not wait for writes out of them."""
        self._do(self._pops[cb, pages])

    def get_write_ptr(self, cb: int) -> int:
        """The L1 address of the buffer's back, where the producer writes."""
        return (self._buffers.get(cb) or self._buffer(cb)).back

    def get_read_ptr(self, cb: int) -> int:
        """The L1 address of the buffer's front, where the consumer reads."""
        return (self._buffers.get(cb) or self._buffer(cb)).front

    def load(self, addr: int, dtype: str = "uint32", count: int | None = None) -> Awaitable[Any]:
        """Read one number from L1, or an array of `count`. Arrays are widened to int64 or float32."""
        element = self._element_type(dtype)
        shape = () if count is None else (self._whole(count, "`count`", least=0),)
        size = element.itemsize * (shape[0] if shape else 1)
        load = Load(self._port, self._costs.load_cycles * -(-size // 4), self._in_l1(addr, size), size)
        return self._awaitable(self._loaded(self._do(load), load, element, shape))

    def gather(self, addr: int, indices: ArrayLike, dtype: str = "uint32") -> Awaitable[NDArray[Any]]:
        """Read the elements at `indices` of the array that starts at `addr`. Each costs a load."""
        element = self._element_type(dtype)
        size, addresses = element.itemsize, self._elements(addr, indices, element.itemsize)
        cycles = self._costs.load_cycles * len(addresses) * -(-size // 4)
        if len(addresses):
            load = Load(self._port, cycles, addresses.item(0), size, addresses)
        else:
            load = Load(self._port, 0, 0, 0)
        return self._awaitable(self._loaded(self._do(load), load, element, np.shape(indices)))

    def copy_elements(
        self,
        src_addr: int,
        src_indices: ArrayLike,
        dst_addr: int,
        dst_indices: ArrayLike,
        dtype: str = "uint32",
    ) -> Awaitable[None]:
        """Do `dst[dst_indices] = src[src_indices]` between two arrays in L1, at a load and a store each.

        The kernel never sees the values, so this works on floating-point data in a timing-only session.
        """
        size = self._element_type(dtype).itemsize
        sources, targets = (
            self._elements(src_addr, src_indices, size),
            self._elements(dst_addr, dst_indices, size),
        )
        if len(sources) != len(targets):
            raise self._fault("bad_argument", f"There are {len(sources)} sources for {len(targets)} targets.")
        cycles = (self._costs.load_cycles + self._costs.store_cycles) * len(sources) * -(-size // 4)
        copy = Copy(self._port, cycles, sources, targets, size) if len(sources) else Load(self._port, 0, 0, 0)
        return self._awaitable(self._do(copy))

    def store(self, addr: int, value: ArrayLike, dtype: str = "uint32") -> None:
        """Write a number, or an array of them, to L1. A value that `dtype` cannot hold is a fault."""
        data = self._bytes_of(value, self._element_type(dtype))
        address = self._in_l1(addr, len(data))
        if len(data) == 4 and address < self._chip.spec.l1_reserved_bytes:
            self._do(SetSemaphore(self._costs.semaphore_cycles, address, data))
        elif data:
            self._do(Store(self._costs.store_cycles * -(-len(data) // 4), address, data))

    def get_semaphore(self, id: int) -> int:
        """The L1 address of one of the program's semaphores. It is the same on every core."""
        count, number = len(self._job.command.loaded.program.semaphores), self._whole(id, "A semaphore's id")
        if not 0 <= number < count:
            raise self._fault(
                "unknown_semaphore",
                f"There is no semaphore {id}: the program has {count}.",
                "List an initial value for each in the program's `semaphores`.",
            )
        return self._words + number * WORD_STRIDE

    def noc_semaphore_set(self, addr: int, value: int) -> None:
        """Set a word of this core's L1."""
        data = self._word(value).to_bytes(4, "little")
        self._do(SetSemaphore(self._costs.semaphore_cycles, self._in_l1(addr, 4), data))

    def noc_semaphore_wait(self, addr: int, value: int) -> Awaitable[None]:
        """Wait until a word of this core's L1 equals `value`."""
        return self._awaitable(self._do(self._wait_for(addr, value, at_least=False)))

    def noc_semaphore_wait_min(self, addr: int, value: int) -> Awaitable[None]:
        """Wait until a word of this core's L1 is at least `value`."""
        return self._awaitable(self._do(self._wait_for(addr, max(value, 0), at_least=True)))

    def _do(self, operation: Operation) -> Iterator[Operation]:
        """`_enter`, then run an operation. Gives the steps to await: the operation, if it has blocked."""
        if self._unawaited:
            raise self._missing_await()
        processor = self._caller
        if not self._pinned:
            frame = _getframe(2)
            if frame.f_code is not self._sites.code:
                self._sites = sites_of(frame.f_code)
            processor.site = self._sites[frame.f_lasti]
        try:
            if operation.run(processor):
                return iter((operation,))
            if processor.observed and (tell := processor.observers[type(operation)]):
                tell(processor, operation)
            if processor.now > self._timeline.deadline:
                self._chip.check_deadline(self._job)
        except KernelError as error:
            raise self._halt(error) from None
        return NO_STEPS

    def _do_everywhere(self, operation: Operation) -> None:
        outer, self._pinned = self._pinned, True
        self._do(operation)
        self._pinned = outer

    def _wait_for(self, addr: int, value: int, at_least: bool) -> WaitSemaphore:
        address = self._in_l1(addr, 4)
        return WaitSemaphore(self._port, self._costs.semaphore_cycles, address, self._word(value), at_least)

    def _word(self, value: int) -> int:
        return self._whole(value, "A semaphore's value", 0, WORD - 1)

    def _loaded(
        self, steps: Iterator[Operation], load: Load, element: np.dtype[Any], shape: tuple[int, ...]
    ) -> Generator[Operation, None, Any]:
        yield from steps
        values = np.frombuffer(load.data, element)
        if element.itemsize < 8:
            values = values.astype(np.int64 if element.kind in "iu" else np.float32)
        value = values.reshape(shape).copy() if shape else values.item()
        return load.note(value) if load.note else value

    def _bytes_of(self, value: ArrayLike, element: np.dtype[Any]) -> bytes:
        given = np.asarray(np.copy(value) if isinstance(value, np.ndarray) else _touched(value))
        if given.dtype == element:
            return given.tobytes()
        if given.dtype.kind in "biufV":
            stored = given.astype(element)
            # A floating-point type asks for rounding, but not for overflow.
            kept = stored == given if element.kind in "iub" else np.isfinite(stored) == np.isfinite(given)
            if kept.all():
                return stored.tobytes()
            value = given[~kept].item(0)
        raise self._fault(
            "bad_argument",
            f"{element.name} cannot hold {value!r}.",
            "Store it as another `dtype`, or round or mask it first.",
        )

    def _element_type(self, dtype: Any) -> np.dtype[Any]:
        try:
            return np.dtype(format_named(dtype).dtype if dtype in ("bfloat16", "bf16") else dtype)
        except TypeError:
            raise self._fault("bad_argument", f"There is no type of element {dtype!r}.") from None

    def _elements(self, addr: int, indices: ArrayLike, size: int) -> Addresses:
        positions = np.asarray(indices).ravel()
        if not positions.size:
            return np.zeros(0, np.int64)
        if positions.dtype.kind not in "iu":
            raise self._fault("bad_argument", f"Indices must be whole numbers, not {positions.dtype}.")
        start = self._whole(addr, "An address")
        for position in extremes(positions):
            self._in_l1(start + position * size, size)
        return start + positions.astype(np.int64) * size

    def _in_l1(self, addr: int, size: int) -> int:
        address = addr if type(addr) is int else self._whole(addr, "An address")
        if not 0 <= address <= self._l1_bytes - size:
            raise self._fault(
                "out_of_bounds",
                f"{size:,} bytes at {address:#x} lie outside this core's {self._l1_bytes:,} bytes of L1.",
                "This argument is a local address, not a NoC address." if address >= 2**32 else "",
            )
        return address


def _touched(value: Any) -> Any:
    """The checker may be watching what becomes of a loaded number, and NumPy would read it unseen."""
    if isinstance(value, list | tuple):
        return [_touched(each) for each in value]
    return +value if isinstance(value, int | float) else value
