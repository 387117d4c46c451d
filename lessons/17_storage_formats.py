"""Storage formats: one matrix, several ways to hold it, and the inspectors that convert it."""

import numpy as np
from scipy.sparse import csr_array

import tilesim as ts
from course import trace_file
from tilesim import sparse
from tilesim.kernels import spmv

small = csr_array([[4, 1, 0, 0], [0, 5, 2, 0], [0, 0, 6, 3], [0, 0, 0, 7]])
x = np.array([1, 10, 100, 1000])
for storage in ("csr", "coo", "ell", "dia"):
    stored = sparse.convert(small, storage)
    assert (stored @ x == small.toarray() @ x).all(), f"{storage} holds another matrix"
    print(f"{storage}:", *(f"{name}={array.astype(int)}" for name, array in stored.arrays.items()))

device = ts.load_device("blackhole", grid=(2, 2))
with ts.Session(device, trace=trace_file()) as session:
    print("\npattern    storage     KiB  padding   cycles")
    for pattern in ("banded", "power_law"):
        matrix = ts.SparseOperand(pattern=pattern, shape=(256, 256), density=0.03)
        for storage in ("csr", "ell", "dia", "bcsr"):
            start = session.summary().cycles
            outcome = spmv.run(session, spmv.Params(sparse=matrix, storage=storage), np.random.default_rng(0))
            assert outcome.verified(), f"the {storage} product is wrong"
            cycles = session.summary().cycles - start
            size, padding = outcome.facts["stored_bytes"] / 1024, outcome.facts["padding"]
            print(f"{pattern:10} {storage:7} {size:7.1f} {padding:8.0%} {cycles:8,}")
