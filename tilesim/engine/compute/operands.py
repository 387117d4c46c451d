"""Which bytes of a circular buffer an operand of the matrix unit is."""

from dataclasses import dataclass, replace
from typing import Self

from tilesim.engine.buffers import CircularBuffer
from tilesim.engine.memory import Payload
from tilesim.engine.time import Processor
from tilesim.numerics import TILE


@dataclass(frozen=True, slots=True)
class Operand:
    """The bytes read for tile index i: `count` runs of `size`, `stride` apart, from front + i * `step`."""

    buffer: CircularBuffer
    tiles: int
    step: int
    size: int
    count: int = 1
    stride: int = 0

    @classmethod
    def of_tiles(cls, buffer: CircularBuffer, tiles: int = 1, apart: int = 1) -> Self:
        page, tile = buffer.page_bytes, buffer.format.tile_bytes
        return cls(buffer, 0, page, 0).with_runs(tiles, tile, tiles, apart * page)

    @classmethod
    def of_rows(cls, buffer: CircularBuffer, block: int) -> Self:
        """One tile's worth of 32 row-major rows that are each `block` tiles wide."""
        width = buffer.format.tile_bytes // TILE
        return cls(buffer, 1, width, width, TILE, block * width)

    def with_runs(self, tiles: int, size: int, count: int, stride: int) -> Self:
        if count == 1 or stride == size:
            size, count, stride = count * size, 1, 0
        return replace(self, tiles=tiles, size=size, count=count, stride=stride)

    @property
    def extent(self) -> int:
        return (self.count - 1) * self.stride + self.size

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
