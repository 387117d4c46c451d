"""How a core or a bank takes a packet in, and answers it.

A response never waits for anything but its way, so requests always drain in the end.
"""

from tilesim.engine.noc.network import memories, routers, tallies
from tilesim.engine.noc.network.compiling import compiled
from tilesim.engine.noc.network.events import notify, schedule
from tilesim.engine.noc.network.protocol import WAKING_READ_BYTES, Notice
from tilesim.engine.noc.network.rows import give_back, push
from tilesim.engine.noc.network.state import Cargo, Packet, Stage, State


@compiled
def arrive(net: State, row: int) -> bool:
    """A header is at the front of a node's way out. Returns whether the node starts to take it now."""
    timing, packet, now = net.timing[0], net.packets[row], net.progress[0].now
    port = net.ports[packet.target]
    memory, is_bank, start = net.memories[port.node], port.node >= timing.cores, now
    if packet.cargo == Cargo.REQUEST:
        if port.pending_reads >= (timing.pending_reads if is_bank else timing.pending_l1_reads):
            push(net.packets, port.stalled, row)
            return False
        port.pending_reads += 1
    elif is_bank:
        memories.access(timing, memory, packet, packet.storage, now)
        start = _room_for_next_piece(packet)
        command = net.commands[packet.command]
        at_bank = max(0, packet.storage.end - now - routers.flits_of(packet))
        command.dram_cycles = max(command.dram_cycles, timing.write_cycles) + at_bank
    elif packet.cargo == Cargo.INCREMENT:
        start = max(now, memory.increments_free)
        memory.increments_free = start + timing.atomic_cycles
    elif packet.piece_flits:
        memories.stream(timing, memory, now, routers.flits_of(packet))
    if start > now:
        schedule(net, row, Stage.DRAIN, start)
    return start <= now


@compiled
def _room_for_next_piece(packet: Packet) -> int:
    """A bank takes data only as far ahead of storing it as its buffer lasts. An L1 takes it at once."""
    if not packet.storage.end:
        return 0
    return routers.served(packet, packet.storage, packet.passed) - packet.storage.lead


@compiled
def drain(net: State, row: int) -> bool:
    """The target takes the packet's foremost piece. Returns whether there are more."""
    timing, packet, now = net.timing[0], net.packets[row], net.progress[0].now
    packet.passed += 1
    if packet.passed < packet.pieces:
        return True
    arrived = max(now + 1, packet.tail_arrives)
    routers.vacate(net, packet, packet.head, now, arrived)
    # A request's time in the ports is counted with its reply's, so that it takes up no room at the node.
    if packet.cargo == Cargo.REQUEST:
        latency = timing.read_cycles if net.ports[packet.target].node >= timing.cores else 0
    else:
        latency = timing.port_cycles * (2 if packet.cargo == Cargo.REPLY else 1)
    schedule(net, row, Stage.LAND, max(arrived, packet.storage.end) + latency)
    return False


@compiled
def drain_later(net: State, row: int) -> None:
    """The next piece has just been sent to the target. The last one is taken as it comes."""
    packet = net.packets[row]
    across = net.channels[packet.head].clear if packet.passed + 1 < packet.pieces else 0
    schedule(net, row, Stage.DRAIN, max(across, _room_for_next_piece(packet)))


@compiled
def land(net: State, row: int) -> None:
    """A response is done with, and any other packet turns into its response."""
    timing, packet, progress = net.timing[0], net.packets[row], net.progress[0]
    command, node, now = net.commands[packet.command], net.ports[packet.target].node, progress.now
    if packet.cargo >= Cargo.REPLY:
        command.unanswered -= 1
        if not command.unanswered:
            if packet.cargo == Cargo.REPLY:
                notify(net, Notice.LANDED, command.token, node, command.size <= WAKING_READ_BYTES)
            tallies.finish(net, packet.command)
        give_back(net.packets, progress.packets, row)
        return
    is_request, in_l1 = packet.cargo == Cargo.REQUEST, node < timing.cores
    if not is_request and packet.address + packet.size == command.address + command.size:
        notify(net, Notice.LANDED, command.token, node, in_l1)
    packet.cargo = Cargo.REPLY if is_request else Cargo.ACKNOWLEDGEMENT
    packet.source, packet.target = packet.target, packet.source
    packet.asked, packet.bank_work = now, net.memories[node].worked
    routers.pack(timing, packet, packet.size * is_request)
    schedule(net, row, Stage.ROUTE, now if is_request or in_l1 else now + timing.write_cycles)
