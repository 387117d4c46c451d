"""The graph that is lowered. Every value is tiles, and transposes and broadcasts are ways to read one."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from tilesim.expr.ir import Instruction, in_order, tiles_in
from tilesim.expr.operations import REDUCTIONS
from tilesim.expr.wording import phrase
from tilesim.numerics import TILE

Sides = tuple[int, int]

COPIES = ("copy", "tilize", "untilize")


class Source(NamedTuple):
    """An input on the device. A flat one has a line to a page, and its node sees the lines as rows."""

    load: Instruction
    format: str
    is_flat: bool
    is_zero_padded: bool


@dataclass(eq=False, repr=False)
class Node:
    """An operand of an element-wise node that has a side of 1 is broadcast along it."""

    op: str
    sides: Sides
    operands: tuple["Use | float", ...] = ()
    source: Source | None = None
    name: str = ""

    @property
    def uses(self) -> list["Use"]:
        return [operand for operand in self.operands if isinstance(operand, Use)]

    @property
    def tiles(self) -> Sides:
        return tiles_in(self.sides[0]), tiles_in(self.sides[1])

    @property
    def tile_count(self) -> int:
        return self.tiles[0] * self.tiles[1]

    @property
    def is_ragged(self) -> bool:
        return bool(self.sides[0] % TILE or self.sides[1] % TILE)

    @property
    def is_reduction(self) -> bool:
        return self.op in REDUCTIONS

    @property
    def is_elementwise(self) -> bool:
        return self.op not in ("load", "matmul", *REDUCTIONS)

    @property
    def axis(self) -> int:
        """The axis that a reduction removes."""
        return int(self.uses[0].sides[1] != self.sides[1])

    def broadcasts(self, use: "Use") -> bool:
        return self.is_elementwise and use.sides != self.sides

    def __str__(self) -> str:
        return f"%{self.name}"

    def phrase(self, within: set["Node"], known: dict["Node", str] | None = None) -> str:
        """The node as an expression, in which nodes that are not `within` appear by name."""
        known = {} if known is None else known
        if self not in within:
            return self.name if self.source else str(self)
        if self not in known:
            words = [
                operand.phrase(within, known) if isinstance(operand, Use) else f"{operand:g}"
                for operand in self.operands
            ]
            known[self] = phrase(self.op, words + ([f"axis={self.axis}"] if self.is_reduction else []))
        return known[self]


class Use(NamedTuple):
    node: Node
    transposed: bool = False

    @property
    def sides(self) -> Sides:
        return self.node.sides[::-1] if self.transposed else self.node.sides

    @property
    def flipped(self) -> "Use":
        return Use(self.node, not self.transposed)

    def page(self, row: int, column: int) -> int:
        """The page that supplies a tile of the user, which may be larger by broadcasting."""
        if self.transposed:
            row, column = column, row
        height, width = self.node.tiles
        return row % height * width + column % width

    def __str__(self) -> str:
        return f"{self.node}.T" if self.transposed else str(self.node)

    def phrase(self, within: set[Node], known: dict[Node, str] | None = None) -> str:
        words = self.node.phrase(within, known)
        return phrase("transpose", [words]) if self.transposed else words


class Graph:
    """The nodes that lead to `root`, each after its operands."""

    def __init__(self, root: Node) -> None:
        self.root = root
        self.nodes = in_order(root, lambda node: (use.node for use in node.uses))

    @cached_property
    def users(self) -> dict[Node, list[Node]]:
        users: dict[Node, list[Node]] = defaultdict(list)
        for node in self.nodes:
            for operand in dict.fromkeys(use.node for use in node.uses):
                users[operand].append(node)
        return users

    def outputs_of(self, nodes: list[Node]) -> list[Node]:
        """Those of the nodes that are needed outside them."""
        inside = set(nodes)
        return [node for node in nodes if node is self.root or not inside.issuperset(self.users[node])]


def line_of(node: Node) -> str:
    operation = f"{node.op} {', '.join(map(str, node.operands))}".rstrip()
    stored = f" {node.source.format} {'lines' if node.source.is_flat else 'tiles'}" if node.source else ""
    return f"{node} = {operation} : {node.sides[0]}x{node.sides[1]}{stored}"
