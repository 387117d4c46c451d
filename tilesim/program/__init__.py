"""Plain descriptions of what runs on a device: tensors, buffers, programs and groups of cores."""

from tilesim.program.buffer import Arrival, Buffer
from tilesim.program.groups import Cores, Group, PerCore, Rect, list_cores
from tilesim.program.program import SEMAPHORES, CompiledKernel, KernelFunction, Program
from tilesim.program.routing import reduce_route
from tilesim.program.tensor import Tensor

__all__ = [
    "SEMAPHORES",
    "Arrival",
    "Buffer",
    "CompiledKernel",
    "Cores",
    "Group",
    "KernelFunction",
    "PerCore",
    "Program",
    "Rect",
    "Tensor",
    "list_cores",
    "reduce_route",
]
