"""What every lowered kernel offers to the code that runs and reports it."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from tilesim.chip import Coordinates
from tilesim.expr.constants import Constants
from tilesim.expr.graph import Node
from tilesim.expr.target import UnfitError
from tilesim.program import Program, Tensor

REPEATED_BY_BROADCAST = "a value would be computed again for every tile that it is broadcast to"


class Memory(NamedTuple):
    """The tensors that a kernel works on. `zeros` pads the edges of flat inputs."""

    tensors: Mapping[Node, Tensor]
    masks: Tensor | None
    zeros: Tensor | None


class Kernel(Protocol):
    """A reader, a compute kernel and a writer that compute `nodes` and store `outputs`.

    `packed` lists the other nodes that leave Dst, and so are rounded.
    """

    nodes: list[Node]
    outputs: list[Node]
    packed: list[Node]
    cores: list[Coordinates]
    constants: Constants

    def program(self, name: str, memory: Memory) -> Program: ...

    def schedule(self) -> list[str]: ...


def refuse_inner_transposes(nodes: list[Node]) -> None:
    inside = set(nodes)
    for use in (use for node in nodes for use in node.uses if use.transposed and use.node in inside):
        raise UnfitError(f"{use.node} is needed transposed too, and other cores have those tiles")


def compute_lines(label: str, calls: list[str]) -> list[str]:
    """One step of compute, in a schedule."""
    return [f"compute  {label}", *(f"           {call}" for call in calls)]
