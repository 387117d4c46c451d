"""How unevenly cores that share DRAM banks are served, from Nick Brown's tt-sim (BSD 3-Clause)."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import tilesim as ts
from benchmarks.accuracy.cases import Case, Target, read_table
from benchmarks.accuracy.datasets._noc import Memory, time_kernels

_CONSTANTS = ("dram.queue_cycles", "dram.pending_reads")
SHARING = Target(32, "DRAM, slowest and fastest core at shared banks", 6, None, _CONSTANTS)

_GRID_WIDTH = {"wormhole": 8, "blackhole": 12}  # this Blackhole has all eight banks
_SLICES = 16


@dataclass(frozen=True)
class Sharing:
    """The first cores each move `count` consecutive pages of one bank, on NoC 0. `pick` chooses a time."""

    pick: Callable[[Iterable[int]], int]
    width: int
    cores: int
    size: int
    count: int
    read: bool
    spread: bool

    def __call__(self, device: ts.DeviceSpec) -> float:
        cores = [(rank % self.width, rank // self.width) for rank in range(self.cores)]
        pages = _SLICES * self.count * device.dram_banks
        spans = time_kernels(device, cores, self.size, self._kernel, pages=pages)
        return self.pick(end - began for began, end in spans)

    async def _kernel(self, k: ts.Dataflow, memory: Memory) -> None:
        rank, banks = k.core[1] * self.width + k.core[0], memory.dram.pages // (_SLICES * self.count)
        first = rank % _SLICES * self.count * banks + rank % banks * self.spread
        call = k.noc_async_read_page if self.read else k.noc_async_write_page
        for page in range(self.count):
            call(first + page * banks, memory.dram, memory.source, noc=0)
        await (k.noc_async_read_barrier if self.read else k.noc_async_write_barrier)(noc=0)


def cases(folder: Path) -> Iterator[Case]:
    for row in read_table(folder / "dram_sharing.csv"):
        preset, is_spread = row["arch"].removesuffix("_b0"), row["banks"] == "spread"
        cores, size, count = (int(row[key]) for key in ("n_cores", "bytes", "n_per_core"))
        for which, pick in (("slowest", max), ("fastest", min)):
            yield Case(
                SHARING,
                f"{which} to {row['op']} {'its bank' if is_spread else 'bank 0'}",
                f"of {cores} cores",
                preset,
                float(row[f"{which}_cycles"]),
                Sharing(pick, _GRID_WIDTH[preset], cores, size, count, row["op"] == "read", is_spread),
                packets=cores * count,
            )
