"""The card's arithmetic: number formats, tile layout, and `Dst` for all that the compute units do."""

from tilesim.numerics.arithmetic import Arithmetic
from tilesim.numerics.codec import (
    decode_elements,
    decode_tiles,
    encode_elements,
    encode_tiles,
)
from tilesim.numerics.dst import Dst
from tilesim.numerics.fidelity import FIDELITY_PHASES, fidelity_named
from tilesim.numerics.formats import FORMATS, Format, FormatError, format_named
from tilesim.numerics.layout import TILE, from_tiles, to_tiles
from tilesim.numerics.packing import PackFilter
from tilesim.numerics.vector import FUNCTIONS, VectorFunction, typecast
from tilesim.numerics.workers import Pending, Workers

__all__ = [
    "FIDELITY_PHASES",
    "FORMATS",
    "FUNCTIONS",
    "TILE",
    "Arithmetic",
    "Dst",
    "Format",
    "FormatError",
    "PackFilter",
    "Pending",
    "VectorFunction",
    "Workers",
    "decode_elements",
    "decode_tiles",
    "encode_elements",
    "encode_tiles",
    "fidelity_named",
    "format_named",
    "from_tiles",
    "to_tiles",
    "typecast",
]
