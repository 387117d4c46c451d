"""Cuts a transfer into packets, and prices each."""

from dataclasses import dataclass

from tilesim.chip import DeviceSpec


@dataclass(frozen=True, slots=True)
class Packet:
    flits: int  # the cycles for which it takes each link: one for its header, and one for each flit
    send_cycles: int  # how long its sender takes to put it on the NoC
    bank_cycles: int  # how long it holds a DRAM bank, or 0 between cores
    backlog: int  # how long it can wait without holding up its sender: in routers, or in a bank's queue
    blocking: int = 0  # link time that a reply loses on its last leg, waiting for a packet bound elsewhere
    jam: int = 0  # and on its first leg, if it waits there while requests are backed up
    requests: int = 0  # how long its request can wait at the far end without holding up its issuer


def read_packets(spec: DeviceSpec, size: int, from_dram: bool) -> tuple[Packet, ...]:
    noc = spec.noc
    packets = []
    for part, flits in _parts(spec, size):
        send = flits if from_dram else _send_cycles(flits, noc.read_efficiency)
        bank = max(_bank_cycles(spec, part), spec.dram.shortest_read_cycles) if from_dram else 0
        # A bank supplies flits more slowly than a link takes them, so its packets are in the way for longer.
        passing = max(flits, part / spec.dram.bytes_per_cycle) if from_dram else flits
        blocking, jam = round(passing * noc.read_blocking), round(passing * noc.request_blocking)
        if from_dram:
            requests = spec.dram.request_backlog_packets * max(bank, flits)
        else:
            requests = noc.request_backlog_packets * send
        packets.append(Packet(flits, send, bank, flits * noc.read_backlog_packets, blocking, jam, requests))
    return tuple(packets)


def write_packets(spec: DeviceSpec, size: int, to_dram: bool, noc: int) -> tuple[Packet, ...]:
    packets = []
    for part, flits in _parts(spec, size):
        send = _send_cycles(flits, spec.noc.write_efficiency[noc])
        bank = _bank_cycles(spec, part) if to_dram else 0
        # What does not fit in the bank's queue crosses the NoC only as fast as the bank stores it.
        streaming = round(part / spec.dram.bytes_per_cycle) - spec.dram.queue_cycles if to_dram else 0
        flits = max(flits, streaming)
        queue = spec.dram.queue_cycles
        if to_dram and part < spec.dram.full_write_bytes and bank < spec.dram.partial_write_cycles:
            # The queue holds as many bytes as ever, and they take longer to drain.
            queue = queue * spec.dram.partial_write_cycles // bank
            bank = spec.dram.partial_write_cycles
        packets.append(Packet(flits, send, bank, queue))
    return tuple(packets)


def _parts(spec: DeviceSpec, size: int) -> list[tuple[int, int]]:
    """Each packet's bytes and flits."""
    most = spec.noc.packet_flits * spec.link_bytes
    parts = [min(most, size - offset) for offset in range(0, max(size, 1), most)]
    return [(part, 1 + -(-part // spec.link_bytes)) for part in parts]


def _send_cycles(flits: int, efficiency: float) -> int:
    return 1 + round((flits - 1) / efficiency)


def _bank_cycles(spec: DeviceSpec, size: int) -> int:
    return spec.dram.access_cycles + max(1, round(size / spec.dram.bytes_per_cycle))
