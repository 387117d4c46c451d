"""The card's arithmetic: number formats, tile layout, rounding and math fidelity."""

from tilesim.numerics.arithmetic import Arithmetic
from tilesim.numerics.codec import (
    decode_elements,
    decode_tiles,
    encode_elements,
    encode_tiles,
    pack_elements,
    pack_tiles,
)
from tilesim.numerics.dst import Dst, Relu
from tilesim.numerics.fidelity import FIDELITY_PHASES, fidelity_named, matmul, multiply
from tilesim.numerics.formats import FORMATS, Format, FormatError, format_named
from tilesim.numerics.layout import TILE, from_tiles, to_tiles
from tilesim.numerics.rounding import cut_to_tf32, round_to_bfloat16
from tilesim.numerics.vector import FUNCTIONS, VectorFunction, typecast

__all__ = [
    "FIDELITY_PHASES",
    "FORMATS",
    "FUNCTIONS",
    "TILE",
    "Arithmetic",
    "Dst",
    "Format",
    "FormatError",
    "Relu",
    "VectorFunction",
    "cut_to_tf32",
    "decode_elements",
    "decode_tiles",
    "encode_elements",
    "encode_tiles",
    "fidelity_named",
    "format_named",
    "from_tiles",
    "matmul",
    "multiply",
    "pack_elements",
    "pack_tiles",
    "round_to_bfloat16",
    "to_tiles",
    "typecast",
]
