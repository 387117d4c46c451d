"""A semaphore is a word of L1 that a processor polls until it has some value."""

from dataclasses import dataclass
from functools import partial

from tilesim.engine.movers.elements import Store, known_bytes
from tilesim.engine.noc import Port
from tilesim.engine.time import SEMAPHORE, Operation, Processor


class SetSemaphore(Store):
    __slots__ = ()

    @property
    def value(self) -> int:
        return int.from_bytes(self.data, "little")


@dataclass(slots=True, eq=False)
class WaitSemaphore(Operation):
    """The polls are not simulated one by one: the processor sleeps until a change satisfies it."""

    waits_for = SEMAPHORE

    port: Port
    cycles: int
    address: int
    value: int
    at_least: bool
    _polling: bool = False
    _met_at: int | None = None

    def run(self, processor: Processor) -> bool:
        if self._met_at is not None:
            processor.stall(self._met_at, SEMAPHORE)
        elif self.port.catch_up():
            return True
        elif not self._is_met(processor.now):
            self._polling = True
            processor.core.watchers.append(self._changed)
            for time, address, size, _ in processor.core.changes_after(processor.now, self.address, 4):
                self._changed(time, address, size, ahead=True)
            return True
        processor.now += self.cycles
        return False

    def is_stuck(self) -> bool:
        return self._polling

    def _changed(self, time: int, address: int, size: int, ahead: bool) -> None:
        if -size < address - self.address < 4:
            if ahead:
                self.port.processor.timeline.call_at(time, partial(self._poll, time))
            else:
                self._poll(time)

    def _poll(self, time: int) -> None:
        if self._polling and self._is_met(time):
            self._polling, self._met_at = False, time
            self.port.processor.core.watchers.remove(self._changed)
            self.port.processor.wake(time)

    def _is_met(self, time: int) -> bool:
        word = int.from_bytes(known_bytes(self.port.processor, self.address, 4, time), "little")
        return word >= self.value if self.at_least else word == self.value
