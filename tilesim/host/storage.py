"""One tensor's pages in a device's memories, as a single run of bytes."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.engine.memory import ALL_SKIPPED, Contents, Node, Skipped
from tilesim.host import l1
from tilesim.host.banded import Banded
from tilesim.host.layout import Layout
from tilesim.program.tensor import Home

Pages = Mapping[int, Sequence[int]]  # that each node holds, in order

_ZEROS = bytearray(2**16)


class SkippedError(Exception):
    """A timing-only session does not hold the bytes that were asked for."""


class Storage:
    """`stride` is the distance from one page to the next on a node."""

    def __init__(
        self, nodes: Sequence[Node], layout: Layout, stride: int, pages: Pages, blocks: l1.Blocks
    ) -> None:
        self.layout = layout
        self.blocks = blocks
        self.sizes = {node: len(held) * stride for node, held in pages.items()}  # a block may have more room
        self.homes: list[Home] = [(0, 0)] * layout.pages
        for node, held in pages.items():
            for slot, page in enumerate(held):
                self.homes[page] = node, blocks[node].address + slot * stride
        self._memories = {node: nodes[node].contents for node in pages}

    def clear(self, *, skipped: bool) -> None:
        for node, size in self.sizes.items():
            memory, address = self._memories[node], self.blocks[node].address
            if skipped:
                memory.write(address, size, ALL_SKIPPED)
                continue
            for offset in range(0, size, len(_ZEROS)):
                zeros = _ZEROS[: size - offset]
                memory.write(address + offset, len(zeros), zeros)

    def write(self, array: NDArray[Any] | Banded) -> None:
        start = 0
        for data in self.layout.encode(array):
            for memory, address, size, offset in self._extents(start, len(data)):
                memory.write(address, size, data[offset : offset + size])
            start += len(data)

    def read(self, rows: range) -> NDArray[Any]:
        try:
            return self.layout.decode(self._read_bytes, rows)
        except SkippedError:
            if self.layout.format.is_integer:
                raise
            return np.full((len(rows), *self.layout.shape[1:]), np.nan, np.float32)

    def _read_bytes(self, start: int, length: int) -> bytes:
        parts = []
        for memory, address, size, _ in self._extents(start, length):
            payload = memory.read(address, size)
            if isinstance(payload, Skipped):
                raise SkippedError
            parts.append(payload)
        return b"".join(parts)

    def _extents(self, start: int, length: int) -> Iterator[tuple[Contents, int, int, int]]:
        """For each page of a run of bytes: the memory, address and size of its part, and where in the run."""
        page_bytes, offset = self.layout.page_bytes, 0
        first, skip = divmod(start, page_bytes)
        for node, address in self.homes[first : -(-(start + length) // page_bytes)]:
            size = min(page_bytes - skip, length - offset)
            yield self._memories[node], address + skip, size, offset
            offset, skip = offset + size, 0
