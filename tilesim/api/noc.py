"""What a reader or a writer calls to move data over the NoCs."""

from collections.abc import Awaitable
from typing import TypeVar

from tilesim.api.kernel import Memo
from tilesim.api.local import WORD
from tilesim.api.noc_addresses import AddressCalls, noc_address
from tilesim.engine.control import Chip, Job
from tilesim.engine.noc import (
    AtomicBarrier,
    Barrier,
    Flush,
    Increment,
    Multicast,
    Read,
    ReadBarrier,
    SetState,
    Write,
    WriteBarrier,
)
from tilesim.engine.time import Misuse, Spend
from tilesim.program import Group, Tensor

_Unicast = TypeVar("_Unicast", Read, Write)

_LAST_TRID = 15


class NocCalls(AddressCalls):
    """Every transfer and barrier takes `noc`, which is 0 for a reader and 1 for a writer by default."""

    def __init__(self, chip: Chip, job: Job, group: Group) -> None:
        super().__init__(chip, job, group)
        self._nodes = chip.nodes
        self._read_page_cycles = self._costs.read_cycles + self._costs.page_lookup_cycles
        self._write_page_cycles = self._costs.write_cycles + self._costs.page_lookup_cycles
        self._default_noc = 0 if self._caller.role == "reader" else 1
        self._trids = {Read: [0, 0], Write: [0, 0]}  # on each NoC
        self._states: dict[tuple[type[Read | Write], int], int] = {}
        self._barriers = Memo(self._barrier)
        self._tensors_moved: set[Tensor] = set()

    def noc_async_read(self, src_noc_addr: int, dst_addr: int, size: int, noc: int | None = None) -> None:
        """Start copying `size` bytes into this core's L1."""
        self._do(self._unicast(Read, self._costs.read_cycles, src_noc_addr, dst_addr, size, noc))

    def noc_async_write(self, src_addr: int, dst_noc_addr: int, size: int, noc: int | None = None) -> None:
        """Start copying `size` bytes out of this core's L1."""
        self._do(self._unicast(Write, self._costs.write_cycles, dst_noc_addr, src_addr, size, noc))

    def noc_async_read_page(
        self, page: int, tensor: Tensor, dst_addr: int, offset: int = 0, noc: int | None = None
    ) -> None:
        """Start copying a page's worth of a tensor into this core's L1, from `offset` bytes into the page."""
        self._do(self._page(Read, self._read_page_cycles, page, tensor, dst_addr, 0, offset, noc))

    noc_async_read_tile = noc_async_read_page

    def noc_async_write_page(
        self, page: int, tensor: Tensor, src_addr: int, size: int = 0, offset: int = 0, noc: int | None = None
    ) -> None:
        """Start copying a page, or `size` bytes, from this L1 to `offset` bytes into a tensor's page."""
        self._do(self._page(Write, self._write_page_cycles, page, tensor, src_addr, size, offset, noc))

    def noc_async_write_tile(self, page: int, tensor: Tensor, src_addr: int, noc: int | None = None) -> None:
        """Start copying one whole page of a tensor out of this core's L1."""
        self._do(self._page(Write, self._write_page_cycles, page, tensor, src_addr, 0, 0, noc))

    def noc_async_read_set_state(self, src_noc_addr: int, noc: int | None = None) -> None:
        """Choose the core or bank that `noc_async_read_with_state` reads from."""
        self._do(self._set_state(Read, src_noc_addr, noc))

    def noc_async_write_set_state(self, dst_noc_addr: int, noc: int | None = None) -> None:
        """Choose the core or bank that `noc_async_write_with_state` writes to."""
        self._do(self._set_state(Write, dst_noc_addr, noc))

    def noc_async_read_with_state(
        self, src_addr: int, dst_addr: int, size: int, noc: int | None = None
    ) -> None:
        """Start a read that is cheaper to issue, from `src_addr` in the chosen core or bank."""
        self._do(self._with_state(Read, self._costs.read_with_state_cycles, src_addr, dst_addr, size, noc))

    def noc_async_write_with_state(
        self, src_addr: int, dst_addr: int, size: int, noc: int | None = None
    ) -> None:
        """Start a write that is cheaper to issue, to `dst_addr` in the chosen core or bank."""
        self._do(self._with_state(Write, self._costs.write_with_state_cycles, dst_addr, src_addr, size, noc))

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
        self._do(self._multicast(src_addr, mcast_addr, size, num_dests, linked, noc, loopback=False))

    def noc_async_write_multicast_loopback_src(
        self,
        src_addr: int,
        mcast_addr: int,
        size: int,
        num_dests: int,
        linked: bool = False,
        noc: int | None = None,
    ) -> None:
        """Start a multicast that reaches this core too, and counts it in `num_dests`."""
        self._do(self._multicast(src_addr, mcast_addr, size, num_dests, linked, noc, loopback=True))

    def noc_semaphore_set_multicast(
        self, src_addr: int, mcast_addr: int, num_dests: int, linked: bool = False, noc: int | None = None
    ) -> None:
        """Multicast the word at `src_addr`. It is a write, so a write barrier is what waits for it."""
        self._do(self._multicast(src_addr, mcast_addr, 4, num_dests, linked, noc, loopback=False))

    def noc_semaphore_set_multicast_loopback_src(
        self, src_addr: int, mcast_addr: int, num_dests: int, linked: bool = False, noc: int | None = None
    ) -> None:
        """Start a semaphore multicast that reaches this core too, and counts it in `num_dests`."""
        self._do(self._multicast(src_addr, mcast_addr, 4, num_dests, linked, noc, loopback=True))

    def noc_semaphore_set_remote(self, src_addr: int, dst_noc_addr: int, noc: int | None = None) -> None:
        """Write the word at `src_addr` to one other core."""
        self._do(self._unicast(Write, self._costs.write_cycles, dst_noc_addr, src_addr, 4, noc))

    def noc_semaphore_inc(self, noc_addr: int, by: int = 1, noc: int | None = None) -> None:
        """Start an atomic addition to a word in some core's L1."""
        self._do(self._increment(noc_addr, by, noc))

    def noc_inline_dw_write(self, noc_addr: int, value: int, be: int = 0xF, noc: int | None = None) -> None:
        """Start writing a word that the call itself holds to some core's L1. `be` must enable every byte."""
        if be != 0xF:
            raise self._fault(
                "not_modelled", f"tilesim writes whole words only, so `be` must be 0xF, not {be!r}."
            )
        write = self._unicast(Write, self._costs.write_cycles, noc_addr, 0, 4, noc)
        write.inline, write.trid = self._word(value).to_bytes(4, "little"), 0
        self._do(write)

    def noc_async_read_set_trid(self, trid: int = 0, noc: int | None = None) -> None:
        """Tag the reads that follow with a transaction id, from 0 to 15."""
        self._trids[Read][self._noc(noc)] = self._trid(trid)
        self._do(Spend(self._costs.store_cycles))

    def noc_async_write_set_trid(self, trid: int = 0, noc: int | None = None) -> None:
        """Tag the writes that follow with a transaction id. Multicasts always have the tag 0."""
        self._trids[Write][self._noc(noc)] = self._trid(trid)
        self._do(Spend(self._costs.store_cycles))
        self._tagged_at = self._caller.site

    def noc_async_read_barrier(self, noc: int | None = None) -> Awaitable[None]:
        """Wait until this kernel's reads on that NoC have landed."""
        self._unawaited.append(self._do(self._barriers[ReadBarrier, noc]))
        return self._pending

    def noc_async_read_barrier_with_trid(self, trid: int, noc: int | None = None) -> Awaitable[None]:
        """Wait until the reads with that tag have landed."""
        return self._awaitable(self._do(self._barriers[ReadBarrier, noc, self._trid(trid)]))

    def noc_async_write_barrier(self, noc: int | None = None) -> Awaitable[None]:
        """Wait until this kernel's writes and multicasts on that NoC are acknowledged."""
        return self._awaitable(self._do(self._barriers[WriteBarrier, noc]))

    def noc_async_write_barrier_with_trid(self, trid: int, noc: int | None = None) -> Awaitable[None]:
        """Wait until the writes with that tag are acknowledged."""
        return self._awaitable(self._do(self._barriers[WriteBarrier, noc, self._trid(trid)]))

    def noc_async_writes_flushed(self, noc: int | None = None) -> Awaitable[None]:
        """Wait until those writes have left this core, so that their source can be reused."""
        return self._awaitable(self._do(self._barriers[Flush, noc]))

    def noc_async_atomic_barrier(self, noc: int | None = None) -> Awaitable[None]:
        """Wait until this kernel's semaphore increments on that NoC are acknowledged."""
        return self._awaitable(self._do(self._barriers[AtomicBarrier, noc]))

    def noc_async_full_barrier(self, noc: int | None = None) -> Awaitable[None]:
        """Wait for all of this kernel's reads, writes and increments on that NoC."""
        self._enter()
        return self._as_one_call(NocCalls._all_barriers, noc)

    async def _all_barriers(self, noc: int | None) -> None:
        await self.noc_async_read_barrier(noc)
        await self.noc_async_write_barrier(noc)
        await self.noc_async_atomic_barrier(noc)

    def _returned(self) -> None:
        if any(self._trids[Write]):
            self._caller.site = self._tagged_at
            problem = "The kernel returns with this transaction id still set. A debug build stops there."
            fix = "Call noc_async_write_set_trid(0) before returning."
            self._do_everywhere(Misuse("trid_left_set", problem, fix, is_certain=False))

    def _barrier(self, kind: type[Barrier], noc: int | None, trid: int | None = None) -> Barrier:
        return kind(self._port, self._costs.barrier_cycles, self._noc(noc), trid)

    def _increment(self, noc_addr: int, by: int, noc: int | None) -> Increment:
        peer, address = self._locate(noc_addr, 4)
        if peer.is_bank:
            raise self._fault("bad_noc_address", "Atomics act on L1 only, and this address is in DRAM.")
        amount, cycles = self._whole(by, "An increment", -WORD // 2, WORD - 1), self._costs.atomic_cycles
        return Increment(self._port, cycles, self._noc(noc), peer, address, 0, 4, amount=amount)

    def _unicast(
        self, kind: type[_Unicast], cycles: int, noc_addr: int, local: int, size: int, noc: int | None
    ) -> _Unicast:
        size, noc = self._size(size), self._noc(noc)
        peer, remote = self._locate(noc_addr, size)
        return kind(
            self._port, cycles, noc, peer, remote, self._in_l1(local, size), size, self._trids[kind][noc]
        )

    def _page(
        self,
        kind: type[_Unicast],
        cycles: int,
        page: int,
        tensor: Tensor,
        local: int,
        size: int,
        offset: int,
        noc: int | None,
    ) -> _Unicast:
        node, remote = self._home(page, tensor)
        if tensor not in self._tensors_moved:
            self._compare_formats(tensor, self._in_l1(local, 0))
        if size or offset:
            noc_addr = noc_address(node, remote + self._whole(offset, "An offset", least=0))
            return self._unicast(kind, cycles, noc_addr, local, size or tensor.page_bytes, noc)
        size, noc = tensor.page_bytes, self._default_noc if noc is None else self._noc(noc)
        if type(local) is not int or not 0 <= local <= self._l1_bytes - size:
            local = self._in_l1(local, size)
        return kind(self._port, cycles, noc, self._nodes[node], remote, local, size, self._trids[kind][noc])

    def _multicast(
        self,
        local: int,
        mcast_addr: int,
        size: int,
        count: int,
        linked: bool,
        noc: int | None,
        loopback: bool,
    ) -> Multicast:
        size, own = self._size(size), self._caller.core.index
        targets = tuple(core for core in self._rectangle(mcast_addr) if loopback or core != own)
        if count != len(targets) or not targets:
            raise self._fault(
                "multicast_count",
                f"The multicast reaches {len(targets)} cores, and num_dests is {count}.",
                "Count this core only in the _loopback_src calls, and skip a multicast that reaches nobody.",
            )
        return Multicast(
            self._port,
            self._costs.multicast_cycles,
            self._noc(noc),
            self._nodes[targets[0]],
            self._in_l1(self._within_node(mcast_addr), size),
            self._in_l1(local, size),
            size,
            targets=targets,
            group=self._chip.fabric.network.group(targets),
            linked=bool(linked),
        )

    def _compare_formats(self, tensor: Tensor, addr: int) -> None:
        """A mismatch is no fault, since a buffer may be mere storage. It is kept to explain a later one."""
        self._tensors_moved.add(tensor)
        here = [buffer for buffer in self._buffers.values() if buffer.address <= addr < buffer.end]
        if tensor.layout == "tile" and here and all(buffer.format.name != tensor.format for buffer in here):
            tensor._mismatch = (
                f"A likely cause: {tensor.name} is {tensor.format}, but its pages pass through "
                f"{here[0].description}, which is {here[0].format.name}. The NoC does not convert."
            )

    def _set_state(self, kind: type[Read | Write], noc_addr: int, noc: int | None) -> SetState:
        noc, (peer, _) = self._noc(noc), self._locate(noc_addr, 0)
        self._states[kind, noc] = peer.index
        return SetState(kind, peer, self._costs.store_cycles, noc)

    def _with_state(
        self, kind: type[_Unicast], cycles: int, remote: int, local: int, size: int, noc: int | None
    ) -> _Unicast:
        node = self._states.get((kind, self._noc(noc)))
        if node is None:
            call = f"noc_async_{kind.__name__.lower()}_set_state"
            raise self._fault("bad_noc_address", f"No {call} has chosen a target on this NoC.")
        transfer = self._unicast(kind, cycles, noc_address(node, self._within_node(remote)), local, size, noc)
        transfer.uses_state = True
        return transfer

    def _noc(self, noc: int | None) -> int:
        if noc not in (None, 0, 1):
            raise self._fault("bad_argument", f"There is no NoC {noc!r}: they are 0 and 1.")
        return self._default_noc if noc is None else int(noc)

    def _size(self, size: int) -> int:
        return size if type(size) is int and size > 0 else self._whole(size, "A transfer's size", least=1)

    def _trid(self, trid: int) -> int:
        return self._whole(trid, "A transaction id", 0, _LAST_TRID)
