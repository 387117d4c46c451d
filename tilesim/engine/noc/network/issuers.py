"""A processor's orders. Its ports take them one at a time, and a wait holds them up."""

from tilesim.engine.noc.network import multicasts, routes, sources, tallies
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
    """Take the issuer's first order, or its next packet, if that is due and nothing holds it up."""
    issuer, progress = net.issuers[number], net.progress[0]
    row = issuer.commands.first
    command = net.commands[row]
    which = tallies.awaited_by(command)
    awaited = tallies.tally(net, command, which)
    met = max(command.time, awaited.settled)
    if max(met, issuer.taken + command.cost) > progress.now:
        wake_issuer(net, number, max(met, issuer.taken + command.cost))
        return
    if awaited.open:
        issuer.awaits = which
        return
    if command.kind > Order.MULTICAST:
        notify(net, Notice.PASSED, command.token, met, True)
        give_back(net.commands, progress.commands, pop(net.commands, issuer.commands))
    else:
        if not command.sent:
            _start(net, command)
        issuer.taken, awaited.open = progress.now, 1
        sources.send_next(net, row)
        if command.sent == command.size:
            pop(net.commands, issuer.commands)
    if issuer.commands.first:
        following = net.commands[issuer.commands.first]
        wake_issuer(net, number, max(progress.now, following.time, issuer.taken + following.cost))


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
        command.alone = sources.cycles_alone(net, command, command.peer, packets)
