"""The rounding rules as machine code. Numba is slow to import, so it comes with the first use of one.

Nothing in this package checks a length or an index, so `Dst` does.
"""

from typing import TYPE_CHECKING

from tilesim.lazy import imported_on_use

if TYPE_CHECKING:
    from tilesim.numerics.compiled.matrix_unit import add_tiles, multiply_tiles, raise_to_maxima
    from tilesim.numerics.compiled.packer import add_in_l1, pack_tiles
    from tilesim.numerics.compiled.products import multiply_blocks
    from tilesim.numerics.compiled.unpacker import unpack_tile
    from tilesim.numerics.compiled.vector_unit import load_values, store_values

_NAMES_BY_MODULE = {
    "matrix_unit": ("add_tiles", "multiply_tiles", "raise_to_maxima"),
    "packer": ("add_in_l1", "pack_tiles"),
    "products": ("multiply_blocks",),
    "unpacker": ("unpack_tile",),
    "vector_unit": ("load_values", "store_values"),
}

__all__ = [
    "add_in_l1",
    "add_tiles",
    "load_values",
    "multiply_blocks",
    "multiply_tiles",
    "pack_tiles",
    "raise_to_maxima",
    "store_values",
    "unpack_tile",
]

if not TYPE_CHECKING:
    __getattr__, __dir__ = imported_on_use(__name__, _NAMES_BY_MODULE)
