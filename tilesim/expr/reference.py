"""What NumPy makes of the IR, in float64. It takes no part in any result."""

from collections.abc import Mapping

import numpy as np

from tilesim.expr.ir import COLUMN_MAJOR, Function, Instruction, Shape
from tilesim.expr.operations import REDUCTIONS, Array, apply


@np.errstate(all="ignore")
def reference(
    function: Function, shapes: Mapping[Instruction, Shape], stored: Mapping[Instruction, Array]
) -> Array:
    """`stored` has the lines of each load."""
    last_user = {operand: each for each in function.instructions for operand in each.inputs}
    values: dict[Instruction, Array] = {}
    for instruction in function.instructions:
        shape = shapes[instruction]
        if instruction.op == "load":
            lines = stored[instruction].astype(np.float64)
            values[instruction] = lines.T if shape.layout == COLUMN_MAJOR else lines
            continue
        operands = [values[each] if isinstance(each, Instruction) else each for each in instruction.operands]
        first = values[instruction.inputs[0]]
        match instruction.op:
            case "store" | "convert" | "broadcast":
                value = np.broadcast_to(first, shape.sides)
            case "transpose":
                value = first.T
            case "matmul":
                value = first @ operands[1]
            case op if op in REDUCTIONS:
                value = REDUCTIONS[op](first, tuple(np.flatnonzero(np.equal(shape.sides, 1))), keepdims=True)
            case op:
                value = apply(op, *operands)
        values[instruction] = value
        for operand in set(instruction.inputs):
            if last_user[operand] is instruction:
                del values[operand]
    return values[function.store].copy()
