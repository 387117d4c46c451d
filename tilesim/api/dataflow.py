"""What a reader or a writer calls on its own core: buffers, loads, stores and semaphores."""

from collections.abc import Awaitable
from operator import index
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tilesim.api.kernel import Kernel
from tilesim.engine.commands import WORD_STRIDE, Job
from tilesim.engine.dataflow import DataflowProcessor
from tilesim.engine.driver import NO_STEPS, Steps
from tilesim.engine.memory import Addresses, extremes
from tilesim.numerics import format_named


class LocalCalls(Kernel):
    _caller: DataflowProcessor

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._l1_bytes = self._machine.spec.l1_bytes
        self._words = job.command.loaded.words_address

    def cb_reserve_back(self, cb: int, pages: int) -> Awaitable[None]:
        """Wait until the buffer has room for that many pages."""
        caller, buffer, pages = self._caller, self._enter_buffer(cb, pages), index(pages)
        blocked = caller.reserve_back(buffer, pages)
        self._unawaited.append(caller.retry(caller.reserve_back, buffer, pages) if blocked else NO_STEPS)
        if caller.now > self._machine.deadline:
            self._machine.check_deadline(caller)
        return self._pending

    def cb_push_back(self, cb: int, pages: int) -> None:
        """Hand reserved pages to the consumer. This does not wait for reads into them."""
        self._caller.push_back(self._enter_buffer(cb, pages), index(pages))

    def cb_wait_front(self, cb: int, pages: int) -> Awaitable[None]:
        """Wait until the buffer holds that many pages, counted from its front."""
        caller, buffer, pages = self._caller, self._enter_buffer(cb, pages), index(pages)
        blocked = caller.wait_front(buffer, pages)
        self._unawaited.append(caller.retry(caller.wait_front, buffer, pages) if blocked else NO_STEPS)
        if caller.now > self._machine.deadline:
            self._machine.check_deadline(caller)
        return self._pending

    def cb_pop_front(self, cb: int, pages: int) -> None:
        """Give pages back to the producer. This does not wait for writes out of them."""
        self._caller.pop_front(self._enter_buffer(cb, pages), index(pages))

    def get_write_ptr(self, cb: int) -> int:
        """The L1 address of the buffer's back, where the producer writes."""
        if cb not in self._buffers:
            self._enter()
            self._buffer(cb)
        return self._buffers[cb].back

    def get_read_ptr(self, cb: int) -> int:
        """The L1 address of the buffer's front, where the consumer reads."""
        if cb not in self._buffers:
            self._enter()
            self._buffer(cb)
        return self._buffers[cb].front

    def load(self, addr: int, dtype: str = "uint32", count: int | None = None) -> Awaitable[Any]:
        """Read one number from L1, or an array of `count`. Arrays are widened to int64 or float32."""
        self._enter()
        element = _element_type(dtype)
        size = element.itemsize * (1 if count is None else index(count))
        address = self._in_l1(addr, size)
        return self._awaitable(self._load(address, size, element, () if count is None else (count,)))

    def gather(self, addr: int, indices: ArrayLike, dtype: str = "uint32") -> Awaitable[NDArray[Any]]:
        """Read the elements at `indices` of the array that starts at `addr`. Each costs a load."""
        self._enter()
        element = _element_type(dtype)
        addresses = self._elements(addr, indices, element.itemsize)
        return self._awaitable(self._load(addresses, element.itemsize, element, np.shape(indices)))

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
        self._enter()
        size = _element_type(dtype).itemsize
        sources, targets = (
            self._elements(src_addr, src_indices, size),
            self._elements(dst_addr, dst_indices, size),
        )
        if len(sources) != len(targets):
            raise self._fault("bad_argument", f"There are {len(sources)} sources for {len(targets)} targets.")
        return self._awaitable(self._caller.copy(sources, targets, size))

    def store(self, addr: int, value: ArrayLike, dtype: str = "uint32") -> None:
        """Write a number, or an array of them, to L1."""
        self._enter()
        data = np.asarray(value).astype(_element_type(dtype)).tobytes()
        address = self._in_l1(addr, len(data))
        if len(data) == 4 and address < self._machine.spec.l1_reserved_bytes:
            self._caller.set_semaphore(address, int.from_bytes(data, "little"))
        elif data:
            self._caller.store(address, data)

    def get_semaphore(self, id: int) -> int:
        """The L1 address of one of the program's semaphores. It is the same on every core."""
        self._enter()
        count = len(self._job.command.loaded.program.semaphores)
        if not 0 <= index(id) < count:
            raise self._fault(
                "unknown_semaphore",
                f"There is no semaphore {id}: the program has {count}.",
                "List an initial value for each in the program's `semaphores`.",
            )
        return self._words + index(id) * WORD_STRIDE

    def noc_semaphore_set(self, addr: int, value: int) -> None:
        """Set a word of this core's L1."""
        self._enter()
        self._caller.set_semaphore(self._in_l1(addr, 4), index(value) % 2**32)

    def noc_semaphore_wait(self, addr: int, value: int) -> Awaitable[None]:
        """Wait until a word of this core's L1 equals `value`."""
        self._enter()
        return self._awaitable(self._caller.wait_semaphore(self._in_l1(addr, 4), index(value), False))

    def noc_semaphore_wait_min(self, addr: int, value: int) -> Awaitable[None]:
        """Wait until a word of this core's L1 is at least `value`."""
        self._enter()
        return self._awaitable(self._caller.wait_semaphore(self._in_l1(addr, 4), index(value), True))

    def _load(
        self, addresses: int | Addresses, size: int, element: np.dtype[Any], shape: tuple[int, ...]
    ) -> Steps[Any]:
        values = np.frombuffer((yield from self._caller.load(addresses, size)), element)
        wide = np.int64 if element.kind in "iu" else np.float64 if element.itemsize == 8 else np.float32
        return values.astype(wide).reshape(shape) if shape else values.astype(wide).item()

    def _elements(self, addr: int, indices: ArrayLike, size: int) -> Addresses:
        positions = np.asarray(indices).ravel()
        if not positions.size:
            return np.zeros(0, np.int64)
        if positions.dtype.kind not in "iu":
            raise self._fault("bad_argument", f"Indices must be whole numbers, not {positions.dtype}.")
        for position in extremes(positions):
            self._in_l1(index(addr) + position * size, size)
        return index(addr) + positions.astype(np.int64) * size

    def _in_l1(self, addr: int, size: int) -> int:
        address = index(addr)
        if not 0 <= address <= address + size <= self._l1_bytes:
            raise self._fault(
                "out_of_bounds",
                f"{size:,} bytes at {address:#x} lie outside this core's {self._l1_bytes:,} bytes of L1.",
                "This argument is a local address, not a NoC address." if address >= 2**32 else "",
            )
        return address


def _element_type(dtype: Any) -> np.dtype[Any]:
    return np.dtype(format_named(dtype).dtype if dtype in ("bfloat16", "bf16") else dtype)
