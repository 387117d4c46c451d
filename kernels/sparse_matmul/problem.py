"""The matrices of a product, in the order in which the device sees them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

import tilesim as ts
from tilesim import sparse

from .params import BLOCK_FLOATS, TILE, Params

Ints = NDArray[np.int64]
Matrix = Any  # a NumPy array or a SciPy sparse matrix


@dataclass(frozen=True, eq=False)
class Problem:
    """`left @ right`, where `order.matrix` is one of the two or marks the entries that are wanted.

    `free` is the dimension that the pattern leaves open. `dense()` gives the dense operands in the user's
    order, and a timing-only run never calls it.
    """

    params: Params
    device: ts.DeviceSpec
    order: sparse.Reordering
    free: int
    dense: Callable[[], list[NDArray[Any]]]
    transpose_of: "Problem | None" = None
    _patterns: dict[tuple[int, int], sparse.Blocks] = field(default_factory=dict, init=False)

    @property
    def is_transposed(self) -> bool:
        return self.transpose_of is not None

    @property
    def as_given(self) -> "Problem":
        """The product that the user asked for, though perhaps reordered."""
        return self.transpose_of or self

    @property
    def mode(self) -> str:
        return "sparse_x_dense" if self.is_transposed else self.params.mode

    @property
    def dense_axis(self) -> int:
        """Which of M, K and N the pattern leaves open."""
        return {"dense_x_sparse": 0, "sampled": 1, "sparse_x_dense": 2}[self.mode]

    @property
    def shape(self) -> tuple[int, int, int]:
        """M, K and N, in elements."""
        sides = [int(side) for side in self.order.matrix.shape]
        sides.insert(self.dense_axis, self.free)
        return sides[0], sides[1], sides[2]

    @property
    def dense_tiles(self) -> int:
        return tiles_in(self.free)

    @property
    def is_in_l1(self) -> bool:
        return self.params.operands == "l1" or not self.device.dram_banks

    @property
    def needs_roles_kept(self) -> bool:
        """Whether it is transposed, and the matrix unit would round it otherwise than the user's product."""
        params = self.params
        is_even = (params.format, params.math_fidelity) == ("bfloat16", "HiFi4")
        return self.is_transposed and (not is_even or params.result_format in BLOCK_FLOATS)

    @property
    def least_share_bytes(self) -> int:
        """The fewest bytes of the matrices that a core holds, if they are in L1."""
        pattern, params = self.pattern(TILE, TILE), self.params
        tiles = (len(np.unique(pattern.rows)) + len(np.unique(pattern.columns))) * self.dense_tiles
        tiles += self.order.matrix.nnz // TILE**2
        return int(
            tiles * min(map(tile_bytes, (params.format, params.result_format))) // self.device.core_count
        )

    @cached_property
    def left(self) -> Matrix:
        if self.mode == "sparse_x_dense":
            return self.order.matrix
        return self._ordered(self.dense()[0], self.order.rows, axis=int(self.mode == "dense_x_sparse"))

    @cached_property
    def right(self) -> Matrix:
        if self.mode == "dense_x_sparse":
            return self.order.matrix
        return self._ordered(self.dense()[-1], self.order.columns, axis=int(self.mode == "sampled"))

    def pattern(self, height: int, width: int) -> sparse.Blocks:
        """The blocks of that size that hold an entry."""
        if (height, width) not in self._patterns:
            matrix, block = self.order.matrix, (height, width)
            if block != (TILE, TILE) and not (height % TILE or width % TILE):  # spare a pass over the entries
                matrix, block = mask_of(self.pattern(TILE, TILE)), (height // TILE, width // TILE)
            self._patterns[height, width] = sparse.to_blocks(matrix, block, values=False)
        return self._patterns[height, width]

    def with_sparse_left(self) -> "Problem":
        """The same product, transposed if its sparse operand is on the right."""
        if self.mode != "dense_x_sparse":
            return self
        order = self.order
        order = replace(order, matrix=order.matrix.T.tocsr(), rows=order.columns, columns=order.rows)
        return replace(self, order=order, dense=lambda: [self.dense()[0].T], transpose_of=self)

    def reordered(self, order: sparse.Reordering) -> "Problem":
        if order.method == "none":
            return self
        return replace(self, order=replace(order, blocks_before=len(self.pattern(*self.params.block).rows)))

    def _ordered(self, operand: NDArray[Any], order: Ints, axis: int) -> NDArray[Any]:
        return operand if self.order.method == "none" else operand.take(order, axis)


def load_problem(params: Params, device: ts.DeviceSpec, rng: np.random.Generator) -> Problem:
    """The product in the user's own order."""
    sampled, format = params.mode == "sampled", params.format
    matrix = params.sparse.load(rng, block=params.block, format=None if sampled else format)
    rows, columns = matrix.shape
    if not (rows and columns):
        raise ts.InputError("shape_mismatch", f"The matrix is {rows} x {columns}, so it has no product.")
    # A sampled product takes only the pattern, whose values may be beyond float32.
    matrix.data = np.ones(matrix.nnz, np.float32) if sampled else matrix.data.astype(np.float32)

    shapes: dict[str, tuple[int | None, int | None]] = {
        "sparse_x_dense": (columns, None),
        "dense_x_sparse": (None, rows),
        "sampled": (rows, None),
    }
    shape = shapes[params.mode]
    first = cache(lambda: params.dense.load(rng, shape, format=format, dtype=np.float32))
    free = params.dense.size or first().shape[shape.index(None)]

    @cache
    def dense() -> list[NDArray[Any]]:
        if not sampled:
            return [first()]
        second = params.dense_right or ts.DenseOperand(size=columns)
        return [first(), second.load(rng, (free, columns), format=format, dtype=np.float32)]

    if params.dense_right and params.dense_right.file:  # so that even a timing-only run refuses a wrong one
        dense()
    order = sparse.Reordering(
        matrix=matrix,
        rows=np.arange(rows),
        columns=np.arange(columns),
        method="none",
        blocks_before=0,
        blocks_after=0,
    )
    return Problem(params, device, order, free, dense)


def mask_of(pattern: sparse.Blocks) -> Matrix:
    """A sparse matrix with an entry for each block."""
    return csr_array((np.ones(len(pattern.rows), bool), (pattern.rows, pattern.columns)), shape=pattern.grid)


def tiles_in(length: int) -> int:
    return -(-length // TILE)


@cache
def tile_bytes(format: str) -> int:
    return ts.Buffer(0, 1, format).page_bytes
