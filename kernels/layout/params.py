"""The changes of layout, and what each does to an array in NumPy."""

from math import prod
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeInt, PositiveInt, model_validator

import tilesim as ts
from tilesim import paged

TILE = 32

_NEEDED = {
    "slice": "stop",
    "concat": "others",
    "reshape": "shape",
    "embedding": "indices",
    "split_heads": "heads",
}


class Params(ts.Params):
    op: Literal[
        "transpose",
        "copy",
        "slice",
        "concat",
        "reshape",
        "split_heads",
        "concat_heads",
        "tilize",
        "untilize",
        "embedding",
    ] = "transpose"
    """The change. `copy` moves a tensor between memories, and into or out of shards."""
    input: paged.Array = paged.Array()
    """Its `shape`, `format`, `layout`, `memory` and `shard_shape`."""
    out: paged.Storage | None = None
    """The result's storage, if it is not interleaved like the input."""
    axes: tuple[NonNegativeInt, ...] | None = None
    """For `transpose`, the new order of the axes. The last two swap by default."""
    start: tuple[NonNegativeInt, ...] | None = None
    """For `slice`, the first index along each axis, which is 0 by default."""
    stop: tuple[PositiveInt, ...] | None = None
    """For `slice`, the index after the last."""
    others: tuple[paged.Array, ...] = ()
    """For `concat`, the tensors that follow the input."""
    axis: int = -1
    """For `concat`, the axis that they lie along."""
    shape: tuple[PositiveInt, ...] | None = None
    """For `reshape`, the new shape."""
    heads: PositiveInt | None = None
    """For `split_heads`, which turns [..., rows, heads x size] into [..., heads, rows, size]."""
    indices: paged.Array | None = None
    """For `embedding`, the tensor of random row numbers to look up in the input."""

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        shape, rank = self.input.shape, len(self.input.shape)
        if (needed := _NEEDED.get(self.op)) and not getattr(self, needed):
            raise ValueError(f"{self.op} needs `{needed}`.")
        if sorted(self.order) != list(range(rank)):
            raise ValueError(f"axes must hold each number from 0 to {rank - 1} once.")
        if self.op == "slice" and not (
            len(self.first) == len(self.stop or ()) == rank
            and all(a < b <= size for a, b, size in zip(self.first, self.stop or (), shape, strict=True))
        ):
            raise ValueError(f"start and stop must mark some of each axis of {list(shape)}.")
        if self.op == "concat" and not (
            -rank <= self.axis < rank
            and all(len(each.shape) == rank for each in self.others)
            and len({(*np.delete(each.shape, self.axis), each.format, each.layout) for each in self.inputs})
            == 1
        ):
            raise ValueError(
                "the tensors must have one format and layout, and differ in size only along `axis`."
            )
        if self.shape and (len(self.shape) < 2 or prod(self.shape) != prod(shape)):
            raise ValueError(f"shape must have two axes or more, and the input's {prod(shape):,} elements.")
        if shape[-1] % (self.heads or 1) or (self.op == "concat_heads" and rank < 3):
            raise ValueError("heads lie along the third axis from the end, or evenly divide the last.")
        if self.op == "embedding" and rank > 2:
            raise ValueError("an embedding's input is a matrix.")
        return self

    @property
    def inputs(self) -> list[paged.Array]:
        layout = {"tilize": "row_major", "embedding": "row_major", "untilize": "tile"}.get(self.op)
        first = self.input.model_copy(update={"layout": layout}) if layout else self.input
        return [first, *(self.others if self.op == "concat" else ())]

    @property
    def output(self) -> paged.Storage:
        source = self.inputs[0]
        given = self.out.model_dump(exclude_unset=True) if self.out else {}
        layout = {"tilize": "tile", "untilize": "row_major", "embedding": given.get("layout", "row_major")}
        format = "bfloat16" if self.op == "untilize" and source.format.endswith("_b") else source.format
        settled = {"layout": layout.get(self.op, source.layout)}
        return paged.Storage.model_validate({"format": format, "memory": source.memory} | given | settled)

    @property
    def order(self) -> tuple[int, ...]:
        rank = len(self.input.shape)
        return self.axes or (*range(rank - 2), rank - 1, rank - 2)

    @property
    def first(self) -> tuple[int, ...]:
        return self.start or (0,) * len(self.input.shape)

    def change(self, arrays: list[NDArray[Any]], page: tuple[int, int] = (1, 1)) -> NDArray[Any]:
        """The result from the inputs' values or, given the size of a `page`, from their pages' numbers."""
        x, units = arrays[0], (*[1] * 8, *page)

        def in_pages(sizes: tuple[int, ...]) -> list[int]:
            return [-(-size // unit) for size, unit in zip(sizes, units[-len(sizes) :], strict=True)]

        match self.op:
            case "transpose":
                return x.transpose(self.order)
            case "slice":
                return x[tuple(map(slice, in_pages(self.first), in_pages(self.stop or ())))]
            case "concat":
                return np.concatenate(arrays, self.axis)
            case "reshape":
                return x.reshape(in_pages(self.shape or ()))
            case "split_heads":
                return x.reshape(*x.shape[:-1], self.heads or 1, -1).swapaxes(-2, -3)
            case "concat_heads":
                return x.swapaxes(-2, -3).reshape(*x.shape[:-3], x.shape[-2], -1)
        return x

    def result_shape(self) -> tuple[int, ...]:
        if self.indices and self.op == "embedding":
            return (*self.indices.shape, self.input.shape[-1])
        return self.change([np.empty(each.shape, []) for each in self.inputs]).shape  # arrays of no bytes

    @property
    def page(self) -> tuple[int, int]:
        """The rows and columns of one of the input's pages."""
        return (TILE, TILE) if self.input.layout == "tile" else (1, self.input.shape[-1])

    def keeps_pages(self) -> bool:
        """Whether each page of the result is a page of an input, perhaps transposed."""
        (height, width), before, after = self.page, self.input.shape, self.result_shape()
        rank, is_tiled = len(before), self.input.layout == "tile"
        if not is_tiled and before[-1] != after[-1]:
            return False
        match self.op:
            case "transpose":
                return min(self.order[-2:]) == rank - 2 if is_tiled else self.order[-1] == rank - 1
            case "slice":
                return not (self.first[-2] % height or self.first[-1] % width)
            case "concat":
                unit = {rank - 2: height, rank - 1: width}.get(self.axis % rank, 1)
                return not any(each.shape[self.axis] % unit for each in self.inputs[:-1])
            case "reshape":
                is_whole = before[-2] == after[-2] or not (before[-2] % height or after[-2] % height)
                return before[-1] == after[-1] and is_whole
            case "split_heads" | "concat_heads":
                return is_tiled and not min(before[-1], after[-1]) % width
        return True
