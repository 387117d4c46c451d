"""Turns the IR into the graph of tiles: shares equal subexpressions, and moves transposes to the loads."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from itertools import count

from tilesim.expr.graph import Graph, Node, Sides, Source, Use
from tilesim.expr.ir import COLUMN_MAJOR, TILED, Function, Instruction, Shape
from tilesim.expr.operations import BINARY, REDUCTIONS
from tilesim.expr.target import Target
from tilesim.program import Tensor


def simplify(function: Function, shapes: Mapping[Instruction, Shape], target: Target) -> Graph:
    nodes = _Nodes(target)
    values: dict[Instruction, Use] = {}
    for instruction in function.instructions:
        if instruction.op == "load":
            values[instruction] = nodes.load(instruction, shapes[instruction], function.names[instruction])
        else:
            values[instruction] = nodes.translate(instruction, values, shapes)
    root = values[function.store].node
    _orient(Graph(root))
    nodes = _Nodes(target)  # those made so far may have been turned round
    if root.op == "copy" and not root.uses[0].transposed and root.uses[0].sides == root.sides:
        root = root if root.uses[0].node.source else root.uses[0].node
    for node in Graph(root).nodes:
        nodes.make_readable(node)

    graph = Graph(root)
    taken = {node.name for node in graph.nodes}
    numbers = (str(number) for number in count() if str(number) not in taken)
    for node in graph.nodes:
        node.name = node.name or next(numbers)
    return graph


class _Nodes:
    """Makes nodes, but never two that compute the same."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._made: dict[Hashable, Node] = {}

    def load(self, instruction: Instruction, shape: Shape, name: str) -> Use:
        data, is_flat = instruction.data, shape.layout != TILED
        if isinstance(data, Tensor):  # a kernel may have left anything in its padding
            source = Source(instruction, data.format, is_flat, is_zero_padded=is_flat)
        else:
            number_format = self._target.plain_format if is_flat else self._target.format
            source = Source(instruction, number_format, is_flat, is_zero_padded=True)
        node = Node("load", (shape.lines, shape.line_length), source=source, name=name)
        use = Use(self._made.setdefault((id(data), shape), node), shape.layout == COLUMN_MAJOR)
        return self._make("tilize", shape.sides, use) if is_flat else use

    def translate(
        self, instruction: Instruction, values: Mapping[Instruction, Use], shapes: Mapping[Instruction, Shape]
    ) -> Use:
        op, shape = instruction.op, shapes[instruction]
        first = values[instruction.inputs[0]]
        if op in ("convert", "broadcast"):
            return first
        if op == "transpose":
            return first.flipped
        if op == "store":
            lines = first.flipped if shape.layout == COLUMN_MAJOR else first
            last = "copy" if shape.layout == TILED else "untilize"
            return Use(Node(last, (shape.lines, shape.line_length), (lines,)))
        if op == "matmul" or op in REDUCTIONS:
            whole = [self._whole(values[each], shapes[each].sides) for each in instruction.inputs]
            return (
                self._make(op, shape.sides, *whole) if op == "matmul" else self._reduce(op, whole[0], shape)
            )
        operands = [values[each] if isinstance(each, Instruction) else each for each in instruction.operands]
        divisor = operands[-1]
        if op == "div" and self._target.fuse and isinstance(divisor, Use) and divisor.sides != shape.sides:
            # One reciprocal for a row, and then the matrix unit multiplies, far faster than dividing.
            op, operands[-1] = "mul", self._make("recip", divisor.sides, divisor)
        return self._make(op, shape.sides, *operands)

    def make_readable(self, node: Node) -> None:
        """The unpacker cannot transpose a tile while it broadcasts or reduces it."""
        node.operands = tuple(
            self._make("copy", use.sides, use)
            if isinstance(use, Use) and use.transposed and (node.is_reduction or node.broadcasts(use))
            else use
            for use in node.operands
        )

    def _reduce(self, op: str, use: Use, shape: Shape) -> Use:
        for sides in (use.sides[0], shape.sides[1]), shape.sides:
            if sides != use.sides:
                use = self._make(op, sides, use)
        return use

    def _whole(self, use: Use, sides: Sides) -> Use:
        return use if use.sides == sides else self._make("copy", sides, use)

    def _make(self, op: str, sides: Sides, *operands: Use | float) -> Use:
        key = frozenset(operands) if op in BINARY and BINARY[op].commutes else operands
        return Use(self._made.setdefault((op, sides, key), Node(op, sides, operands)))


def _orient(graph: Graph) -> None:
    """Compute the transpose of every node that is only ever read transposed."""
    readings: dict[Node, set[bool]] = defaultdict(set)
    flipped = set()
    for node in reversed(graph.nodes):
        if readings[node] == {True} and not node.source:
            flipped.add(node)
            operands = node.operands[::-1] if node.op == "matmul" else node.operands
            node.sides, node.operands = (
                node.sides[::-1],
                _with_flipped(operands, {use.node for use in node.uses}),
            )
        for use in node.uses:
            readings[use.node].add(use.transposed)
    for node in graph.nodes:
        node.operands = _with_flipped(node.operands, flipped)


def _with_flipped(operands: tuple[Use | float, ...], nodes: set[Node]) -> tuple[Use | float, ...]:
    return tuple(each.flipped if isinstance(each, Use) and each.node in nodes else each for each in operands)
