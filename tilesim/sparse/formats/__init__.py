"""Storage formats as compositions of transformations, with inspectors and executors derived from them."""

from tilesim.sparse.formats.blocks import Blocks, to_blocks
from tilesim.sparse.formats.executor import Subscript
from tilesim.sparse.formats.stored import StoredMatrix, convert

__all__ = ["Blocks", "StoredMatrix", "Subscript", "convert", "to_blocks"]
