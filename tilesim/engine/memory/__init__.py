"""The bytes of L1 and DRAM, and who has been given which addresses."""

from tilesim.engine.memory.allocator import Allocator, Block, find_room
from tilesim.engine.memory.contents import (
    ALL_SKIPPED,
    Addresses,
    Contents,
    Payload,
    Promise,
    Skipped,
    extremes,
)
from tilesim.engine.memory.nodes import Core, Node

__all__ = [
    "ALL_SKIPPED",
    "Addresses",
    "Allocator",
    "Block",
    "Contents",
    "Core",
    "Node",
    "Payload",
    "Promise",
    "Skipped",
    "extremes",
    "find_room",
]
