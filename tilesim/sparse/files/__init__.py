"""Matrix files as people have them: Matrix Market, DLMC, NumPy and SciPy, compressed or in archives."""

from tilesim.sparse.files.reading import read_dense, read_matrix

__all__ = ["read_dense", "read_matrix"]
