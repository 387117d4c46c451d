"""The functions of the vector unit (SFPU), as data."""

from tilesim.numerics.vector.function import FLOAT, VectorFunction, evaluate, same_bits
from tilesim.numerics.vector.table import FUNCTIONS
from tilesim.numerics.vector.typecast import typecast

__all__ = ["FLOAT", "FUNCTIONS", "VectorFunction", "evaluate", "same_bits", "typecast"]
