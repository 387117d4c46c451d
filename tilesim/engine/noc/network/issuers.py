"""A processor's orders. Its ports take them one at a time, and a wait holds them up."""

from tilesim.engine.noc.network import multicasts, nodes, routes, tallies
from tilesim.engine.noc.network.compiling import compiled
from tilesim.engine.noc.network.events import notify, wake_issuer
from tilesim.engine.noc.network.protocol import ORDER_FIELDS, Notice, Order
from tilesim.engine.noc.network.rows import give_back, pop, push, take
from tilesim.engine.noc.network.state import Command, State

_ORDER_WIDTH = len(ORDER_FIELDS)


@compiled
def accept(net: State, number: int) -> None:
    """Put a row of `net.orders` in its issuer's queue."""
    progress = net.progress[0]
    row = take(net.commands, progress.commands)
    command, orders, at = net.commands[row], net.orders, number * _ORDER_WIDTH
    command.kind, command.issuer, command.time = orders[at], orders[at + 1], orders[at + 2]
    command.cost, command.noc, command.peer = orders[at + 3], orders[at + 4], orders[at + 5]
    command.size, command.address, command.detail = orders[at + 6], orders[at + 7], orders[at + 8]
    command.token, command.sent = orders[at + 9], 0
    issuer = net.issuers[command.issuer]
    if not issuer.commands.first:
        wake_issuer(net, command.issuer, max(progress.now, command.time))
    push(net.commands, issuer.commands, row)


@compiled
def attend(net: State, number: int) -> None:
    """Take the issuer's orders for as long as they are due and nothing holds them up."""
    issuer, now = net.issuers[number], net.progress[0].now
    while issuer.commands.first:
        command = net.commands[issuer.commands.first]
        which = tallies.awaited_by(command)
        awaited = tallies.tally(net, command, which)
        met = max(command.time, awaited.settled)
        due = max(met, issuer.taken + command.cost)
        if due > now:
            wake_issuer(net, number, due)
            return
        if awaited.open:
            issuer.awaits = which
            return
        if command.kind > Order.MULTICAST:
            notify(net, Notice.PASSED, command.token, met, True)
            give_back(net.commands, net.progress[0].commands, pop(net.commands, issuer.commands))
            continue
        if not command.sent:
            _start(net, command)
        issuer.taken, awaited.open = now, 1
        nodes.send_next(net, issuer.commands.first)
        if command.sent == command.size:  # a call gives the port one packet at a time
            pop(net.commands, issuer.commands)


@compiled
def _start(net: State, command: Command) -> None:
    timing, progress = net.timing[0], net.progress[0]
    command.port = routes.port_of(command.issuer >> 1, command.noc)
    command.time, command.dram_cycles = progress.now, 0
    command.unanswered = packets = max(0, command.size - 1) // timing.packet_bytes + 1
    tallies.begin(net, command)
    if command.kind == Order.MULTICAST:
        command.unanswered *= net.groups[command.peer].size
        if progress.itemised:
            command.alone = multicasts.cycles_alone(net, command, packets)
    elif progress.itemised:
        command.alone = nodes.cycles_alone(net, command, command.peer, packets)
