"""Matrix files, storage formats and placements. Nothing here needs the simulator."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tilesim.sparse.files import read_dense, read_matrix
    from tilesim.sparse.formats import Blocks, StoredMatrix, Subscript, convert, to_blocks
    from tilesim.sparse.patterns import generate
    from tilesim.sparse.placement import place
    from tilesim.sparse.placement.estimate import Estimate, estimate_memory
    from tilesim.sparse.placement.plan import Placement
    from tilesim.sparse.placement.product import BlockProduct
    from tilesim.sparse.reorder import Reordering, reorder_matrix

__all__ = [
    "BlockProduct",
    "Blocks",
    "Estimate",
    "Placement",
    "Reordering",
    "StoredMatrix",
    "Subscript",
    "convert",
    "estimate_memory",
    "generate",
    "place",
    "read_dense",
    "read_matrix",
    "reorder_matrix",
    "to_blocks",
]

# Each name is imported on first use, because SciPy is slow to load.
_MODULES = {
    "BlockProduct": "placement.product",
    "Blocks": "formats",
    "Estimate": "placement.estimate",
    "Placement": "placement.plan",
    "Reordering": "reorder",
    "StoredMatrix": "formats",
    "Subscript": "formats",
    "convert": "formats",
    "estimate_memory": "placement.estimate",
    "generate": "patterns",
    "place": "placement",
    "read_dense": "files",
    "read_matrix": "files",
    "reorder_matrix": "reorder",
    "to_blocks": "formats",
}

if not TYPE_CHECKING:  # so that type checkers still catch a misspelt name

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return list(__all__)
