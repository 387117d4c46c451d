"""What `tilesim inspect` says about a matrix itself."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from tilesim.sparse.formats import to_blocks

_PICTURE_LINES = 20


def structure_of(matrix: csr_array, block: int) -> dict[str, Any]:
    rows, columns = map(int, matrix.shape)
    lengths = np.diff(matrix.indptr)
    blocks = to_blocks(matrix, block, values=False)
    count = len(blocks.rows)
    with np.errstate(over="ignore", invalid="ignore"):
        total = float(matrix.data.sum())
    return {
        "shape": [rows, columns],
        "nnz": matrix.nnz,
        "sum": total,
        "density": _share(matrix.nnz, rows * columns),
        "longest_row": int(lengths.max(initial=0)),
        "empty_rows": int(np.count_nonzero(lengths == 0)),
        "block": [block, block],
        "blocks": count,
        "block_density": _share(count, blocks.grid[0] * blocks.grid[1]),
        "block_fill": _share(matrix.nnz, count * block * block),
    }


def picture_of(matrix: csr_array, shades: str) -> tuple[list[str], tuple[int, int]]:
    """Lines that draw the pattern, and the rows and columns that a cell, two characters wide, stands for.

    The first shade is for no entry, and the last for about as many as the fullest cell has.
    """
    side = -(-max(*matrix.shape, 1) // _PICTURE_LINES)
    height, width = (max(1, min(side, -(-size // 4))) for size in matrix.shape)  # a thin side still shows
    grid = -(-matrix.shape[0] // height), -(-matrix.shape[1] // width)
    counts = np.zeros(grid, np.int64)
    for line in range(grid[0]):
        start, stop = matrix.indptr[[line * height, min((line + 1) * height, matrix.shape[0])]]
        counts[line] = np.bincount(matrix.indices[start:stop] // width, minlength=grid[1])
    levels = np.ceil(np.sqrt(counts / counts.max(initial=1)) * (len(shades) - 1)).astype(int)
    return ["".join(shades[level] * 2 for level in line) for line in levels], (height, width)


def _share(part: int, whole: int) -> float:
    return part / whole if whole else 0.0
