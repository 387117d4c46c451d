"""The `k` that each kind of kernel is given."""

from collections.abc import Awaitable, Callable

from tilesim.api import collectives
from tilesim.api.kernel import Kernel
from tilesim.api.noc import NocCalls
from tilesim.api.vector_unit import VectorCalls
from tilesim.errors import suggest
from tilesim.program import Arrival


class Dataflow(NocCalls):
    """The calls of a reader or a writer: buffers, L1, semaphores, the NoCs, ports and collectives.

    Ports and collectives need a command submitted with `exclusive=True`.
    """

    def emit(self, arrival: Arrival, cb: int, n: int, rank: int, port: int, slot: int) -> Awaitable[None]:
        """Wait for `n` pages of `cb`, send them to `rank`'s slot, count one on its port, and pop them."""
        self._enter()
        return self._as_one_call(collectives.emit, arrival, cb, n, rank, port, slot)

    def arrive(self, arrival: Arrival, port: int, count: int) -> Awaitable[None]:
        """Wait for `count` emits on a port, clear it, and push all the arrival's pages."""
        self._enter()
        return self._as_one_call(collectives.arrive, arrival, port, count)

    def reduce_arrive(self, arrival: Arrival, form: str) -> Awaitable[None]:
        """The reader's part in a reduce: hand compute whatever other ranks send to this one."""
        self._enter()
        return self._as_one_call(collectives.reduce_arrive, arrival, form)

    def reduce_emit(self, arrival: Arrival, form: str, cb: int, n: int) -> Awaitable[None]:
        """The writer's part in a reduce, except on rank 0: send on `n` pages of `cb`, and pop them."""
        self._enter()
        return self._as_one_call(collectives.reduce_emit, arrival, form, cb, n)

    def reduce_result(self, cb: int, n: int) -> Awaitable[None]:
        """The writer's part in a reduce on rank 0: wait for the total. The writer pops it when done."""
        self._enter()
        return self._as_one_call(Dataflow.cb_wait_front, cb, n)

    def broadcast(self, arrival: Arrival, blocks: int, fill: Callable[[int, int], object]) -> Awaitable[None]:
        """Push `blocks` blocks of `arrival.tiles` pages into the arrival's buffer on every rank.

        Every rank calls this. On rank 0 only, `fill(block, address)` puts each block in L1, and it is
        multicast from there. As many blocks as the arrival holds, up to eight, are in flight at once.
        """
        self._enter()
        return self._as_one_call(collectives.broadcast, arrival, blocks, fill)


class Compute(VectorCalls):
    """The calls of a compute kernel: buffers, Dst, the matrix and vector units, the packer and reduce."""

    def reduce(self, arrival: Arrival, form: str, combine: Callable[[int], object]) -> Awaitable[None]:
        """Call `combine(page)` with the arrival's page that holds each sender's part, in rank order."""
        self._enter()
        return self._as_one_call(collectives.reduce, arrival, form, combine)


def explain_missing(error: AttributeError) -> tuple[str, str, str] | None:
    """The code, problem and fix for a call that this kind of kernel does not have."""
    if not isinstance(error.obj, Kernel):
        return None
    name, own = str(error.name), type(error.obj)
    if hasattr(Compute if own is Dataflow else Dataflow, name):
        other = "the compute kernel" if own is Dataflow else "the reader or the writer"
        return (
            "wrong_kernel",
            f"This kernel cannot call {name}.",
            f"Only {other} can: pass it the data in a buffer.",
        )
    if "_init" in name or "reconfig" in name:
        return (
            "unknown_call",
            f"There is no call {name}.",
            "Leave it out: the simulator reconfigures by itself.",
        )
    return "unknown_call", f"There is no call {name}.", suggest(name, (n for n in dir(own) if n[0] != "_"))
