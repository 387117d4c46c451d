"""Semaphore increments, from Tenstorrent's tt-low-level-documentation (CC BY 4.0)."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import tilesim as ts
from benchmarks.accuracy.cases import Case, Target, read_table
from benchmarks.accuracy.datasets._noc import PRESET_OF, Core, Memory, duration, time_kernels

INCREMENTS = Target(24, "Increments", 6, 20, ("dataflow.atomic_cycles",))


@dataclass(frozen=True)
class Increments:
    """`count` times over, the sender adds to a word of core (0, 0) and waits at a barrier."""

    sender: Core
    count: int
    noc: int

    def __call__(self, device: ts.DeviceSpec) -> float:
        return duration(time_kernels(device, [self.sender], 4, self._kernel))

    async def _kernel(self, k: ts.Dataflow, memory: Memory) -> None:
        for _ in range(self.count):
            k.noc_semaphore_inc(k.get_noc_addr(0, 0, memory.target), 1, noc=self.noc)
            await k.noc_async_atomic_barrier(noc=self.noc)


def cases(folder: Path) -> Iterator[Case]:
    for row in read_table(folder / "noc_atomic.csv"):
        sender = (0, 1) if row["placement"] == "adjacent" else (7, 7)
        yield Case(
            INCREMENTS,
            f"increments, {row['placement']}",
            f"{row['n']} x +{row['increment']} on NoC {row['noc']}",
            PRESET_OF[row["arch"]],
            float(row["cycles"]),
            Increments(sender, int(row["n"]), int(row["noc"])),
            sampled=True,
            packets=int(row["n"]),
        )
