"""NoC addresses: making them, and taking them apart again.

A NoC address is an integer, so that adding an offset works. Above the address within the node come the node
plus one and, for a multicast, the rectangle's last core plus one. It fits in an int64.
"""

from numbers import Integral

from tilesim.api.local import LocalCalls
from tilesim.engine.memory import Node
from tilesim.engine.time import Spend
from tilesim.program import Tensor

_NODE_SHIFT, _LAST_SHIFT = 32, 47
_ADDRESS_MASK, _NODE_MASK = 2**32 - 1, 2**15 - 1


def noc_address(node: int, address: int) -> int:
    return ((node + 1) << _NODE_SHIFT) + address


class AddressCalls(LocalCalls):
    def get_noc_addr(self, x: int, y: int, addr: int, noc: int | None = None) -> int:
        """The NoC address of `addr` in the L1 of core (x, y). It is the same on either `noc`."""
        return noc_address(self._core_at(x, y).index, self._in_l1(addr, 0))

    def get_noc_multicast_addr(
        self, x0: int, y0: int, x1: int, y1: int, addr: int, noc: int | None = None
    ) -> int:
        """The NoC address of `addr` in every core from the top left (x0, y0) to the bottom right (x1, y1)."""
        first, last = self._core_at(x0, y0), self._core_at(x1, y1)
        if x1 < x0 or y1 < y0:
            raise self._fault(
                "bad_noc_address",
                f"The rectangle from ({x0}, {y0}) to ({x1}, {y1}) has its corners reversed.",
                "Give the top left corner first, on both NoCs.",
            )
        return (last.index + 1) << _LAST_SHIFT | noc_address(first.index, self._in_l1(addr, 0))

    def get_page_noc_addr(self, page: int, tensor: Tensor, offset: int = 0) -> int:
        """The NoC address of a tensor's page, plus `offset` bytes."""
        node, address = self._home(page, tensor)
        self._do(Spend(self._costs.page_lookup_cycles))
        return noc_address(node, address + self._whole(offset, "An offset"))

    def _locate(self, noc_addr: int, size: int) -> tuple[Node, int]:
        noc_addr = self._whole(noc_addr, "A NoC address")
        node, address = (noc_addr >> _NODE_SHIFT) - 1, noc_addr & _ADDRESS_MASK
        if not 0 <= node < len(self._chip.nodes):
            raise self._fault(
                "bad_noc_address",
                f"{noc_addr:#x} is not the NoC address of one core or bank.",
                "Use get_noc_addr or get_page_noc_addr, and check the order of the arguments.",
            )
        peer = self._chip.nodes[node]
        if address + size > peer.contents.size:
            raise self._fault(
                "out_of_bounds",
                f"{size:,} bytes at {address:#x} run past the memory of {peer.name}, "
                f"which ends at {peer.contents.size:#x}.",
            )
        return peer, address

    def _within_node(self, addr: int) -> int:
        return self._whole(addr, "An address") & _ADDRESS_MASK

    def _rectangle(self, mcast_addr: int) -> list[int]:
        mcast_addr = self._whole(mcast_addr, "A multicast address")
        first, last = (mcast_addr >> _NODE_SHIFT & _NODE_MASK) - 1, (mcast_addr >> _LAST_SHIFT) - 1
        if not 0 <= first <= last < len(self._chip.cores):
            raise self._fault(
                "bad_noc_address",
                f"{mcast_addr:#x} is not a multicast address.",
                "Use get_noc_multicast_addr.",
            )
        width = self._chip.spec.grid[0]
        columns = range(first % width, last % width + 1)
        return [y * width + x for y in range(first // width, last // width + 1) for x in columns]

    def _home(self, page: int, tensor: Tensor) -> tuple[int, int]:
        """The node that holds a page, and the page's address there."""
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
