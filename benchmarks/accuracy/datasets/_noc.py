"""What the NoC and DRAM data sets have in common."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

import tilesim as ts
from benchmarks.accuracy.cases import Target

# The fitted constants, by the traffic that bears on them.
CALLS = ("dataflow.read_cycles", "dataflow.write_cycles", "dataflow.new_peer_cycles")
LATENCY = ("noc.port_cycles", "dram.read_cycles", "dram.write_cycles")
ROUTERS = ("noc.packet_gap_cycles", "noc.shared_flits", "noc.sharing_delay")
L1 = ("noc.l1_streams", "noc.l1_read_cycles", "noc.pending_l1_reads")
BANKS = ("dram.access_cycles", "dram.queue_cycles", "dram.shortest_read_cycles", "dram.pending_reads")

SHORT = Target(40, "Rows of those tables under 1,000 cycles", 8, None, LATENCY, fit_packets=100)
_LONG_CYCLES = 1000
# A write and its barrier take 207 cycles by Tenstorrent's profiler, and 186 in Komorebi's own loop.
_PROFILER_CYCLES = 21

# The measured Blackhole has 11x10 cores and seven banks.
PRESET_OF = {"wormhole_b0": "wormhole", "blackhole": "blackhole_p100"}
PACKET_BYTES = {"wormhole": 8192, "blackhole_p100": 16384}

# If many cores make fewer transfers than this, the order of their starts sways the time, so no fit uses it.
SATURATING_COUNT = 64

SEMAPHORES = [0] * 4  # for `meet`

Core = tuple[int, int]
Span = tuple[int, int]  # the cycles at which a kernel began and ended


class Memory(NamedTuple):
    source: int  # two areas of every core's L1
    target: int
    dram: ts.Tensor


Body = Callable[[ts.Dataflow, Memory], Awaitable[None]]


def line_for(target: Target, cycles: float) -> Target:
    """Short rows have a line of their own, since they show latency where the others show rates."""
    return target if cycles >= _LONG_CYCLES else SHORT


def rectangle(x: int, y: int, width: int, height: int) -> list[Core]:
    """Down each column in turn, which is the order of Tenstorrent's benchmarks."""
    return [(x + i, y + j) for i in range(width) for j in range(height)]


def packets_in(size: int, preset: str) -> int:
    return -(-size // PACKET_BYTES[preset])


async def meet(k: ts.Dataflow, word: int = 0, noc: int = 0) -> None:
    """The DRAM benchmarks' start barrier. Each core leaves when it reads that all have come."""
    if k.group.size > 1:
        count, seen = k.get_noc_addr(0, 0, k.get_semaphore(word)), k.get_semaphore(2 + word)
        k.noc_semaphore_inc(count, 1, noc=noc)
        await k.noc_async_atomic_barrier(noc=noc)
        while await k.load(seen) < k.group.size:
            k.noc_async_read(count, seen, 4, noc=noc)
            await k.noc_async_read_barrier(noc=noc)


def time_kernels(
    device: ts.DeviceSpec,
    cores: Sequence[Core],
    size: int,
    *bodies: Body,
    pages: int = 0,
    meet_on: int | None = None,
) -> list[Span]:
    """Run one or two kernels on each core, with areas and DRAM pages of `size` bytes.

    There is a page in each bank, unless `pages` says how many. The cores first `meet`, if given a NoC for it.
    """
    spans = []

    def timed(body: Body) -> Callable[[ts.Dataflow, ts.Tensor], Awaitable[None]]:
        async def kernel(k: ts.Dataflow, dram: ts.Tensor) -> None:
            memory = Memory(k.get_write_ptr(0), k.get_write_ptr(1), dram)
            if meet_on is not None:
                await meet(k, noc=meet_on)
            began = k.now
            await body(k, memory)
            spans.append((began, k.now + _PROFILER_CYCLES))

        return kernel

    kernels = dict(zip(("reader", "writer"), map(timed, bodies), strict=False))
    with ts.Session(device, values=False, checks=False) as session:
        dram = session.empty((pages or device.dram_banks, size // 4), "float32", "row_major")
        buffers = [ts.Buffer(index, 1, "float32", page_bytes=-(-size // 64) * 64) for index in (0, 1)]
        run = session.load(ts.Program("measure", **kernels, buffers=buffers, semaphores=SEMAPHORES))
        run.wait(run.submit("measure", group=list(cores), args=[dram]))
    return spans


def duration(spans: Sequence[Span]) -> int:
    """From the first start to the last end."""
    return max(end for _, end in spans) - min(began for began, _ in spans)
