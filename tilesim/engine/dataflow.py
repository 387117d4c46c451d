"""The processor of a reader or a writer: buffer calls, semaphores, loads and stores."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from tilesim.engine.buffer_calls import BufferUser
from tilesim.engine.circular import CircularBuffer
from tilesim.engine.clock import MEMORY
from tilesim.engine.driver import SUSPEND, Driver, Steps
from tilesim.engine.memory import Addresses, Skipped
from tilesim.engine.nodes import Core
from tilesim.engine.port import Port
from tilesim.engine.processor import SEMAPHORE, Processor, Wait

if TYPE_CHECKING:
    from tilesim.engine.commands import Job
    from tilesim.engine.machine import Machine


class DataflowDriver(Driver):
    caller: DataflowProcessor

    def began(self, job: Job) -> None:
        self.caller.begin(job)

    def returned(self) -> None:
        self.caller.finish()


class DataflowProcessor(BufferUser):
    def __init__(self, machine: Machine, core: Core, role: str) -> None:
        super().__init__(machine, core, role)
        self.driver = DataflowDriver(self, (self,))
        self.alarm = self.driver.alarm
        self.port = Port(self)
        self._costs = machine.spec.dataflow
        self._buffer_cycles = self._costs.buffer_cycles
        self._blocked_on: tuple[str, int, CircularBuffer] | Wait | None = None
        self._polled_at = 0
        self._sets: deque[tuple[int, int, int]] = deque()  # time, address and value of those yet to apply
        self._put_off = self._sets

    @property
    def wait(self) -> Wait | None:
        return Wait(*self._blocked_on) if self._blocked_on else None

    def _complete_changes(self, buffer: CircularBuffer) -> None:
        self._hasten_sets(buffer.address, buffer.pages * buffer.page_bytes)

    def _block_on(self, reason: str, pages: int, buffer: CircularBuffer) -> bool:
        self._blocked_on = reason, pages, buffer
        buffer.waiters.append(self)
        return True

    def retry(
        self, call: Callable[[CircularBuffer, int], bool], buffer: CircularBuffer, pages: int
    ) -> Steps[None]:
        """Sleep through a `reserve_back` or `wait_front` that has blocked."""
        yield SUSPEND
        while call(buffer, pages):
            yield SUSPEND
        self.machine.check_deadline(self)

    def notify(self, time: int) -> None:
        self._blocked_on = None
        self.alarm.set(time if time > self.now else self.now)

    def spend(self, cycles: int) -> None:
        super().spend(cycles)
        self.machine.check_deadline(self)

    def set_semaphore(self, address: int, value: int) -> None:
        """The word changes at this kernel's own time; any sooner would hide lost wake-ups."""
        self.now += self._costs.semaphore_cycles
        if self.observer:
            self.observer.semaphore_set(self, address, value)
        self.core.sets_until = max(self.core.sets_until, self.now)
        self.machine.landings += 1
        self._sets.append((self.now, address, value))
        self.machine.clock.call_at(self.now, MEMORY, partial(self._apply_sets, self.now))

    def _apply_sets(self, until: int) -> None:
        while self._sets and self._sets[0][0] <= until:
            time, address, value = self._sets.popleft()
            self.machine.landings -= 1
            self.core.memory.write(address, 4, value.to_bytes(4, "little"))
            self.core.note_store(address, 4, time)
            if self.observer:
                self.observer.set_applied(self, address, value, time)
            self.core.changed(time)

    def _hasten_sets(self, start: int, size: int) -> None:
        """Stores and hand-overs act at once, so earlier sets of the same bytes cannot wait for their time."""
        times = [time for time, address, _ in self._sets if start - 4 < address < start + size]
        if times:
            self._apply_sets(times[-1])

    def wait_semaphore(self, address: int, value: int, at_least: bool) -> Steps[None]:
        yield from self._catch_up()
        wait = Wait(SEMAPHORE, value, address=address, at_least=at_least)
        while not self._satisfies(wait) and (landing := self.port.next_read_into(address)):
            self.stall(landing, SEMAPHORE)
            yield from self._catch_up()
        if self._satisfies(wait):
            self._polled_at = self.core.stored_at(address)
        else:
            self._blocked_on = wait
            self.core.pollers.append(self)
            yield SUSPEND
        self.stall(self._polled_at, SEMAPHORE)
        self.now += self._costs.semaphore_cycles
        if self.observer:
            self.observer.semaphore_waited(self, address, value, at_least)

    def poll(self, time: int) -> None:
        if isinstance(self._blocked_on, Wait) and self._satisfies(self._blocked_on):
            self.core.pollers.remove(self)
            self._polled_at = time
            self.notify(time)

    def _satisfies(self, wait: Wait) -> bool:
        word = int.from_bytes(known_bytes(self, wait.address, 4), "little")
        return word >= wait.amount if wait.at_least else word == wait.amount

    def load(self, addresses: int | Addresses, size: int) -> Steps[bytes]:
        """Read `size` bytes at an address, or at each of many. Each 32-bit word costs a load."""
        yield from self._catch_up()
        listed: list[int] | Addresses
        if isinstance(addresses, int):
            listed, data = [addresses], bytes(known_bytes(self, addresses, size))
        elif (skipped := self.core.memory.first_skipped(addresses, size)) is None:
            listed, data = addresses, self.core.memory.take(addresses, size)
        else:
            raise _skipped_value(self, skipped)
        if len(listed):
            self.stall(self.core.stored_at(int(listed[0])), SEMAPHORE)
            self.machine.watchdog.saw(self, int(listed[0]), data)
        self.now += self._costs.load_cycles * len(listed) * -(-size // 4)
        if self.observer:
            self.observer.loaded(self, listed, size)
        return data

    def store(self, address: int, data: bytes) -> None:
        if self._sets:
            self._hasten_sets(address, len(data))
        self.now += self._costs.store_cycles * -(-len(data) // 4)
        if self.observer:
            self.observer.storing(self, address, data)
        self.core.memory.write(address, len(data), data)
        self.core.note_store(address, len(data), self.now)
        if self.core.pollers:
            self.core.changed(self.now)

    def copy(self, sources: Addresses, targets: Addresses, size: int) -> Steps[None]:
        yield from self._catch_up()
        self.now += (self._costs.load_cycles + self._costs.store_cycles) * len(sources) * -(-size // 4)
        if self.observer:
            self.observer.copying(self, sources, targets, size)
        self.core.memory.copy(sources, targets, size)

    def _catch_up(self) -> Steps[None]:
        """Let the simulation reach this kernel's time, so that it sees L1 as it is then."""
        yield from self.port.drain()
        self.port.settle()
        self.alarm.set(self.now)
        yield SUSPEND


def known_bytes(processor: Processor, address: int, size: int) -> bytes | bytearray:
    """Bytes of L1 that a kernel is about to act on, which a timing-only session must not have skipped."""
    data = processor.core.memory.read(address, size)
    if isinstance(data, Skipped):
        raise _skipped_value(processor, address)
    return data


def _skipped_value(processor: Processor, address: int) -> Exception:
    return processor.fault(
        "skipped_value",
        f"The kernel looks at floating-point data at {address:#x}, which a timing-only run skips.",
        "Run with values, or keep what steers the kernel in an integer tensor.",
    )
