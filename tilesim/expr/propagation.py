"""Carries shapes and layouts from the instructions that state them to those that do not."""

from collections import Counter, defaultdict, deque
from typing import NamedTuple

from tilesim.errors import InputError
from tilesim.expr.ir import Function, Instruction, Shape
from tilesim.expr.operations import REDUCTIONS


class Propagated(NamedTuple):
    shapes: dict[Instruction, Shape]
    visits: Counter[Instruction]


def propagate(function: Function) -> Propagated:
    """An instruction is visited once to find its users, and once more when its shape becomes known."""
    visits = Counter(function.instructions)
    users: dict[Instruction, list[Instruction]] = defaultdict(list)
    shapes: dict[Instruction, Shape] = {}
    for instruction in function.instructions:
        for operand in instruction.inputs:
            users[operand].append(instruction)
        if instruction.gives:
            shapes[instruction] = instruction.gives

    waiting = deque(shapes)

    def learn(instruction: Instruction, shape: Shape) -> Shape:
        if instruction not in shapes:
            shapes[instruction] = shape
            waiting.append(instruction)
        return shapes[instruction]

    while waiting:
        instruction = waiting.popleft()
        visits[instruction] += 1
        shape = shapes[instruction]
        wanted = list(instruction.takes) or [shape] * len(instruction.inputs)
        found = [learn(operand, each) for operand, each in zip(instruction.inputs, wanted, strict=True)]
        if found != wanted:
            raise _conflict(function, instruction, found, f"it takes {' and '.join(map(str, wanted))}")
        if rule := _broken_rule(instruction, found, shape):
            raise _conflict(function, instruction, found, rule)
        if not shape.fits(instruction.length):
            raise InputError(
                "shape_mismatch",
                f"`{function.line(instruction)}` has {instruction.length} elements, "
                f"which cannot be a {shape} matrix with even padding.",
            )
        for user in users[instruction]:
            learn(user, shape)

    if function.store not in shapes:
        raise InputError("shape_unknown", "No instruction states a shape, such as `: 3x3 column_major`.")
    return Propagated(shapes, visits)


def _broken_rule(instruction: Instruction, operands: list[Shape], result: Shape) -> str:
    if not operands:
        return ""
    first, op = operands[0], instruction.op
    if instruction.keeps_shape:
        lengths = [each.length for each in (*instruction.inputs, instruction)]
        return f"their lengths and the result's are {lengths}" if len(set(lengths)) > 1 else ""
    if op == "matmul" and first.columns != operands[1].rows:
        return "the columns of the first must equal the rows of the second"
    if op == "matmul":
        holds = result.sides == (first.rows, operands[1].columns)
    elif op == "transpose":
        holds = result.sides == first.sides[::-1]
    elif op == "broadcast" or op in REDUCTIONS:
        small, large = (first, result) if op == "broadcast" else (result, first)
        holds = small.rows in (1, large.rows) and small.columns in (1, large.columns)
    else:
        holds = result.sides == first.sides
    return "" if holds else f"{op} cannot give {result}"


def _conflict(function: Function, instruction: Instruction, found: list[Shape], rule: str) -> InputError:
    operands = " and ".join(
        f"%{function.names[operand]} is {shape}"
        for operand, shape in zip(instruction.inputs, found, strict=True)
    )
    return InputError("shape_mismatch", f"In `{function.line(instruction)}`, {operands}, but {rule}.")
