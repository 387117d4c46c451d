"""Circular buffers, and the four operations that any processor can make on one."""

from tilesim.engine.buffers.circular import CircularBuffer
from tilesim.engine.buffers.operations import BufferOperation, PopFront, PushBack, ReserveBack, WaitFront

__all__ = ["BufferOperation", "CircularBuffer", "PopFront", "PushBack", "ReserveBack", "WaitFront"]
