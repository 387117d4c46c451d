"""Reads the IR's text form, so that it can be written by hand."""

import re
from collections.abc import Mapping
from typing import Any

from tilesim import limits
from tilesim.errors import InputError, suggest
from tilesim.expr.builder import Matrix, fold
from tilesim.expr.inputs import layout_named, matrix
from tilesim.expr.ir import TILED, Function, Instruction, Shape
from tilesim.expr.operations import BINARY, REDUCTIONS, UNARY
from tilesim.expr.propagation import propagate
from tilesim.program import Tensor

_VERSION = 1
_ARITIES = {
    "load": 0,
    **dict.fromkeys(["store", "transpose", "broadcast", "convert", *REDUCTIONS, *UNARY], 1),
    **dict.fromkeys(["matmul", *BINARY], 2),
}
_LINE = re.compile(r"(?:%(\w+)\s*=\s*)?(\w+)\s*<(\d{1,12})>([^:]*)(?::(.*))?")
_SHAPE = re.compile(r"\s*([1-9]\d{0,11})x([1-9]\d{0,11})\s+([\w-]+)\s*")
_EXAMPLE = "`%2 = add <12> %a, %b : 3x3 column_major`"


def parse_ir(text: str, inputs: Mapping[str, Any]) -> Matrix:
    """The matrix that the IR in `text` stores. `%a = load <12>` takes the flat vector `inputs["a"]`."""
    values: dict[str, Instruction] = {}
    depths: dict[Instruction, int] = {}
    stored = []
    for number, whole_line in enumerate(text.splitlines(), 1):
        line = whole_line.partition(";")[0].strip()
        if not line or line.split() == ["version", str(_VERSION)]:
            continue
        try:
            instruction = _instruction(line, values, inputs)
        except InputError as error:
            raise InputError(error.code, f"Line {number}: {error.message}\n  {line}") from None
        if instruction.op == "store":
            stored += instruction.inputs
            continue
        values[str(instruction.name)] = instruction
        depths[instruction] = max((depths[operand] + 1 for operand in instruction.inputs), default=0)
        limits.EXPRESSION_DEPTH.check(depths[instruction], "The depth of the expression")
    if len(stored) != 1:
        raise InputError("bad_expression", f"The IR must have one store, not {len(stored)}.")
    [result] = stored
    shapes = propagate(Function(result)).shapes
    for instruction, shape in shapes.items():
        if instruction.op == "load":
            _check_load(instruction, shape)
    return Matrix(result, shapes[result], f"%{result.name}", depths[result])


def _instruction(line: str, values: dict[str, Instruction], inputs: Mapping[str, Any]) -> Instruction:
    if line.startswith("version"):
        raise InputError("bad_expression", f"This release reads version {_VERSION} of the IR.")
    parts = _LINE.fullmatch(line)
    if not parts or (parts[1] is None) != (parts[2] == "store"):
        raise InputError("bad_expression", f"An instruction is written as in {_EXAMPLE}, or `store <12> %2`.")
    name, op, length = parts[1], parts[2], int(parts[3])
    if op not in _ARITIES:
        raise InputError("bad_expression", f"There is no operation '{op}'. {suggest(op, _ARITIES)}")
    if name in values:
        raise InputError("bad_expression", f"%{name} has a value already.")
    limits.TENSOR_BYTES.check(4 * length, "The size in bytes of the vector, as float32,")
    operands = tuple(_operand(word.strip(), values) for word in parts[4].split(",") if parts[4].strip())
    vectors = [operand for operand in operands if isinstance(operand, Instruction)]
    if len(operands) != _ARITIES[op] or len(vectors) < (1 if op in BINARY else len(operands)):
        raise InputError("bad_expression", f"{op} takes {_ARITIES[op]} vectors, not {len(vectors)}.")
    if op == "store" and vectors[0].length != length:
        raise InputError("shape_mismatch", f"%{vectors[0].name} has {vectors[0].length} elements.")
    data = _data(name, length, inputs) if op == "load" else None
    return Instruction(op, length, operands, *_shapes(op, len(vectors), parts[5]), name=name, data=data)


def _operand(word: str, values: dict[str, Instruction]) -> Instruction | float:
    if word.startswith("%") and word[1:] in values:
        return values[word[1:]]
    try:
        return fold("add", float(word), 0)
    except ValueError:
        raise InputError("bad_expression", f"'{word}' is neither an earlier value nor a number.") from None


def _shapes(op: str, vectors: int, written: str | None) -> tuple[tuple[Shape, ...], Shape | None]:
    shapes = [_shape(part) for part in re.split(",|->", written)] if written else []
    if op in ("load", "store"):
        if shapes:
            raise InputError("bad_expression", f"A {op} carries no shape: it is found from the operations.")
        return (), None
    if op in UNARY or op in BINARY:
        if len(shapes) > 1:
            raise InputError("bad_expression", f"{op} carries one shape, or none.")
        return tuple(shapes * vectors), shapes[0] if shapes else None
    if len(shapes) != vectors + 1:
        raise InputError("bad_expression", f"{op} carries each operand's shape, then `->` and the result's.")
    return tuple(shapes[:-1]), shapes[-1]


def _shape(written: str) -> Shape:
    parts = _SHAPE.fullmatch(written)
    if not parts:
        raise InputError(
            "bad_expression", f"A shape is written as `3x2 column_major`, not `{written.strip()}`."
        )
    return Shape(int(parts[1]), int(parts[2]), layout_named(parts[3]))


def _data(name: str, length: int, inputs: Mapping[str, Any]) -> Any:
    if name not in inputs:
        raise InputError("bad_expression", f"There is no input '{name}'. {suggest(name, inputs)}")
    given = inputs[name]
    load = (given if isinstance(given, Matrix) else matrix(given, name))._instruction
    if load.op != "load" or load.length != length:
        raise InputError("shape_mismatch", f"The input {name} is not a vector of {length} elements.")
    return load.data


def _check_load(load: Instruction, shape: Shape) -> None:
    """Only a flat vector can take whatever shape is asked of it."""
    assert load.data is not None
    if not isinstance(load.data, Tensor) and (load.data.ndim == 2) != (shape.layout == TILED):
        raise InputError("shape_mismatch", f"%{load.name} is used as {shape}, but does not have that layout.")
    matrix(load.data, load.name, shape=shape.sides, layout=shape.layout)
