"""Cutting a matrix into dense blocks."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilesim.arguments import block_sides
from tilesim.limits import TENSOR_BYTES
from tilesim.sparse.formats.compositions import compose
from tilesim.sparse.formats.graph import inspector_graph
from tilesim.sparse.formats.inspector import run_inspector
from tilesim.sparse.formats.layout import lay_out
from tilesim.sparse.formats.stored import canonical

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_Ints = NDArray[np.int64]


class Blocks(NamedTuple):
    """A matrix's non-empty blocks, in row-major order.

    Block n lies at (`rows[n]`, `columns[n]`) in a grid of `grid` blocks, and holds `values[n]`.
    """

    rows: NDArray[np.int64]
    columns: NDArray[np.int64]
    grid: tuple[int, int]
    values: NDArray[Any] | None


def to_blocks(matrix: "csr_array", block: int | tuple[int, int] = 32, *, values: bool = True) -> Blocks:
    """Find the blocks that hold an entry, padding the edges with zeros.

    `block` is a side or a (height, width). `values=False` only locates them.
    """
    height, width = block_sides(block)
    matrix = canonical(matrix)
    grid = -(-int(matrix.shape[0]) // height), -(-int(matrix.shape[1]) // width)
    if not values:
        return Blocks(*_positions(matrix, height, width, grid[1]), grid, None)
    layout = lay_out(compose(f"bcsr({height}, {width})"))
    subject = f"The size in bytes of the matrix's {height}x{width} blocks"
    found = run_inspector(
        inspector_graph(layout, layout.needed),
        matrix,
        lambda length: TENSOR_BYTES.check(matrix.dtype.itemsize * length, subject),
    )
    return Blocks(
        rows=np.arange(grid[0], dtype=np.int64).repeat(np.diff(found["index"])),
        columns=found["block_col"].astype(np.int64),
        grid=grid,
        values=found["A"].reshape(-1, height, width),
    )


def _positions(matrix: "csr_array", height: int, width: int, across: int) -> tuple[_Ints, _Ints]:
    """Planners ask this often, so only the first entry that each row has in each block is looked at."""
    columns = matrix.indices // width
    is_first = np.ones(len(columns) + 1, bool)
    np.not_equal(columns[1:], columns[:-1], out=is_first[1:-1])
    is_first[matrix.indptr] = True
    entries = np.flatnonzero(is_first[:-1])
    rows = np.searchsorted(matrix.indptr[::height], entries, "right") - 1
    places = np.sort(rows * across + columns[entries])
    return np.divmod(places[np.diff(places, prepend=-1) > 0], max(across, 1))
