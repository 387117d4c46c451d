"""A matrix in a storage format: converting to it, and executing it on the host."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tilesim.errors import InputError
from tilesim.limits import TENSOR_BYTES
from tilesim.sparse.formats.compositions import Composition, Storage, as_text, compose
from tilesim.sparse.formats.distinct import Integers
from tilesim.sparse.formats.graph import inspector_graph
from tilesim.sparse.formats.inspector import run_inspector
from tilesim.sparse.formats.layout import SLOT, Layout, lay_out
from tilesim.sparse.formats.terms import ARITHMETIC, Term, variable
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


def convert(matrix: "csr_array", storage: Storage) -> "StoredMatrix":
    """Run the inspector of a storage format, given by name or as a list of transformations.

    Raises InputError if the composition is illegal, or if its padding would explode.
    """
    composition = compose(storage)
    layout = lay_out(composition)
    matrix = canonical(matrix)

    def permit(length: int) -> None:
        if length <= HARMLESS_LENGTH:
            return
        if length > MOST_GROWTH * (matrix.nnz + matrix.shape[0]):
            raise InputError(
                "padding_explodes",
                f"Storage '{as_text(storage)}' would hold {length:,} elements for {matrix.nnz:,} non-zeros, "
                "nearly all of them padding. Use csr or coo, or reorder the matrix.",
            )
        TENSOR_BYTES.check(4 * length, f"The size in bytes of storage '{as_text(storage)}'")

    found = run_inspector(inspector_graph(layout, layout.needed), matrix, permit)
    arrays = {name: found.pop(name) for name in layout.needed}
    return StoredMatrix(matrix.shape, matrix.nnz, arrays, composition, layout, found)


@dataclass(frozen=True, eq=False, repr=False)
class StoredMatrix:
    """A matrix of `shape` with `nnz` entries, as the flat `arrays` of a storage format.

    `arrays["A"]` holds the values and padding in the order of the loops. It may share memory with the source.
    """

    shape: tuple[int, int]
    nnz: int
    arrays: dict[str, NDArray[Any]]
    _composition: Composition
    _layout: Layout
    _sizes: dict[str | Term, int]

    def __repr__(self) -> str:
        arrays = ", ".join(f"{name}[{array.size}]" for name, array in self.arrays.items())
        return f"<StoredMatrix {self.shape[0]}x{self.shape[1]} {self._composition}: {arrays}>"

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
        slots = self.arrays["A"].nonzero()[0]
        rows, columns = self._locate(slots)
        if ROW_ORDER in self.arrays:
            rows = self.arrays[ROW_ORDER][rows]
        if COLUMN_ORDER in self.arrays:
            columns = self.arrays[COLUMN_ORDER][columns]
        return self.arrays["A"][slots], rows, columns

    def _locate(self, slots: Integers) -> tuple[Integers, Integers]:
        """Each slot's row and column, by finding its point in the loops from the inside out."""
        iterators, point = {SLOT: slots}, slots
        for level in reversed(self._layout.levels):
            if level.pointer:
                iterators[variable(level.name)] = point
                point = self.arrays[level.pointer].searchsorted(point, side="right") - 1
            else:
                point, offset = np.divmod(point, max(1, self._sizes[level.extent]))
                iterators[variable(level.name)] = offset + self._sizes[level.lower]

        def value(term: Term) -> Any:
            if term in self._sizes:
                return self._sizes[term]
            if term.op == "read":
                return self.arrays[term.args[0].label][value(term.args[1])].astype(np.intp)
            if term.op in ARITHMETIC:
                return ARITHMETIC[term.op](*map(value, term.args))
            return term.label if term.op == "number" else iterators[term]

        return value(self._layout.row), value(self._layout.column)
