"""NoC transfers: what they touch, when they are over, and which are still in flight at the end."""

from collections import defaultdict

from tilesim.checks.clocks import (
    CALL,
    DELIVER,
    FETCH,
    IN_FLIGHT,
    INCREMENT,
    SEND,
    STORE,
    Access,
    Actor,
    Signal,
    knows,
    lane_of,
)
from tilesim.checks.garbage import Garbage
from tilesim.checks.polling import FLAG_BYTES
from tilesim.checks.races import barrier_advice
from tilesim.checks.read_log import ReadLog
from tilesim.checks.report import fault
from tilesim.checks.shadow import Shadow
from tilesim.checks.state import State
from tilesim.engine.commands import Command
from tilesim.engine.machine import Machine
from tilesim.engine.nodes import Core
from tilesim.engine.observer import Observer
from tilesim.engine.port import FLUSH
from tilesim.engine.processor import Processor
from tilesim.engine.transfer import ATOMIC, MULTICAST, READ, Transfer
from tilesim.errors import KernelError
from tilesim.quantities import counted

_L1_ALIGNMENT = 16
_FIRST_SWEEP = 256
_READ_LANES = lane_of(0, multicast=False), lane_of(1, multicast=False)


class _Flights:
    """One kernel's transfers on one NoC that no barrier has waited for."""

    __slots__ = ("increments", "reads", "sources", "sweep_at", "writes")

    def __init__(self) -> None:
        self.reads: list[tuple[Transfer, Access, ReadLog | None]] = []
        self.sources: list[Access] = []
        self.writes: list[Signal] = []
        self.increments: list[Signal] = []
        self.sweep_at = _FIRST_SWEEP


class _Port:
    __slots__ = ("actor", "last", "nocs", "shadow")

    def __init__(self, actor: Actor, shadow: Shadow) -> None:
        self.actor = actor
        self.shadow = shadow
        self.nocs = _Flights(), _Flights()
        self.last: dict[tuple[int, int], Signal] = {}  # by lane and node


