"""A core's compute pipeline: the unpacker, the matrix and vector units around Dst, and the packer."""

from tilesim.engine.compute import matrix_functions
from tilesim.engine.compute.math_unit import AcquireDst, CommitDst, MatrixStep, VectorStep
from tilesim.engine.compute.matrix_functions import MatrixFunction
from tilesim.engine.compute.operands import Operand
from tilesim.engine.compute.packer import Pack, Packing, PackRows, ReleaseDst, SetAccumulation, TakeDst
from tilesim.engine.compute.pipeline import CLOCK, ROOM, SYNC, Meet, Pipeline
from tilesim.engine.compute.registers import Registers
from tilesim.engine.compute.unpacker import ReadValue, Unpack

__all__ = [
    "CLOCK",
    "ROOM",
    "SYNC",
    "AcquireDst",
    "CommitDst",
    "MatrixFunction",
    "MatrixStep",
    "Meet",
    "Operand",
    "Pack",
    "PackRows",
    "Packing",
    "Pipeline",
    "ReadValue",
    "Registers",
    "ReleaseDst",
    "SetAccumulation",
    "TakeDst",
    "Unpack",
    "VectorStep",
    "matrix_functions",
]
