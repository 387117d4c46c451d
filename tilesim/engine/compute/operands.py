"""Which bytes of a circular buffer an operand of the matrix unit is."""

from functools import cached_property
from typing import Self

from tilesim.engine.buffers import CircularBuffer
from tilesim.engine.memory import Payload
from tilesim.engine.time import Processor
from tilesim.numerics import TILE


class Operand:
    """The bytes read for tile index i: `count` runs of `size`, `stride` apart, from front + i * `step`."""

    def __init__(
        self, buffer: CircularBuffer, tiles: int, step: int, size: int, count: int, stride: int
    ) -> None:
        if count == 1 or stride == size >= buffer.format.tile_bytes:
            size, count, stride = count * size, 1, 0
        self.buffer, self.tiles, self.step = buffer, tiles, step
        self.size, self.count, self.stride = size, count, stride
        self.extent = (count - 1) * stride + size

    @classmethod
    def of_tiles(cls, buffer: CircularBuffer, tiles: int = 1, apart: int = 1) -> Self:
        page = buffer.page_bytes
        return cls(buffer, tiles, page, buffer.format.tile_bytes, tiles, apart * page)

    @classmethod
    def of_rows(cls, buffer: CircularBuffer, block: int) -> Self:
        """One tile's worth of 32 row-major rows that are each `block` tiles wide."""
        width = buffer.format.tile_bytes // TILE
        return cls(buffer, 1, width, width, TILE, block * width)

    @cached_property
    def tile_offsets(self) -> list[int]:
        in_run = range(0, self.size, self.buffer.format.tile_bytes)
        return [run * self.stride + each for run in range(self.count) for each in in_run]

    def read(self, processor: Processor, index: int) -> Payload:
        address = self.buffer.front + index * self.step
        if self.count == 1:
            require_inside_l1(processor, self.buffer, address, self.size)
            return processor.core.read(address, self.size, processor.now)
        require_inside_l1(processor, self.buffer, address, self.extent)
        with processor.core.as_of(processor.now, address, self.extent) as contents:
            return contents.read_runs(address, self.size, self.count, self.stride)


def require_inside_l1(processor: Processor, buffer: CircularBuffer, address: int, size: int) -> None:
    if not 0 <= address <= processor.core.contents.size - size:
        raise processor.fault(
            "tile_index",
            f"The tile index leads outside {buffer.description}, which has {buffer.pages} pages.",
        )
