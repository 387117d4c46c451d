"""What every lowered kernel offers to the code that runs and reports it."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from tilesim.chip import Coordinates
from tilesim.expr.constants import Constants
from tilesim.expr.graph import Node
from tilesim.program import Program, Tensor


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
