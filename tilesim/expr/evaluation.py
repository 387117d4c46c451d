"""Runs an expression, and tells what that gave and cost."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tilesim.errors import InputError
from tilesim.expr.builder import Matrix, require_matrix, with_layout
from tilesim.expr.compilation import Compiled, summary
from tilesim.expr.enclosure import Enclosed, enclose
from tilesim.expr.execution import execute
from tilesim.expr.expected import Expected, expected
from tilesim.expr.inputs import layout_named
from tilesim.expr.ir import COLUMN_MAJOR, Instruction
from tilesim.expr.operations import Array
from tilesim.expr.reference import reference
from tilesim.host.session import Session
from tilesim.numerics import format_named
from tilesim.program import Tensor

_SMALLEST_NORMAL = 2.0**-126  # below this, float32 no longer has a relative error


@dataclass(frozen=True)
class Cost:
    """What a kernel `computes`, as text, on how many `cores`, and what that cost in simulation."""

    computes: str
    cores: int
    cycles: int
    dram_bytes: int


@dataclass(frozen=True)
class Split:
    """A `value` that goes from one kernel to a `user` in another, through "l1" or "dram", and why."""

    value: str
    user: str
    memory: str
    reason: str


def evaluate(
    session: Session,
    expression: Matrix,
    *,
    fuse: bool = True,
    format: str | None = None,
    math_fidelity: str = "HiFi4",
    layout: str | None = None,
) -> "Evaluation":
    """Lower an expression to kernels, and run them on the session's device.

    Without `fuse`, each operation is a kernel and goes through DRAM. Arrays, intermediates and the result
    take `format`: by default the widest among the tensors that are inputs, or bfloat16. `math_fidelity`
    is that of products. `layout` is the result's, in place of the expression's own.
    """
    if not isinstance(session, Session):
        raise InputError("bad_expression", "evaluate takes a Session, and then the expression.")
    expression = require_matrix(expression, "evaluate")
    expression = with_layout(expression, layout_named(layout or expression.layout))
    room = session.l1_available_bytes
    return Evaluation(session, Compiled(expression, session.device, room, format, math_fidelity, fuse))


class Evaluation:
    """What `evaluate` returns. `cycles` and `dram_bytes` are the sums over its `kernels`, launches included.

    The result stays on the device in `tensor`: tiles, or a row for each padded row or column of the result.
    `splits` lists the values that were not fused with their users.
    """

    tensor: Tensor
    cycles: int
    dram_bytes: int
    kernels: tuple[Cost, ...]
    splits: tuple[Split, ...]

    def __init__(self, session: Session, compiled: Compiled) -> None:
        self._compiled = compiled
        self.tensor, results, self._stored, self._passed = execute(session, compiled)
        self.cycles = sum(result.cycles for result in results)
        self.dram_bytes = sum(result.dram_bytes for result in results)
        self.kernels = tuple(
            Cost(summary(kernel), len(kernel.cores), result.cycles, result.dram_bytes)
            for kernel, result in zip(compiled.kernels, results, strict=True)
        )
        self.splits = tuple(
            Split(str(value), f"{user} = {user.phrase({user})}", compiled.home(value), reason)
            for (value, user), reason in compiled.refusals.items()
        )

    def read(self) -> Array:
        """The result as a float32 matrix, without padding."""
        return self._as_matrix(self.tensor.read()[:, : self._compiled.graph.root.sides[1]])

    def reference(self) -> Array:
        """What NumPy gives in float64, from the inputs as the device held them."""
        return self._reference

    def tolerance(self) -> Array:
        """How far from `reference()` each element can be through rounding alone.

        It is infinite where rounding could lead to an overflow, or out of a function's domain.
        """
        low, high = map(self._as_matrix, self._enclosed.interval)
        exact, number_format = self._reference, format_named(self.tensor.format)
        with np.errstate(invalid="ignore"):
            furthest = np.maximum(np.abs(low - exact), np.abs(high - exact))
            bound = furthest + number_format.epsilon * np.abs(exact) + _SMALLEST_NORMAL
        return np.where(np.isnan(bound), np.inf, bound)

    def expected(self) -> Expected:
        """The `reference` for an `Outcome`, from the inputs as they were given, and its `advice`."""
        interval, has_underflow = self._enclosed
        enclosed = Enclosed(interval.map(self._as_matrix), has_underflow)
        return expected(self._compiled, self._inputs(), self.read(), enclosed)

    @cached_property
    def unfused(self) -> Cost:
        """The cost without fusion, summed over kernels, from a timing-only run on a device of its own."""
        target = self._compiled.target
        with Session(target.device, values=False, checks=False) as session:
            room = session.l1_available_bytes
            plain = Compiled(
                self._compiled.matrix, target.device, room, target.format, target.math_fidelity, False
            )
            results = execute(session, plain, stand_ins=True).results
        return Cost(
            "; ".join(map(summary, plain.kernels)),
            max(len(kernel.cores) for kernel in plain.kernels),
            sum(result.cycles for result in results),
            sum(result.dram_bytes for result in results),
        )

    def ir(self, after: str = "propagate") -> str:
        """The IR as text, after the pass "build", "propagate", "simplify" or "fuse"."""
        return self._compiled.text(after)

    def schedule(self) -> str:
        """What each kernel's reader, compute and writer do, and in which order."""
        return self._compiled.schedule()

    def report(self) -> str:
        """What was fused, what that saved, and why the rest was not."""
        lines = [f"{self.cycles:,} cycles, {self.dram_bytes:,} bytes of DRAM traffic"]
        if self._compiled.target.fuse:
            cycles, traffic = self.unfused.cycles, self.unfused.dram_bytes
            lines.append(f"unfused: {cycles:,} cycles ({cycles / self.cycles:.2f}x), {traffic:,} bytes")
        for number, kernel in enumerate(self.kernels, 1):
            lines.append(f"kernel {number}, {kernel.cycles:,} cycles: {kernel.computes}")
        for split in self.splits if self._compiled.target.fuse else ():
            lines.append(f"{split.value} goes through {split.memory.upper()} to {split.user}: {split.reason}")
        return "\n".join(lines)

    @cached_property
    def _reference(self) -> Array:
        return reference(self._compiled.function, self._compiled.shapes, self._inputs())

    @cached_property
    def _enclosed(self) -> Enclosed:
        return enclose(self._compiled, self._inputs(), self._passed)

    def _inputs(self) -> dict[Instruction, Array]:
        if not self._stored:
            raise InputError("skipped_value", "A timing-only session has no values to compare.")
        return self._stored

    def _as_matrix(self, lines: Array) -> Array:
        return lines.T if self._compiled.matrix.layout == COLUMN_MAJOR else lines
