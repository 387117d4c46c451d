"""A matrix in a storage format: converting to it, and executing it on the host."""

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tilesim.errors import InputError
from tilesim.limits import TENSOR_BYTES
from tilesim.sparse.formats.compositions import Composition, Storage, as_text, compose
from tilesim.sparse.formats.distinct import Integers
from tilesim.sparse.formats.executor import Subscript, vectorise
from tilesim.sparse.formats.graph import inspector_graph
from tilesim.sparse.formats.inspector import run_inspector
from tilesim.sparse.formats.layout import lay_out
from tilesim.sparse.formats.transformations import COLUMN_ORDER, ROW_ORDER

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# An array explodes when it is both longer than this and that many times the matrix's size in CSR.
HARMLESS_LENGTH = 1 << 22
MOST_GROWTH = 50


def canonical(matrix: Any) -> "csr_array":
    """The matrix as CSR with sorted columns and no duplicates. The caller's is never changed."""
    if getattr(matrix, "format", None) == "csr" and matrix.ndim == 2 and matrix.has_canonical_format:
        return matrix
    from scipy.sparse import csr_array

    if np.ndim(matrix) != 2:
        raise InputError("bad_matrix", f"A matrix has two dimensions, and this has {np.ndim(matrix)}.")
    matrix = csr_array(matrix, copy=True)
    matrix.sum_duplicates()
    return matrix


@lru_cache(maxsize=256)
def _plan(text: str, lanes: int, rows: int) -> tuple[Composition, int]:
    composition = compose(text)
    vectorised = vectorise(composition, lanes, rows) if lanes > 1 else None
    return (composition, 1) if vectorised is None else (vectorised, lanes)


def composition_for(matrix: "csr_array", storage: Storage, lanes: int) -> tuple[Composition, int]:
    """The composition that `convert` runs, and the lanes that it has."""
    return _plan(as_text(storage), lanes, min(lanes, int(matrix.shape[0])))


def convert(matrix: "csr_array", storage: Storage, *, lanes: int = 1) -> "StoredMatrix":
    """Run the inspector of a storage format, given by name or as a list of transformations.

    With `lanes`, a dense loop over consecutive rows, if the format has one, is tiled by that many and moved
    innermost, for a vector unit. An illegal composition, or padding that would explode, raises InputError.
    """
    matrix = canonical(matrix)
    composition, lanes = composition_for(matrix, storage, lanes)
    layout = lay_out(composition)

    def permit(length: int) -> None:
        if length <= HARMLESS_LENGTH:
            return
        if length > MOST_GROWTH * (matrix.nnz + matrix.shape[0]):
            raise InputError(
                "padding_explodes",
                f"Storage '{as_text(storage)}' would hold {length:,} elements for {matrix.nnz:,} non-zeros, "
                "nearly all of them padding. Use csr or coo, or reorder the matrix.",
            )
        TENSOR_BYTES.check(
            matrix.dtype.itemsize * length, f"The size in bytes of storage '{as_text(storage)}'"
        )

    sizes = run_inspector(inspector_graph(layout, layout.needed), matrix, permit)
    arrays = {name: sizes[name] for name in layout.needed}
    sizes |= {name: array.size for name, array in arrays.items()}
    row, column = (Subscript(term, layout.levels, lanes, sizes) for term in (layout.row, layout.column))
    return StoredMatrix(as_text(storage), matrix.shape, matrix.nnz, arrays, lanes, row, column)


@dataclass(frozen=True, eq=False, repr=False)
class StoredMatrix:
    """A matrix of `shape` with `nnz` entries, as the flat `arrays` of its `storage`. `convert` makes one.

    `arrays["A"]` holds the values and padding in the order of the loops, and may share the source's memory.
    `row` and `column` locate them; each run of `lanes` values lies in consecutive rows. After a reordering,
    they count in the order of `arrays["row_order"]` and `arrays["column_order"]`.
    """

    storage: str
    shape: tuple[int, int]
    nnz: int
    arrays: dict[str, NDArray[Any]]
    lanes: int
    row: Subscript
    column: Subscript

    def __repr__(self) -> str:
        arrays = ", ".join(f"{name}[{array.size}]" for name, array in self.arrays.items())
        return f"<StoredMatrix {self.shape[0]}x{self.shape[1]} as {self.storage}: {arrays}>"

    def __matmul__(self, vector: ArrayLike) -> NDArray[np.float64]:
        """The product with a vector, by the derived executor on the host."""
        x = np.asarray(vector)
        if x.shape != self.shape[1:]:
            raise InputError("shape_mismatch", f"The vector needs shape ({self.shape[1]},), not {x.shape}.")
        values, rows, columns = self._entries()
        return np.bincount(rows, values * x[columns], minlength=self.shape[0]).astype(np.float64)

    def to_csr(self) -> "csr_array":
        """Convert back, without the padding or any other stored zero."""
        from scipy.sparse import csr_array

        values, rows, columns = self._entries()
        return csr_array((values, (rows, columns)), shape=self.shape)

    def _entries(self) -> tuple[NDArray[Any], Integers, Integers]:
        values = self.arrays["A"].reshape(-1, self.lanes)
        held = values != 0

        def locate(subscript: Subscript, order: str) -> Any:
            found, _ = subscript.on_host(np.arange(len(values)), self.arrays)
            found = np.broadcast_to(found, values.shape)[held]
            return self.arrays[order][found] if order in self.arrays else found

        return values[held], locate(self.row, ROW_ORDER), locate(self.column, COLUMN_ORDER)
