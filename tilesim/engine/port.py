"""A dataflow kernel's way onto the NoCs: issuing transfers, moving their bytes, and barriers.

Bytes move as late as a sound kernel allows, so that an unsound one tends to go visibly wrong:
a read fills L1 at its barrier, and a write reaches another L1 at the cycle it lands.
"""

from __future__ import annotations

from collections import deque
from functools import partial
from typing import TYPE_CHECKING

from tilesim.engine.clock import MEMORY, PROCESSORS, Alarm
from tilesim.engine.driver import SUSPEND, Steps
from tilesim.engine.fabric import Journey
from tilesim.engine.memory import Payload
from tilesim.engine.processor import PORT, READS, WRITES
from tilesim.engine.transfer import ATOMIC, MULTICAST, READ, WRITE, Transfer

if TYPE_CHECKING:
    from tilesim.engine.dataflow import DataflowProcessor

FLUSH = "flush"  # a barrier's kind, beside READ, WRITE and ATOMIC

# A DRAM read, multicast or increment is booked at most this many cycles before it starts, so that
# a kernel which runs ahead of the others cannot take the links from under them.
_HORIZON = 112
_HORIZON_AT_ISSUE = 192  # a little more spares a reader's few reads after each barrier an event


class Port:
    def __init__(self, owner: DataflowProcessor) -> None:
        self._owner = owner
        self._machine = machine = owner.machine
        self._core_count = machine.spec.core_count
        self._clock = machine.clock
        self._observer, self._timer = machine.observer, machine.timer
        self._fabric = machine.fabric
        self._barrier_cycles = machine.spec.dataflow.barrier_cycles
        self._new_peer_cycles = machine.spec.dataflow.new_peer_cycles
        self._alarm = Alarm(machine.clock, PROCESSORS + owner.index, self._book_queued)
        # Transfers that have no times yet, each with its issue cost. The first may be on its journey.
        self.queue: deque[tuple[Transfer, int]] = deque()
        self._journey: Journey | None = None
        self._draining = False
        self._last_peer = -1
        self._last_start = 0
        self._stream = -1  # the first receiver of the last transfer, if that was a multicast
        self._ready = [0, 0]  # these, and the times below, are for each NoC
        self._reads: list[list[Transfer]] = [[], []]
        self._done = {WRITE: [0, 0], FLUSH: [0, 0], ATOMIC: [0, 0]}

    def issue(self, transfer: Transfer, cost: int) -> None:
        owner = self._owner
        if transfer.peer != self._last_peer:
            self._last_peer = transfer.peer
            cost += self._new_peer_cycles
        transfer.start = owner.now = owner.now + cost
        command = owner.job.command
        command.noc_bytes += transfer.size
        if transfer.peer >= self._core_count:
            command.dram_bytes += transfer.size
        if self._observer:
            self._observer.issued(owner, transfer)
        if self.queue or not self._book(transfer, cost, _HORIZON_AT_ISSUE):
            self.queue.append((transfer, cost))

    def barrier(self, kind: str, noc: int, trid: int | None = None) -> Steps[None]:
        owner = self._owner
        if self.queue:
            yield from self.drain()
        if kind is READ:
            reads, self._reads[noc] = self._reads[noc], []
            if trid is not None:
                self._reads[noc] = [read for read in reads if read.trid != trid]
                reads = [read for read in reads if read.trid == trid]
            done = 0
            for read in reads:
                if read.done > done:
                    done = read.done
            owner.stall(done, READS)
        else:
            owner.stall(self._done[kind][noc], WRITES)
        if self._last_start > owner.now:
            owner.stall(self._last_start, PORT)
        owner.now += self._barrier_cycles
        owner.alarm.set(owner.now)
        yield SUSPEND
        if kind is READ:
            self._deliver(reads)
        if self._observer:
            self._observer.barrier_passed(owner, kind, noc, trid)

    def drain(self) -> Steps[None]:
        """Wait until every issued transfer is booked."""
        if self.queue:
            self._draining = True
            yield SUSPEND

    def settle(self) -> None:
        """Bring the kernel's clock and L1 up to date with its drained transfers, before it looks at L1."""
        owner = self._owner
        owner.stall(self._last_start, PORT)
        for reads in self._reads:
            if reads:
                self._deliver([read for read in reads if read.done <= owner.now])
                reads[:] = [read for read in reads if read.done > owner.now]

    def next_read_into(self, address: int) -> int | None:
        """When the first read that is still on its way to this address will land, if there is one."""
        reads = (read for on_noc in self._reads for read in on_noc)
        return min(
            (read.done for read in reads if 0 <= address - read.local_address < read.size), default=None
        )

    def _deliver(self, reads: list[Transfer]) -> None:
        nodes, l1 = self._machine.nodes, self._owner.core.memory
        for read in reads:
            l1.fetch(read.local_address, read.size, nodes[read.peer].memory, read.remote_address)

    def _book_queued(self) -> None:
        queue = self.queue
        if self._journey:
            if not self._travel(self._journey):
                return
            queue.popleft()
        while queue:
            transfer, cost = queue[0]
            if not self._book(transfer, cost, _HORIZON):
                return
            queue.popleft()
        if self._draining:
            self._draining = False
            self._owner.driver.resume()

    def _book(self, transfer: Transfer, cost: int, horizon: int) -> bool:
        """Give the transfer its times, or else arrange for `_book_queued` to go on with it."""
        noc, now = transfer.noc, self._clock.now
        start = self._last_start + cost
        if self._ready[noc] > start:
            start = self._ready[noc]
        if now >= self._fabric.forget_at:
            self._fabric.forget(now)
        if transfer.kind is not READ or transfer.peer < self._core_count:
            return self._book_other(transfer, start)
        # Reads of DRAM are most of most runs, so they take the shortest way.
        if transfer.start > start:
            start = transfer.start
        if start - horizon > now:
            self._alarm.set(start)
            return False
        transfer.start = self._last_start = start
        self._fabric.read_dram(transfer)
        self._reads[noc].append(transfer)
        self._ready[noc] = transfer.ready
        if self._timer:
            self._timer.booked(self._owner, transfer)
        return True

    def _book_other(self, transfer: Transfer, port_ready: int) -> bool:
        kind, now = transfer.kind, self._clock.now
        due = start = transfer.start if transfer.start > port_ready else port_ready
        if kind is MULTICAST or kind is ATOMIC:
            # A sender that has won a tree tends to keep it, so a stream of multicasts is booked at once.
            streaming = kind is MULTICAST and transfer.peer == self._stream and start == port_ready
            if streaming or start - _HORIZON <= now:
                due = min(start, self._owner.core.sets_until)  # its source may be a semaphore about to be set
        if due > now:
            self._alarm.set(due)
            return False
        transfer.start = self._last_start = start
        self._stream = transfer.peer if kind is MULTICAST else -1
        if kind is WRITE:
            return self._travel(self._write(transfer))
        if kind is READ:
            return self._travel(self._read_l1(transfer))
        if kind is ATOMIC:
            self._increment(transfer)
        else:
            self._multicast(transfer)
        return True

    def _travel(self, journey: Journey) -> bool:
        """Take the journey as far as it can go now; return whether it is over."""
        for obstacle in journey:
            self._journey = journey
            if isinstance(obstacle, int):
                self._alarm.set(obstacle)
            else:
                obstacle.wait(self._book_queued)
            return False
        self._journey = None
        return True

    def _read_l1(self, transfer: Transfer) -> Journey:
        yield from self._fabric.read_l1(transfer)
        self._reads[transfer.noc].append(transfer)
        self._booked(transfer)

    def _write(self, transfer: Transfer) -> Journey:
        machine = self._machine
        payload = self._owner.core.memory.read(transfer.local_address, transfer.size)
        machine.sends += 1
        machine.landings += 1  # a kernel that polls for it is not waiting in vain
        yield from self._fabric.write(transfer)
        machine.landings -= 1
        if transfer.peer < self._core_count:
            self._land_at(transfer.landed, transfer, transfer.peer, payload)
        else:  # nothing polls DRAM from the inside, so the write needs no event
            machine.nodes[transfer.peer].memory.write(transfer.remote_address, transfer.size, payload)
            if self._observer:
                self._observer.stored_in_dram(transfer)
        self._sent(transfer)

    def _multicast(self, transfer: Transfer) -> None:
        payload = self._owner.core.memory.read(transfer.local_address, transfer.size)
        self._machine.sends += 1
        self._fabric.multicast(transfer)
        for target, arrival in zip(transfer.targets, transfer.arrivals, strict=True):
            self._land_at(arrival, transfer, target, payload)
        self._sent(transfer)

    def _increment(self, transfer: Transfer) -> None:
        self._machine.sends += 1
        self._fabric.atomic(transfer)
        done = self._done[ATOMIC]
        done[transfer.noc] = max(done[transfer.noc], transfer.done)
        self._land_at(transfer.landed, transfer, transfer.peer, b"")
        self._booked(transfer)

    def _sent(self, transfer: Transfer) -> None:
        noc, flushed, done = transfer.noc, self._done[FLUSH], self._done[WRITE]
        if transfer.flushed > flushed[noc]:
            flushed[noc] = transfer.flushed
        if transfer.done > done[noc]:
            done[noc] = transfer.done
        self._booked(transfer)

    def _booked(self, transfer: Transfer) -> None:
        if self._clock.now > self._last_start:
            self._last_start = self._clock.now
        self._ready[transfer.noc] = transfer.ready
        if self._timer:
            self._timer.booked(self._owner, transfer)

    def _land_at(self, time: int, transfer: Transfer, target: int, payload: Payload) -> None:
        self._machine.landings += 1
        self._clock.call_at(time, MEMORY, partial(self._land, time, transfer, target, payload))

    def _land(self, time: int, transfer: Transfer, target: int, payload: Payload) -> None:
        core, address = self._machine.cores[target], transfer.remote_address
        self._machine.landings -= 1
        if transfer.kind is ATOMIC:
            core.memory.add_to_word(address, transfer.increment)
        else:
            core.memory.write(address, transfer.size, payload)
        if self._observer:
            self._observer.landed(transfer, core, time)
        if core.pollers:
            core.changed(time)
