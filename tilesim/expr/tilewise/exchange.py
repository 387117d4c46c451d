"""How cores that share a strip pool a reduction: each sends 32 numbers to its own row of a tile on all."""

from typing import NamedTuple

from tilesim.api import Dataflow
from tilesim.expr.slots import Slot

MOST_PEERS = 16  # the rows of a face
SEMAPHORES = 2  # for each exchange

_FACE_ROW_BYTES = 64
_FACE_BYTES = MOST_PEERS * _FACE_ROW_BYTES


class Exchange(NamedTuple):
    """Both buffers hold float32 tiles. Below its first row, `outbox` has what changes no result.

    A peer can be one round ahead but never two, so two pages and two semaphores, used in turn, suffice.
    """

    outbox: Slot
    inbox: Slot
    first_semaphore: int
    peers: int

    async def pool(self, k: Dataflow, round_number: int) -> None:
        row, (lap, parity) = k.group.rank % self.peers, divmod(round_number, SEMAPHORES)
        count = k.get_semaphore(self.first_semaphore + parity)
        await k.cb_reserve_back(self.inbox.index, 1)
        await k.cb_wait_front(self.outbox.index, 1)
        outbox, inbox = k.get_read_ptr(self.outbox.index), k.get_write_ptr(self.inbox.index)
        unused = self.peers * _FACE_ROW_BYTES
        for start, end in (unused, _FACE_BYTES), (_FACE_BYTES + unused, 4 * _FACE_BYTES):
            if start < end:  # the rows that no peer fills
                k.noc_async_write(outbox + start, k.get_noc_addr(*k.core, inbox + start), end - start)
        for turn in range(1, self.peers + 1):
            peer = k.group.core(k.group.rank - row + (row + turn) % self.peers)
            for face in 0, _FACE_BYTES:
                landing = k.get_noc_addr(*peer, inbox + face + row * _FACE_ROW_BYTES)
                k.noc_async_write(outbox + face, landing, _FACE_ROW_BYTES)
            # The count follows the data on the same NoC and channel, so it needs no barrier before it.
            k.noc_semaphore_inc(k.get_noc_addr(*peer, count))
        await k.noc_semaphore_wait(count, (lap + 1) * self.peers)
        k.cb_push_back(self.inbox.index, 1)
        await k.noc_async_writes_flushed()
        k.cb_pop_front(self.outbox.index, 1)
