"""What the NoC and DRAM data sets have in common."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

import numpy as np

import tilesim as ts
from benchmarks.accuracy.cases import Target

ONE_ISSUER = Target(
    20,
    "One issuer, L1 and DRAM, unicast",
    5,
    20,
    (
        "noc.port_cycles",
        "dataflow.read_cycles",
        "dataflow.write_cycles",
        "dataflow.new_peer_cycles",
        "dataflow.page_lookup_cycles",
        "dram.access_cycles",
        "dram.read_cycles",
        "dram.write_cycles",
        "dram.queue_cycles",
    ),
    fit_packets=300,
)
MANY = Target(
    30, "Multicast, and many issuers at once", 10, 35, ("noc.multicast_blocking",), fit_packets=2000
)
SATURATED = Target(
    40,
    "All cores saturating DRAM",
    10,
    25,
    ("noc.request_blocking", "dram.shortest_read_cycles"),
    fit_packets=20_000,
)

# The measured Blackhole has 11x10 cores and seven banks.
PRESET_OF = {"wormhole_b0": "wormhole", "blackhole": "blackhole_p100"}
PACKET_BYTES = {"wormhole": 8192, "blackhole_p100": 16384}

Core = tuple[int, int]


class Memory(NamedTuple):
    source: int  # two areas of every core's L1
    target: int
    dram: ts.Tensor  # a page in each bank


def rectangle(x: int, y: int, width: int, height: int) -> list[Core]:
    return [(x + i, y + j) for j in range(height) for i in range(width)]


def packets_in(size: int, preset: str) -> int:
    return -(-size // PACKET_BYTES[preset])


def time_kernels(
    device: ts.DeviceSpec,
    cores: Sequence[Core],
    size: int,
    body: Callable[[ts.Dataflow, Memory], Awaitable[None]],
) -> list[tuple[int, int]]:
    """Run `body` on each core, with areas of `size` bytes, and give the cycles of its start and end."""
    spans = []
    area = -(-size // 64) * 64

    async def kernel(k: ts.Dataflow, dram: ts.Tensor) -> None:
        memory = Memory(k.get_write_ptr(0), k.get_write_ptr(1), dram)
        began = k.now
        await body(k, memory)
        spans.append((began, k.now))

    with ts.Session(device, values=False, checks=False) as session:
        dram = session.tensor(np.zeros((device.dram_banks, area // 4), np.float32), "float32", "row_major")
        buffers = [ts.Buffer(index=index, pages=1, format="float32", page_bytes=area) for index in (0, 1)]
        run = session.load(ts.Program("measure", reader=kernel, buffers=buffers))
        run.wait(run.submit("measure", group=list(cores), args=[dram]))
    return spans


def duration(spans: Sequence[tuple[int, int]]) -> int:
    """From the first start to the last end."""
    return max(end for _, end in spans) - min(began for began, _ in spans)
