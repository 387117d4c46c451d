"""Parts for kernels that work along rows of tiles, as TT-Metalium's softmax and norms do.

`Rows` cuts a tensor into each core's blocks, the functions move and combine those, and `Launch` is the
host's part.
"""

from tilesim.rowwise.compute import combine, pack, reduce_rows
from tilesim.rowwise.dataflow import make_scalers, read_block, write_rows
from tilesim.rowwise.launch import Launch, Params, Space
from tilesim.rowwise.rows import Block, Rows, Source

__all__ = [
    "Block",
    "Launch",
    "Params",
    "Rows",
    "Source",
    "Space",
    "combine",
    "make_scalers",
    "pack",
    "read_block",
    "reduce_rows",
    "write_rows",
]
