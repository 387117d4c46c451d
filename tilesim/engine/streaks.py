"""A run of matmul calls along K, which the stages take as one step.

This only saves the host's time: the cycles and values are exactly those of the calls made one by one.
"""

import copy
from dataclasses import dataclass
from typing import Any

from tilesim.engine.operations import Operand, Operation

# Two calls can be unpacked before math is ready for them, so only from three on must unpack wait for math.
SHORTEST = 3


@dataclass(slots=True)
class Streak:
    """`calls` calls of `operation`, whose first tile index rises by 1 each time and second by `stride`."""

    operation: Operation
    first_tile: int
    second_tile: int
    stride: int
    calls: int
    next_first: int  # the tiles of a call that would continue it
    next_second: int
    math_waits: int = 0  # cycles between its calls, which the unpacker works out


def begin_streak(call: tuple[Any, ...], next_first: int, next_second: int) -> Streak | None:
    """The streak that a call and the next begin, if its operands would still be evenly spaced runs."""
    operation, first_tile, second_tile = call
    first, second, stride = operation.first, operation.second, next_second - second_tile
    assert second
    if (
        next_first == first_tile + 1
        and stride >= second.tiles
        and first.count == first.tiles
        and first.step == first.buffer.format.tile_bytes
        and second.step == second.buffer.format.tile_bytes
    ):
        return Streak(operation, first_tile, second_tile, stride, 2, next_first + 1, next_second + stride)
    return None


def widened(streak: Streak) -> Operation:
    """The operation with the operands of the whole streak: the first row by row, the second call by call."""
    operation, calls, stride = streak.operation, streak.calls, streak.stride
    if (calls, stride) in operation.widened:
        return operation.widened[calls, stride]
    first, second = operation.first, operation.second
    assert second
    whole = operation.widened[calls, stride] = copy.copy(operation)
    whole.calls = calls
    whole.first = _runs(first, calls * first.size, first.count, first.stride)
    whole.second = _runs(second, second.size, calls, stride * second.step)
    return whole


def _runs(like: Operand, size: int, count: int, stride: int) -> Operand:
    if stride == size:
        return Operand(like.buffer, like.tiles, like.step, count * size)
    return Operand(like.buffer, like.tiles, like.step, size, count, stride)
