"""Keeps the padding of edge tiles out of results.

Every tensor that a kernel writes is padded with zeros. Inside a kernel the padding may become anything,
even NaN, so it is masked before a reduction, a product or a store, unless it is known to be zero still.
"""

from collections.abc import Iterable

import numpy as np

from tilesim.expr.graph import COPIES, Node, Sides, Use
from tilesim.expr.operations import apply
from tilesim.numerics import TILE


class Padding:
    """Knows whose padding is zero, in the kernel that computes `nodes`."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self._zero: dict[Node, bool] = {}
        for node in nodes:
            self._zero[node] = self._stays_zero(node)

    def is_zero(self, node: Node) -> bool:
        if not node.is_ragged:
            return True
        return self._zero.get(node, node.source is None or node.source.is_zero_padded)

    def _stays_zero(self, node: Node) -> bool:
        if node.op == "max" or not all(self._arrives_as_zero(node, use) for use in node.uses):
            return False
        if not node.is_elementwise or node.op in COPIES:
            return True
        zeros = [np.float64(0 if isinstance(operand, Use) else operand) for operand in node.operands]
        return bool(apply(node.op, *zeros) == 0)

    def _arrives_as_zero(self, node: Node, use: Use) -> bool:
        repeated = [side for side, own in zip(node.sides, use.sides, strict=True) if side != own]
        return self.is_zero(use.node) and not (node.broadcasts(use) and any(side % TILE for side in repeated))


def filled_part(sides: Sides, row: int, column: int) -> Sides:
    """The rows and columns of a tile that are not padding."""
    return min(TILE, sides[0] - row * TILE), min(TILE, sides[1] - column * TILE)
