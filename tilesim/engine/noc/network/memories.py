"""How long an L1 or a DRAM bank takes over a packet's data."""

from tilesim.engine.noc.network.compiling import compiled
from tilesim.engine.noc.network.state import Cargo, Memory, Packet, Port, Service, Timing

_L1_STREAMS = 4  # in and out, on each NoC


@compiled
def supply_cycles(port: Port, flits: int, is_reply: bool) -> int:
    """How long a port takes to fill a packet from an L1 that nothing else is using."""
    return 1 + round((flits - 1) / (port.read_efficiency if is_reply else port.write_efficiency))


@compiled
def stream(timing: Timing, l1: Memory, start: int, cycles: int) -> int:
    """Share an L1 with a stream that would take `cycles` alone, and return when that ends."""
    work = int(cycles / timing.l1_streams)
    end = min(max(l1.free, start) + work, start + _L1_STREAMS * work)
    l1.free = max(l1.free, end)
    return max(end, start + cycles)


@compiled
def _at_full_rate(timing: Timing, size: int) -> int:
    return timing.access_cycles + max(1, round(size / timing.bytes_per_cycle))


@compiled
def access(timing: Timing, bank: Memory, packet: Packet, service: Service, time: int) -> int:
    """Have a bank fetch or store the packet's data, from `time` on, and return when it starts to.

    It serves one access at a time, whichever NoC it comes by and whether it reads or writes.
    """
    size, end, rate = packet.size, packet.address + packet.size, timing.bytes_per_cycle
    is_repeat = end == bank.last_end
    if size > timing.burst_bytes:  # it pays for the whole of each burst that it touches
        size += packet.address % timing.burst_bytes + -end % timing.burst_bytes
    if is_repeat and size <= timing.row_bytes:
        rate *= timing.same_row_efficiency
    if packet.cargo != bank.last_cargo and bank.free > time:  # a read meets a write
        rate *= timing.mixed_efficiency
    cycles = timing.access_cycles + max(1, round(size / rate))
    if packet.cargo == Cargo.REPLY:
        cycles = max(cycles, timing.shortest_read_cycles)
    elif is_repeat and size < timing.full_write_bytes:
        cycles = max(cycles, timing.partial_write_cycles)
    start = max(bank.free, time)
    service.end = bank.free = start + cycles
    service.pace = cycles / packet.pieces
    service.lead = int(timing.queue_cycles * cycles / _at_full_rate(timing, packet.size))
    bank.worked += cycles
    bank.last_end, bank.last_cargo = end, packet.cargo
    return start
