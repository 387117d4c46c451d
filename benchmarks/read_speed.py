"""Time `read_matrix` beside SciPy's readers on one matrix of a million entries, in CPU seconds."""

import gzip
import tempfile
import time
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse

from tilesim.sparse import read_matrix

SIDE, ENTRIES, ROUNDS = 100_000, 1_000_000, 3


def timed(read, path):
    started = time.process_time()
    matrix = scipy.sparse.csr_array(read(path))
    return time.process_time() - started, matrix


def main():
    rng = np.random.default_rng(0)
    positions = rng.integers(SIDE, size=(2, ENTRIES))
    matrix = scipy.sparse.csr_array((rng.normal(size=ENTRIES), positions), shape=(SIDE, SIDE))
    with tempfile.TemporaryDirectory() as folder:
        plain, compressed, saved = (Path(folder, name) for name in ("m.mtx", "m.mtx.gz", "m.npz"))
        scipy.io.mmwrite(plain, matrix)
        compressed.write_bytes(gzip.compress(plain.read_bytes(), 1))
        scipy.sparse.save_npz(saved, matrix)
        print(f"{'file':10}{'tilesim':>9}{'SciPy':>9}{'ratio':>7}")
        for path in (plain, compressed, saved):
            readers = read_matrix, scipy.sparse.load_npz if path is saved else scipy.io.mmread
            seconds = np.empty((ROUNDS, 2))
            for attempt, reader in np.ndindex(seconds.shape):
                seconds[attempt, reader], result = timed(readers[reader], path)
                assert (result != matrix).nnz == 0
            ours, theirs = seconds.min(axis=0)
            print(f"{path.name:10}{ours:9.2f}{theirs:9.2f}{ours / theirs:7.1f}")


if __name__ == "__main__":
    main()
