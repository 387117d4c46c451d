"""The two NoCs and the DRAM banks on them: transfers, barriers, and the ports that take them."""

from tilesim.engine.noc.barriers import AtomicBarrier, Barrier, Flush, ReadBarrier, WriteBarrier
from tilesim.engine.noc.fabric import Fabric, Itinerary
from tilesim.engine.noc.port import Port
from tilesim.engine.noc.transfers import Delivery, Increment, Multicast, Read, Send, SetState, Transfer, Write

__all__ = [
    "AtomicBarrier",
    "Barrier",
    "Delivery",
    "Fabric",
    "Flush",
    "Increment",
    "Itinerary",
    "Multicast",
    "Port",
    "Read",
    "ReadBarrier",
    "Send",
    "SetState",
    "Transfer",
    "Write",
    "WriteBarrier",
]
