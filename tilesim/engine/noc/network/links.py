"""How the virtual channels of a link share its time, and the buffer at its far end."""

from tilesim.engine.noc.network.compiling import compiled
from tilesim.engine.noc.network.routes import CHANNEL_BITS
from tilesim.engine.noc.network.state import Link, Packet, State, Way


@compiled
def carry(link: Link, now: int, flits: int) -> int:
    """Give the link a piece, and return when it is across."""
    link.free = max(link.free, now) + flits
    return link.free


@compiled
def send(net: State, packet: Packet, index: int, flits: int) -> int:
    """The same for a piece in one of its channels, which the other channels can slow down."""
    timing, now = net.timing[0], net.progress[0].now
    link, channel = net.links[index >> CHANNEL_BITS], net.channels[index]
    start, cycles = max(now, channel.clear), flits
    if link.flits > channel.flits:
        if link.way <= Way.ACROSS:
            # A buffer too small to cover the wait for its credits to come back leaves the link idle.
            buffer, credit_cycles = buffer_of(net, index), min(timing.buffer_flits, 2 * timing.hop_cycles)
            if buffer < credit_cycles:
                cycles = flits * credit_cycles // buffer
        if packet.piece_flits:
            # Channels really take turns flit by flit, so each holds up the other. The pieces ahead have
            # been timed already, so this one bears their delay too. The link itself loses no time.
            cycles = max(cycles, flits + int((link.free - start) * (1 + timing.sharing_delay)))
    across = carry(link, now, flits)
    if not packet.piece_flits:  # a lone header slips in between their flits
        across = link.headers_free = min(across, max(link.headers_free, now) + 2)
    return max(across, start + cycles)


@compiled
def buffer_of(net: State, index: int) -> int:
    """A channel has some room of its own, and borrows the rest from a pool that stalled channels use up."""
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
