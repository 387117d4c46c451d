"""The bytes that crossed each link and each DRAM bank."""

from collections import Counter

import numpy as np

from tilesim.chip.topology import Link
from tilesim.trace.container import Column
from tilesim.trace.model import Trace
from tilesim.trace.schema import NONE


def sums(keys: Column, amounts: Column, count: int) -> Column:
    totals = np.zeros(count, np.int64)
    np.add.at(totals, keys, amounts)
    return totals


def bank_bytes(trace: Trace) -> Column:
    transfers, device = trace.transfers, trace.device
    at_banks = transfers.is_dram & transfers.is_booked
    return sums(transfers.peer[at_banks] - device.core_count, transfers.size[at_banks], device.dram_banks)


def link_bytes(trace: Trace) -> Counter[Link]:
    """A multicast's payload counts once on each link of its tree."""
    transfers, topology = trace.transfers, trace.device.topology
    booked = transfers.is_booked
    nodes = trace.device.core_count + trace.device.dram_banks
    _, groups = np.unique(np.append(NONE, transfers.group[booked]), return_inverse=True)
    journeys = ((groups[1:] * nodes + transfers.source[booked]) * nodes + transfers.target[booked]) * 2
    _, examples, which = np.unique(journeys + transfers.noc[booked], return_index=True, return_inverse=True)
    sizes = sums(which, transfers.size[booked], len(examples)).tolist()
    examples = np.flatnonzero(booked)[examples]
    columns = (transfers.noc, transfers.source, transfers.target, transfers.group)
    loads: Counter[Link] = Counter()
    for size, noc, source, target, group in zip(sizes, *(c[examples].tolist() for c in columns), strict=True):
        for link in topology.multicast_links(
            noc, source, [target] if group == NONE else transfers.receivers(group)
        ):
            loads[link] += size
    return loads


def link_name(trace: Trace, link: Link) -> str:
    """Names a link by the router that it leaves, and by what sits there."""
    direction = f"{'-' if link.noc else '+'}{'y' if link.axis else 'x'}"
    positions = trace.device.positions[link.noc]
    place = link.x, link.y
    router = f"at {trace.device.node_name(positions.index(place))}" if place in positions else place
    return f"NoC {link.noc} {direction} from the router {router}"
