"""How a workload's tensors are stored, and how their pages are shared among cores."""

from collections.abc import Sequence
from functools import cache
from itertools import product
from math import prod
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveInt

from tilesim import limits
from tilesim.chip import Coordinates, DeviceSpec
from tilesim.errors import InputError
from tilesim.host.banded import Banded
from tilesim.host.session import Session
from tilesim.numerics import TILE, format_named
from tilesim.program import Tensor
from tilesim.workload.params import NumberFormat, Params

Work = dict[Coordinates, list[int]]


class Storage(Params):
    """A tensor's format, layout and place."""

    format: NumberFormat = "bfloat16"
    """Its number format."""
    layout: Literal["tile", "row_major"] = "tile"
    """Whether a page is a tile or a row."""
    memory: Literal["dram", "l1"] = "dram"
    """Where its pages are interleaved, unless it has a `shard_shape`."""
    shard_shape: tuple[PositiveInt, PositiveInt] | None = None
    """The rows and columns that each core holds in L1, with the matrices of a stack one under another."""

    def shards(self, device: DeviceSpec, shape: Sequence[int]) -> Work | None:
        """Each core's pages of a tensor of this shape, if it is sharded."""
        if not self.shard_shape:
            return None
        pages, (height, width) = page_grid(shape, self.layout), self.shard_shape
        pages = pages.reshape(-1, pages.shape[-1])
        if self.layout == "tile":
            height, width = -(-height // TILE), -(-width // TILE)
        elif width < shape[-1]:
            raise InputError("bad_value", "A row-major tensor's shards must take whole rows.")
        tops, lefts = range(0, len(pages), height), range(0, pages.shape[1], width)
        if len(tops) * len(lefts) > device.core_count:
            problem = f"shard_shape {list(self.shard_shape)} needs {len(tops) * len(lefts)} cores"
            raise InputError("bad_value", f"{problem}, and {device.name} has {device.core_count}.")
        is_block = 1 < len(lefts) <= device.grid[0] and 1 < len(tops) <= device.grid[1]
        cores = [(x, y) for x, y in device.cores if x < len(lefts) or not is_block]
        blocks = (pages[top : top + height, left : left + width] for top, left in product(tops, lefts))
        return {core: block.ravel().tolist() for core, block in zip(cores, blocks, strict=False)}

    def make(self, session: Session, values: Banded | tuple[int, ...], name: str) -> Tensor:
        """A tensor that is stored so, of these values or, given only a shape, empty."""
        shards = self.shards(session.device, values.shape if isinstance(values, Banded) else values)
        place: dict[str, Any] = {"memory": None if shards else self.memory, "shards": shards, "name": name}
        if isinstance(values, Banded):
            return session.tensor(values, self.format, self.layout, **place)
        return session.empty(values, self.format, self.layout, **place)


class Array(Storage):
    """An input of random values."""

    shape: tuple[PositiveInt, ...] = Field(default=(256, 512), min_length=2, max_length=8)
    """Its size along each axis."""


def page_grid(shape: Sequence[int], layout: str = "tile") -> NDArray[np.int64]:
    """The numbers of a tensor's pages, in an array with the tensor's axes."""
    *stack, rows, columns = shape
    sides = (*stack, -(-rows // TILE), -(-columns // TILE)) if layout == "tile" else (*stack, rows, 1)
    limits.TENSOR_BYTES.check(
        prod(sides) * TILE, f"The least size in bytes of a tensor of shape {list(shape)}"
    )
    return np.arange(prod(sides)).reshape(sides)


def share_out(device: DeviceSpec, units: NDArray[np.int64], *, along_rows: bool = False) -> Work:
    """Give each core an even run of the rows of `units`. As in Metalium, cores are taken down the columns."""
    cores = list(device.cores) if along_rows else sorted(device.cores)
    runs = np.array_split(units, min(len(units), len(cores)))
    return {core: run.ravel().tolist() for core, run in zip(cores, runs, strict=False)}


def random_values(
    rng: np.random.Generator, array: Array, between: tuple[float, float] | None = None
) -> Banded:
    """Standard normal values, or ones drawn evenly `between` two numbers, once they are asked for."""
    [own] = rng.spawn(1)

    @cache
    def whole() -> NDArray[Any]:
        if format_named(array.format).is_integer:
            low, high = between or (0, 11)
            return own.integers(int(low), int(high), array.shape)
        return own.uniform(*between, array.shape) if between else own.standard_normal(array.shape)

    return Banded(array.shape, lambda rows: whole()[rows])
