"""Sorts the nodes around a product into the chains before and after it."""

from typing import NamedTuple

from tilesim.expr.graph import Node
from tilesim.expr.ir import in_order
from tilesim.expr.kernel import REPEATED_BY_BROADCAST, refuse_inner_transposes
from tilesim.expr.target import UnfitError


class Parts(NamedTuple):
    product: Node
    operands: list[list[Node]]
    epilogue: list[Node]


def separate(nodes: list[Node], outputs: list[Node]) -> Parts:
    inside = set(nodes)
    [product, *others] = [node for node in nodes if node.op == "matmul"]
    if others:
        raise UnfitError(
            "a kernel holds one product, since each divides its work among the cores differently"
        )
    if any(node.is_reduction for node in nodes):
        raise UnfitError("a reduction needs whole rows or columns, and a product works in blocks")
    if any(node.op in ("tilize", "untilize") for node in nodes):
        raise UnfitError("a product reads and writes only tiles")
    if len(outputs) > 1:
        raise UnfitError(f"{outputs[0]} is needed elsewhere too, and a product stores only its result")

    def leading_to(last: Node) -> list[Node]:
        if last not in inside:
            return []
        return in_order(last, lambda node: (use.node for use in node.uses if use.node in inside))

    operands = [leading_to(use.node) for use in product.uses]
    before = {*operands[0], *operands[1]}
    epilogue = [node for node in nodes if node not in before and node is not product]
    if len(before) < len(operands[0]) + len(operands[1]) or any(
        use.node in before for node in epilogue for use in node.uses
    ):
        raise UnfitError("the product's operand is used twice, and would be computed twice")
    refuse_inner_transposes(nodes)
    if any(use.node in inside and node.broadcasts(use) for node in nodes for use in node.uses):
        raise UnfitError(REPEATED_BY_BROADCAST)
    return Parts(product, operands, epilogue)
