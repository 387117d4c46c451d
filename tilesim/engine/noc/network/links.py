"""How the virtual channels of a link share its time, and the buffer at its far end."""

from tilesim.engine.noc.network.compiling import compiled
from tilesim.engine.noc.network.routes import CHANNEL_BITS
from tilesim.engine.noc.network.state import Link, Packet, State, Way


@compiled
def carry(link: Link, now: int, flits: int, is_first: bool) -> int:
    """Give the link a piece, and return when it is across."""
    link.free = max(link.free, now) + flits
    if not is_first:
        return link.free
    # Channels really take turns flit by flit, so a new packet has half of a busy link straight away.
    link.headers_free = min(link.free, max(link.headers_free, now) + 2 * flits)
    return link.headers_free


@compiled
def send(net: State, packet: Packet, index: int, flits: int, is_first: bool) -> int:
    """The same for a piece in one of its channels, which the other channels can slow down."""
    timing, now = net.timing[0], net.progress[0].now
    link, channel = net.links[index >> CHANNEL_BITS], net.channels[index]
    start, cycles = max(now, channel.clear), flits
    if link.flits > channel.flits and link.way <= Way.ACROSS:
        # A buffer too small to cover the wait for its credits to come back leaves the link idle.
        buffer, credit_cycles = buffer_of(net, index), min(timing.buffer_flits, 2 * timing.hop_cycles)
        if buffer < credit_cycles:
            cycles = flits * credit_cycles // buffer
        # The far router takes one flit a cycle from this link, and some find their way out taken.
        if link.free > start and link.bound_for != packet.target:
            link.free += int(flits * timing.switching_loss + 0.5)
    if packet.piece_flits:
        link.bound_for = packet.target
    return max(carry(link, now, flits, is_first), start + cycles)


@compiled
def buffer_of(net: State, index: int) -> int:
    """A channel has a few flits of its own, and borrows the rest from a pool that stalled channels use up."""
    timing, link = net.timing[0], index >> CHANNEL_BITS
    own, most = timing.reserved_flits, timing.buffer_flits
    room = own + timing.shared_flits
    if room - (net.links[link].flits - net.channels[index].flits) >= most:
        return most
    for other in range(link << CHANNEL_BITS, link + 1 << CHANNEL_BITS):
        channel = net.channels[other]
        is_stalled = (other != index) & (channel.clear <= net.progress[0].now)
        room -= is_stalled * max(0, min(channel.flits, most) - own)
    return min(most, max(own, room))
