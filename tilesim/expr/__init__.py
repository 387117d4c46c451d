"""Matrix expressions, such as `relu((a + b) @ c + bias)`, lowered to fused kernels on many cores."""

from tilesim.expr.builder import Matrix
from tilesim.expr.evaluation import Cost, Evaluation, Split, evaluate
from tilesim.expr.functions import (
    abs,
    erf,
    exp,
    gelu,
    log,
    max,
    maximum,
    mean,
    min,
    minimum,
    recip,
    relu,
    rsqrt,
    sigmoid,
    silu,
    softmax,
    sqrt,
    square,
    sum,
    tanh,
    transpose,
)
from tilesim.expr.inputs import matrix
from tilesim.expr.ir_reader import parse_ir
from tilesim.expr.parser import parse

__all__ = [
    "Cost",
    "Evaluation",
    "Matrix",
    "Split",
    "abs",
    "erf",
    "evaluate",
    "exp",
    "gelu",
    "log",
    "matrix",
    "max",
    "maximum",
    "mean",
    "min",
    "minimum",
    "parse",
    "parse_ir",
    "recip",
    "relu",
    "rsqrt",
    "sigmoid",
    "silu",
    "softmax",
    "sqrt",
    "square",
    "sum",
    "tanh",
    "transpose",
]
