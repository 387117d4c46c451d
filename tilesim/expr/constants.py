"""A kernel's own tiles: zeros to broadcast onto, ones to reduce by, and masks."""

from itertools import product

import numpy as np

from tilesim.api import Compute, Dataflow
from tilesim.expr.graph import Sides
from tilesim.expr.ir import tiles_in
from tilesim.expr.operations import Array
from tilesim.expr.padding import filled_part
from tilesim.expr.slots import Slot, Slots
from tilesim.numerics import TILE
from tilesim.program import Tensor


class Constants:
    """Compute fills the uniform tiles itself. Masks come from DRAM, to the cores that have edges."""

    def __init__(self, slots: Slots, format: str) -> None:
        self._slots, self._format = slots, format
        self._uniform: dict[float, Slot] = {}
        self._masks: dict[Sides, int] = {}
        self._masked: set[Sides] = set()
        self.mask_slot: Slot | None = None

    def uniform(self, value: float) -> Slot:
        if value not in self._uniform:
            self._uniform[value] = self._slots.make(f"tile of {value:g}", self._format)
        return self._uniform[value]

    def add_masks(self, sides: Sides) -> None:
        """Provide for every edge tile of a matrix."""
        self._masked.add(sides)
        for row, column in product(*((0, tiles_in(side) - 1) for side in sides)):
            if (part := filled_part(sides, row, column)) != (TILE, TILE):
                self._masks.setdefault(part, len(self._masks))
        self.mask_slot = self.mask_slot or self._slots.make("masks", self._format)
        self.mask_slot.pages = len(self._masks)

    def masks(self) -> Array:
        """A tile for each mask, with ones where the matrix is."""
        tiles = np.zeros((len(self._masks), TILE, TILE), np.float32)
        for (rows, columns), index in self._masks.items():
            tiles[index, :rows, :columns] = 1
        return tiles

    def are_masks_needed(self, row: int, column: int) -> bool:
        """On a core whose tiles reach that far."""
        return any(filled_part(sides, row, column) != (TILE, TILE) for sides in self._masked)

    async def read_masks(self, k: Dataflow, masks: Tensor, noc: int = 0) -> None:
        assert self.mask_slot
        cb = self.mask_slot.index
        await k.cb_reserve_back(cb, masks.pages)
        for page in range(masks.pages):
            k.noc_async_read_page(page, masks, k.get_write_ptr(cb) + page * masks.page_bytes, noc=noc)
        await k.noc_async_read_barrier(noc)
        k.cb_push_back(cb, masks.pages)

    async def take(self, k: Compute, with_masks: bool) -> None:
        for value, slot in self._uniform.items():
            await k.tile_regs_acquire()
            k.fill_tile(0, value)
            k.tile_regs_commit()
            await k.cb_reserve_back(slot.index, 1)
            await k.tile_regs_wait()
            k.pack_tile(0, slot.index)
            k.tile_regs_release()
            k.cb_push_back(slot.index, 1)
        for slot in self._held(with_masks):
            await k.cb_wait_front(slot.index, slot.pages)

    def release(self, k: Compute, with_masks: bool) -> None:
        for slot in self._held(with_masks):
            k.cb_pop_front(slot.index, slot.pages)

    def mask(self, k: Compute, part: Sides, dst: int, spare: int, fill: float) -> None:
        """Set what lies outside that part of a Dst tile to `fill`. Any fill but zero takes two spares."""
        if part == (TILE, TILE):
            return
        assert self.mask_slot
        k.copy_tile(self.mask_slot.index, self._masks[part], spare)
        if fill:
            k.fill_tile(spare + 1, fill)
        k.where_tile(spare, dst, spare + 1 if fill else spare, dst)

    def _held(self, with_masks: bool) -> list[Slot]:
        return [*self._uniform.values(), *([self.mask_slot] if self.mask_slot and with_masks else [])]
