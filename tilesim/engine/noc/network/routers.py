"""Wormhole switching: how a packet crosses the torus.

A header takes a virtual channel on each link in turn, and the packet keeps each until its tail has
crossed. So a packet that must wait stops others that only share its way. Packets that wait for one
channel take turns, which halves a sender's share wherever other traffic joins its own.

Flits move in pieces that each fill a channel's buffer. Whenever the header moves on by a link, so does
every piece behind it.
"""

from tilesim.engine.noc.network import links, routes
from tilesim.engine.noc.network.compiling import compiled
from tilesim.engine.noc.network.events import schedule
from tilesim.engine.noc.network.routes import CHANNEL_BITS, TWIN
from tilesim.engine.noc.network.rows import pop, push
from tilesim.engine.noc.network.state import NONE, Link, Packet, Service, Stage, State, Timing, Way


@compiled
def pack(timing: Timing, packet: Packet, size: int) -> None:
    """Cut a header and `size` bytes into pieces."""
    packet.pieces = packet.first_flits = 1
    packet.piece_flits = packet.passed = packet.supply.end = packet.storage.end = 0
    packet.head = NONE
    if size:
        flits = (size - 1) // timing.link_bytes + 1
        packet.pieces = (flits - 1) // timing.buffer_flits + 1
        packet.piece_flits = flits // packet.pieces
        packet.first_flits += flits - (packet.pieces - 1) * packet.piece_flits


@compiled
def flits_of(packet: Packet) -> int:
    return packet.first_flits + (packet.pieces - 1) * packet.piece_flits


@compiled
def served(packet: Packet, service: Service, piece: int) -> int:
    """When a memory is through with one of its pieces."""
    return service.end - int((packet.pieces - 1 - piece) * service.pace)


@compiled
def claim(net: State, row: int) -> bool:
    """Whether the header can enter its next channel now. If not, it is woken when it can."""
    packet = net.packets[row]
    packet.wanted = routes.next_channel(net, packet)
    channel = net.channels[packet.wanted]
    if channel.holder:
        push(net.packets, channel.waiting, row)
        return False
    channel.holder, channel.behind = row, packet.head
    if not _reserve_room(net, packet.wanted):
        return False
    if channel.clear > net.progress[0].now:
        _wake_holder(net, packet.wanted, 0)
        return False
    return True


@compiled
def _reserve_room(net: State, index: int) -> bool:
    channel, link = net.channels[index], net.links[index >> CHANNEL_BITS]
    flits = net.packets[channel.holder].first_flits
    # A piece enters a buffer whole, so a lone header ahead of it must not keep it out.
    channel.is_full = channel.flits > net.timing[0].reserved_flits and (
        link.way == Way.OUT or channel.flits + flits > links.buffer_of(net, index)
    )
    if not channel.is_full:
        channel.flits += flits
        link.flits += flits
    return not channel.is_full


@compiled
def _wake_holder(net: State, index: int, time: int) -> None:
    channel = net.channels[index]
    schedule(net, channel.holder, Stage.CROSS if channel.behind else Stage.LOAD, max(time, channel.clear))


@compiled
def enter(net: State, row: int) -> None:
    """Start the header over the channel that it holds. The caller then has the pieces `follow`."""
    packet = net.packets[row]
    packet.head = packet.wanted
    channel, link = net.channels[packet.head], net.links[packet.head >> CHANNEL_BITS]
    packet.header_arrives = net.progress[0].now + link.latency
    if channel.is_occupied:
        push(net.packets, channel.buffered, row)
    else:
        channel.is_occupied = True
        schedule(net, row, _at_end_of(link), packet.header_arrives)


@compiled
def _at_end_of(link: Link) -> int:
    return Stage.ARRIVE if link.way == Way.OUT else Stage.ROUTE


@compiled
def follow(net: State, packet: Packet) -> int:
    """Move the pieces that the target has not taken, each by one link, from the foremost back.

    If the tail is the one that leaves the source, returns when it will have. Otherwise returns 0.
    """
    index, piece, across = packet.head, packet.passed, 0
    while True:
        channel = net.channels[index]
        behind, is_tail = channel.behind, piece == packet.pieces - 1
        flits = packet.piece_flits if piece else packet.first_flits
        if not behind:
            here = served(packet, packet.supply, piece)
        elif is_tail:
            here = packet.tail_arrives
        else:
            here = net.channels[behind].clear + net.links[behind >> CHANNEL_BITS].latency
        # It cannot be across before it is here, nor before the piece ahead has made room.
        across = channel.clear = max(here, across, links.send(net, packet, index, flits))
        if is_tail or not behind:
            break
        index, piece = behind, piece + 1
    if not is_tail:
        return 0
    packet.tail_arrives = across + net.links[index >> CHANNEL_BITS].latency
    _release(net, packet, index)
    if not behind:
        return across
    vacate(net, packet, behind, across - flits, across)
    return 0


@compiled
def _release(net: State, packet: Packet, index: int) -> None:
    timing, channel, waiting = net.timing[0], net.channels[index], net.channels[index & ~TWIN].waiting
    # A packet that fills a buffer uses up its credits, and the next must wait for one.
    gap = timing.packet_gap_cycles * (flits_of(packet) >= timing.buffer_flits)
    channel.clear += gap
    channel.holder = NONE
    if waiting.first:
        channel.holder = pop(net.packets, waiting)
        successor = net.packets[channel.holder]
        channel.clear += (gap == 0) & (successor.head != channel.behind)  # changing inputs takes a cycle
        successor.wanted, channel.behind = index, successor.head
        if _reserve_room(net, index):
            _wake_holder(net, index, 0)


@compiled
def vacate(net: State, packet: Packet, index: int, start: int, end: int) -> None:
    """The packet's last piece leaves a channel's buffer between these two times."""
    channel, link = net.channels[index], net.links[index >> CHANNEL_BITS]
    channel.flits -= packet.first_flits
    link.flits -= packet.first_flits
    if channel.buffered.first:
        row = pop(net.packets, channel.buffered)
        schedule(net, row, _at_end_of(link), max(end, net.packets[row].header_arrives))
    else:
        channel.is_occupied = False
    if channel.is_full and _reserve_room(net, index):
        _wake_holder(net, index, start)
