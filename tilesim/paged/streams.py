"""The reader's and the writer's loops over pages."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass

from tilesim.api import Dataflow
from tilesim.chip import Coordinates
from tilesim.program import Buffer, Tensor

# What Metalium's loops spend on a page beside their calls: its bank and address, and the buffer's pointers.
_PAGE_CYCLES = 16


@dataclass(frozen=True)
class Stream:
    """The `pages` of a tensor that pass through buffer `cb` of each core, `burst` to a barrier.

    Page numbers past the tensor's end run on into the `others`. A stream is `in_place` if its pages are the
    core's own shard, which the buffer then lies over. It is `in_shard` if it shares the buffer of such a
    stream. With `holds`, a page that repeats is brought only once. The reader works on each burst for so many
    `cycles` once it has landed.
    """

    tensor: Tensor
    cb: int
    pages: Mapping[Coordinates, Sequence[int]]
    _: KW_ONLY
    burst: int = 1
    in_place: bool = False
    in_shard: bool = False
    holds: bool = False
    cycles: int = 0
    others: Sequence[Tensor] = ()

    @property
    def slot(self) -> int:
        """The bytes of its buffer that a page takes. Outside a shard, they are aligned for any read."""
        alignment = 16 if self.in_place or self.in_shard else 64
        return -(-self.tensor.page_bytes // alignment) * alignment

    def buffer(self, depth: int = 2, *, unpack_to_dest: bool = False) -> Buffer:
        """Its buffer, of `depth` pages unless it lies over the tensor."""
        tensor = self.tensor
        if self.in_place:
            return Buffer(
                self.cb, None, None, self.slot, tensor=tensor, unpack_to_dest=unpack_to_dest, name=tensor.name
            )
        slot, cores = self.slot, list(self.pages)
        return Buffer(
            self.cb, depth, tensor.format, slot, cores, unpack_to_dest=unpack_to_dest, name=tensor.name
        )

    def brings(self, core: Coordinates, position: int) -> bool:
        """Whether a new page comes at that position of the core's, which is also true at their end."""
        pages = self.pages[core]
        return not (self.holds and 0 < position < len(pages) and pages[position] == pages[position - 1])

    def _locate(self, page: int) -> tuple[int, Tensor]:
        for tensor in (self.tensor, *self.others):
            if page < tensor.pages:
                break
            page -= tensor.pages
        return page, tensor


async def read_streams(k: Dataflow, streams: Sequence[Stream]) -> None:
    """Bring the streams side by side, a burst of each to a barrier. They have the same burst and length."""
    core, moving = k.core, [stream for stream in streams if not stream.in_place]
    for stream in streams:
        if stream.in_place:
            await k.cb_reserve_back(stream.cb, len(stream.pages[core]))
            k.cb_push_back(stream.cb, len(stream.pages[core]))
    length, burst = (len(moving[0].pages[core]), moving[0].burst) if moving else (0, 1)
    for start in range(0, length, burst):
        due, count = [stream for stream in moving if stream.brings(core, start)], min(burst, length - start)
        for stream in due:
            await k.cb_reserve_back(stream.cb, count)
            address, slot = k.get_write_ptr(stream.cb), stream.slot
            k.spend(_PAGE_CYCLES * count)
            for page in stream.pages[core][start : start + count]:
                k.noc_async_read_page(*stream._locate(page), address)
                address += slot
        await k.noc_async_read_barrier()
        for stream in due:
            if stream.cycles:
                k.spend(stream.cycles)
            k.cb_push_back(stream.cb, count)


async def write_stream(k: Dataflow, stream: Stream, *, acknowledged: bool = False) -> None:
    """Write the stream. A burst's room is freed once it has left, or only once it is `acknowledged`."""
    pages, cb, tensor = stream.pages[k.core], stream.cb, stream.tensor
    if stream.in_place:
        await k.cb_wait_front(cb, len(pages))
        k.cb_pop_front(cb, len(pages))
        return
    slot = stream.slot
    for start in range(0, len(pages), stream.burst):
        burst = pages[start : start + stream.burst]
        await k.cb_wait_front(cb, len(burst))
        k.spend(_PAGE_CYCLES * len(burst))
        for number, page in enumerate(burst):
            k.noc_async_write_page(page, tensor, k.get_read_ptr(cb) + number * slot)
        await (k.noc_async_write_barrier() if acknowledged else k.noc_async_writes_flushed())
        k.cb_pop_front(cb, len(burst))
    await k.noc_async_write_barrier()
