"""The network's state, as tables of records that refer to each other by row.

Row 0 stands for "none", so a table of zeros is idle.
"""

from enum import IntEnum
from typing import NamedTuple

from tilesim.engine.noc.network.compiling import Numbers, Row, Table
from tilesim.engine.noc.network.protocol import Order

NONE = 0


class Queue:
    """Packets or commands in order of arrival. Each is in one queue at most, and names the `next`."""

    first: Row
    last: Row


class Pool:
    """Which rows of a table are in use. Those that were given back are chained by `next`."""

    highest: Row
    spare: Row
    live: int


class Command:
    """An order. It waits in its issuer's queue, and stays until its transfer is done."""

    kind: int
    issuer: int
    time: int  # once its first packet has been taken, when that was
    cost: int
    noc: int
    peer: int
    size: int
    address: int
    detail: int
    token: int
    next: Row
    port: Row
    sent: int  # how many of its bytes have been put in packets
    unanswered: int  # replies and acknowledgements that are still to come
    flushed: int
    alone: int  # the cycles that it would take with the NoC to itself, and DRAM as quick as L1
    dram_cycles: int


class Issuer:
    commands: Queue
    taken: int  # when its ports last took a packet
    awaits: int  # the tally that holds up its first order, if one does


class Tally:
    """Unfinished transfers of one kind, issuer and NoC."""

    open: int
    settled: int  # when the last one finished, or will have


class Cargo(IntEnum):
    """What a packet carries. Each kind of transfer has its own, and the last two are the responses."""

    REQUEST = Order.READ
    WRITE = Order.WRITE
    INCREMENT = Order.ATOMIC
    MULTICAST = Order.MULTICAST
    REPLY = 4
    ACKNOWLEDGEMENT = 5


class Stage(IntEnum):
    """What a packet does at its next event."""

    ROUTE = 0  # ask for its next channel
    LOAD = 1  # if that is its first, have memory supply its data
    CROSS = 2  # send its header over the channel
    ARRIVE = 3  # offer itself to its target
    DRAIN = 4  # pass a piece to its target
    LAND = 5
    RESERVE = 6  # a multicast: try for its tree,
    SPREAD = 7  # and send a piece through it


class Service:
    """A memory's work on a packet, which goes piece by piece."""

    end: int
    pace: float  # cycles a piece
    lead: int  # how long before that work the data can be in a bank's buffer


class Packet:
    """It moves in `pieces` that each fill a channel's buffer, so it lies along that many links."""

    next: Row
    head: Row  # the foremost channel that it is in
    wanted: Row  # the one that its header holds or waits for
    target: Row  # a port
    stage: int
    along: int  # the hops that are left on its first ring,
    across: int  # and on its second
    pieces: int
    first_flits: int  # of the piece with the header
    piece_flits: int  # of each other piece
    header_arrives: int  # at the end of `head`
    tail_arrives: int  # at the end of the last channel that it has crossed
    supply: Service  # by its source
    storage: Service  # by its target, if that is a bank
    passed: int  # pieces that its target has taken, or that a multicast has sent
    cargo: int
    command: Row
    source: Row  # a port
    size: int
    address: int
    asked: int  # when it was made
    bank_work: int  # a reply: how long its bank had worked by then
    retries: int  # a multicast: its failed reservations


class Channel:
    """A virtual channel: the right to send one packet over a link, and a buffer at the far end."""

    holder: Row  # the packet that has been granted it, until its tail has crossed
    is_full: bool  # the holder's header waits for room in the buffer
    is_occupied: bool  # a packet is at the front of the buffer
    behind: Row  # the channel from which the holder comes
    clear: int  # when the last piece that was sent is across
    flits: int  # the room that is taken in the buffer
    buffered: Queue  # packets behind the one at the front
    waiting: Queue  # packets that want to hold it, or its twin


class Way(IntEnum):
    """Where a link leads."""

    ALONG = 0  # to the next router on the ring that packets take first
    ACROSS = 1  # the same on the second
    IN = 2  # from a node to its router
    OUT = 3  # and back


class Link:
    way: int
    onward: Row  # the ALONG link of the router that it leads to; the ACROSS link is the next row
    back: Row  # the link before it on its ring
    is_dateline: bool
    latency: int
    free: int  # when it has carried all that it has been given
    headers_free: int  # the same for packets that are only a header
    flits: int  # the room that is taken in all its channels' buffers


class Claim:
    """A link's part in multicast trees."""

    until: int
    port: Row
    next: Row  # in that port's tree
    visit: int  # the last walk of a tree that came by


class Port:
    """Where a node meets one NoC."""

    node: int
    along: int  # its router's place on each ring, counted the way that packets go
    across: int
    along_size: int  # how many routers each ring has
    across_size: int
    read_efficiency: float
    write_efficiency: float
    l1_free: int  # when L1 has supplied all that is leaving by it
    pending_reads: int  # requests that it has taken, and whose replies have not left
    stalled: Queue  # requests that wait for one of those to leave
    tree: Row  # the first link of the multicast tree that it last reserved
    linked_group: Row  # the group for which that tree is being kept


class Memory:
    """An L1 or a DRAM bank."""

    free: int
    increments_free: int
    worked: int  # for how many cycles in all
    last_end: int  # the address at which the last access ended,
    last_cargo: int  # and what it was for


class Group:
    start: int  # in `members`
    size: int


class Alarm:
    time: int
    who: int  # a packet's row, or an issuer's number plus ISSUER


class Timing:
    """The device's constants, which `chip/spec.py` explains."""

    cores: int
    link_bytes: int
    packet_bytes: int
    buffer_flits: int
    reserved_flits: int
    shared_flits: int
    sharing_delay: float
    hop_cycles: int
    port_cycles: int
    packet_gap_cycles: int
    l1_read_cycles: int
    request_cycles: int
    pending_l1_reads: int
    l1_streams: float
    atomic_cycles: int
    multicast_setup_cycles: int
    multicast_hop_cycles: int
    multicast_backoff_cycles: int
    multicast_backoff_doublings: int
    bytes_per_cycle: float
    access_cycles: int
    read_cycles: int
    write_cycles: int
    queue_cycles: int
    shortest_read_cycles: int
    pending_reads: int
    burst_bytes: int
    row_bytes: int
    same_row_efficiency: float
    mixed_efficiency: float
    full_write_bytes: int
    partial_write_cycles: int


class Progress:
    now: int
    until: int
    alarms: int  # how many rows of each of these tables are filled
    notices: int
    items: int
    packets: Pool
    commands: Pool
    headroom: int  # the most packets that one event can make
    visits: int
    itemised: bool


class State(NamedTuple):
    timing: Table[Timing]  # one row
    progress: Table[Progress]  # one row
    commands: Table[Command]
    issuers: Table[Issuer]
    tallies: Table[Tally]
    packets: Table[Packet]
    channels: Table[Channel]
    links: Table[Link]
    claims: Table[Claim]
    ports: Table[Port]
    memories: Table[Memory]
    groups: Table[Group]
    members: Numbers
    wheel: Table[Queue]
    marks: Numbers
    alarms: Table[Alarm]
    orders: Numbers  # rows of numbers, end to end, as Python gives and takes them
    notices: Numbers
    items: Numbers