class TransferChecks(Observer):
    def __init__(self, state: State) -> None:
        self._state = state
        self._shadows = state.shadows
        self._ports: dict[Processor, _Port] = {}
        self._unconfirmed: defaultdict[Command, list[tuple[Signal, Access]]] = defaultdict(list)

    def attached(self, machine: Machine) -> None:
        self._cores = machine.core_count
        self._firmware_bytes = machine.spec.l1_reserved_bytes
        self._dram_alignment = machine.spec.dram_read_alignment

    def kernel_started(self, processor: Processor) -> None:
        if processor.kernel != "compute" and processor not in self._ports:
            self._ports[processor] = _Port(self._state.actor(processor), self._shadows[processor.core.index])

    def issued(self, processor: Processor, transfer: Transfer) -> None:
        port = self._ports[processor]
        if transfer.kind is not READ:
            self._send(port, transfer)
            return
        access = Access(port.actor, FETCH, _READ_LANES[transfer.noc])
        port.actor.fetching += 1
        local, remote, size = transfer.local_address, transfer.remote_address, transfer.size
        from_dram, peer = transfer.peer >= self._cores, self._shadows[transfer.peer]
        alignment = self._dram_alignment if from_dram else _L1_ALIGNMENT
        if (local - remote) % alignment:
            raise _misaligned(access, remote, local, alignment)
        if size <= FLAG_BYTES:
            access.small = True
        garbage, log = None, peer.log_of(remote, remote + size)
        port.nocs[transfer.noc].reads.append((transfer, access, log))
        if log:
            log.in_flight[access] = remote, remote + size
        elif from_dram or remote >= self._firmware_bytes:
            garbage = peer.read(access, remote, remote + size)
        else:
            self._state.check_semaphores(access, peer.node, remote, remote + size)
        if local >= self._firmware_bytes:
            port.shadow.write(access, local, local + size, garbage)
        else:
            self._state.check_semaphores(access, port.shadow.node, local, local + size)
            port.shadow.words_in(local, local + size)

    def stored_in_dram(self, transfer: Transfer) -> None:
        self._arrive(transfer, transfer.peer)

    def landed(self, transfer: Transfer, core: Core, time: int) -> None:
        self._arrive(transfer, core.index)

    def barrier_passed(self, processor: Processor, kind: str, noc: int, trid: int | None) -> None:
        port = self._ports[processor]
        actor, flights = port.actor, port.nocs[noc]
        actor.barriers[kind, noc] = processor.now
        tick = actor.clock[actor.slot]
        if kind is READ:
            reads, flights.reads = flights.reads, []
            for read, access, log in reads:
                if trid is not None and read.trid != trid:
                    flights.reads.append((read, access, log))
                    continue
                access.tick = tick
                if log:
                    log.finish(access)
                actor.fetching -= 1
                if read.size <= FLAG_BYTES:
                    self._look(port, read)
        elif kind is ATOMIC:
            _complete(flights.increments, tick)
        else:
            for source in flights.sources:
                source.tick = min(source.tick, tick)
            flights.sources.clear()
            actor.sending = bool(port.nocs[1 - noc].sources)
            if kind is not FLUSH:
                _complete(flights.writes, tick)

    def kernel_returned(self, processor: Processor) -> None:
        if not (port := self._ports.get(processor)):
            return
        returning = Access(port.actor, CALL)
        for flights in port.nocs:
            _sweep(flights, port.actor)
            unsent = [*(read for _, read, _ in flights.reads), *flights.sources]
            if unsent:
                raise _in_flight(unsent[0], len(unsent), returning)
            # These have left, and the card minds them only if they are lost from sight altogether.
            unconfirmed = self._unconfirmed[processor.job.command]
            unconfirmed += [(signal, returning) for signal in flights.writes + flights.increments]
            flights.writes, flights.increments = [], []

    def command_ended(self, command: Command) -> None:
        unconfirmed = self._unconfirmed.pop(command, [])
        lost = [(signal, returning) for signal, returning in unconfirmed if not _seen_in(signal, command)]
        if lost:
            signal, returning = lost[0]
            raise _in_flight(signal, sum(other is returning for _, other in lost), returning)

    def _send(self, port: _Port, transfer: Transfer) -> None:
        actor, flights, kind = port.actor, port.nocs[transfer.noc], transfer.kind
        local, remote, size = transfer.local_address, transfer.remote_address, transfer.size
        lane = lane_of(transfer.noc, kind is MULTICAST)
        source = garbage = None
        if kind is not ATOMIC:
            source = Access(actor, SEND, lane)
            if (local - remote) % _L1_ALIGNMENT:
                raise _misaligned(source, local, remote, _L1_ALIGNMENT)
            garbage = self._read_source(port, source, local, local + size)
            flights.sources.append(source)
            actor.sending = True
        clock = tuple(actor.clock)
        signals = transfer.stamp = {}
        for node in transfer.targets if kind is MULTICAST else (transfer.peer,):
            if node == transfer.issuer and source and local == remote:
                continue  # a loopback onto its own source changes nothing
            signal = signals[node] = Signal(actor, DELIVER if source else INCREMENT, clock, lane)
            signal.source = source
            ahead = port.last.get((lane, node))
            if ahead and ahead.tick == IN_FLIGHT and not knows(clock, ahead):
                signal.behind = ahead
            port.last[lane, node] = signal
            if source:
                self._deliver(signal, self._shadows[node], remote, remote + size, garbage)
                flights.writes.append(signal)
            else:
                signal.value = (transfer.increment + 2**31) % 2**32 - 2**31
                self._increment(signal, self._shadows[node], remote)
                flights.increments.append(signal)
        actor.clock[actor.slot] += 1
        if len(flights.writes) + len(flights.increments) > flights.sweep_at:
            _sweep(flights, actor)

    def _read_source(self, port: _Port, source: Access, start: int, end: int) -> Garbage | None:
        shadow, garbage = port.shadow, None
        if start < self._firmware_bytes:
            self._state.check_semaphores(source, shadow.node, start, end)
        else:
            source.small = bool(shadow.flags) and end - start <= FLAG_BYTES
            garbage = shadow.read(source, start, end)
        if start < self._firmware_bytes or source.small:
            for _, word in shadow.words_in(start, end):
                word.sources[source.actor, source.lane] = source
        return garbage

    def _deliver(self, signal: Signal, shadow: Shadow, start: int, end: int, garbage: Garbage | None) -> None:
        if end - start == 4 and start in shadow.semaphores:
            return
        if start < self._firmware_bytes and shadow.node.index < self._cores:
            self._state.check_semaphores(signal, shadow.node, start, end)
            shadow.words_in(start, end)  # so that the values before it are known
            return
        if end - start <= FLAG_BYTES:
            segment = shadow.segment_at(start)
            signal.small, signal.replaces = True, segment.write if segment else None
        shadow.write(signal, start, end, garbage)

    def _increment(self, signal: Signal, shadow: Shadow, address: int) -> None:
        if address not in shadow.semaphores:
            self._state.check_word(signal, shadow, address)
            shadow.word(address)
        if address >= self._firmware_bytes:
            signal.small = True
            shadow.write(signal, address, address + 4, shadow.garbage_in(signal, address, address + 4))

    def _arrive(self, transfer: Transfer, node: int) -> None:
        if not (signal := transfer.stamp.get(node)):
            return
        shadow, start = self._shadows[node], transfer.remote_address
        if transfer.kind is ATOMIC:
            shadow.word(start).incremented(signal)
        elif shadow.flags or (start < self._firmware_bytes and node < self._cores):
            for address, word in shadow.words_in(start, start + transfer.size):
                word.stored(signal, shadow.value_at(address))
        signal.landed, signal.replaces = True, None

    def _look(self, port: _Port, read: Transfer) -> None:
        """A short read has landed. It may have fetched a semaphore, or changed one."""
        peer, local, remote = self._shadows[read.peer], read.local_address, read.remote_address
        for address, word in peer.words_in(remote, remote + read.size):
            self._state.wait(port.actor, word, port.shadow.value_at(address - remote + local))
        for address, word in port.shadow.words_in(local, local + read.size):
            word.stored(port.actor.signal(STORE), port.shadow.value_at(address))


