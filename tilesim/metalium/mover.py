"""The calls of a C++ reader or writer, as they arrive below Metalium's dataflow API."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tilesim.api import Dataflow
from tilesim.api.kernel import Halt
from tilesim.api.noc_addresses import noc_address
from tilesim.engine.buffers import BufferOperation
from tilesim.engine.movers import Load, SetSemaphore, Store
from tilesim.engine.noc import Increment, Write
from tilesim.engine.time import Misuse, Operation
from tilesim.metalium.execution import Execution, Launch, Steps, handles

# Metalium's NoC address: 36 bits within the node, and then six for each of x and y. A multicast has two such.
_PLACE_SHIFT, _BITS = 36, 6
_PLACES = 1 << 2 * _BITS
_LOCAL = 2**32 - 1
BANK_ROW = 2**_BITS - 1  # kernels find the banks in a table, so their coordinates can be any that no core has
_WRITE_QUEUE, _READ_QUEUE = 0, 1
_CONTROL_REGISTER = 0x1C
_SHORT_WORK = 16  # cycles, which a trace counts as part of the next call
# Calls that are just those of a Python kernel.
_SAME_AS = {
    "cb_reserve_back": "cb_reserve_back",
    "cb_wait_front": "cb_wait_front",
    "noc_semaphore_set": "noc_semaphore_set",
    "noc_semaphore_wait": "noc_semaphore_wait",
    "noc_semaphore_wait_min": "noc_semaphore_wait_min",
    "ncrisc_noc_reads_flushed": "noc_async_read_barrier",
    "ncrisc_noc_nonposted_writes_flushed": "noc_async_write_barrier",
    "ncrisc_noc_nonposted_atomics_flushed": "noc_async_atomic_barrier",
}


class MoverExecution(Execution):
    k: Dataflow
    _pointer_unit = 1
    _same_as = _SAME_AS

    def __init__(self, k: Dataflow, launch: Launch) -> None:
        super().__init__(k, launch)
        columns, rows, self._l1_banks = launch.numbering
        cores = [y << _BITS | x for y in rows for x in columns]
        self._places = cores + [BANK_ROW << _BITS | bank for bank in range(len(self._chip.banks))]
        self._nodes = {place: node for node, place in enumerate(self._places)}
        self._packet_bytes: dict[tuple[int, int], int] = {}  # as a set_state left it, by NoC and queue

    def _boot(self) -> None:
        super()._boot()
        cores = len(self._chip.cores)
        self._set("l1_bank_to_noc_xy", [[self._places[core] for core in self._l1_banks]] * 2, "<u2")
        self._set("dram_bank_to_noc_xy", [self._places[cores:]] * 2, "<u2")

    def _spend(self, cycles: int) -> None:
        if cycles > _SHORT_WORK:
            self.k.spend(cycles)
        else:
            self._caller.now += cycles

    def _reach(self, address: int) -> Iterator[Operation]:
        yield from self.k._do(Load(self.k._port, 0, 0, 0))
        self._load_time = self._caller.now

    def _load(self, start: int, size: int, loads: int, steered: bool) -> Steps:
        load = Load(self.k._port, loads * self.k._costs.load_cycles, start, size, passed_on=not steered)
        yield from self.k._do(load)
        if steered:
            if load.note:  # test each value as a Python kernel would, which the checker is waiting to see
                values = np.frombuffer(load.data, np.uint8)
                (load.note(values) != 0).any()
            self._watch(start, load.data)

    def _store(self, start: int, data: bytes, stores: int) -> None:
        if len(data) == 4 and start < self._chip.spec.l1_reserved_bytes:
            self.k._do(SetSemaphore(self.k._costs.semaphore_cycles, start, data))
        else:
            self.k._do(Store(stores * self.k._costs.store_cycles, start, data))

    def _report(self, misuse: Misuse) -> None:
        self.k._do(misuse)

    @handles("cb_push_back")
    def _push(self, cb: int, pages: int) -> None:
        self._loops.passed_pages(cb, True)
        self.k.cb_push_back(cb, pages)

    @handles("cb_pop_front")
    def _pop(self, cb: int, pages: int) -> None:
        self._loops.passed_pages(cb, False)
        self.k.cb_pop_front(cb, pages)

    @handles("cb_pages_reservable_at_back")
    def _has_room(self, cb: int, pages: int) -> None:
        buffer = self.k._buffer(cb)
        self.k._awaitable(self._would_pass(self.k._reserves[cb, pages], buffer.freed_at, buffer.pushed))

    @handles("cb_pages_available_at_front")
    def _has_pages(self, cb: int, pages: int) -> None:
        buffer = self.k._buffer(cb)
        self.k._awaitable(self._would_pass(self.k._waits[cb, pages], buffer.filled_at, buffer.popped))

    def _would_pass(self, wait: BufferOperation, times: list[int], passed: int) -> Steps:
        yield from self._reach(0)
        is_ready = not wait.is_stuck() and times[(passed + wait.pages - 1) % len(times)] <= self._caller.now
        self._state[10] = is_ready
        if is_ready:
            self.k._do(wait)
        else:
            self.k.spend(wait.cycles)
            self._watch(wait.buffer.address, b"\0")

    @handles("ncrisc_noc_fast_read", "ncrisc_noc_fast_read_any_len")
    def _read(self, noc: int, queue: int, source: int, target: int, size: int, channel: int = 0) -> None:
        if size:
            self.k.noc_async_read(self._unicast(source), target, size, noc)

    @handles("ncrisc_noc_fast_write", "ncrisc_noc_fast_write_any_len")
    def _write(
        self, t: tuple[Any, ...], noc: int, queue: int, source: int, target: int, size: int, channel: int,
        is_multicast: int, linked: int, receivers: int, reserves: int, posted: int = 0, trid: int = 0,
    ) -> None:  # fmt: skip
        k = self.k
        if is_multicast:
            k.noc_async_write_multicast(
                source, self._rectangle(target, noc), size, receivers, bool(linked), noc
            )
        elif size:
            if t[1:2] == (1,):
                k._trids[Write][k._noc(noc)] = k._trid(trid)
            write = k._unicast(Write, k._costs.write_cycles, self._unicast(target), source, size, noc)
            write.posted = bool(posted)
            k._do(write)

    @handles("ncrisc_noc_fast_write_loopback_src", "ncrisc_noc_fast_write_any_len_loopback_src")
    def _loop_back(self, noc: int, queue: int, source: int, target: int, size: int, *rest: int) -> None:
        _, _, linked, receivers, _ = rest
        rectangle = self._rectangle(target, noc)
        self.k.noc_async_write_multicast_loopback_src(source, rectangle, size, receivers, bool(linked), noc)

    @handles("ncrisc_noc_read_set_state")
    def _set_read_state(self, noc: int, queue: int, source: int, size: int = 0, channel: int = 0) -> None:
        self._packet_bytes[noc, _READ_QUEUE] = size
        self.k.noc_async_read_set_state(self._unicast(source & ~_LOCAL), noc)

    @handles("ncrisc_noc_write_set_state")
    def _set_write_state(self, noc: int, queue: int, target: int, size: int = 0, channel: int = 0) -> None:
        self._packet_bytes[noc, _WRITE_QUEUE] = size
        self.k.noc_async_write_set_state(self._unicast(target & ~_LOCAL), noc)

    @handles("ncrisc_noc_read_with_state", "ncrisc_noc_read_any_len_with_state")
    def _read_with_state(
        self, noc: int, queue: int, source: int, target: int, size: int | None = None
    ) -> None:
        size = self._packet_bytes.get((noc, _READ_QUEUE), 0) if size is None else size
        self.k.noc_async_read_with_state(source, target, size, noc)

    @handles("ncrisc_noc_fast_read_with_transaction_id")
    def _read_with_tag(self, noc: int, queue: int, base: int, source: int, target: int, trid: int) -> None:
        self._read_with_state(noc, queue, base + source, target)  # the card takes the tag from set_trid too

    @handles("ncrisc_noc_write_with_state", "ncrisc_noc_write_any_len_with_state")
    def _write_with_state(
        self, t: tuple[Any, ...], noc: int, queue: int, source: int, target: int, size: int | None = None
    ) -> None:
        k, size = self.k, self._packet_bytes.get((noc, _WRITE_QUEUE), 0) if size is None else size
        write = k._with_state(Write, k._costs.write_with_state_cycles, target, source, size, noc)
        write.posted = t[1:2] == (1,)
        k._do(write)

    @handles("ncrisc_noc_set_transaction_id")
    def _set_tag(self, noc: int, queue: int, trid: int) -> None:
        (self.k.noc_async_read_set_trid if queue == _READ_QUEUE else self.k.noc_async_write_set_trid)(
            trid, noc
        )

    @handles("NOC_CMD_BUF_WRITE_REG")
    def _write_register(self, noc: int, queue: int, register: int, value: int) -> None:
        if register & 0x3FF != _CONTROL_REGISTER:  # kernels use that to choose a virtual channel
            raise self._unmodelled("a write to the NoC's registers")
        self.k.spend(self.k._costs.store_cycles)

    @handles("noc_fast_write_dw_inline")
    def _write_inline(
        self, noc: int, queue: int, value: int, target: int, enabled_bytes: int, *rest: int
    ) -> None:
        _, is_multicast, posted, *_ = *rest, 0
        if enabled_bytes != 0xF or is_multicast:
            raise self._unmodelled("an inline write to part of a word, or to several cores")
        k = self.k
        write = k._unicast(Write, k._costs.write_cycles, self._unicast(target), 0, 4, noc)
        write.inline, write.trid, write.posted = value.to_bytes(4, "little"), 0, bool(posted)
        k._do(write)

    @handles("noc_fast_atomic_increment")
    def _increment(self, noc: int, queue: int, target: int, channel: int, amount: int, *rest: int) -> None:
        increment = self.k._increment(self._unicast(target), amount, noc)
        increment.posted = rest[2:3] == (1,)
        self.k._do(increment)

    @handles("noc_fast_multicast_atomic_increment")
    def _increment_all(
        self, noc: int, queue: int, target: int, channel: int, amount: int, *rest: int
    ) -> None:
        """The network has no multicast atomics, so this is one increment for each core, issued at once."""
        k, (_, _, receivers, _, posted, *_) = self.k, (*rest, 0)
        like = k._multicast(0, self._rectangle(target, noc), 4, receivers, False, noc, loopback=False)
        for core in like.targets:
            cycles = k._costs.atomic_cycles if core == like.targets[0] else -k._costs.new_peer_cycles
            peer = self._chip.nodes[core]
            k._do(
                Increment(
                    k._port, cycles, like.noc, peer, like.remote, 0, 4, posted=bool(posted), amount=amount
                )
            )

    @handles("ncrisc_noc_read_with_transaction_id_flushed")
    def _tagged_read_barrier(self, noc: int, trid: int) -> None:
        self.k.noc_async_read_barrier_with_trid(trid, noc)

    @handles("ncrisc_noc_nonposted_write_with_transaction_id_flushed")
    def _tagged_write_barrier(self, noc: int, trid: int) -> None:
        self.k.noc_async_write_barrier_with_trid(trid, noc)

    @handles(
        "ncrisc_noc_nonposted_writes_sent",
        "ncrisc_noc_posted_writes_sent",
        "ncrisc_noc_nonposted_write_with_transaction_id_sent",
    )
    def _flush(self, noc: int, trid: int = 0) -> None:
        self.k.noc_async_writes_flushed(noc)

    def _unicast(self, address: int) -> int:
        """Metalium's NoC address as tilesim's."""
        node = self._nodes.get(address >> _PLACE_SHIFT)
        if node is None or address >> 32 & 15:
            raise self._nowhere(address)
        return noc_address(node, address & _LOCAL)

    def _rectangle(self, address: int, noc: int) -> int:
        corners = [self._nodes.get(place, _PLACES) for place in divmod(address >> _PLACE_SHIFT, _PLACES)]
        if max(corners) >= len(self._chip.cores):
            raise self._nowhere(address)
        (x0, y0), (x1, y1) = (self._chip.cores[core].coordinates for core in corners[:: -1 if noc else 1])
        if x1 < x0 or y1 < y0:
            raise self.k._fault(
                "bad_noc_address",
                f"This multicast on NoC {noc} has its corners reversed, so it would go round the chip.",
                "Give the top left corner first on NoC 0, and the bottom right first on NoC 1.",
            )
        return self.k.get_noc_multicast_addr(x0, y0, x1, y1, address & _LOCAL)

    def _nowhere(self, address: int) -> Halt:
        y, x = divmod(address >> _PLACE_SHIFT & _PLACES - 1, 1 << _BITS)
        columns, rows, _ = self._launch.numbering
        return self.k._fault(
            "bad_noc_address",
            f"This call cannot take the NoC address {address:#x}, whose last coordinates are ({x}, {y}).",
            f"Cores go from ({columns[0]}, {rows[0]}) to ({columns[-1]}, {rows[-1]}). "
            "Only a multicast takes two.",
        )
