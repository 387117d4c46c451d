"""Permuting a matrix's rows and columns so that its entries fall into fewer blocks."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from tilesim.arguments import block_sides
from tilesim.errors import InputError, suggest
from tilesim.sparse.formats import to_blocks
from tilesim.sparse.formats.orderings import reverse_cuthill_mckee
from tilesim.sparse.formats.stored import canonical

METHODS = ("none", "rcm", "auto")
_MOSTLY_EMPTY = 4  # lines for each entry


@dataclass(frozen=True, eq=False, kw_only=True)
class Reordering:
    """`matrix` is `original[rows][:, columns]`, and `method` is what was applied: `rcm` or `none`.

    So `original @ x` is `(matrix @ x[columns])[np.argsort(rows)]`.
    """

    matrix: csr_array
    rows: NDArray[np.int64]
    columns: NDArray[np.int64]
    method: str
    blocks_before: int
    blocks_after: int


def reorder_matrix(matrix: Any, method: str = "auto", *, block: int | tuple[int, int] = 32) -> Reordering:
    """Reorder by reverse Cuthill-McKee (`rcm`), not at all (`none`), or only if it saves blocks (`auto`)."""
    if method not in METHODS:
        raise InputError("unknown_reorder", f"There is no reordering '{method}'. {suggest(method, METHODS)}")
    original = csr_array(canonical(matrix))
    height, width = block_sides(block)
    before = len(to_blocks(original, block, values=False).rows)

    def blocks_after(rows: NDArray[Any], columns: NDArray[Any]) -> int:
        down = np.repeat(_inverse(rows) // height, np.diff(original.indptr))
        places = np.sort(down * len(columns) + (_inverse(columns) // width)[original.indices])
        return int(np.count_nonzero(np.diff(places, prepend=-1)))

    orders = [(blocks_after(*order), *order) for order in _orders(original)] if method != "none" else []
    after, rows, columns = min(orders, key=lambda order: order[0], default=(before, None, None))
    if rows is None or columns is None or (method == "auto" and after >= before):
        rows, columns = (np.arange(length) for length in original.shape)
        matrix, method, after = original, "none", before
    else:
        matrix, method = original[rows][:, columns].sorted_indices(), "rcm"
    return Reordering(
        matrix=matrix,
        rows=rows.astype(np.int64, copy=False),
        columns=columns.astype(np.int64, copy=False),
        method=method,
        blocks_before=before,
        blocks_after=after,
    )


def _inverse(order: NDArray[Any]) -> NDArray[np.int64]:
    places = np.empty(len(order), np.int64)
    places[order] = np.arange(len(order))
    return places


def _completed(first: NDArray[Any], length: int) -> NDArray[Any]:
    return np.concatenate([first, np.delete(np.arange(length), first)])


def _orders(matrix: csr_array) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
    rows, columns = matrix.shape
    if 0 < _MOSTLY_EMPTY * matrix.nnz < max(rows, columns):  # order only the lines that hold anything
        used = np.flatnonzero(np.diff(matrix.indptr)), np.unique(matrix.indices)
        for down, across in _orders(matrix[used[0]][:, used[1]]):
            yield _completed(used[0][down], rows), _completed(used[1][across], columns)
        return
    order = reverse_cuthill_mckee(matrix)
    yield order["rows"], order["columns"]
    if rows == columns:
        # Row n may have nothing to do with column n. With a spare column they are ordered separately.
        wider = csr_array((matrix.data, matrix.indices, matrix.indptr), shape=(rows, columns + 1))
        order = reverse_cuthill_mckee(wider)
        yield order["rows"], order["columns"][order["columns"] < columns]