def _complete(signals: list[Signal], tick: int) -> None:
    """The signals are acknowledged, so they have landed, and so has whatever was ahead of them."""
    for last in signals:
        signal: Signal | None = last
        while signal and signal.tick == IN_FLIGHT:
            signal.tick = tick
            if signal.source and signal.source.tick == IN_FLIGHT:
                signal.source.tick = tick
            signal = signal.behind
    signals.clear()


def _sweep(flights: _Flights, actor: Actor) -> None:
    """Let go of the transfers that the kernel has learnt are over, from a reply and not a barrier."""
    clock = actor.clock

    def pending(access: Access) -> bool:
        if access.tick == IN_FLIGHT and knows(clock, access):
            access.tick = clock[actor.slot]
        return bool(access.tick == IN_FLIGHT)

    flights.sources = [source for source in flights.sources if pending(source)]
    flights.writes = [signal for signal in flights.writes if pending(signal)]
    flights.increments = [signal for signal in flights.increments if pending(signal)]
    flights.sweep_at = _FIRST_SWEEP + 2 * (len(flights.writes) + len(flights.increments))


def _seen_in(signal: Signal, command: Command) -> bool:
    """Whether a kernel of the command has waited for the signal, or for one behind it."""
    return any(actor.processor.core in command.cores for actor in signal.witnesses or ())


def _in_flight(transfer: Access, number: int, returning: Access) -> KernelError:
    return fault(
        "in_flight",
        f"The kernel returns with {counted(number, 'transfer')} still in flight. The first was started at:",
        transfer,
        [("It returns after", None if returning.site == transfer.site else returning)],
        barrier_advice(transfer).removesuffix(" To reuse the source, noc_async_writes_flushed() is enough."),
    )


def _misaligned(access: Access, source: int, destination: int, alignment: int) -> KernelError:
    return fault(
        "misaligned",
        f"The source, {source:#x}, is {source % alignment} past a multiple of {alignment}, and the "
        f"destination, {destination:#x}, is {destination % alignment}. The card would move the wrong bytes.",
        access,
        fix=f"Give both the same offset from a multiple of {alignment}, for instance by padding the pages.",
    )
