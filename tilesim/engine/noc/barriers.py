"""Waiting for a processor's own transfers on one NoC."""

from dataclasses import dataclass
from typing import ClassVar

from tilesim.engine.noc.network.protocol import ALL_IDS, Order
from tilesim.engine.noc.port import Port
from tilesim.engine.time import READS, WRITES, Operation, Processor


@dataclass(slots=True)
class Barrier(Operation):
    order: ClassVar[int]
    port: Port
    cycles: int
    noc: int
    trid: int | None = None  # waits only for the transfers with this transaction id

    def run(self, processor: Processor) -> bool:
        if self.port.wait(self.order, self.noc, ALL_IDS if self.trid is None else self.trid, self.waits_for):
            return True
        processor.now += self.cycles
        return False


class ReadBarrier(Barrier):
    """Until reads have landed."""

    __slots__ = ()
    order, waits_for = int(Order.READ_BARRIER), READS


class WriteBarrier(Barrier):
    """Until writes and multicasts are acknowledged."""

    __slots__ = ()
    order, waits_for = int(Order.WRITE_BARRIER), WRITES


class Flush(Barrier):
    """Until writes and multicasts have left L1, and a multicast's copy to this core has landed."""

    __slots__ = ("is_held",)
    order, waits_for = int(Order.FLUSH), WRITES

    def run(self, processor: Processor) -> bool:
        self.is_held = self.port.own_copies > 0
        if self.is_held or Barrier.run(self, processor):
            return True
        processor.stall(self.port.own_copy_at, WRITES)
        return False


class AtomicBarrier(Barrier):
    """Until increments are acknowledged."""

    __slots__ = ()
    order, waits_for = int(Order.ATOMIC_BARRIER), WRITES
