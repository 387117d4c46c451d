"""What a reader or a writer calls to move data over the NoCs."""

from collections.abc import Awaitable
from numbers import Integral
from operator import index

from tilesim.api.dataflow import LocalCalls
from tilesim.engine.commands import Job
from tilesim.engine.port import FLUSH
from tilesim.engine.transfer import ATOMIC, MULTICAST, READ, WRITE, Transfer
from tilesim.program import Tensor

# A NoC address is an integer, so that adding an offset works. Above the address within the node come
# the node plus one and, for a multicast, the rectangle's last core plus one. It fits in an int64.
_NODE_SHIFT, _LAST_SHIFT = 32, 47
_ADDRESS_MASK, _NODE_MASK = 2**32 - 1, 2**15 - 1

_TRANSACTION_IDS = 16


class NocCalls(LocalCalls):
    """Every transfer and barrier takes `noc`, which is 0 for a reader and 1 for a writer by default."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._port = self._caller.port
        self._costs = self._machine.spec.dataflow
        self._read_page_cycles = self._costs.read_cycles + self._costs.page_lookup_cycles
        self._write_page_cycles = self._costs.write_cycles + self._costs.page_lookup_cycles
        self._node = self._caller.core.index
        self._default_noc = 0 if self._caller.role == "reader" else 1
        self._nocs = {None: self._default_noc, 0: 0, 1: 1}
        self._trids = [0, 0]
        self._states: dict[tuple[str, int], int] = {}
        self._tensors_moved: set[Tensor] = set()

    def get_noc_addr(self, x: int, y: int, addr: int) -> int:
        """The NoC address of `addr` in the L1 of core (x, y)."""
        self._enter()
        return (self._core_index(x, y) + 1) << _NODE_SHIFT | self._in_l1(addr, 0)

    def get_noc_multicast_addr(self, x0: int, y0: int, x1: int, y1: int, addr: int) -> int:
        """The NoC address of `addr` in every core from the top left (x0, y0) to the bottom right (x1, y1)."""
        self._enter()
        first, last = self._core_index(x0, y0), self._core_index(x1, y1)
        if x1 < x0 or y1 < y0:
            raise self._fault(
                "bad_noc_address",
                f"The rectangle from ({x0}, {y0}) to ({x1}, {y1}) has its corners reversed.",
                "Give the top left corner first, on both NoCs.",
            )
        return (last + 1) << _LAST_SHIFT | (first + 1) << _NODE_SHIFT | self._in_l1(addr, 0)

    def get_page_noc_addr(self, page: int, tensor: Tensor, offset: int = 0) -> int:
        """The NoC address of a tensor's page, plus `offset` bytes."""
        self._enter()
        node, address = self._home(page, tensor)
        self._caller.spend(self._costs.page_lookup_cycles)
        return ((node + 1) << _NODE_SHIFT) + address + index(offset)

    def noc_async_read(self, src_noc_addr: int, dst_addr: int, size: int, noc: int | None = None) -> None:
        """Start copying `size` bytes into this core's L1."""
        self._enter()
        self._unicast(READ, src_noc_addr, dst_addr, size, noc, self._costs.read_cycles)

    def noc_async_write(self, src_addr: int, dst_noc_addr: int, size: int, noc: int | None = None) -> None:
        """Start copying `size` bytes out of this core's L1."""
        self._enter()
        self._unicast(WRITE, dst_noc_addr, src_addr, size, noc, self._costs.write_cycles)

    def noc_async_read_page(self, page: int, tensor: Tensor, dst_addr: int, noc: int | None = None) -> None:
        """Start copying one page of a tensor into this core's L1."""
        self._enter()
        node, address = self._home(page, tensor)
        if tensor not in self._tensors_moved:
            self._compare_formats(tensor, dst_addr)
        self._issue(READ, node, address, dst_addr, tensor.page_bytes, noc, self._read_page_cycles)

    def noc_async_write_page(self, page: int, tensor: Tensor, src_addr: int, noc: int | None = None) -> None:
        """Start copying one page of a tensor out of this core's L1."""
        self._enter()
        node, address = self._home(page, tensor)
        if tensor not in self._tensors_moved:
            self._compare_formats(tensor, src_addr)
        self._issue(WRITE, node, address, src_addr, tensor.page_bytes, noc, self._write_page_cycles)

    noc_async_read_tile = noc_async_read_page
    noc_async_write_tile = noc_async_write_page

    def noc_async_read_set_state(self, src_noc_addr: int, noc: int | None = None) -> None:
        """Choose the core or bank that `noc_async_read_with_state` reads from."""
        self._enter()
        self._set_state(READ, src_noc_addr, noc)

    def noc_async_write_set_state(self, dst_noc_addr: int, noc: int | None = None) -> None:
        """Choose the core or bank that `noc_async_write_with_state` writes to."""
        self._enter()
        self._set_state(WRITE, dst_noc_addr, noc)

    def noc_async_read_with_state(
        self, src_addr: int, dst_addr: int, size: int, noc: int | None = None
    ) -> None:
        """A read that is cheaper to issue, from `src_addr` in the chosen core or bank."""
        self._enter()
        remote = self._with_state(READ, src_addr, noc)
        self._unicast(READ, remote, dst_addr, size, noc, self._costs.read_with_state_cycles)

    def noc_async_write_with_state(
        self, src_addr: int, dst_addr: int, size: int, noc: int | None = None
    ) -> None:
        """A write that is cheaper to issue, to `dst_addr` in the chosen core or bank."""
        self._enter()
        remote = self._with_state(WRITE, dst_addr, noc)
        self._unicast(WRITE, remote, src_addr, size, noc, self._costs.write_with_state_cycles)

    def noc_async_write_multicast(
        self,
        src_addr: int,
        mcast_addr: int,
        size: int,
        num_dests: int,
        linked: bool = False,
        noc: int | None = None,
    ) -> None:
        """Start copying to a rectangle's other cores. `linked` keeps the path for the next multicast."""
        self._enter()
        self._multicast(src_addr, mcast_addr, size, num_dests, linked, noc, loopback=False)

    def noc_async_write_multicast_loopback_src(
        self,
        src_addr: int,
        mcast_addr: int,
        size: int,
        num_dests: int,
        linked: bool = False,
        noc: int | None = None,
    ) -> None:
        """A multicast that reaches this core too, and counts it in `num_dests`."""
        self._enter()
        self._multicast(src_addr, mcast_addr, size, num_dests, linked, noc, loopback=True)

    def noc_semaphore_set_multicast(
        self, src_addr: int, mcast_addr: int, num_dests: int, linked: bool = False, noc: int | None = None
    ) -> None:
        """Multicast the word at `src_addr`. It is a write, so a write barrier is what waits for it."""
        self._enter()
        self._multicast(src_addr, mcast_addr, 4, num_dests, linked, noc, loopback=False)

    def noc_semaphore_set_multicast_loopback_src(
        self, src_addr: int, mcast_addr: int, num_dests: int, linked: bool = False, noc: int | None = None
    ) -> None:
        """A semaphore multicast that reaches this core too, and counts it in `num_dests`."""
        self._enter()
        self._multicast(src_addr, mcast_addr, 4, num_dests, linked, noc, loopback=True)

    def noc_semaphore_inc(self, noc_addr: int, by: int = 1, noc: int | None = None) -> None:
        """Start an atomic addition to a word in some core's L1."""
        self._enter()
        node, address = self._locate(noc_addr, 4)
        if node >= self._machine.core_count:
            raise self._fault("bad_noc_address", "Atomics act on L1 only, and this address is in DRAM.")
        transfer = Transfer(ATOMIC, self._noc(noc), self._node, node, 0, address, 4)
        transfer.increment = index(by)
        self._port.issue(transfer, self._costs.atomic_cycles)

    def noc_async_read_barrier(self, noc: int | None = None) -> Awaitable[None]:
        """Wait until this kernel's reads on that NoC have landed."""
        self._enter()
        self._unawaited.append(self._port.barrier(READ, self._default_noc if noc is None else self._noc(noc)))
        return self._pending

    def noc_async_read_set_trid(self, trid: int, noc: int | None = None) -> None:
        """Tag the reads that follow with a transaction id, from 0 to 15."""
        self._enter()
        self._trids[self._noc(noc)] = self._trid(trid)
        self._caller.spend(self._costs.store_cycles)

    def noc_async_read_barrier_with_trid(self, trid: int, noc: int | None = None) -> Awaitable[None]:
        """Wait until the reads with that tag have landed."""
        self._enter()
        return self._awaitable(self._port.barrier(READ, self._noc(noc), self._trid(trid)))

    def noc_async_write_barrier(self, noc: int | None = None) -> Awaitable[None]:
        """Wait until this kernel's writes and multicasts on that NoC are acknowledged."""
        self._enter()
        return self._awaitable(self._port.barrier(WRITE, self._noc(noc)))

    def noc_async_writes_flushed(self, noc: int | None = None) -> Awaitable[None]:
        """Wait until those writes have left this core, so that their source can be reused."""
        self._enter()
        return self._awaitable(self._port.barrier(FLUSH, self._noc(noc)))

    def noc_async_atomic_barrier(self, noc: int | None = None) -> Awaitable[None]:
        """Wait until this kernel's semaphore increments on that NoC are acknowledged."""
        self._enter()
        return self._awaitable(self._port.barrier(ATOMIC, self._noc(noc)))

    def _unicast(self, kind: str, noc_addr: int, local: int, size: int, noc: int | None, cost: int) -> None:
        size = self._size(size)
        node, address = self._locate(noc_addr, size)
        self._issue(kind, node, address, local, size, noc, cost)

    def _issue(
        self, kind: str, node: int, address: int, local: int, size: int, noc: int | None, cost: int
    ) -> None:
        noc = self._default_noc if noc is None else self._noc(noc)
        if type(local) is not int or local < 0 or local + size > self._l1_bytes:
            local = self._in_l1(local, size)
        transfer = Transfer(kind, noc, self._node, node, local, address, size)
        transfer.trid = self._trids[noc]
        self._port.issue(transfer, cost)

    def _multicast(
        self,
        local: int,
        mcast_addr: int,
        size: int,
        count: int,
        linked: bool,
        noc: int | None,
        loopback: bool,
    ) -> None:
        size = self._size(size)
        targets = [core for core in self._rectangle(index(mcast_addr)) if loopback or core != self._node]
        if count != len(targets) or not targets:
            raise self._fault(
                "multicast_count",
                f"The multicast reaches {len(targets)} cores, and num_dests is {count}.",
                "Count this core only in the _loopback_src calls, and skip a multicast that reaches nobody.",
            )
        address = self._in_l1(index(mcast_addr) & _ADDRESS_MASK, size)
        local = self._in_l1(local, size)
        transfer = Transfer(MULTICAST, self._noc(noc), self._node, targets[0], local, address, size)
        transfer.targets = targets
        transfer.linked = linked
        self._port.issue(transfer, self._costs.multicast_cycles)

    def _rectangle(self, mcast_addr: int) -> list[int]:
        first, last = (mcast_addr >> _NODE_SHIFT & _NODE_MASK) - 1, (mcast_addr >> _LAST_SHIFT) - 1
        if not 0 <= first <= last < self._machine.core_count:
            raise self._fault(
                "bad_noc_address",
                f"{mcast_addr:#x} is not a multicast address.",
                "Use get_noc_multicast_addr.",
            )
        width = self._machine.spec.grid[0]
        columns = range(first % width, last % width + 1)
        return [y * width + x for y in range(first // width, last // width + 1) for x in columns]

    def _locate(self, noc_addr: int, size: int) -> tuple[int, int]:
        noc_addr = index(noc_addr)
        node, address = (noc_addr >> _NODE_SHIFT) - 1, noc_addr & _ADDRESS_MASK
        if not 0 <= node < len(self._machine.nodes):
            raise self._fault(
                "bad_noc_address",
                f"{noc_addr:#x} is not the NoC address of one core or bank.",
                "Use get_noc_addr or get_page_noc_addr, and check the order of the arguments.",
            )
        target = self._machine.nodes[node]
        if address + size > target.memory.size:
            raise self._fault(
                "out_of_bounds",
                f"{size:,} bytes at {address:#x} run past the memory of {target.name}, "
                f"which ends at {target.memory.size:#x}.",
            )
        return node, address

    def _home(self, page: int, tensor: Tensor) -> tuple[int, int]:
        try:
            if page >= 0:
                return tensor._homes[page]
        except (AttributeError, IndexError, TypeError):
            pass
        if not (isinstance(tensor, Tensor) and isinstance(page, Integral)):
            raise self._fault(
                "bad_argument", f"The call takes a page number and a Tensor, not {page!r} and {tensor!r}."
            )
        if 0 <= page < tensor.pages:
            raise self._fault("out_of_bounds", f"{tensor.name} has been freed.")
        raise self._fault(
            "out_of_bounds", f"There is no page {page} in {tensor.name}, which has {tensor.pages}."
        )

    def _compare_formats(self, tensor: Tensor, addr: int) -> None:
        """A mismatch is no fault, since a buffer may be mere storage. It is kept to explain a later one."""
        self._tensors_moved.add(tensor)
        here = [b for b in self._buffers.values() if 0 <= addr - b.address < b.pages * b.page_bytes]
        if tensor.layout == "tile" and here and all(buffer.format.name != tensor.format for buffer in here):
            tensor._mismatch = (
                f"A likely cause: {tensor.name} is {tensor.format}, but its pages pass through "
                f"{here[0].description}, which is {here[0].format.name}. The NoC does not convert."
            )

    def _set_state(self, kind: str, noc_addr: int, noc: int | None) -> None:
        self._states[kind, self._noc(noc)] = self._locate(noc_addr, 0)[0]
        self._caller.spend(self._costs.store_cycles)

    def _with_state(self, kind: str, addr: int, noc: int | None) -> int:
        node = self._states.get((kind, self._noc(noc)))
        if node is None:
            raise self._fault(
                "bad_noc_address", f"No noc_async_{kind}_set_state has chosen a target on this NoC."
            )
        return (node + 1) << _NODE_SHIFT | index(addr) & _ADDRESS_MASK

    def _noc(self, noc: int | None) -> int:
        try:
            return self._nocs[noc]
        except KeyError:
            raise self._fault("bad_argument", f"There is no NoC {noc!r}: they are 0 and 1.") from None

    def _size(self, size: int) -> int:
        if index(size) <= 0:
            raise self._fault("bad_argument", f"A transfer must move at least one byte, not {size}.")
        return index(size)

    def _trid(self, trid: int) -> int:
        if not 0 <= index(trid) < _TRANSACTION_IDS:
            raise self._fault("bad_argument", f"Transaction ids run from 0 to 15, so {trid} is not one.")
        return index(trid)
