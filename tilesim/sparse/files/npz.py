"""What `scipy.sparse.save_npz` writes. SciPy's loader trusts the indices, so they are checked here."""

import zipfile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.limits import DECOMPRESSED_BYTES, MATRIX_ENTRIES
from tilesim.sparse.files.containers import zip_member
from tilesim.sparse.files.entries import Entries, expand_offsets
from tilesim.sparse.files.npy import read_npy
from tilesim.sparse.files.source import Source
from tilesim.sparse.files.text import quoted

_Triplets = tuple[NDArray[Any], NDArray[Any], NDArray[Any]]


def read_npz(source: Source) -> Entries | NDArray[Any]:
    """The sparse matrix in the file, or its only array."""
    with zipfile.ZipFile(source.stream) as archive:
        size = sum(member.file_size for member in archive.infolist())
        source.check(DECOMPRESSED_BYTES, size, "its decompressed size in bytes")
        names = archive.namelist()
        if len(names) == 1:
            return read_npy(zip_member(source, archive, names[0]))
        if "format.npy" not in names:
            raise source.error(
                f"it holds several arrays ({quoted(', '.join(names))}). Save one array, "
                "or a sparse matrix with scipy.sparse.save_npz."
            )
        return _SavedMatrix(source, archive).entries()


class _SavedMatrix:
    def __init__(self, source: Source, archive: zipfile.ZipFile) -> None:
        self._source = source
        self._archive = archive

    def entries(self) -> Entries:
        layout = self._array("format", 0, "SU").tobytes().replace(b"\x00", b"").decode(errors="replace")
        lengths = self._array("shape", 1)
        if len(lengths) not in (1, 2) or lengths.min() < 0:
            raise self._source.error(f"its shape, {quoted(str(lengths))}, is not a matrix's.")
        is_vector = len(lengths) == 1
        shape = (1 if is_vector else int(lengths[0]), int(lengths[-1]))  # SciPy stores a vector as a row
        self._source.check_shape(shape)
        match layout:
            case "csr":
                rows, columns, values = self._compressed(*shape)
            case "csc":
                columns, rows, values = self._compressed(*shape[::-1])
            case "coo":
                rows, columns, values = self._coordinates(*shape)
            case "bsr":
                rows, columns, values = self._blocks(*shape)
            case "dia":
                rows, columns, values = self._diagonals(*shape)
            case _:
                raise self._source.error(f"{quoted(layout)} is not one of SciPy's sparse formats.")
        if is_vector:
            return Entries(self._source, (shape[1], 1), columns, rows, values)
        return Entries(self._source, shape, rows, columns, values)

    def _compressed(self, height: int, width: int) -> _Triplets:
        values = self._values(1)
        return *self._positions(height, width, len(values)), values

    def _positions(self, height: int, width: int, count: int) -> tuple[NDArray[Any], NDArray[Any]]:
        rows = expand_offsets(self._source, self._sized("indptr", height + 1), count)
        return rows, self._within("indices", self._sized("indices", count), width)

    def _coordinates(self, height: int, width: int) -> _Triplets:
        values = self._values(1)
        if "coords.npy" in self._archive.namelist():
            indices = self._array("coords", 2)
            if indices.shape not in [(1, len(values)), (2, len(values))]:
                raise self._source.error(f"'coords' does not match the {len(values):,} values.")
            rows, columns = indices if len(indices) == 2 else (np.zeros_like(indices[0]), indices[0])
        else:
            rows, columns = self._sized("row", len(values)), self._sized("col", len(values))
        return self._within("row", rows, height), self._within("col", columns, width), values

    def _blocks(self, height: int, width: int) -> _Triplets:
        blocks = self._values(3)
        _, block_height, block_width = blocks.shape
        if not block_height or not block_width or height % block_height or width % block_width:
            raise self._source.error(f"its {block_height} x {block_width} blocks do not divide its shape.")
        rows, columns = self._positions(height // block_height, width // block_width, len(blocks))
        block, down, across = blocks.nonzero()
        return rows[block] * block_height + down, columns[block] * block_width + across, blocks[blocks != 0]

    def _diagonals(self, height: int, width: int) -> _Triplets:
        diagonals = self._values(2)[:, :width]
        offsets = self._sized("offsets", len(diagonals)).astype(np.float64).clip(-height, width)
        diagonal, columns = diagonals.nonzero()
        rows = columns - offsets.astype(np.int64)[diagonal]
        inside = (rows >= 0) & (rows < height)  # the rest is padding
        return rows[inside], columns[inside], diagonals[diagonal, columns][inside]

    def _values(self, dimensions: int) -> NDArray[Any]:
        return self._array("data", dimensions, "biufc")

    def _sized(self, name: str, count: int) -> NDArray[Any]:
        array = self._array(name, 1)
        if len(array) != count:
            raise self._source.error(f"'{name}' should hold {count:,} numbers, not {len(array):,}.")
        return array

    def _within(self, name: str, indices: NDArray[Any], length: int) -> NDArray[np.int32]:
        if (wrong := (indices < 0) | (indices >= length)).any():
            index = f"{name}[{wrong.argmax()}] = {indices[wrong][0]}"
            raise self._source.error(f"{index} is out of range: indices are 0 to {length - 1}.")
        return indices.astype(np.int32, copy=False)

    def _array(self, name: str, dimensions: int, kinds: str = "iu") -> NDArray[Any]:
        if f"{name}.npy" not in self._archive.namelist():
            raise self._source.error(f"the sparse matrix in it has no '{name}' array.")
        member = zip_member(self._source, self._archive, f"{name}.npy")
        array = read_npy(member, kinds=kinds, values=MATRIX_ENTRIES)
        if array.ndim != dimensions:
            raise member.error(f"expected {dimensions} dimensions, found {array.ndim}.")
        return array
