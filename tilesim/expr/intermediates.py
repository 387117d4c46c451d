"""Chooses which values wait in L1, spread over the cores, on their way from one kernel to another."""

from dataclasses import replace

from tilesim.expr.fusion import lower
from tilesim.expr.graph import Node
from tilesim.expr.kernel import Kernel
from tilesim.expr.target import Target, UnfitError
from tilesim.numerics import format_named

_SHARE = 0.25  # of L1, at most


def last_readers(kernels: list[Kernel]) -> dict[Node, int]:
    """For each value, the position of the last kernel that reads it."""
    return {use.node: at for at, kernel in enumerate(kernels) for node in kernel.nodes for use in node.uses}


def keep_in_l1(kernels: list[Kernel], target: Target) -> tuple[list[Kernel], set[Node]]:
    """The kernels, lowered again for the L1 that is left to each, and the values that have the rest."""
    barred: set[Node] = set()
    while True:
        depths, fitted = _stack(kernels, barred, target), []
        for kernel, held in zip(kernels, depths, strict=True):
            smaller = replace(target, l1_bytes=target.l1_bytes - max(held.values(), default=0))
            try:
                fitted.append(lower(kernel.nodes, kernel.outputs, smaller) if held else kernel)
            except UnfitError:
                barred.update(held)
                break
        else:
            return fitted, {node for held in depths for node in held}


def _stack(kernels: list[Kernel], barred: set[Node], target: Target) -> list[dict[Node, int]]:
    """While each kernel runs, the values in L1 and how far each reaches from its top, at worst."""
    last, held, depths = last_readers(kernels), dict[Node, int](), []
    for position, kernel in enumerate(kernels):
        held = {node: depth for node, depth in held.items() if last[node] >= position}
        for node in kernel.outputs:
            size = -(-node.tile_count // target.device.core_count) * format_named(target.format).tile_bytes
            depth = max(held.values(), default=0) + size
            if node in last and node not in barred and depth <= _SHARE * target.l1_bytes:
                held[node] = depth
        depths.append(held)
    return depths
