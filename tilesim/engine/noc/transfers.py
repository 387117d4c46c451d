"""The transfers that a processor can start, and the bytes that each moves.

A write takes its bytes from L1 when it is issued. A read takes them from its peer when it lands.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tilesim.engine.memory import Node, Promise, Skipped
from tilesim.engine.noc.barriers import Flush
from tilesim.engine.noc.network.protocol import Order
from tilesim.engine.noc.port import Port
from tilesim.engine.time import Operation, Processor

_READ, _WRITE, _MULTICAST, _ATOMIC = map(int, (Order.READ, Order.WRITE, Order.MULTICAST, Order.ATOMIC))


@dataclass(slots=True, eq=False)
class Transfer(Operation):
    """`size` bytes between the address `local` in this core's L1 and `remote` in `peer`."""

    port: Port
    cycles: int
    noc: int
    peer: Node
    remote: int
    local: int
    size: int
    trid: int = 0  # its transaction id
    uses_state: bool = False  # its peer is the one that `SetState` left
    number: int = field(init=False)  # among the chip's transfers


class Read(Transfer):
    __slots__ = ()

    def run(self, processor: Processor) -> None:
        port, peer = self.port, self.peer
        self.number = port.issue(
            self, _READ, self.cycles, self.noc, peer.index, self.size, self.remote, self.trid
        )
        if peer.is_bank:
            port.dram_bytes += self.size

    def land(self, node: Node, time: int) -> bool:
        node.write(self.local, self.size, self.peer.read(self.remote, self.size, time), time)
        return True


@dataclass(slots=True, eq=False)
class Send(Transfer):
    """A transfer that changes other nodes' memory."""

    posted: bool = False  # the kernel has asked for no acknowledgement
    note: Any = field(init=False)  # for the checker

    def _delivered(self, node: Node, time: int) -> None:
        self.port.deliveries += 1
        if tell := self.port.processor.observers[Delivery]:
            tell(Delivery(self, node, time))


class Delivery(NamedTuple):
    """The event of a node's having been changed. These come in order of time."""

    send: Send
    node: Node
    time: int


@dataclass(slots=True, eq=False)
class Write(Send):
    inline: bytes = b""  # bytes that the call itself holds, so that `local` means nothing
    payload: Promise = field(init=False)

    def run(self, processor: Processor) -> None:
        port, peer = self.port, self.peer
        self.number = port.issue(
            self, _WRITE, self.cycles, self.noc, peer.index, self.size, self.remote, self.trid
        )
        self.payload = self.inline or port.payload(self.local, self.size)
        if peer.is_bank:
            port.dram_bytes += self.size

    def land(self, node: Node, time: int) -> bool:
        node.write(self.remote, self.size, self.payload, time)
        self._delivered(node, time)
        return True


@dataclass(slots=True, eq=False, kw_only=True)
class Multicast(Write):
    """A write to all of `targets`, of which `peer` is the first."""

    targets: tuple[int, ...]
    group: int  # the network's number for them
    linked: bool  # it keeps its path for the next
    _unreached: int = field(init=False)

    def run(self, processor: Processor) -> None:
        self.number = self.port.issue(
            self, _MULTICAST, self.cycles, self.noc, self.group, self.size, self.remote, self.linked
        )
        self.payload = self.inline or self.port.payload(self.local, self.size)
        self._unreached = len(self.targets)
        self.port.own_copies += processor.core.index in self.targets

    def land(self, node: Node, time: int) -> bool:
        Write.land(self, node, time)
        self._unreached -= 1
        if node is (processor := self.port.processor).core:
            self.port.own_copies, self.port.own_copy_at = self.port.own_copies - 1, time
            if (
                isinstance(flush := processor.blocked_on, Flush)
                and flush.is_held
                and not self.port.own_copies
            ):
                processor.wake(time)
        return not self._unreached


@dataclass(slots=True, eq=False, kw_only=True)
class Increment(Send):
    """An atomic addition to the word at `remote`, which wraps."""

    amount: int

    def run(self, processor: Processor) -> None:
        self.number = self.port.issue(
            self, _ATOMIC, self.cycles, self.noc, self.peer.index, 4, self.remote, 0
        )

    def land(self, node: Node, time: int) -> bool:
        word = node.read(self.remote, 4, time)
        if not isinstance(word, Skipped):
            total = (int.from_bytes(word, "little") + self.amount) % 2**32
            node.write(self.remote, 4, total.to_bytes(4, "little"), time)
        self._delivered(node, time)
        return True


@dataclass(slots=True)
class SetState(Operation):
    """Leaves a peer in the port's registers, which makes the next transfers of one type cheaper to issue."""

    transfers: type[Transfer]
    peer: Node
    cycles: int
    noc: int

    def run(self, processor: Processor) -> None:
        processor.now += self.cycles
