"""Builds a device's idle network."""

from typing import Any

import numpy as np

from tilesim.chip import DeviceSpec, Topology
from tilesim.engine.noc.network import state
from tilesim.engine.noc.network.compiling import table
from tilesim.engine.noc.network.events import MARK_BITS, WHEEL_SLOTS
from tilesim.engine.noc.network.protocol import ITEM_FIELDS, NOTICE_FIELDS
from tilesim.engine.noc.network.routes import CHANNEL_BITS, port_of, way_in, way_out
from tilesim.engine.noc.network.state import Way
from tilesim.engine.noc.network.tallies import TALLIES

FIRST_ROWS = 256  # of the tables that grow


def idle_state(spec: DeviceSpec, topology: Topology) -> state.State:
    nodes, issuers = len(topology.positions[0]), 2 * topology.core_count
    ports = table(state.Port, port_of(nodes, 0))
    links = table(state.Link, way_in(len(ports)) + 4 * topology.width * topology.height)
    for noc in (0, 1):
        _wire(spec, topology, noc, ports, links)
    return state.State(
        timing=_timing(spec),
        progress=table(state.Progress, 1),
        commands=table(state.Command, 1),
        issuers=table(state.Issuer, issuers),
        tallies=table(state.Tally, 2 * issuers * TALLIES),
        packets=table(state.Packet, FIRST_ROWS),
        channels=table(state.Channel, len(links) << CHANNEL_BITS),
        links=links,
        claims=table(state.Claim, len(links)),
        ports=ports,
        memories=table(state.Memory, nodes),
        groups=table(state.Group, 1),
        members=np.zeros(1, np.int64),
        wheel=table(state.Queue, WHEEL_SLOTS),
        marks=np.zeros(WHEEL_SLOTS // MARK_BITS, np.int64),
        alarms=table(state.Alarm, FIRST_ROWS + issuers),
        orders=np.zeros(1, np.int64),
        notices=np.zeros(FIRST_ROWS * len(NOTICE_FIELDS), np.int64),
        items=np.zeros(FIRST_ROWS * len(ITEM_FIELDS), np.int64),
    )


def _timing(spec: DeviceSpec) -> Any:
    constants = dict(spec.noc) | dict(spec.dram) | {"cores": spec.core_count, "link_bytes": spec.link_bytes}
    constants["packet_bytes"] = min(spec.noc.packet_flits * spec.link_bytes, spec.l1_bytes)
    timing = table(state.Timing, 1)
    timing[0] = tuple(constants[name] for name in timing.dtype.names)
    return timing


def _wire(spec: DeviceSpec, topology: Topology, noc: int, ports: Any, links: Any) -> None:
    """Fill in one NoC's ports and links."""
    shape, (along, across) = (topology.width, topology.height), np.array(topology.positions[noc]).T
    if noc:  # it is NoC 0 mirrored, with its axes swapped
        shape, along, across = shape[::-1], shape[1] - 1 - across, shape[0] - 1 - along
    numbers = np.arange(shape[0] * shape[1]).reshape(shape)
    routers = way_in(len(ports)) + 2 * (noc * numbers.size + numbers)  # each as its ALONG link
    rows: Any
    for way in (Way.ALONG, Way.ACROSS):
        rows = routers + way
        links["way"][rows], links["latency"][rows] = way, spec.noc.hop_cycles
        links["onward"][rows], links["back"][rows] = np.roll(routers, -1, way), np.roll(rows, 1, way)
        links["is_dateline"][rows.take(0, way)] = True

    nodes: Any = np.arange(len(along))
    rows = port_of(nodes, noc)
    links["way"][way_in(rows)], links["way"][way_out(rows)] = Way.IN, Way.OUT
    links["onward"][way_in(rows)] = routers[along, across]
    ports["node"][rows], ports["along"][rows], ports["across"][rows] = nodes, along, across
    ports["along_size"][rows], ports["across_size"][rows] = shape
    ports["read_efficiency"][rows] = spec.noc.read_efficiency[noc]
    ports["write_efficiency"][rows] = spec.noc.write_efficiency[noc]
