"""Reads and writes at once on one NoC, from Tenstorrent's tt-low-level-documentation (CC BY 4.0).

The benchmark gives its writes a virtual channel of their own. A kernel here cannot, so they share the reads'.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import tilesim as ts
from benchmarks.accuracy.cases import Case, Target, read_table
from benchmarks.accuracy.datasets import _noc
from benchmarks.accuracy.datasets._noc import PRESET_OF, Memory, duration, line_for, packets_in, time_kernels

BOTH_WAYS = Target(25, "Reads and writes at once", 8, None, _noc.CALLS + _noc.L1)


@dataclass(frozen=True)
class BothWays:
    """Core (0, 0) makes `count` writes to core (1, 1) and as many reads, in one kernel or in two."""

    kernels: int
    size: int
    count: int

    def __call__(self, device: ts.DeviceSpec) -> float:
        jobs = [(True, True)] if self.kernels == 1 else [(False, True), (True, False)]
        bodies = (partial(self._kernel, writes, reads) for writes, reads in jobs)
        return duration(time_kernels(device, [(0, 0)], self.size, *bodies))

    async def _kernel(self, writes: bool, reads: bool, k: ts.Dataflow, memory: Memory) -> None:
        for _ in range(self.count):
            if writes:
                k.noc_async_write(memory.source, k.get_noc_addr(1, 1, memory.target), self.size, noc=0)
            if reads:
                k.noc_async_read(k.get_noc_addr(1, 1, memory.source), memory.target, self.size, noc=0)
        if writes:
            await k.noc_async_write_barrier(noc=0)
        if reads:
            await k.noc_async_read_barrier(noc=0)


def cases(folder: Path) -> Iterator[Case]:
    for row in read_table(folder / "noc_bidirectional.csv"):
        kernels, size, count = (int(row[key]) for key in ("kernels", "bytes", "n_each"))
        preset, cycles = PRESET_OF[row["arch"]], max(float(row["reader_cycles"]), float(row["writer_cycles"]))
        yield Case(
            line_for(BOTH_WAYS, cycles),
            f"both ways in {'one kernel' if kernels == 1 else 'two kernels'}",
            f"{count} x {size} B",
            preset,
            cycles,
            BothWays(kernels, size, count),
            packets=2 * count * packets_in(size, preset),
            tuned_on=True,
        )
