"""Reads and writes of DRAM, from Tenstorrent's tt-low-level-documentation (CC BY 4.0)."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import tilesim as ts
from benchmarks.accuracy.cases import Case, Target, read_table
from benchmarks.accuracy.datasets import _noc
from benchmarks.accuracy.datasets._noc import PRESET_OF, Memory, duration, line_for, time_kernels

_CONSTANTS = (*_noc.CALLS, "dataflow.page_lookup_cycles", *_noc.ROUTERS, *_noc.BANKS)
DRAM = Target(30, "DRAM, a page in each bank", 6, None, _CONSTANTS)


@dataclass(frozen=True)
class DramTransfers:
    """Core c makes `count` calls, all to bank c or else to each bank in turn from there, then waits."""

    cores: int
    size: int
    count: int
    noc: int
    read: bool
    interleaved: bool = True

    def __call__(self, device: ts.DeviceSpec) -> float:
        cores = device.cores[: self.cores]
        return duration(time_kernels(device, cores, self.size, self._kernel, meet_on=self.noc))

    async def _kernel(self, k: ts.Dataflow, memory: Memory) -> None:
        for call in range(self.count):
            page = (k.group.rank + call * self.interleaved) % memory.dram.pages
            remote = k.get_page_noc_addr(page, memory.dram)
            if self.read:
                k.noc_async_read(remote, memory.target, self.size, noc=self.noc)
            else:
                k.noc_async_write(memory.source, remote, self.size, noc=self.noc)
        await (k.noc_async_read_barrier if self.read else k.noc_async_write_barrier)(noc=self.noc)


def cases(folder: Path) -> Iterator[Case]:
    for row in read_table(folder / "noc_dram.csv"):
        cores, size, count, noc = (int(row[key]) for key in ("n_cores", "bytes", "n_per_core", "noc"))
        yield Case(
            line_for(DRAM, float(row["cycles"])),
            f"DRAM {row['op']}s, {row['layout']}, NoC {noc}, {'one core' if cores == 1 else 'all cores'}",
            f"{count} x {size} B",
            PRESET_OF[row["arch"]],
            float(row["cycles"]),
            DramTransfers(cores, size, count, noc, row["op"] == "read", row["layout"] == "interleaved"),
            sampled=cores == 1 or count < _noc.SATURATING_COUNT,
            packets=cores * count,
            checks_only=cores > 1 and count < _noc.SATURATING_COUNT,
        )
