"""A core's two data movers, the reader and the writer, and what they do to its own L1."""

from tilesim.engine.movers.elements import Copy, Load, Store, known_bytes, span
from tilesim.engine.movers.mover import Mover
from tilesim.engine.movers.semaphores import SetSemaphore, WaitSemaphore

__all__ = ["Copy", "Load", "Mover", "SetSemaphore", "Store", "WaitSemaphore", "known_bytes", "span"]
