"""What cores and banks do with packets: send them, take them in, and answer them.

A response never waits for anything but its way, so requests always drain in the end.
"""

from tilesim.engine.noc.network import memories, routers, routes, tallies
from tilesim.engine.noc.network.compiling import compiled
from tilesim.engine.noc.network.events import notify, schedule
from tilesim.engine.noc.network.protocol import WAKING_READ_BYTES, Notice, Order
from tilesim.engine.noc.network.routes import RESPONSES, TWIN
from tilesim.engine.noc.network.rows import give_back, pop, push, take
from tilesim.engine.noc.network.state import Cargo, Command, Packet, Stage, State


@compiled
def send_next(net: State, command_row: int) -> None:
    """Make a transfer's next packet."""
    timing, command = net.timing[0], net.commands[command_row]
    row = take(net.packets, net.progress[0].packets)
    packet = net.packets[row]
    packet.cargo, packet.command, packet.retries = command.kind, command_row, 0
    packet.lane = 0
    packet.source, packet.target = command.port, routes.port_of(command.peer, command.noc)
    packet.address, packet.asked = command.address + command.sent, net.progress[0].now
    packet.size = min(command.size - command.sent, timing.packet_bytes)
    command.sent += packet.size
    is_multicast = command.kind == Order.MULTICAST
    routers.pack(timing, packet, packet.size if is_multicast or command.kind == Order.WRITE else 0)
    schedule(net, row, Stage.RESERVE if is_multicast else Stage.ROUTE, net.progress[0].now)


@compiled
def load(net: State, packet: Packet) -> int:
    """Have memory supply a packet that has its way in. Returns when the header can leave."""
    timing, port, now = net.timing[0], net.ports[packet.source], net.progress[0].now
    flits, is_reply = routers.flits_of(packet), packet.cargo == Cargo.REPLY
    if flits == 1:
        return now
    if port.node < timing.cores:
        start, cycles = max(port.l1_free, now), memories.supply_cycles(port, flits, is_reply)
        end = memories.stream(timing, net.memories[port.node], start, cycles)
        packet.supply.end, packet.supply.pace = end, (end - start) / packet.pieces
        port.l1_free = max(end, start + timing.request_cycles * is_reply)
        return start
    # The bank has been fetching ahead, as far as its buffer lets it.
    bank, command = net.memories[port.node], net.commands[packet.command]
    start = memories.access(timing, bank, packet, packet.supply, max(packet.asked, now - timing.queue_cycles))
    at_bank = min(bank.worked - packet.bank_work, bank.free - packet.asked)
    command.dram_cycles = max(command.dram_cycles, timing.read_cycles + max(0, at_bank - flits))
    return start


@compiled
def sent(net: State, packet: Packet, time: int) -> None:
    """A packet's tail will have left its source at `time`."""
    command, port = net.commands[packet.command], net.ports[packet.source]
    if packet.cargo == Cargo.REPLY:
        port.pending_reads -= 1
        if port.stalled.first:
            schedule(net, pop(net.packets, port.stalled), Stage.ARRIVE, time)
    elif packet.cargo != Cargo.ACKNOWLEDGEMENT:
        command.flushed = time
        if packet.cargo == Cargo.REQUEST and command.peer < net.timing[0].cores:
            time = max(time, packet.asked + net.timing[0].l1_read_cycles)
        tallies.settle(net, command, tallies.awaited_by(command), time)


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
        start = _room_for_next_piece(net, packet)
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
def _room_for_next_piece(net: State, packet: Packet) -> int:
    """A bank takes data only as far ahead of storing it as its buffer lasts. An L1 takes it at once."""
    if not packet.storage.end:
        return 0
    return routers.served(packet, packet.storage, packet.passed) - net.timing[0].queue_cycles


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
    schedule(net, row, Stage.DRAIN, max(across, _room_for_next_piece(net, packet)))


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
        if not progress.packets.live:
            progress.idle = now
        return
    is_request, in_l1 = packet.cargo == Cargo.REQUEST, node < timing.cores
    if not is_request and packet.address + packet.size == command.address + command.size:
        notify(net, Notice.LANDED, command.token, node, in_l1)
    packet.cargo = Cargo.REPLY if is_request else Cargo.ACKNOWLEDGEMENT
    packet.source, packet.target = packet.target, packet.source
    # A port takes the twins in turn. It starts afresh on an idle network, so that a rerun takes as long.
    port = net.ports[packet.source]
    port.twin, port.responded = (port.twin ^ TWIN) * (port.responded > progress.idle), now
    packet.lane = RESPONSES | port.twin
    packet.asked, packet.bank_work = now, net.memories[node].worked
    routers.pack(timing, packet, packet.size * is_request)
    schedule(net, row, Stage.ROUTE, now if is_request or in_l1 else now + timing.write_cycles)


@compiled
def cycles_alone(net: State, command: Command, node: int, packets: int) -> int:
    """How long a transfer would take on an idle chip whose banks were as quick as L1."""
    timing = net.timing[0]
    here, there = net.ports[command.port], net.ports[routes.port_of(node, command.noc)]
    flits = (command.size + timing.link_bytes - 1) // timing.link_bytes
    sending = packets + memories.supply_cycles(here, 1 + flits, command.kind == Order.READ)
    hops = routes.hops(here, there) + routes.hops(there, here)
    return sending + 2 * timing.port_cycles + hops * timing.hop_cycles
