"""How ports, links and channels are numbered, and how far apart ports are.

A packet goes *along* one ring and then *across* on another: x and then y on NoC 0, and y and then x on NoC 1.
"""

from tilesim.engine.noc.network.compiling import compiled
from tilesim.engine.noc.network.state import NONE, Cargo, Packet, Port, State

# A channel's number is its link's, followed by three bits. Responses have their own channels, in twins.
# Packets change to the WRAPPED channels at a ring's dateline, so no circle of them can wait for each other.
CHANNEL_BITS = 3
RESPONSES, WRAPPED, TWIN = 4, 2, 1


@compiled
def port_of(node: int, noc: int) -> int:
    return 2 * (node + 1) + noc


@compiled
def way_in(port: int) -> int:
    return 2 * port


@compiled
def way_out(port: int) -> int:
    return 2 * port + 1


@compiled
def legs(source: Port, target: Port) -> tuple[int, int]:
    """The hops along and across."""
    along, across = target.along - source.along, target.across - source.across
    return along + (along < 0) * source.along_size, across + (across < 0) * source.across_size


@compiled
def hops(source: Port, target: Port) -> int:
    along, across = legs(source, target)
    return along + across


@compiled
def next_channel(net: State, packet: Packet) -> int:
    """The channel that a header takes next, or waits for. It counts off the hop."""
    if not packet.head:
        packet.along, packet.across = legs(net.ports[packet.source], net.ports[packet.target])
        return way_in(packet.source) << CHANNEL_BITS | RESPONSES * (packet.cargo >= Cargo.REPLY)
    link, wrapped = way_out(packet.target), packet.head & WRAPPED
    if packet.along | packet.across:
        last, is_across = net.links[packet.head >> CHANNEL_BITS], packet.along == 0
        packet.along -= not is_across
        packet.across -= is_across
        link = last.onward + 1 * is_across
        wrapped = WRAPPED if net.links[link].is_dateline else wrapped * (last.way == is_across)
    index = link << CHANNEL_BITS | packet.head & RESPONSES | wrapped
    if not index & RESPONSES:
        return index
    # A response takes the twin that is free sooner. If both are held, it waits in the first one's queue.
    first, second = net.channels[index], net.channels[index | TWIN]
    return index | TWIN * ((second.holder == NONE) & ((first.holder != NONE) | (second.clear < first.clear)))
