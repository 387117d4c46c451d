"""How a core or a bank sends a packet."""

from tilesim.engine.noc.network import memories, routers, routes, tallies
from tilesim.engine.noc.network.compiling import compiled
from tilesim.engine.noc.network.events import schedule
from tilesim.engine.noc.network.protocol import Order
from tilesim.engine.noc.network.rows import pop, take
from tilesim.engine.noc.network.state import Cargo, Command, Packet, Stage, State


@compiled
def send_next(net: State, command_row: int) -> None:
    """Make a transfer's next packet."""
    timing, command = net.timing[0], net.commands[command_row]
    row = take(net.packets, net.progress[0].packets)
    packet = net.packets[row]
    packet.cargo, packet.command, packet.retries = command.kind, command_row, 0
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
        if port.stalled.first:  # a request that has been waiting takes its place
            schedule(net, pop(net.packets, port.stalled), Stage.DRAIN, time)
        else:
            port.pending_reads -= 1
    elif packet.cargo != Cargo.ACKNOWLEDGEMENT:
        command.flushed = time
        if packet.cargo == Cargo.REQUEST and command.peer < net.timing[0].cores:
            time = max(time, packet.asked + net.timing[0].l1_read_cycles)
        tallies.settle(net, command, tallies.awaited_by(command), time)


@compiled
def cycles_alone(net: State, command: Command, node: int, packets: int) -> int:
    """How long a transfer would take on an idle chip whose banks were as quick as L1."""
    timing = net.timing[0]
    here, there = net.ports[command.port], net.ports[routes.port_of(node, command.noc)]
    flits = (command.size + timing.link_bytes - 1) // timing.link_bytes
    sending = packets + memories.supply_cycles(here, 1 + flits, command.kind == Order.READ)
    hops = routes.hops(here, there) + routes.hops(there, here)
    return sending + 2 * timing.port_cycles + hops * timing.hop_cycles
