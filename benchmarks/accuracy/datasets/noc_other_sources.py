"""NoC and DRAM measurements by others than those whose tables set the link and bank constants.

Wormhole's bandwidth is from Tenstorrent's tt-isa-documentation, and Blackhole's messages from Komorebi.
"""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import tilesim as ts
from benchmarks.accuracy.cases import Case, Target, read_table
from benchmarks.accuracy.datasets._noc import Core, Memory, duration, time_kernels

OTHER = Target(45, "DRAM from random cores; single writes")

_BYTES_A_CORE = 2**20
_CALL_BYTES = 8192
_PLACEMENTS = 3


@dataclass(frozen=True)
class RandomCores:
    """Each core moves 1 MiB to or from one bank. Which cores is not known, so a few draws are averaged."""

    cores: int
    banks: int
    noc: int
    read: bool

    def __call__(self, device: ts.DeviceSpec) -> float:
        draws = (random.Random(seed).sample(device.cores, self.cores) for seed in range(_PLACEMENTS))
        return fmean(duration(time_kernels(device, cores, _CALL_BYTES, self._kernel)) for cores in draws)

    async def _kernel(self, k: ts.Dataflow, memory: Memory) -> None:
        call = k.noc_async_read_page if self.read else k.noc_async_write_page
        for _ in range(_BYTES_A_CORE // _CALL_BYTES):
            call(k.group.rank % self.banks, memory.dram, memory.source, noc=self.noc)
        await (k.noc_async_read_barrier if self.read else k.noc_async_write_barrier)(noc=self.noc)


@dataclass(frozen=True)
class AcknowledgedWrite:
    """Core (6, 5) writes and waits. The second of two is timed, as the card's figure is from a loop."""

    peer: Core
    size: int
    noc: int

    def __call__(self, device: ts.DeviceSpec) -> float:
        times = []

        async def kernel(k: ts.Dataflow, memory: Memory) -> None:
            for _ in range(2):
                k.noc_async_write(
                    memory.source, k.get_noc_addr(*self.peer, memory.target), self.size, self.noc
                )
                await k.noc_async_write_barrier(self.noc)
                times.append(k.now)

        time_kernels(device, [(6, 5)], self.size, kernel)
        return times[1] - times[0]


def cases(folder: Path) -> Iterator[Case]:
    for row in read_table(folder / "dram_bandwidth_wh.csv"):
        # Metalium uses fixed virtual channels, and the careful placements are not published.
        if row["vc"] == "static" and row["placement"] == "random":
            cores, banks, noc = int(row["n_cores"]), int(row["n_channels"]), int(row["noc"])
            series, point = f"DRAM {row['op']}s by random cores", f"{cores} on {banks} banks, NoC {noc}"
            cycles = cores * _BYTES_A_CORE / float(row["gb_per_s"])  # at 1 GHz
            work = RandomCores(cores, banks, noc, row["op"] == "read")
            yield Case(OTHER, series, point, "wormhole", cycles, work, checks_only=True)
    for row in read_table(folder / "komorebi_noc.csv"):
        if row["test"] == "write_ack":
            point = f"{row['bytes']} B, {row['target']}, NoC {row['noc']}"
            peer = (7, 5) if row["target"] == "same_row" else (6, 6)
            write = AcknowledgedWrite(peer, int(row["bytes"]), int(row["noc"]))
            cycles = float(row["median_cycles"])
            yield Case(OTHER, "one write", point, "blackhole", cycles, write, checks_only=True)
