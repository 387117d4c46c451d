"""NoC transfers: what they touch, when they are over, and which are still in flight at the end."""

from collections import defaultdict

from tilesim.checks.clocks import (
    CALL,
    DELIVER,
    FETCH,
    FLAG_BYTES,
    IN_FLIGHT,
    INCREMENT,
    LANES,
    LOOP_BACK,
    SEND,
    STORE,
    Access,
    Actor,
    Signal,
    follows,
    knows,
    lane_of,
)
from tilesim.checks.garbage import Garbage, Origin, mask_of
from tilesim.checks.noc_rules import PortRules, check_receivers, check_within_page
from tilesim.checks.races import barrier_advice
from tilesim.checks.report import Finding
from tilesim.checks.shadow import Shadow
from tilesim.checks.state import State
from tilesim.engine.control import ZEROS, Command, Finish, Opened, Start, events
from tilesim.engine.noc import (
    AtomicBarrier,
    Barrier,
    Delivery,
    Flush,
    Increment,
    Multicast,
    Read,
    ReadBarrier,
    Send,
    SetState,
    Write,
)
from tilesim.engine.time import Processor, observes
from tilesim.numerics import masks
from tilesim.quantities import counted

_L1_ALIGNMENT = 16
_FIRST_PRUNING = 256
_MARGIN = 128
_READ_LANES = lane_of(0, multicast=False), lane_of(1, multicast=False)


class _Flights:
    """One kernel's transfers on one NoC that no barrier has waited for."""

    __slots__ = (
        "increments",
        "own_copies",
        "prune_at",
        "reads",
        "rules",
        "sources",
        "trids",
        "words",
        "writes",
    )

    def __init__(self, noc: int) -> None:
        self.rules = PortRules(noc)
        self.reads: list[tuple[Read, Access]] = []
        self.sources: list[Access] = []
        self.own_copies: list[Access] = []  # of loopback multicasts, that no flush has waited for either
        self.trids: dict[Access | None, int] = {}  # of the writes that have one, by their sources
        self.words: list[Access] = []  # the sources of the last writes, if those were of semaphores
        self.writes: list[Signal] = []
        self.increments: list[Signal] = []
        self.prune_at = _FIRST_PRUNING


class _Port:
    __slots__ = ("actor", "last", "nocs", "shadow")

    def __init__(self, actor: Actor, shadow: Shadow) -> None:
        self.actor = actor
        self.shadow = shadow
        self.nocs = _Flights(0), _Flights(1)
        self.last: dict[tuple[int, int], Signal] = {}  # by lane and node


