"""The links that a multicast reserves: the routes to all its receivers, merged."""

from tilesim.engine.noc.network import routes
from tilesim.engine.noc.network.compiling import compiled
from tilesim.engine.noc.network.protocol import NEVER
from tilesim.engine.noc.network.state import NONE, Command, State, Way


@compiled
def receiver(net: State, command: Command, number: int) -> int:
    """The port of one of a multicast's receivers."""
    return routes.port_of(net.members[net.groups[command.peer].start + number], command.noc)


@compiled
def depth(net: State, command: Command) -> int:
    """The hops to the farthest receiver."""
    farthest = 0
    for number in range(net.groups[command.peer].size):
        hops = routes.hops(net.ports[command.port], net.ports[receiver(net, command, number)])
        farthest = max(farthest, hops)
    return farthest


@compiled
def walk(net: State, command: Command, is_taking: bool) -> bool:
    """Whether every link of the tree is free. `is_taking` reserves them, and chains them from the port."""
    source = net.ports[command.port]
    net.progress[0].visits += 1
    if is_taking:
        source.tree = NONE
    is_free = _visit(net, command, routes.way_in(command.port), is_taking)
    for number in range(net.groups[command.peer].size):
        port = receiver(net, command, number)
        along, across = routes.legs(source, net.ports[port])
        link, router = routes.way_out(port), net.links[routes.way_in(port)].onward
        # Go back towards the source, as far as the route to an earlier receiver.
        while is_free and net.claims[link].visit != net.progress[0].visits:
            is_free = _visit(net, command, link, is_taking)
            if across:
                link, across = net.links[router + Way.ACROSS].back, across - 1
                router = link - Way.ACROSS
            elif along:
                link, along = net.links[router].back, along - 1
                router = link
    return is_free


@compiled
def _visit(net: State, command: Command, link: int, is_taking: bool) -> bool:
    claim, port, progress = net.claims[link], net.ports[command.port], net.progress[0]
    claim.visit = progress.visits
    if is_taking:
        claim.until, claim.port, claim.next, port.tree = NEVER, command.port, port.tree, link
        return True
    return claim.until <= progress.now or (claim.port == command.port and claim.until != NEVER)


@compiled
def release(net: State, command: Command, time: int) -> None:
    link = net.ports[command.port].tree
    while link:
        net.claims[link].until = time
        link = net.claims[link].next
