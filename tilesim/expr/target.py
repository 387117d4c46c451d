"""What an expression is lowered for, and rough costs on it. They only rank plans, and are never reported."""

from collections.abc import Iterable
from dataclasses import dataclass

from tilesim.blocked import Rates
from tilesim.chip import DeviceSpec
from tilesim.expr.graph import Node
from tilesim.expr.operations import BINARY, UNARY
from tilesim.numerics import format_named

DST_TILES = 4  # every kernel computes in float32


class UnfitError(Exception):
    """These nodes cannot be one kernel, for the reason given."""


def plain(format: str) -> str:
    """A format that holds this one's values. A block float has no lines, and mixes in its padding."""
    return format if format_named(format).element_bytes else "bfloat16"


@dataclass(frozen=True)
class Target:
    """`l1_bytes` is what one kernel's buffers may take on a core."""

    device: DeviceSpec
    format: str
    math_fidelity: str
    fuse: bool
    l1_bytes: int

    @property
    def plain_format(self) -> str:
        """For lines, and for values inside a kernel."""
        return plain(self.format)

    def stored_format(self, node: Node) -> str:
        """The format of the tensor that holds a node."""
        if node.source:
            return node.source.format
        return self.plain_format if node.op == "untilize" else self.format

    def tile_cycles(self, nodes: Iterable[Node]) -> int:
        """About how long one core takes over a tile of each of the nodes."""
        nodes, compute, sfpu = list(nodes), self.device.compute, self.device.sfpu
        inside, total = set(nodes), 0
        for node in nodes:
            unpacked = [use for use in node.uses if use.node not in inside]
            if node.is_reduction:
                total += compute.reduce_row_cycles
            elif node.op in ("add", "sub", "mul") and len(unpacked) == 2:
                total += compute.unpack_copy_cycles
            else:
                operation = UNARY.get(node.op) or BINARY.get(node.op)
                total += len(unpacked) * compute.unpack_copy_cycles
                total += getattr(sfpu, operation.cost) if operation else 0
        return total

    def dram_cycles(self, tiles: int) -> float:
        return float(Rates(self.device).memory_cycles(tiles * format_named(self.format).tile_bytes))
