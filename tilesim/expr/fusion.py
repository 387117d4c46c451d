"""Groups nodes into kernels. Two groups join whenever they can be lowered as one, and a refusal says why.

A tile-wise kernel takes element-wise operations of one shape, reductions along one axis, and conversions from
and to rows or columns. A product takes a chain into each operand and a chain out of its result.

These are not fused:

- two products, or a product and a reduction, which divide their work among the cores differently;
- a costly chain and the product that it feeds, since every core that shares the operand would repeat it;
- a product and row-major or column-major data, since a product reads and writes only tiles;
- a product and a value that is also needed elsewhere, since it stores one result;
- reductions along both axes, or a value and its transpose, since other cores have the tiles;
- a row or column and the chain that broadcasts it, unless that kernel reduced it;
- whatever needs more L1 or circular buffers than a core has.
"""

from typing import NamedTuple

from tilesim.errors import InputError
from tilesim.expr.graph import Graph, Node
from tilesim.expr.ir import in_order
from tilesim.expr.kernel import Kernel
from tilesim.expr.product import FusedProduct
from tilesim.expr.target import Target, UnfitError
from tilesim.expr.tilewise import Tilewise

Edge = tuple[Node, Node]  # a value, and a node that uses it


class Fusion(NamedTuple):
    """The kernels in the order they run, and the reason for each edge that goes between two of them."""

    kernels: list[Kernel]
    refusals: dict[Edge, str]


def fuse(graph: Graph, target: Target) -> Fusion:
    groups = _Groups(graph, target)
    edges = [(value, user) for value in groups.kernel_of for user in graph.users[value]]
    edges.sort(key=lambda edge: groups.order[edge[1]])
    if target.fuse:
        # A chain between two products goes with the first, where it is computed once and from Dst.
        groups.join_all([edge for edge in edges if edge[1].op != "matmul"])
        groups.join_all(edges)
    refusals = {
        edge: groups.refusals.get(edge, "fusion is off")
        for edge in edges
        if groups.kernel_of[edge[0]] is not groups.kernel_of[edge[1]]
    }
    return Fusion(in_order(groups.kernel_of[graph.root], groups.suppliers), refusals)


def lower(nodes: list[Node], outputs: list[Node], target: Target) -> Kernel:
    kind = FusedProduct if any(node.op == "matmul" for node in nodes) else Tilewise
    return kind(nodes, outputs, target)


class _Groups:
    def __init__(self, graph: Graph, target: Target) -> None:
        self._graph, self._target = graph, target
        self._tried: dict[tuple[Kernel, Kernel], str] = {}
        self.order = {node: position for position, node in enumerate(graph.nodes)}
        self.refusals: dict[Edge, str] = {}
        self.kernel_of = {node: self._alone(node) for node in graph.nodes if not node.source}

    def suppliers(self, kernel: Kernel) -> list[Kernel]:
        operands = (use.node for node in kernel.nodes for use in node.uses if not use.node.source)
        return [
            other for other in dict.fromkeys(map(self.kernel_of.__getitem__, operands)) if other is not kernel
        ]

    def join_all(self, edges: list[Edge]) -> None:
        """One join can make another possible, so go round until none is made."""
        while sum(map(self._join, edges)):
            pass

    def _join(self, edge: Edge) -> bool:
        pair = first, second = self.kernel_of[edge[0]], self.kernel_of[edge[1]]
        if first is second:
            return False
        if pair not in self._tried:
            try:
                joined = self._together(first, second)
            except UnfitError as refusal:
                self._tried[pair] = str(refusal)
            else:
                self.kernel_of.update(dict.fromkeys(joined.nodes, joined))
                return True
        self.refusals[edge] = self._tried[pair]
        return False

    def _together(self, first: Kernel, second: Kernel) -> Kernel:
        waiting, seen = [each for each in self.suppliers(second) if each is not first], set()
        while waiting:
            kernel = waiting.pop()
            if kernel is first:
                raise UnfitError("another kernel must run between them")
            if kernel not in seen:
                seen.add(kernel)
                waiting += self.suppliers(kernel)
        return self._lower(sorted(first.nodes + second.nodes, key=self.order.__getitem__))

    def _alone(self, node: Node) -> Kernel:
        try:
            return self._lower([node])
        except UnfitError as refusal:
            message = f"Even alone, {node.phrase({node})} cannot be a kernel: {refusal}."
            raise InputError("l1_overflow", message) from None

    def _lower(self, nodes: list[Node]) -> Kernel:
        return lower(nodes, self._graph.outputs_of(nodes), self._target)