class TransferChecks:
    def __init__(self, state: State) -> None:
        self._state = state
        self._shadows = state.shadows
        self._ports: dict[Processor, _Port] = {}
        self._first_ports: dict[int, _Port] = {}  # of each core
        self._unconfirmed: defaultdict[Command, list[tuple[Signal, Access]]] = defaultdict(list)

    @observes(Opened)
    def attached(self, event: Opened) -> None:
        chip = event.chip
        self._cores = chip.spec.core_count
        self._firmware_bytes = chip.spec.l1_reserved_bytes
        self._dram_alignment = chip.spec.dram_read_alignment

    @observes(Start)
    def kernel_started(self, processor: Processor, _: Start) -> None:
        if processor.kernel != "compute" and processor not in self._ports:
            port = _Port(self._state.actor(processor), self._shadows[processor.core.index])
            self._ports[processor], other = port, self._first_ports.setdefault(processor.core.index, port)
            for own, others in zip(port.nocs, other.nocs, strict=True) if other is not port else ():
                own.rules.rival, others.rules.rival = others.rules, own.rules

    @observes(SetState)
    def state_set(self, processor: Processor, call: SetState) -> None:
        port = self._ports[processor]
        port.nocs[call.noc].rules.set_state(port.actor, call.transfers, call.peer)

    @observes(Read)
    def read(self, processor: Processor, transfer: Read) -> None:
        port = self._ports[processor]
        actor, flights, lane = port.actor, port.nocs[transfer.noc], _READ_LANES[transfer.noc]
        if not flights.rules.is_quiet:
            flights.rules.check(actor, transfer)
        access = Access(actor, FETCH, lane)
        actor.fetching += 1
        flights.reads.append((transfer, access))
        local, remote, size = transfer.local, transfer.remote, transfer.size
        from_dram, peer = transfer.peer.is_bank, self._shadows[transfer.peer.index]
        alignment = self._dram_alignment if from_dram else _L1_ALIGNMENT
        if (local - remote) % alignment:
            _misaligned(access, remote, local, alignment).stop()
        if size <= FLAG_BYTES:
            access.small = True
        garbage = None
        if log := peer.log_of(remote, remote + size):
            log.add(access, remote, remote + size, actor.index * LANES + lane)
        elif actor.job.cuts_corners and (wanted := _without_margins(peer, remote, remote + size)):
            garbage = _with_margins(peer, access, remote, remote + size, *wanted)
        elif from_dram or remote >= self._firmware_bytes:
            garbage = peer.read(access, remote, remote + size)
        else:
            self._state.check_semaphores(access, peer.node, remote, remote + size, reading=True)
        if local >= self._firmware_bytes:
            port.shadow.write(access, local, local + size, garbage)
        else:
            self._state.check_semaphores(access, port.shadow.node, local, local + size)
            port.shadow.words_in(local, local + size)

    @observes(Barrier)
    def barrier_passed(self, processor: Processor, barrier: Barrier) -> None:
        kind, noc, trid = type(barrier), barrier.noc, barrier.trid
        port = self._ports[processor]
        actor, flights = port.actor, port.nocs[noc]
        actor.barriers[kind, noc] = processor.now
        tick = actor.clock[actor.slot]
        if kind is ReadBarrier:
            reads, flights.reads = flights.reads, []
            if trid is not None:
                flights.reads = [each for each in reads if each[0].trid != trid]
                reads = [each for each in reads if each[0].trid == trid]
            actor.fetching -= len(reads)
            for read, access in reads:
                access.tick = tick
                if access.small:
                    self._look(port, read)
            # One word leaves in far less time than a later read takes to go and come back.
            while flights.words and reads and flights.words[0].cycle < reads[-1][1].cycle:
                word = flights.words.pop(0)
                word.tick = min(word.tick, tick)
        elif kind is AtomicBarrier:
            _complete(flights.increments, tick)
        else:
            sources, flights.sources = flights.sources, []
            for source in sources:
                if (kind is Flush and source.kind is LOOP_BACK) or trid not in (
                    None,
                    flights.trids.get(source, 0),
                ):
                    flights.sources.append(source)
                elif source.tick > tick:
                    source.tick = tick
            actor.sending = bool(flights.sources or port.nocs[1 - noc].sources)
            if kind is Flush:
                actor.settling += flights.own_copies * actor.job.cuts_corners
                flights.own_copies = []
            elif trid is None:
                flights.own_copies = []
                _complete(flights.writes, tick)
                flights.trids.clear()
            else:
                _complete(
                    [each for each in flights.writes if flights.trids.get(each.source, 0) == trid], tick
                )
                flights.writes = [each for each in flights.writes if each.tick == IN_FLIGHT]

    @observes(Finish)
    def kernel_returned(self, processor: Processor, finish: Finish) -> None:
        if not (port := self._ports.get(processor)):
            return
        returning = Access(port.actor, CALL)
        for flights in port.nocs:
            _prune(flights, port.actor)
            flights.rules.finish()
            unsent = [read for _, read in flights.reads]
            unsent += [each for each in flights.sources if each.kind is SEND and each not in flights.words]
            if unsent:
                _in_flight(unsent[0], len(unsent), returning).stop()
            for increment in flights.increments[:1]:
                _unacknowledged(increment).warn()
            # These have left, and the card minds them only if they are lost from sight altogether.
            unconfirmed = self._unconfirmed[finish.job.command]
            unconfirmed += [(signal, returning) for signal in flights.writes + flights.increments]
            flights.writes, flights.increments, flights.sources = [], [], []

    @observes(events.CommandEnded)
    def command_ended(self, event: events.CommandEnded) -> None:
        command = event.command
        unconfirmed = self._unconfirmed.pop(command, [])
        lost = [(signal, returning) for signal, returning in unconfirmed if not _seen_in(signal, command)]
        if lost:
            signal, returning = lost[0]
            _in_flight(signal, sum(other is returning for _, other in lost), returning).stop()

    @observes(Send)
    def sent(self, processor: Processor, transfer: Send) -> None:
        port = self._ports[processor]
        actor, flights = port.actor, port.nocs[transfer.noc]
        local, remote, size = transfer.local, transfer.remote, transfer.size
        lane = lane_of(transfer.noc, isinstance(transfer, Multicast))
        flights.rules.check(actor, transfer)
        source = garbage = None
        if isinstance(transfer, Write) and not transfer.inline:
            source = Access(actor, SEND, lane)
            if isinstance(transfer, Multicast):
                check_receivers(source, transfer, self._state.chip.dispatcher.active, self._shadows)
                if local == remote and processor.core.index in transfer.targets:
                    source.kind = LOOP_BACK
            else:
                check_within_page(source, self._shadows[transfer.peer.index], remote, remote + size)
            if (local - remote) % _L1_ALIGNMENT:
                _misaligned(source, local, remote, _L1_ALIGNMENT).stop()
            garbage = self._read_source(port, source, local, local + size)
            flights.sources.append(source)
            flights.words = [*flights.words[-7:], source] if size == 4 and actor.job.cuts_corners else []
            actor.sending = True
            if transfer.trid:
                flights.trids[source] = transfer.trid
        clock = tuple(actor.clock)
        signals = transfer.note = {}
        for node in transfer.targets if isinstance(transfer, Multicast) else (transfer.peer.index,):
            if node == processor.core.index and source and local == remote:
                flights.own_copies.append(source)
                continue  # it changes nothing, unless the source is changed too
            signal = signals[node] = Signal(
                actor, DELIVER if isinstance(transfer, Write) else INCREMENT, clock, lane
            )
            signal.source = source
            if node == processor.core.index and isinstance(transfer, Multicast):
                flights.own_copies.append(signal)
            ahead = port.last.get((lane, node))
            if ahead and ahead.tick == IN_FLIGHT and not knows(clock, ahead):
                signal.behind = ahead
            port.last[lane, node] = signal
            if not isinstance(transfer, Increment):
                shadow = self._shadows[node]
                clash = self._clash(signal, shadow, remote, remote + size) if lane & 1 else None
                self._deliver(signal, shadow, remote, remote + size, clash or garbage)
                flights.writes += [signal] * (not transfer.posted)
            else:
                signal.value = (transfer.amount + 2**31) % 2**32 - 2**31
                self._increment(signal, self._shadows[node], remote)
                flights.increments += [signal] * (not transfer.posted)
        actor.clock[actor.slot] += 1
        if len(flights.writes) + len(flights.increments) > flights.prune_at:
            _prune(flights, actor)

    def _read_source(self, port: _Port, source: Access, start: int, end: int) -> Garbage | None:
        shadow, garbage = port.shadow, None
        if start < self._firmware_bytes:
            self._state.check_semaphores(source, shadow.node, start, end, reading=True)
        else:
            source.small = bool(shadow.flags) and end - start <= FLAG_BYTES
            garbage = shadow.read(source, start, end)
            shadow.check_held(source, start)
        if ZEROS.stop <= start < self._firmware_bytes or source.small:
            for _, word in shadow.words_in(start, end):
                word.sources[source.actor, source.lane] = source
        return garbage

    def _clash(self, multicast: Signal, shadow: Shadow, start: int, end: int) -> Garbage | None:
        """A rectangle may hold cores that take no part. Multicasts may race there, if nothing reads."""
        segment = shadow.segments.get(start)
        if (
            not segment
            or segment.pushed_in
            or segment.reads
            or segment.end != end
            or end - start <= FLAG_BYTES
        ):
            return None
        earlier = segment.write
        if not (earlier and earlier.lane & 1) or follows(multicast.clock, multicast, earlier):
            return None
        race, segment.write = self._state.explain_race(earlier, multicast, shadow, start, end), None
        return Garbage(Origin(race.code, segment.region.label, race=race))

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

    @observes(Delivery)
    def delivered(self, delivery: Delivery) -> None:
        transfer, node = delivery.send, delivery.node.index
        if not (signal := transfer.note.get(node)):
            return
        shadow, start = self._shadows[node], transfer.remote
        if isinstance(transfer, Increment):
            shadow.word(start).incremented(signal)
        elif shadow.flags or (start < self._firmware_bytes and node < self._cores):
            for address, word in shadow.words_in(start, start + transfer.size):
                word.stored(signal, shadow.value_at(address, delivery.time))
        signal.landed, signal.replaces = True, None

    def _look(self, port: _Port, read: Read) -> None:
        """A short read has landed. It may have fetched a semaphore, or changed one."""
        peer, local, remote = self._shadows[read.peer.index], read.local, read.remote
        now = port.actor.processor.now
        for address, word in peer.words_in(remote, remote + read.size):
            self._state.wait(port.actor, word, port.shadow.value_at(address - remote + local, now))
        for address, word in port.shadow.words_in(local, local + read.size):
            word.stored(port.actor.signal(STORE), port.shadow.value_at(address, now))


