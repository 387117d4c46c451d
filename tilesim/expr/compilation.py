"""Takes an expression through every pass, and keeps what each gave."""

from collections import Counter

from tilesim.chip import DeviceSpec
from tilesim.errors import InputError, suggest
from tilesim.expr.builder import Matrix
from tilesim.expr.fusion import fuse
from tilesim.expr.graph import Node, line_of
from tilesim.expr.intermediates import keep_in_l1
from tilesim.expr.ir import Function
from tilesim.expr.kernel import Kernel
from tilesim.expr.propagation import propagate
from tilesim.expr.simplification import simplify
from tilesim.expr.target import Target
from tilesim.numerics import fidelity_named, format_named
from tilesim.program import Tensor
from tilesim.quantities import counted

PASSES = ("build", "propagate", "simplify", "fuse")

_ALIGNMENT_SLACK = 4096  # bytes that may be lost between buffers


class Compiled:
    def __init__(
        self,
        matrix: Matrix,
        device: DeviceSpec,
        l1_bytes: int,
        format: str | None,
        fidelity: str,
        fuses: bool,
    ) -> None:
        self.matrix = matrix
        self.function = Function(matrix._instruction)
        self.shapes = propagate(self.function).shapes
        usable = max(0, l1_bytes - _ALIGNMENT_SLACK)
        self.target = Target(device, self._format(format), fidelity_named(fidelity), fuses, usable)
        self.graph = simplify(self.function, self.shapes, self.target)
        kernels, self.refusals = fuse(self.graph, self.target)
        self.kernels, self._in_l1 = keep_in_l1(kernels, self.target) if fuses else (kernels, set())

    def text(self, after: str) -> str:
        if after not in PASSES:
            raise InputError("bad_expression", f"There is no pass {after!r}. {suggest(after, PASSES)}")
        if after in ("build", "propagate"):
            return self.function.text(self.shapes if after == "propagate" else None)
        if after == "simplify":
            return "\n".join([*map(line_of, self.graph.nodes), f"store {self.graph.root}"])
        lines = [line_of(node) for node in self.graph.nodes if node.source]
        for number, kernel in enumerate(self.kernels, 1):
            stores = [f"store {node} : {self.home(node)}" for node in kernel.outputs]
            lines += [f"kernel {number}", *(f"  {line}" for line in [*map(line_of, kernel.nodes), *stores])]
        return "\n".join(lines)

    def schedule(self) -> str:
        lines = []
        for number, kernel in enumerate(self.kernels, 1):
            cores = counted(len(kernel.cores), "core")
            lines += [
                f"kernel {number}, on {cores}: {summary(kernel)}",
                *(f"  {line}" for line in kernel.schedule()),
            ]
        return "\n".join(lines)

    def home(self, node: Node) -> str:
        return "l1" if node in self._in_l1 else "dram"

    def _format(self, given: str | None) -> str:
        tensors = [each.data for each in self.function.instructions if isinstance(each.data, Tensor)]
        formats = [format_named(tensor.format) for tensor in tensors] or [format_named("bfloat16")]
        chosen = format_named(given) if given else max(formats, key=lambda each: each.tile_bytes)
        if chosen.is_integer:
            raise InputError(
                "bad_expression", f"An expression needs a floating-point format, not {chosen.name}."
            )
        names = {chosen.name, *(tensor.format for tensor in tensors)} - {"float32"}
        if "float16" in names and len(names) > 1:
            raise InputError(
                "bad_expression",
                f"The card cannot mix float16 with {min(names)} in one kernel, as the format and the input "
                "tensors would. Give them all one of the two, or float32.",
            )
        return chosen.name


def summary(kernel: Kernel) -> str:
    """What a kernel computes. A value that it stores, or uses twice, has a clause of its own."""
    uses = Counter(use.node for node in kernel.nodes for use in node.uses)
    named = [node for node in kernel.nodes if uses[node] > 1 or node in kernel.outputs]
    unnamed = set(kernel.nodes).difference(named)
    return "; ".join(f"{node} = {node.phrase(unnamed | {node})}" for node in named)
