"""Library inspectors that choose an order of rows or columns. Each lists old numbers in their new order."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from tilesim.sparse.formats.distinct import Integers

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def reverse_cuthill_mckee(matrix: "csr_array") -> dict[str, Integers]:
    from scipy.sparse import block_array, csgraph, csr_array

    rows, columns = matrix.shape
    if matrix.nnz == 0:
        return {"rows": np.arange(rows), "columns": np.arange(columns)}
    pattern = csr_array((np.ones(matrix.nnz, bool), matrix.indices, matrix.indptr), shape=matrix.shape)
    if rows == columns:
        order = csgraph.reverse_cuthill_mckee(pattern)
        return {"rows": order, "columns": order}
    order = csgraph.reverse_cuthill_mckee(
        block_array([[None, pattern], [pattern.T, None]], format="csr"), True
    )
    return {"rows": order[order < rows], "columns": order[order >= rows] - rows}


def _longest_first(matrix: "csr_array") -> dict[str, Integers]:
    return {"rows": np.argsort(-np.diff(matrix.indptr), kind="stable")}


def _first_touch(matrix: "csr_array") -> dict[str, Integers]:
    first = np.full(matrix.shape[1], matrix.nnz)
    np.minimum.at(first, matrix.indices, np.arange(matrix.nnz))
    return {"columns": np.argsort(first, kind="stable")}


ORDERINGS: dict[str, Callable[["csr_array"], dict[str, Integers]]] = {
    "rcm": reverse_cuthill_mckee,
    "length": _longest_first,
    "first_touch": _first_touch,
}
