"""An array in a device's memory, as a run of equal pages."""

from collections.abc import Sequence
from typing import Any, Protocol

from numpy.typing import NDArray

from tilesim.errors import InputError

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
        format: str,
        layout: str,
        memory: str,
        page_bytes: int,
        address: int | None,
        homes: Sequence[Home],
    ) -> None:
        self.name = name
        self.shape = shape
        self.format = format
        self.layout = layout
        self.memory = memory
        self.pages = len(homes)
        self.page_bytes = page_bytes
        self._address = address
        self._store = store
        self._homes = homes  # of each page; empty once the tensor is freed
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

    def __repr__(self) -> str:
        shape = "x".join(map(str, self.shape))
        return f"<{self.name}: {shape} {self.format}, {self.pages} pages in {self.memory}>"
