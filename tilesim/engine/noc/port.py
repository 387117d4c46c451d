"""A reader's or writer's way onto the NoCs.

The port takes a processor's transfers in order, each when the NoC has room. The processor does not wait for
that when it issues one. It makes up the time at its next barrier, or when it next looks at L1.
"""

from tilesim.chip.spec import DataflowTiming
from tilesim.engine.memory import Promise
from tilesim.engine.noc.fabric import Cargo, Fabric
from tilesim.engine.noc.network.protocol import Order
from tilesim.engine.time import PORT, Processor

_DRAIN = int(Order.DRAIN)


class Port:
    __slots__ = (
        "_fabric",
        "_issuer",
        "_last_peer",
        "_new_peer_cycles",
        "_orders",
        "_passed",
        "_payloads",
        "_unsettled",
        "deliveries",
        "dram_bytes",
        "noc_bytes",
        "own_copies",
        "own_copy_at",
        "processor",
    )

    def __init__(self, fabric: Fabric, processor: Processor, timing: DataflowTiming) -> None:
        self.processor = processor
        self.noc_bytes = self.dram_bytes = 0  # of the kernel that is running
        self.deliveries = 0  # changes that it has made to other nodes
        self.own_copies = 0  # multicasts on their way to its own core
        self.own_copy_at = 0  # when the last of those landed
        self._fabric = fabric
        self._orders = fabric.network.orders
        self._issuer = 2 * processor.core.index + (processor.role == "writer")
        self._new_peer_cycles = timing.new_peer_cycles
        self._last_peer = -1
        self._unsettled = False  # it may hold transfers that the NoC has not taken
        self._passed: tuple[int, int] | None = None
        self._payloads: dict[int, Promise] = {}  # of its writes since it last waited, by address
        fabric.waiters[self._issuer] = self._pass

    def issue(
        self, cargo: Cargo, order: int, cycles: int, noc: int, peer: int, size: int, address: int, detail: int
    ) -> int:
        """Queue a transfer whose call takes `cycles`, and give its number."""
        fabric, processor = self._fabric, self.processor
        if peer != self._last_peer:
            self._last_peer = peer
            cycles += self._new_peer_cycles
        processor.now = time = processor.now + cycles
        number = fabric.issued
        fabric.issued = number + 1
        fabric.in_flight[number] = cargo
        self._orders += order, self._issuer, time, cycles, noc, peer, size, address, detail, number
        self._unsettled = True
        self.noc_bytes += size
        return number

    def payload(self, address: int, size: int) -> Promise:
        """The bytes for a write. Writes of the same bytes share a copy, since any number can be queued."""
        payload = self.processor.core.promise(address, size, self.processor.now)
        if self._payloads.get(address) != payload:
            self._payloads[address] = payload
        return self._payloads[address]

    def wait(self, order: int, noc: int, detail: int, reason: str) -> bool:
        """Block until the network has carried out an order to wait, as `Operation.run` does."""
        processor = self.processor
        if self._passed is None:
            self._orders += order, self._issuer, processor.now, 0, noc, 0, 0, 0, detail, self._issuer
            return True
        met, time = self._passed
        self._passed, self._unsettled = None, False
        self._payloads.clear()
        processor.stall(met, reason)
        if time > processor.now:
            processor.stall(time, PORT)
        return False

    def drain(self) -> bool:
        """Block until the NoC has taken every transfer."""
        return self._unsettled and self.wait(_DRAIN, 0, 0, PORT)

    def catch_up(self) -> bool:
        """Block until the simulation has reached the processor's time, so that L1 is as it is then."""
        if self.drain():
            return True
        if ahead := self.processor.now > self.processor.timeline.now:
            self.processor.wake(self.processor.now)
        return ahead

    def _pass(self, met: int, time: int) -> None:
        self._passed = met, time
        self.processor.wake(time)