def _without_margins(peer: Shadow, start: int, end: int) -> tuple[int, int] | None:
    """The part of a read that is in a tensor, if the rest only rounds it out to an alignment."""
    segment = peer.segment_at(start) or peer.segment_at(start + _MARGIN // 4)
    if not (segment and segment.region.tensor):
        return None
    first, last = max(start, segment.region.start), min(end, segment.region.end)
    return (first, last) if first < last and 0 < end - start - (last - first) <= _MARGIN else None


def _with_margins(peer: Shadow, read: Access, start: int, end: int, first: int, last: int) -> Garbage:
    """The margins do no harm, unless the kernel uses them."""
    sound = masks.first(last - first) & ~mask_of(peer.read(read, first, last))
    mask = masks.first(end - start) ^ (sound << (first - start))
    return Garbage(
        Origin("out_of_bounds", f"the memory next to {peer.describe(first, last)}", used=read), mask
    )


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


def _prune(flights: _Flights, actor: Actor) -> None:
    """Let go of the transfers that the kernel has learnt are over, from a reply and not a barrier."""
    clock = actor.clock

    def pending(access: Access) -> bool:
        if access.tick == IN_FLIGHT and knows(clock, access):
            access.tick = clock[actor.slot]
        return bool(access.tick == IN_FLIGHT)

    flights.sources = [source for source in flights.sources if pending(source)]
    flights.writes = [signal for signal in flights.writes if pending(signal)]
    flights.increments = [signal for signal in flights.increments if pending(signal)]
    flights.prune_at = _FIRST_PRUNING + 2 * (len(flights.writes) + len(flights.increments))


def _seen_in(signal: Signal, command: Command) -> bool:
    """Whether a kernel of the command has waited for the signal, or for one behind it."""
    return any(actor.processor.core in command.cores for actor in signal.witnesses or ())


def _in_flight(transfer: Access, number: int, returning: Access) -> Finding:
    return Finding(
        "in_flight",
        f"The kernel returns with {counted(number, 'transfer')} still in flight. The first was started at:",
        transfer,
        [("It returns after", None if returning.site == transfer.site else returning)],
        barrier_advice(transfer).removesuffix(" To reuse the source, noc_async_writes_flushed() is enough."),
    )


def _unacknowledged(increment: Access) -> Finding:
    problem = (
        "The kernel returns without waiting for this increment's acknowledgement. A debug build stops there."
    )
    return Finding("unacknowledged", problem, increment, fix=barrier_advice(increment))


def _misaligned(access: Access, source: int, destination: int, alignment: int) -> Finding:
    return Finding(
        "misaligned",
        f"The source, {source:#x}, is {source % alignment} past a multiple of {alignment}, and the "
        f"destination, {destination:#x}, is {destination % alignment}. The card would move the wrong bytes.",
        access,
        fix=f"Give both the same offset from a multiple of {alignment}, for instance by padding the pages.",
    )
