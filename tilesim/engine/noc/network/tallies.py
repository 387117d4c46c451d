"""The counts of unfinished transfers that hold up an issuer's orders."""

from tilesim.engine.noc.network.compiling import compiled
from tilesim.engine.noc.network.events import wake_issuer
from tilesim.engine.noc.network.protocol import ALL_IDS, ITEM_FIELDS, TRANSACTION_IDS, Order
from tilesim.engine.noc.network.rows import give_back
from tilesim.engine.noc.network.state import NONE, Command, State, Tally

# An issuer has these on each NoC. The first three count the packet in each of its port's command buffers.
# Reads and writes that are not done have one for each id, and before those one for ALL_IDS.
_READ_BUFFER, _WRITE_BUFFER, _ATOMIC_BUFFER, _ATOMICS, _READS = 1, 2, 3, 4, 6
_WRITES = _READS + TRANSACTION_IDS + 1
TALLIES = _WRITES + TRANSACTION_IDS

_ITEM_WIDTH = len(ITEM_FIELDS)


@compiled
def tally(net: State, command: Command, which: int) -> Tally:
    return net.tallies[(2 * command.issuer + command.noc) * TALLIES + which]


@compiled
def awaited_by(command: Command) -> int:
    """The tally that must be down to nothing before an order is taken. Nothing is ever counted in NONE."""
    kind = command.kind
    if kind == Order.READ:
        return _READ_BUFFER
    if kind == Order.WRITE or kind == Order.MULTICAST or kind == Order.FLUSH:
        return _WRITE_BUFFER
    if kind == Order.READ_BARRIER or kind == Order.WRITE_BARRIER:
        return (_READS if kind == Order.READ_BARRIER else _WRITES) + command.detail
    if kind == Order.ATOMIC or kind == Order.ATOMIC_BARRIER:
        return _ATOMIC_BUFFER if kind == Order.ATOMIC else _ATOMICS
    return NONE


@compiled
def _covering(command: Command) -> tuple[int, int]:
    """The two tallies that a transfer is in until it is done. An increment is counted twice in one."""
    if command.kind == Order.ATOMIC:
        return _ATOMICS, _ATOMICS
    base = _READS if command.kind == Order.READ else _WRITES
    return base + ALL_IDS, base + (0 if command.kind == Order.MULTICAST else command.detail)


@compiled
def begin(net: State, command: Command) -> None:
    for which in _covering(command):
        tally(net, command, which).open += 1


@compiled
def settle(net: State, command: Command, which: int, time: int) -> None:
    """Take a transfer out of a tally as of `time`, and wake its issuer if that was waiting."""
    counted, issuer = tally(net, command, which), net.issuers[command.issuer]
    counted.open -= 1
    counted.settled = max(counted.settled, time)
    if not counted.open and issuer.awaits == which and net.commands[issuer.commands.first].noc == command.noc:
        issuer.awaits = NONE
        wake_issuer(net, command.issuer, counted.settled)


@compiled
def finish(net: State, row: int) -> None:
    """A transfer's last response is back."""
    command, progress = net.commands[row], net.progress[0]
    for which in _covering(command):
        settle(net, command, which, progress.now)
    if progress.itemised:
        delay = max(0, progress.now - command.time - command.alone)
        dram_cycles = min(command.dram_cycles, delay)
        item = command.token, command.time, command.flushed, progress.now, delay - dram_cycles, dram_cycles
        for field in range(_ITEM_WIDTH):
            net.items[_ITEM_WIDTH * progress.items + field] = item[field]
        progress.items += 1
    give_back(net.commands, progress.commands, row)
