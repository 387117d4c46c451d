"""A captured tensor, with its pages where ttnn would put them."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.errors import InputError
from tilesim.host.banded import Banded
from tilesim.host.layout import Layout
from tilesim.host.session import Session
from tilesim.limits import TENSOR_BYTES
from tilesim.metalium.captured import file
from tilesim.metalium.captured.l1_banks import cores_by_bank
from tilesim.numerics import TILE, format_named
from tilesim.program import Tensor


class _PaddedLayout(Layout):
    """ttnn may pad a matrix by more than its tiles need, and gives every shard its full size."""

    def __init__(self, tensor: file.Tensor) -> None:
        number_format, is_tiled = format_named(tensor.format), tensor.layout == "tile"
        super().__init__(tuple(tensor.shape), number_format, tensor.layout, None)
        (*stack, rows, columns), (*padded_stack, height, width) = (
            (1, 1, *tensor.shape),
            (1, 1, *tensor.padded_shape),
        )
        if is_tiled and tensor.page_bytes != number_format.tile_bytes:
            raise InputError(
                "not_modelled", f"tilesim does not model {tensor.name}'s tiles, which are not 32 by 32."
            )
        if math.prod(stack) != math.prod(padded_stack) or height < self.padded[0] or width < self.padded[1]:
            raise InputError("not_modelled", f"tilesim does not model the padding of {tensor.name}.")
        self.page = (
            (TILE, TILE)
            if is_tiled
            else (1, max(tensor.page_bytes // number_format.element_type.itemsize, 1))
        )
        self._real = math.prod(stack), rows, columns
        self.padded = height, width + -width % (tensor.shards.shape[1] if tensor.shards else self.page[1])
        self._whole = Layout((self._real[0], *self.padded), number_format, tensor.layout, tensor.page_bytes)
        self.page_bytes, self.pages = tensor.page_bytes, self._whole.pages
        TENSOR_BYTES.check(self.pages * self.page_bytes, f"The size in bytes of {tensor.name}")

    def encode(self, array: NDArray[Any] | Banded) -> Iterator[bytearray]:
        padding = [(0, whole - real) for whole, real in zip(self._whole.shape, self._real, strict=True)]
        return self._whole.encode(np.pad(np.reshape(np.asarray(array), self._real), padding))

    def decode(self, read: Callable[[int, int], bytes], rows: range) -> NDArray[Any]:
        matrices, height, width = self._real
        values = self._whole.decode(read, range(matrices))[:, :height, :width].reshape(self.shape or 1)
        return values[rows.start : rows.stop]


def make_all(session: Session, tensors: list[file.Tensor], rng: np.random.Generator) -> dict[str, Tensor]:
    """An output that is described as an input is, address and all, is made in place."""
    made: dict[str, Tensor] = {}
    places: dict[str, Tensor] = {}
    for each in sorted(tensors, key=lambda tensor: tensor.role):
        if each.name in made:
            raise InputError("bad_program", f"Two tensors have the same name, {each.name}.")
        place = each.model_dump_json(exclude={"name", "role", "range", "whole"})
        is_in_place = each.role == "output" and place in places
        made[each.name] = places[place] = places[place] if is_in_place else _make(session, each, rng)
    return made


def _make(session: Session, tensor: file.Tensor, rng: np.random.Generator) -> Tensor:
    """An input is drawn evenly from its range."""
    layout, values = _PaddedLayout(tensor), None
    shards = _shards(tensor, tensor.shards, layout) if tensor.shards else None
    if not shards and tensor.memory == "l1":
        cores = [session._chip.cores[core] for core in cores_by_bank(session.device.core_count)]
        shards = {
            core.coordinates: list(range(bank, layout.pages, len(cores)))
            for bank, core in enumerate(cores[: layout.pages])
        }
    if tensor.role == "input":
        low, high = tensor.range
        if not 0 <= high - low < math.inf:
            raise InputError("bad_program", f"The range of {tensor.name} must go from low to high.")
        values = rng.uniform(low, high, tensor.shape)
        if tensor.whole or layout.format.is_integer:
            values = np.floor(values)
    made = session._tensors.make(layout, values, tensor.memory, shards, tensor.name, tensor.address)
    if made._page_stride != tensor.aligned_page_bytes:
        problem = (
            f"{tensor.name}'s pages would be {made._page_stride:,} bytes apart, not its aligned_page_bytes."
        )
        raise InputError("bad_program", problem)
    return made


def _shards(tensor: file.Tensor, shards: file.Shards, layout: _PaddedLayout) -> dict[Any, list[int]]:
    """The pages of each core or bank. The layout gains pages of padding to fill the last shards."""
    (height, rest_down), (width, rest_across) = map(divmod, shards.shape, layout.page)
    across = layout.padded[1] // shards.shape[1]
    if rest_down or rest_across:
        raise InputError("bad_program", f"A shard of {tensor.name} must hold whole pages.")
    down = -(-layout.pages // (height * across * width))
    cores = shards.cores
    if shards.kind == "block":  # each row of shards starts a new line of cores
        line = (
            next((n for n, core in enumerate(cores) if all(np.not_equal(core, cores[0]))), len(cores) + 1) - 1
        )
        cores = [core for n, core in enumerate(cores) if n % line < across] if line > across > 1 else cores
    if len(cores) < down * across:
        raise InputError(
            "bad_program", f"{tensor.name} has {down * across} shards, and only {len(cores)} cores."
        )
    layout.pages = down * across * height * width
    TENSOR_BYTES.check(layout.pages * layout.page_bytes, f"The size in bytes of {tensor.name}")
    pages = (
        np.arange(layout.pages).reshape(down, height, across, width).swapaxes(1, 2).reshape(down * across, -1)
    )
    places = cores if tensor.memory == "l1" else [bank for bank, _ in cores]
    return dict(zip(places, pages.tolist(), strict=False))
