"""Starts the reads and writes that move one span of a tensor."""

from collections.abc import Iterator

from tilesim.api import Dataflow
from tilesim.expr.kernel import Memory
from tilesim.expr.padding import filled_part
from tilesim.expr.tilewise.division import Span
from tilesim.expr.tilewise.passes import Stream
from tilesim.numerics import TILE


async def read(k: Dataflow, stream: Stream, span: Span, memory: Memory) -> None:
    use, size = stream.use, stream.slot.tile_bytes
    tensor, address, positions = memory.tensors[use.node], k.get_write_ptr(stream.slot.index), span.positions
    if not stream.is_flat:
        for number, position in enumerate(positions):
            k.noc_async_read_page(use.page(*position), tensor, address + number * size)
        return
    if filled_part(use.sides, *positions[-1]) != (TILE, TILE):  # an input's own padding is never read
        assert memory.zeros
        for number in range(len(positions)):
            zeros = k.get_page_noc_addr((k.group.rank + number) % memory.zeros.pages, memory.zeros)
            k.noc_async_read(zeros, address + number * size, size)
        await k.noc_async_read_barrier()
    for line, offset, local, length in _lines(stream, span):
        k.noc_async_read(k.get_page_noc_addr(line, tensor, offset), address + local, length)


def write(k: Dataflow, stream: Stream, span: Span, memory: Memory) -> None:
    tensor, address = memory.tensors[stream.use.node], k.get_read_ptr(stream.slot.index)
    if stream.is_flat:
        for line, offset, local, length in _lines(stream, span):
            k.noc_async_write(address + local, k.get_page_noc_addr(line, tensor, offset), length)
    else:
        for number, position in enumerate(span.positions):
            k.noc_async_write_page(stream.use.page(*position), tensor, address + number * tensor.page_bytes)


def _lines(stream: Stream, span: Span) -> Iterator[tuple[int, int, int, int]]:
    """Each line that crosses the span, then in bytes: where in the line, where in the buffer, how much."""
    rows, columns = span[::-1] if stream.use.transposed else span
    lines, line_length = stream.use.node.sides
    element = stream.slot.tile_bytes // TILE**2
    start, stride = columns.start * TILE, len(columns) * TILE
    length = min(stride, line_length - start)
    for number, line in enumerate(range(rows.start * TILE, min(lines, rows.stop * TILE))):
        yield line, start * element, number * stride * element, length * element
