"""Bounds what the kernels can rightly give, by following every rounding that their plan implies.

Each kernel starts from what the kernels before it really gave, as far as that was within their own bounds.
So the bounds do not widen from kernel to kernel, and a fault in any of them shows in the result.
"""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tilesim.bounds import interval_products, intervals
from tilesim.bounds.intervals import GROUP, MULTIPLIED_BITS, REGISTER_BITS, Interval
from tilesim.expr.compilation import Compiled
from tilesim.expr.graph import COPIES, Node, Use
from tilesim.expr.intermediates import last_readers
from tilesim.expr.ir import Instruction
from tilesim.expr.operations import BINARY, UNARY, Array
from tilesim.expr.target import Target, plain
from tilesim.numerics import TILE

_ON_MATRIX_UNIT = {"add": intervals.add, "sub": intervals.subtract, "mul": intervals.multiply}


class Enclosed(NamedTuple):
    """The `interval` of each element of the result's lines, and whether a value underflowed on the way."""

    interval: Interval
    has_underflow: bool


@np.errstate(all="ignore")
def enclose(
    compiled: Compiled, stored: Mapping[Instruction, Array], passed: Mapping[Node, Array]
) -> Enclosed:
    """`stored` has the lines of each load, and `passed` the values that went from one kernel to another."""
    graph, target = compiled.graph, compiled.target
    kept = {node: intervals.hull(stored[node.source.load]) for node in graph.nodes if node.source}
    has_underflow, last = False, last_readers(compiled.kernels)

    for position, kernel in enumerate(compiled.kernels):
        reads = Counter(use.node for node in kernel.nodes for use in node.uses)
        repeated = {use.node for node in kernel.nodes for use in node.uses if node.broadcasts(use)}
        buffers = {node: target.stored_format(node) for node in reads if node in kept}
        buffers |= {n: target.stored_format(n.uses[0].node) for n in kernel.nodes if n.op == "tilize"}
        buffers |= dict.fromkeys(kernel.packed, target.plain_format)
        float16 = "float16" in (target.format, *buffers.values())  # one such buffer narrows every register
        registers = "float16" if float16 else target.format
        values = {node: intervals.unpacked(kept[node], registers) for node in reads if node in kept}
        for node in filter(set(kernel.nodes).__contains__, graph.nodes):
            operands = [_read(node, operand, values, repeated) for operand in node.operands]
            value = _compute(node, operands, target, registers)
            if node.op in _ON_MATRIX_UNIT and _may_use_matrix_unit(node, buffers):
                value = intervals.hull(*value, *_on_matrix_unit(node, *operands))
            value = Interval(*(np.broadcast_to(end, node.sides) for end in value))
            has_underflow |= _has_vanished(node, value, operands[0])
            if node in kernel.packed or node in kernel.outputs:
                has_underflow |= intervals.underflows(value.magnitude, registers)
            if node in kernel.outputs:
                output = intervals.packed(value, target.stored_format(node), float16)
                kept[node] = _narrowed(output, passed[node]) if node in passed else output
            reads.subtract(use.node for use in node.uses)
            values = {each: interval for each, interval in values.items() if reads[each]}
            if reads[node]:
                values[node] = intervals.packed(value, buffers[node], float16) if node in buffers else value
        kept = {node: interval for node, interval in kept.items() if last.get(node) != position}
    return Enclosed(kept[graph.root], has_underflow)


def _read(user: Node, operand: Use | float, values: Mapping[Node, Interval], repeated: set[Node]) -> Interval:
    """The buffer of a value that any node of the kernel broadcasts is cut short for all."""
    if not isinstance(operand, Use):
        return intervals.hull(np.float32(operand))
    value = values[operand.node].map(np.transpose) if operand.transposed else values[operand.node]
    if operand.transposed or operand.node in repeated or user.op == "tilize":
        return intervals.perhaps_cut(value, REGISTER_BITS)
    return value


def _compute(node: Node, operands: list[Interval], target: Target, registers: str) -> Interval:
    x, y, op = operands[0], operands[-1], node.op
    if op == "mul" and node.operands[0] == node.operands[1]:  # which is never negative
        op = "square"
    match op:
        case _ if op in COPIES:
            return x
        case "matmul":
            return interval_products.matmul(
                x, y, target.device, format=plain(registers), math_fidelity=target.math_fidelity
            )
        case "max":
            return intervals.perhaps_cut(x, REGISTER_BITS).map(lambda end: end.max(node.axis, keepdims=True))
        case "sum":
            return _pooled_sum(x, node.axis)
        case "abs" | "negative" | "relu":
            return intervals.image(UNARY[op].function, x, UNARY[op].turns_at)
        case _ if op in UNARY:
            value = intervals.function(UNARY[op].function, x, UNARY[op].turns_at)
            return intervals.without_pole(value, x) if op == "recip" else value
    return intervals.arithmetic(BINARY[op].function, x, y)


def _may_use_matrix_unit(node: Node, formats: Mapping[Node, str]) -> bool:
    return len(node.uses) == 2 and all(formats.get(use.node, "float32") != "float32" for use in node.uses)


def _on_matrix_unit(node: Node, x: Interval, y: Interval) -> Interval:
    if node.op == "mul" and node.broadcasts(node.uses[0]):  # which then goes second
        x, y = y, x
    return _ON_MATRIX_UNIT[node.op](x, y)


def _pooled_sum(x: Interval, axis: int) -> Interval:
    """Cores that share a long line pass their parts through the matrix unit again."""
    total, starts = intervals.total(x, axis), np.arange(0, x.low.shape[axis], TILE)
    if len(starts) == 1:
        return total
    parts = x.map(lambda end: np.add.reduceat(end, starts, axis)).magnitude.sum(axis, keepdims=True)
    lost = 2.0 ** (1 - MULTIPLIED_BITS[4][1]) + GROUP * 2.0**-REGISTER_BITS  # by the cut, and in the group
    return intervals.keeping_sign(total.widened(lost * parts), x, axis)


def _has_vanished(node: Node, value: Interval, operand: Interval) -> bool:
    """Whether a function that is never zero has underflowed even in float64."""
    is_never_zero = node.op in ("exp", "gelu", "sigmoid", "silu")
    return is_never_zero and not value.magnitude.any() and bool(operand.magnitude.any())


def _narrowed(bounds: Interval, found: Array) -> Interval:
    """What a kernel gave, or the nearest that it could rightly have given, if that is known."""
    return intervals.hull(np.clip(found.astype(np.float64), *bounds))
