"""Permuting a matrix's rows and columns so that its entries fall into fewer blocks."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from tilesim.errors import InputError, suggest
from tilesim.sparse.formats import to_blocks
from tilesim.sparse.formats.orderings import reverse_cuthill_mckee
from tilesim.sparse.formats.stored import canonical

METHODS = ("none", "rcm", "auto")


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
    before = len(to_blocks(original, block, values=False).rows)

    def permuted(rows: NDArray[Any], columns: NDArray[Any]) -> Reordering:
        result = original[rows][:, columns]
        result.sort_indices()
        return Reordering(
            matrix=result,
            rows=rows.astype(np.int64),
            columns=columns.astype(np.int64),
            method="rcm",
            blocks_before=before,
            blocks_after=len(to_blocks(result, block, values=False).rows),
        )

    choices = []
    if method != "rcm":
        rows, columns = (np.arange(length, dtype=np.int64) for length in original.shape)
        choices.append(
            Reordering(
                matrix=original,
                rows=rows,
                columns=columns,
                method="none",
                blocks_before=before,
                blocks_after=before,
            )
        )
    if method != "none":
        choices += [permuted(rows, columns) for rows, columns in _orders(original)]
    return min(choices, key=lambda choice: choice.blocks_after)


def _orders(matrix: csr_array) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
    order = reverse_cuthill_mckee(matrix)
    yield order["rows"], order["columns"]
    rows, columns = matrix.shape
    if rows == columns:
        # Row n may have nothing to do with column n. With a spare column they are ordered separately.
        wider = csr_array((matrix.data, matrix.indices, matrix.indptr), shape=(rows, columns + 1))
        order = reverse_cuthill_mckee(wider)
        yield order["rows"], order["columns"][order["columns"] < columns]
