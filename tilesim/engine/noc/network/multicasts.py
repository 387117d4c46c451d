"""Multicasts. A packet first reserves its whole tree against other multicasts, and then sends through it.

A sender that finds part of its tree taken backs off, for twice as long each time, and tries again.
So one that has a tree tends to keep it, and the tree is idle for a while when it changes hands.
"""

from tilesim.engine.noc.network import links, routers, routes, sources, trees
from tilesim.engine.noc.network.compiling import compiled
from tilesim.engine.noc.network.events import schedule
from tilesim.engine.noc.network.rows import give_back, take
from tilesim.engine.noc.network.state import NONE, Cargo, Command, Packet, Stage, State

# The card draws its back-offs at random. Multiples of these fall evenly between 0 and 1, and are repeatable.
_PORT_STRIDE, _RETRY_STRIDE = (5**0.5 - 1) / 4, 2**0.5


@compiled
def reserve(net: State, row: int) -> None:
    timing, packet, now = net.timing[0], net.packets[row], net.progress[0].now
    command, port = net.commands[packet.command], net.ports[packet.source]
    is_kept = port.linked_group == command.peer and net.claims[routes.way_in(packet.source)].until > now
    reserved = now if is_kept else now + _reserving_cycles(net, command)
    if is_kept or trees.walk(net, command, False):
        port.linked_group = NONE
        trees.walk(net, command, True)
        schedule(net, row, Stage.SPREAD, reserved)
    else:
        longest = timing.multicast_backoff_cycles << min(packet.retries, timing.multicast_backoff_doublings)
        draw = (packet.source * _PORT_STRIDE + packet.retries * _RETRY_STRIDE) % 1
        packet.retries += 1
        schedule(net, row, Stage.RESERVE, reserved + 1 + int(draw * longest))


@compiled
def _reserving_cycles(net: State, command: Command) -> int:
    timing = net.timing[0]
    return timing.multicast_setup_cycles + timing.multicast_hop_cycles * trees.depth(net, command)


@compiled
def spread(net: State, row: int) -> None:
    """Send the next piece over every link of the tree."""
    packet, now = net.packets[row], net.progress[0].now
    command, port = net.commands[packet.command], net.ports[packet.source]
    if not packet.passed:
        sources.load(net, packet)
    flits = packet.piece_flits if packet.passed else packet.first_flits
    across, link = routers.served(packet, packet.supply, packet.passed), port.tree
    while link:
        across = max(across, links.carry(net.links[link], now, flits))
        link = net.claims[link].next
    packet.passed += 1
    if packet.passed < packet.pieces:
        schedule(net, row, Stage.SPREAD, across - flits)
        return
    # A linked tree is kept for the next packet, but not for long, so a kernel that sends none stops nobody.
    port.linked_group = command.peer if command.detail else NONE
    trees.release(net, command, across + (_reserving_cycles(net, command) if command.detail else 0))
    _deliver(net, packet, across)
    sources.sent(net, packet, across)
    give_back(net.packets, net.progress[0].packets, row)


@compiled
def _deliver(net: State, packet: Packet, time: int) -> None:
    timing, command = net.timing[0], net.commands[packet.command]
    for number in range(net.groups[command.peer].size):
        row = take(net.packets, net.progress[0].packets)
        copy = net.packets[row]
        copy.cargo, copy.command = Cargo.MULTICAST, packet.command
        copy.source, copy.target = packet.source, trees.receiver(net, command, number)
        copy.address, copy.size = packet.address, packet.size
        hops = routes.hops(net.ports[copy.source], net.ports[copy.target])
        schedule(net, row, Stage.LAND, time + timing.port_cycles + hops * timing.hop_cycles)


@compiled
def cycles_alone(net: State, command: Command, packets: int) -> int:
    longest = 0
    for number in range(net.groups[command.peer].size):
        node = net.ports[trees.receiver(net, command, number)].node
        longest = max(longest, sources.cycles_alone(net, command, node, packets))
    is_kept = net.ports[command.port].linked_group == command.peer
    reservations = (1 if command.detail else packets) - is_kept
    return longest + reservations * _reserving_cycles(net, command)
