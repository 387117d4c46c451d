"""Cores that read, write or copy their pages of a tensor, from tt-low-level-documentation (CC BY 4.0)."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import tilesim as ts
from benchmarks.accuracy.cases import Case, Target, read_table
from benchmarks.accuracy.datasets import _noc
from benchmarks.accuracy.datasets._noc import PRESET_OF, Memory, duration, line_for, rectangle, time_kernels

_OWN = ("dataflow.page_lookup_cycles", "dataflow.buffer_cycles", "dram.mixed_efficiency")
INTERLEAVED = Target(31, "DRAM, interleaved tensors", 10, None, _noc.CALLS + _OWN + _noc.ROUTERS + _noc.BANKS)

_MOST_PAGES = 16
_BUFFER = 0


@dataclass(frozen=True)
class Pages:
    """Each core of a grid has up to 16 consecutive pages, and goes round them `count` times in all."""

    width: int
    height: int
    size: int
    count: int

    @property
    def cores(self) -> list[tuple[int, int]]:
        return rectangle(0, 0, self.width, self.height)

    @property
    def each(self) -> int:
        return min(self.count, _MOST_PAGES)

    def of(self, k: ts.Dataflow) -> Iterator[int]:
        first = (k.core[0] * self.height + k.core[1]) * self.each
        return (first + call % self.each for call in range(self.count))


@dataclass(frozen=True)
class Stream:
    """All the calls, and then one barrier."""

    pages: Pages
    read: bool
    noc: int

    def __call__(self, device: ts.DeviceSpec) -> float:
        cores, size, pages = self.pages.cores, self.pages.size, len(self.pages.cores) * self.pages.each
        return duration(time_kernels(device, cores, size, self._kernel, pages=pages, meet_on=self.noc))

    async def _kernel(self, k: ts.Dataflow, memory: Memory) -> None:
        call = k.noc_async_read_page if self.read else k.noc_async_write_page
        for page in self.pages.of(k):
            call(page, memory.dram, memory.source, noc=self.noc)
        await (k.noc_async_read_barrier if self.read else k.noc_async_write_barrier)(noc=self.noc)


@dataclass(frozen=True)
class Copy:
    """A reader passes each page to a writer, and each waits at a barrier for every page."""

    pages: Pages

    def __call__(self, device: ts.DeviceSpec) -> float:
        pages, spans = self.pages, []

        async def reader(k: ts.Dataflow, source: ts.Tensor, target: ts.Tensor) -> None:
            await _noc.meet(k)
            for page in pages.of(k):
                await k.cb_reserve_back(_BUFFER, 1)
                k.noc_async_read_page(page, source, k.get_write_ptr(_BUFFER))
                await k.noc_async_read_barrier()
                k.cb_push_back(_BUFFER, 1)

        async def writer(k: ts.Dataflow, source: ts.Tensor, target: ts.Tensor) -> None:
            await _noc.meet(k, word=1, noc=1)
            began = k.now
            for page in pages.of(k):
                await k.cb_wait_front(_BUFFER, 1)
                k.noc_async_write_page(page, target, k.get_read_ptr(_BUFFER))
                await k.noc_async_write_barrier()
                k.cb_pop_front(_BUFFER, 1)
            spans.append((began, k.now))

        with ts.Session(device, values=False, checks=False) as session:
            shape = len(pages.cores) * pages.each, pages.size // 4
            tensors = [session.empty(shape, "float32", "row_major") for _ in range(2)]
            buffers = [ts.Buffer(_BUFFER, pages.each, "float32", page_bytes=pages.size)]
            kernels = {"reader": reader, "writer": writer}
            run = session.load(ts.Program("copy", **kernels, buffers=buffers, semaphores=_noc.SEMAPHORES))
            run.wait(run.submit("copy", group=pages.cores, args=tensors))
        return duration(spans)


def cases(folder: Path) -> Iterator[Case]:
    for row in read_table(folder / "dram_interleaved.csv"):
        pages = Pages(*(int(row[key]) for key in ("grid_w", "grid_h", "bytes", "n_per_core")))
        cycles, is_copy = float(row["writer_cycles"] or row["reader_cycles"]), row["op"] == "copy"
        noc = int(row["read_noc"] or row["write_noc"])
        yield Case(
            line_for(INTERLEAVED, cycles),
            f"interleaved {row['op']} by {pages.width}x{pages.height} ({row['table']})",
            f"{pages.count} x {pages.size} B",
            PRESET_OF[row["arch"]],
            cycles,
            Copy(pages) if is_copy else Stream(pages, row["op"] == "read", noc),
            sampled=pages.count < _noc.SATURATING_COUNT,
            packets=len(pages.cores) * pages.count * (1 + is_copy),
            checks_only=len(pages.cores) > 1 and pages.count < _noc.SATURATING_COUNT,
            tuned_on=is_copy,
        )
