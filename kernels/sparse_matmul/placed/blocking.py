"""A product cut into the blocks that a placement deals out."""

from dataclasses import dataclass
from functools import cached_property

from tilesim import sparse

from ..params import TILE, Params
from ..problem import Problem, tile_bytes, tiles_in


@dataclass(frozen=True, eq=False)
class Blocking:
    """The pattern's blocks have the sides `block`, and are `length` elements along the open dimension.

    On the device a block is a page, padded with zeros to whole tiles.
    """

    problem: Problem
    block: tuple[int, int]
    length: int

    @staticmethod
    def squarest(problem: Problem) -> "Blocking":
        """Dense blocks are as long as the pattern's shorter side, or as near to it as L1 allows."""
        block = placed_block(problem.params)
        longest = min(min(block) // TILE, problem.dense_tiles)
        choices = (Blocking(problem, block, tiles * TILE) for tiles in range(longest, 1, -1))
        return next((each for each in choices if each._has_room), Blocking(problem, block, TILE))

    @property
    def params(self) -> Params:
        return self.problem.params

    @property
    def block_shapes(self) -> list[tuple[int, int]]:
        """The elements in a block of A, of B and of C."""
        sides = list(self.block)
        sides.insert(self.problem.dense_axis, self.length)
        m, k, n = sides
        return [(m, k), (k, n), (m, n)]

    @cached_property
    def tiles(self) -> tuple[int, int, int]:
        """A block product's tiles along M, K and N."""
        (m, k), (_, n), _ = self.block_shapes
        return tiles_in(m), tiles_in(k), tiles_in(n)

    @cached_property
    def product(self) -> sparse.BlockProduct:
        problem, (a, b, c, partial) = self.problem, self._bytes
        return sparse.BlockProduct(
            problem.pattern(*self.block),
            -(-problem.free // self.length),
            mode=problem.mode,
            a_bytes=a,
            b_bytes=b,
            c_bytes=c,
            partial_bytes=partial,
        )

    @property
    def _bytes(self) -> tuple[int, int, int, int]:
        params, (m, k, n) = self.params, self.tiles
        operand, result, partial = map(
            tile_bytes, (params.format, params.result_format, params.partial_format)
        )
        return m * k * operand, k * n * operand, m * n * result, m * n * partial

    @property
    def _has_room(self) -> bool:
        """Whether a core can hold a few of each kind of block."""
        a, b, c, partial = self._bytes
        return 2 * (a + b + c) + 7 * partial <= self.problem.device.l1_free_bytes


def placed_block(params: Params) -> tuple[int, int]:
    """The user's block or, where a side is not whole tiles, the tiles that cover the blocks."""
    height, width = (TILE if side % TILE else side for side in params.block)
    return height, width
