"""The IR: every value is a flat vector, and the operations on it carry its rows, columns and layout."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple, TypeVar

from tilesim.expr.operations import BINARY, UNARY, Array
from tilesim.numerics import TILE
from tilesim.program import Tensor

ROW_MAJOR, COLUMN_MAJOR, TILED = LAYOUTS = "row_major", "column_major", "tile"

T = TypeVar("T")


def tiles_in(length: int) -> int:
    return -(-length // TILE)


class Shape(NamedTuple):
    """How to see a flat vector as a matrix. A line is a row or a column, whichever is contiguous."""

    rows: int
    columns: int
    layout: str

    @property
    def sides(self) -> tuple[int, int]:
        return self.rows, self.columns

    @property
    def lines(self) -> int:
        return self.columns if self.layout == COLUMN_MAJOR else self.rows

    @property
    def line_length(self) -> int:
        return self.rows if self.layout == COLUMN_MAJOR else self.columns

    def length(self, pad: int = 0) -> int:
        """The elements of the flat vector. Tiles bring their own padding."""
        if self.layout == TILED:
            return tiles_in(self.rows) * tiles_in(self.columns) * TILE * TILE
        return self.lines * (self.line_length + pad)

    def pad(self, length: int) -> int:
        """The elements that follow each line in a vector of that length."""
        return 0 if self.layout == TILED else length // self.lines - self.line_length

    def fits(self, length: int) -> bool:
        return self.pad(length) >= 0 and self.length(self.pad(length)) == length

    def __str__(self) -> str:
        return f"{self.rows}x{self.columns} {self.layout}"


@dataclass(frozen=True, eq=False, repr=False)
class Instruction:
    """`takes` has a shape for each operand that is not a number, and `gives` is the result's.

    Loads and stores carry neither, and an element-wise operation need not.
    """

    op: str
    length: int
    operands: tuple["Instruction | float", ...] = ()
    takes: tuple[Shape, ...] = ()
    gives: Shape | None = None
    name: str | None = None
    data: Array | Tensor | None = None  # a load's: a flat vector, a matrix to upload as tiles, or a tensor

    @property
    def inputs(self) -> list["Instruction"]:
        return [operand for operand in self.operands if isinstance(operand, Instruction)]

    @property
    def keeps_shape(self) -> bool:
        return self.op in UNARY or self.op in BINARY or self.op == "store"


def in_order(last: T, inputs_of: Callable[[T], Iterable[T]]) -> list[T]:
    """Everything that `last` depends on, each once and after its own inputs."""
    ordered: dict[T, None] = {}

    def visit(value: T) -> None:
        if value not in ordered:
            for operand in inputs_of(value):
                visit(operand)
            ordered[value] = None

    visit(last)
    return list(ordered)


class Function:
    """The instructions that lead to one store, each with a name of its own."""

    def __init__(self, result: Instruction) -> None:
        self.store = Instruction("store", result.length, (result,))
        self.instructions = in_order(self.store, lambda instruction: instruction.inputs)
        self.names: dict[Instruction, str] = {}
        owners = {each.name: each for each in reversed(self.instructions) if each.name}
        numbers = (str(number) for number in count() if str(number) not in owners)
        for each in self.instructions[:-1]:
            if each.name and owners[each.name] is each:
                self.names[each] = each.name
            else:
                self.names[each] = (
                    f"{each.name or 'in'}{next(numbers)}" if each.op == "load" else next(numbers)
                )

    def line(self, instruction: Instruction) -> str:
        operands = ", ".join(
            f"%{self.names[operand]}" if isinstance(operand, Instruction) else repr(operand)
            for operand in instruction.operands
        )
        text = f"{instruction.op} <{instruction.length}> {operands}".rstrip()
        if instruction.gives:
            takes = "" if instruction.keeps_shape else f"{', '.join(map(str, instruction.takes))} -> "
            text += f" : {takes}{instruction.gives}"
        return text if instruction is self.store else f"%{self.names[instruction]} = {text}"

    def text(self, shapes: Mapping[Instruction, Shape] | None = None) -> str:
        """One line for each instruction. What propagation found, if given, follows as comments."""
        lines = []
        for instruction in self.instructions:
            found = []
            if shapes and not instruction.gives:
                found.append(str(shapes[instruction]))
            if shapes and (pad := shapes[instruction].pad(instruction.length)):
                found.append(f"pad {pad}")
            lines.append(self.line(instruction) + (f"  ; {', '.join(found)}" if found else ""))
        return "\n".join(lines)
