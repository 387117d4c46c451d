"""One half of Dst: its values, and which of its tiles a timing-only session has skipped."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from tilesim.engine.memory import ALL_SKIPPED, Memory, Payload, Skipped
from tilesim.engine.operations import Operation
from tilesim.numerics import Arithmetic, Dst, Format, VectorFunction
from tilesim.numerics.dst import VectorPart


class DstHalf:
    def __init__(self, arithmetic: Arithmetic) -> None:
        self._arithmetic = arithmetic
        self.skipped = 0  # a bit for each tile

    @cached_property
    def values(self) -> Dst:
        return Dst(self._arithmetic)

    def apply(self, operation: Operation, dst: int, first: Payload, second: Payload) -> None:
        tiles = (1 << operation.dst_tiles) - 1 << dst
        if isinstance(first, Skipped) or isinstance(second, Skipped):
            self.skipped |= tiles
        elif not (operation.accumulate and self.skipped & tiles):
            self.skipped &= ~tiles
            _evaluate(self.values, operation, dst, first, second)

    def apply_function(
        self,
        function: VectorFunction,
        inputs: tuple[int, ...],
        output: int,
        scalars: Sequence[float],
        part: VectorPart | None,
    ) -> None:
        if any(self.skipped >> index & 1 for index in ((*inputs, output) if part else inputs)):
            self.skipped |= 1 << output
        else:
            self.skipped &= ~(1 << output)
            self.values.apply(function, inputs, output, scalars, part)


def _evaluate(
    values: Dst, operation: Any, dst: int, first: bytes | bytearray, second: bytes | bytearray
) -> None:
    format = operation.first.buffer.format
    if operation.name == "copy":
        values.copy(dst, first, format, unpack_to_dest=operation.to_dest)
    elif operation.second is None:
        getattr(values, operation.name)(dst, first, format)
    else:
        operands = first, format, second, operation.second.buffer.format
        if operation.name == "matmul":
            shape = operation.first.tiles, operation.second.tiles, operation.calls
            values.matmul(dst, *operands, *shape, operation.transpose)
        elif operation.name == "reduce":
            values.reduce(operation.pool, operation.dim, dst, *operands)
        else:
            values.elementwise(
                operation.name, dst, *operands, broadcast=operation.dim, accumulate=operation.accumulate
            )


def write_tiles(
    memory: Memory, half: DstHalf, packed: dict[int, int], number_format: Format, accumulate: bool
) -> None:
    """Encode Dst tiles into L1 as the packer does. `packed` maps each address to its tile of Dst."""
    size = number_format.tile_bytes
    for address, dst in packed.items():
        held = memory.read(address, size) if accumulate else None
        if half.skipped >> dst & 1 or isinstance(held, Skipped):
            memory.write(address, size, ALL_SKIPPED)
        else:
            memory.write(address, size, half.values.pack(dst, number_format, onto=held))
