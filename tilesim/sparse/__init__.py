"""Matrix files, storage formats and placements. Nothing here needs the simulator."""

from typing import TYPE_CHECKING

from tilesim.lazy import imported_on_use

if TYPE_CHECKING:
    from tilesim.sparse.files import read_dense, read_matrix
    from tilesim.sparse.formats import Blocks, StoredMatrix, Subscript, convert, to_blocks
    from tilesim.sparse.patterns import generate
    from tilesim.sparse.placement import place
    from tilesim.sparse.placement.estimate import Estimate, estimate_memory
    from tilesim.sparse.placement.own import Hypergraph, place_with
    from tilesim.sparse.placement.plan import Placement
    from tilesim.sparse.placement.product import BlockProduct
    from tilesim.sparse.placement.saved import SavedPlacement
    from tilesim.sparse.pruning import prune
    from tilesim.sparse.reorder import Reordering, reorder_matrix

_NAMES_BY_MODULE = {
    "files": ("read_dense", "read_matrix"),
    "formats": ("Blocks", "StoredMatrix", "Subscript", "convert", "to_blocks"),
    "patterns": ("generate",),
    "placement": ("place",),
    "placement.estimate": ("Estimate", "estimate_memory"),
    "placement.own": ("Hypergraph", "place_with"),
    "placement.plan": ("Placement",),
    "placement.product": ("BlockProduct",),
    "placement.saved": ("SavedPlacement",),
    "pruning": ("prune",),
    "reorder": ("Reordering", "reorder_matrix"),
}

__all__ = [
    "BlockProduct",
    "Blocks",
    "Estimate",
    "Hypergraph",
    "Placement",
    "Reordering",
    "SavedPlacement",
    "StoredMatrix",
    "Subscript",
    "convert",
    "estimate_memory",
    "generate",
    "place",
    "place_with",
    "prune",
    "read_dense",
    "read_matrix",
    "reorder_matrix",
    "to_blocks",
]

if not TYPE_CHECKING:  # or type checkers would accept any name
    __getattr__, __dir__ = imported_on_use(__name__, _NAMES_BY_MODULE)
