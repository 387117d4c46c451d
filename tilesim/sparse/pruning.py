"""Magnitude pruning, by blocks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import coo_array, csr_array, issparse, kron

from tilesim.arguments import block_sides
from tilesim.errors import InputError
from tilesim.limits import MATRIX_ENTRIES


def prune(matrix: Any, density: float, *, block: int | Sequence[int] = 1) -> csr_array:
    """Keep the share `density` of a matrix's blocks: those whose magnitudes have the largest sums.

    The matrix is a NumPy array or a SciPy sparse one. Of blocks that tie, the first along rows are kept.
    """
    matrix = csr_array(matrix) if issparse(matrix) else np.asarray(matrix)
    if matrix.ndim != 2:
        raise InputError("bad_matrix", f"A matrix has two dimensions, and this has {matrix.ndim}.")
    height, width = (max(1, min(pair)) for pair in zip(block_sides(block), matrix.shape, strict=True))
    down, across = _summing(matrix.shape[0], height), _summing(matrix.shape[1], width)
    sums = coo_array(down @ abs(matrix) @ across.T)
    sums.sum_duplicates()

    count = min(block_count(density, sums.shape[0] * sums.shape[1]), sums.nnz)
    if not count:
        return csr_array(matrix.shape)
    least = np.partition(sums.data, -count)[-count]
    is_kept = sums.data > least
    is_kept[np.flatnonzero(sums.data == least)[: count - is_kept.sum()]] = True
    kept = coo_array((np.ones(count, bool), (sums.row[is_kept], sums.col[is_kept])), shape=sums.shape)
    if issparse(matrix):
        mask = matrix.astype(bool).tocoo()
        mask.data = kept.tocsr()[mask.row // height, mask.col // width]
    else:
        MATRIX_ENTRIES.check(
            min(count * height * width, matrix.size), "The pruned matrix's number of entries"
        )
        mask = kron(kept, np.ones((height, width), bool), "csr")
        mask.resize(matrix.shape)
    pruned = csr_array(mask.multiply(matrix), dtype=np.float64)
    pruned.eliminate_zeros()
    return pruned


def block_count(density: float, blocks: int) -> int:
    """That share of the blocks, and at least one unless it is zero."""
    if not 0 <= density <= 1:
        raise InputError("bad_value", f"density is the share of blocks present, from 0 to 1, not {density}.")
    return max(round(density * blocks), int(density > 0))


def _summing(length: int, side: int) -> csr_array:
    """The matrix that adds up each `side` neighbours."""
    lines = np.arange(length)
    return csr_array(
        (np.ones(length, np.float32), (lines // side, lines)), shape=(-(-length // side), length)
    )
