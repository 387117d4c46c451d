"""Bounds what the kernels can rightly give, by following every rounding that their plan implies."""

from collections.abc import Mapping

import numpy as np

from tilesim.expr import intervals
from tilesim.expr.compilation import Compiled
from tilesim.expr.graph import COPIES, Node, Use
from tilesim.expr.intervals import TF32_BITS, Interval
from tilesim.expr.ir import Instruction
from tilesim.expr.operations import UNARY, Array

_MULTIPLIED_FLOAT16_BITS = 9


@np.errstate(all="ignore")
def enclose(compiled: Compiled, stored: Mapping[Instruction, Array]) -> Interval:
    """The interval of each element of the result's lines. `stored` has the lines of each load."""
    graph, target = compiled.graph, compiled.target
    formats = {node: node.source.format for node in graph.nodes if node.source}
    for kernel in compiled.kernels:
        formats |= dict.fromkeys(kernel.packed, target.plain_format)
        formats |= {node: target.stored_format(node) for node in kernel.outputs}
    values: dict[Node, Interval] = {}

    def read(user: Node, operand: Use | float) -> Interval:
        if not isinstance(operand, Use):
            return intervals.hull(np.asarray(np.float32(operand), np.float64))
        value = values[operand.node].map(np.transpose) if operand.transposed else values[operand.node]
        if user.op == "mul" and formats.get(operand.node) == "float16":
            return intervals.perhaps_cut(value, _MULTIPLIED_FLOAT16_BITS)
        if operand.transposed or user.broadcasts(operand) or user.op == "tilize":
            return intervals.perhaps_cut(value, TF32_BITS)
        return value

    for node in graph.nodes:
        if node.source:
            values[node] = intervals.hull(stored[node.source.load].astype(np.float64))
            continue
        value = _compute(node, [read(node, operand) for operand in node.operands], target.math_fidelity)
        value = Interval(*(np.broadcast_to(end, node.sides) for end in value))
        values[node] = intervals.packed(value, formats[node]) if node in formats else value
        for operand in {use.node for use in node.uses}:
            if graph.users[operand][-1] is node:
                del values[operand]
    return values[graph.root]


def _compute(node: Node, operands: list[Interval], math_fidelity: str) -> Interval:
    if node.op in COPIES:
        return operands[0]
    if node.op in UNARY:
        return intervals.unary(node.op, operands[0])
    if node.is_reduction:
        return intervals.reduction(node.op, operands[0], node.axis)
    if node.op == "matmul":
        return intervals.product(operands[0], operands[1], math_fidelity)
    if node.op == "mul" and node.operands[0] == node.operands[1]:  # which is never negative
        return intervals.unary("square", operands[0])
    return intervals.binary(node.op, *operands)
