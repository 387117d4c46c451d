"""Transfers between cores, from Tenstorrent's tt-low-level-documentation (CC BY 4.0)."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import tilesim as ts
from benchmarks.accuracy.cases import Case, Target, read_table
from benchmarks.accuracy.datasets import _noc
from benchmarks.accuracy.datasets._noc import PRESET_OF, Memory, line_for, packets_in, rectangle, time_kernels

_BACKOFF = ("noc.multicast_backoff_cycles", "noc.multicast_backoff_doublings")
PATTERNS = Target(
    20, "Between cores: unicast and multicast", 6, None, _noc.CALLS + _BACKOFF, fit_packets=2000
)
PLACEMENTS = Target(22, "Placements of a multicast's sender", 6, 20)
LOOPBACK = Target(23, "To a core's own L1", 8, None, ("dataflow.write_cycles",))

Rectangle = tuple[int, int, int, int]  # x, y, width, height


@dataclass(frozen=True)
class Unicasts:
    """Every issuer makes `count` calls to each peer in turn, and then waits at one barrier."""

    issuers: Rectangle
    peers: Rectangle
    size: int
    count: int
    noc: int = 0
    read: bool = False
    stateful: bool = False
    skip_self: bool = False

    def __call__(self, device: ts.DeviceSpec) -> float:
        spans = time_kernels(device, rectangle(*self.issuers), self.size, self._kernel)
        return statistics.median(end - began for began, end in spans)

    async def _kernel(self, k: ts.Dataflow, memory: Memory) -> None:
        for peer in rectangle(*self.peers):
            if not (self.skip_self and peer == k.core):
                (self._read if self.read else self._write)(k, peer, memory)
        await (k.noc_async_read_barrier if self.read else k.noc_async_write_barrier)(noc=self.noc)

    def _read(self, k: ts.Dataflow, peer: tuple[int, int], memory: Memory) -> None:
        remote = k.get_noc_addr(*peer, memory.source)
        if self.stateful:
            k.noc_async_read_set_state(remote, noc=self.noc)
        for _ in range(self.count):
            if self.stateful:
                k.noc_async_read_with_state(memory.source, memory.target, self.size, noc=self.noc)
            else:
                k.noc_async_read(remote, memory.target, self.size, noc=self.noc)

    def _write(self, k: ts.Dataflow, peer: tuple[int, int], memory: Memory) -> None:
        remote = k.get_noc_addr(*peer, memory.target)
        if self.stateful:
            k.noc_async_write_set_state(remote, noc=self.noc)
        for _ in range(self.count):
            if self.stateful:
                k.noc_async_write_with_state(memory.source, memory.target, self.size, noc=self.noc)
            else:
                k.noc_async_write(memory.source, remote, self.size, noc=self.noc)


@dataclass(frozen=True)
class Multicasts:
    """Every issuer makes `count` calls to the rectangle, and then waits at one barrier."""

    issuers: Rectangle
    peers: Rectangle
    size: int
    count: int
    noc: int = 0
    linked: bool = False
    loopback: bool = False

    def __call__(self, device: ts.DeviceSpec) -> float:
        spans = time_kernels(device, rectangle(*self.issuers), self.size, self._kernel)
        return statistics.median(end - began for began, end in spans)

    async def _kernel(self, k: ts.Dataflow, memory: Memory) -> None:
        peers = rectangle(*self.peers)
        remote = k.get_noc_multicast_addr(*peers[0], *peers[-1], memory.target)
        receivers = len(peers) - (k.core in peers and not self.loopback)
        send = k.noc_async_write_multicast_loopback_src if self.loopback else k.noc_async_write_multicast
        for left in reversed(range(self.count)):
            send(memory.source, remote, self.size, receivers, linked=self.linked and left > 0, noc=self.noc)
        await k.noc_async_write_barrier(noc=self.noc)


def cases(folder: Path) -> Iterator[Case]:
    yield from (pattern(PATTERNS, row) for row in read_table(folder / "noc_l1.csv"))
    yield from map(_placement, read_table(folder / "noc_mcast_placement.csv"))
    yield from map(_loopback, read_table(folder / "noc_loopback.csv"))


def pattern(target: Target, row: dict[str, str]) -> Case:
    issuers, peers = _rectangle_in(row, "issuer"), _rectangle_in(row, "peer")
    size, count, noc = int(row["bytes"]), int(row["n_per_peer"]), int(row["noc"])
    flags = {name: row[name] == "1" for name in ("stateful", "loopback", "skip_self")}
    senders, unicast = issuers[2] * issuers[3], row["mechanism"] == "unicast"
    work: Unicasts | Multicasts
    if unicast:
        work = Unicasts(
            issuers, peers, size, count, noc, row["op"] == "read", flags["stateful"], flags["skip_self"]
        )
    else:
        work = Multicasts(
            issuers, peers, size, count, noc, row["mechanism"] != "multicast", flags["loopback"]
        )
    options = [name for name in ("stateful", "loopback") if flags[name]]
    if row.get("table") == "grid_sweep":
        options.append("by {2}x{3} with".format(*issuers))
    preset = PRESET_OF[row["arch"]]
    return Case(
        line_for(target, float(row["cycles"])),
        " ".join([row["pattern"], row["mechanism"], *options, "{2}x{3} at {0},{1}".format(*peers)]),
        f"{count} x {size} B",
        preset,
        float(row["cycles"]),
        work,
        sampled=True,
        packets=senders * int(row["n_peers"]) * count * packets_in(size, preset),
    )


def _placement(row: dict[str, str]) -> Case:
    sender, peers = (int(row["sender_x"]), int(row["sender_y"]), 1, 1), _rectangle_in(row, "peer")
    count = int(row["n"])
    return Case(
        PLACEMENTS,
        f"multicast placements on NoC {row['noc']}",
        f"scheme {row['scheme']} of {peers[2]}x{peers[3]}",
        PRESET_OF[row["arch"]],
        float(row["cycles"]),
        Multicasts(sender, peers, int(row["bytes"]), count, int(row["noc"]), linked=True),
        sampled=True,
        packets=count * peers[2] * peers[3],
    )


def _loopback(row: dict[str, str]) -> Case:
    size, count, core, preset = int(row["bytes"]), int(row["n"]), (0, 0, 1, 1), PRESET_OF[row["arch"]]
    work, packets = Unicasts(core, core, size, count), count * packets_in(size, preset)
    point, cycles = f"{count} x {size} B", float(row["cycles"])
    return Case(line_for(LOOPBACK, cycles), "to its own L1", point, preset, cycles, work, True, packets)


def _rectangle_in(row: dict[str, str], prefix: str) -> Rectangle:
    x, y, width, height = (int(row[f"{prefix}_{column}"]) for column in "xywh")
    return x, y, width, height
