"""The circular buffers of one kernel."""

from collections.abc import Collection
from dataclasses import dataclass

from tilesim.chip import Coordinates
from tilesim.expr.target import Target, UnfitError
from tilesim.numerics import format_named
from tilesim.program import Buffer, Cores


@dataclass(eq=False)
class Slot:
    """A circular buffer whose pages may be yet to be counted."""

    index: int
    name: str
    format: str
    pages: int = 1
    meets_matrix_unit: bool = False
    """Some call other than a copy reads it, so it cannot be unpacked straight to Dst."""

    @property
    def unpack_to_dest(self) -> bool:
        return self.format == "float32" and not self.meets_matrix_unit

    @property
    def tile_bytes(self) -> int:
        return format_named(self.format).tile_bytes

    def buffer(self, cores: Cores, pages: dict[Coordinates, int] | None = None) -> Buffer:
        return Buffer(
            self.index,
            pages or self.pages,
            self.format,
            cores=cores,
            name=self.name,
            unpack_to_dest=self.unpack_to_dest,
        )


class Slots:
    def __init__(self, target: Target, reserved: Collection[int] = ()) -> None:
        self.made: list[Slot] = []
        self._most = target.device.max_buffers
        self._free = (index for index in range(self._most) if index not in reserved)

    def make(self, name: str, format: str, pages: int = 1) -> Slot:
        index = next(self._free, None)
        if index is None:
            raise UnfitError(f"it would need more than a core's {self._most} circular buffers")
        self.made.append(Slot(index, name, format, pages))
        return self.made[-1]


def bytes_of(slots: Collection[Slot]) -> int:
    return sum(slot.pages * slot.tile_bytes for slot in slots)
