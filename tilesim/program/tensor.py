"""An array in a device's memory, as a run of equal pages."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from numpy.typing import NDArray

from tilesim.errors import InputError
from tilesim.numerics import TILE, format_named

Home = tuple[int, int]  # a node, and an address in its memory


class TensorStore(Protocol):
    def read(self, tensor: "Tensor", rows: slice | None) -> NDArray[Any]: ...
    def free(self, tensor: "Tensor") -> None: ...


class Tensor:
    """An array on the device, made by `Session.tensor` or `Session.empty`.

    It holds `pages` pages of `page_bytes` each.
    """

    def __init__(
        self,
        store: TensorStore,
        *,
        name: str,
        shape: tuple[int, ...],
        padded: tuple[int, int],
        format: str,
        layout: str,
        memory: str,
        page_bytes: int,
        page_stride: int,
        address: int | None,
        homes: Sequence[Home],
        is_sharded: bool,
    ) -> None:
        self.name = name
        self.shape = shape
        self.format = format
        self.layout = layout
        self.memory = memory
        self.pages = len(homes)
        self.page_bytes = page_bytes
        self._address = address
        self._page_stride = page_stride  # from one page to the next on a node
        self._padded = padded  # the rows and columns of each matrix, as it is stored
        self._store = store
        self._homes = homes  # of each page; empty once the tensor is freed
        self._is_sharded = is_sharded
        self._mismatch = ""  # says so if a kernel moved its tiles through a buffer of another format

    @property
    def address(self) -> int:
        """Where its pages start in each DRAM bank or core. Shards of unequal size have no one address."""
        if self._address is None:
            raise InputError(
                "bad_tensor",
                f"{self.name} has no one address on all its cores. "
                "Use `k.get_page_noc_addr`, or a Buffer that lies over it.",
            )
        return self._address

    def read(self, rows: slice | None = None) -> NDArray[Any]:
        """Let every submitted command end, then copy the tensor to the host, without its padding.

        `rows` takes only that slice of the first axis. Floating-point formats give float32, which is NaN
        where a timing-only session skipped the values.
        """
        return self._store.read(self, rows)

    def free(self) -> None:
        """Let every submitted command end, then give the tensor's memory back."""
        self._store.free(self)

    def _tiles(self, pages: range | None = None) -> Iterator[tuple[int, int, tuple[int, int]]]:
        """The node and address of each tile, and how many of its rows and columns are not padding."""
        size, (*stack, rows, columns) = format_named(self.format).tile_bytes, (1, 1, *self.shape)
        down, across, per_page = self._padded[0] // TILE, self._padded[1] // TILE, self.page_bytes // size
        for page in pages or range(self.pages):
            node, address = self._homes[page]
            for tile in range(per_page):
                band, column = divmod(page * per_page + tile, across)
                height = min(TILE, rows - band % down * TILE) if band < down * math.prod(stack) else 0
                yield (
                    node,
                    address + tile * size,
                    (max(height, 0), max(min(TILE, columns - column * TILE), 0)),
                )

    def __repr__(self) -> str:
        shape = "x".join(map(str, self.shape))
        return f"<{self.name}: {shape} {self.format}, {self.pages} pages in {self.memory}>"
