"""Parts for kernels that take tensors a page at a time, as TT-Metalium's element-wise and layout ones do.

`Array` and `Function` are parameters of a workload, and a `Stream` carries a tensor's pages through a buffer.
"""

from tilesim.paged.arrays import Array, Storage, page_grid, random_values, share_out
from tilesim.paged.functions import Function, in_dst
from tilesim.paged.streams import Stream, read_streams, write_stream

__all__ = [
    "Array",
    "Function",
    "Storage",
    "Stream",
    "in_dst",
    "page_grid",
    "random_values",
    "read_streams",
    "share_out",
    "write_stream",
]
