from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse

import tilesim as ts
from tilesim.kernels import sparse_matmul
from tilesim.workload.outcome import judge
from tilesim.workload.verification import as_numbers


def simulate(*, device="wormhole", grid=(3, 2), free_l1=None, values=True, timing=None, **params):
    overrides = {"grid": list(grid)} if grid else {}
    overrides |= timing or {}
    if free_l1:
        overrides["l1_bytes"] = ts.load_device(device).l1_reserved_bytes + free_l1
    with ts.Session(ts.load_device(device, **overrides), values=values) as session:
        outcome = sparse_matmul.run(session, sparse_matmul.Params(**params), np.random.default_rng(0))
        found = SimpleNamespace(outcome=outcome, facts=outcome.facts, summary=session.summary())
        if values:
            result, verdict = judge(outcome)
            result, found.problem = as_numbers(result, "result"), verdict.problem
            found.result = result.toarray() if scipy.sparse.issparse(result) else result
    assert not session.warnings, session.warnings[0]
    return found


@pytest.fixture(scope="session")
def run():
    """Runs the workload with checks on, on a small grid unless `grid=None`."""
    return simulate


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """Saves a product's matrices, and gives its parameters and NumPy's answer."""
    folder = tmp_path_factory.mktemp("operands")

    def save(mode, matrix, dense, dense_right=None):
        scipy.sparse.save_npz(folder / "sparse.npz", scipy.sparse.csr_array(matrix))
        np.save(folder / "dense.npy", dense)
        params = {"mode": mode, "sparse": folder / "sparse.npz", "dense": folder / "dense.npy"}
        if mode != "sampled":
            return params, matrix @ dense if mode == "sparse_x_dense" else dense @ matrix
        np.save(folder / "right.npy", dense_right)
        return params | {"dense_right": folder / "right.npy"}, (dense @ dense_right) * (matrix != 0)

    return save


@pytest.fixture(scope="session")
def random_product(files):
    """A product with a share `density` of its blocks present, whose values `draw(shape)` gives."""

    def make(rng, mode, rows, columns, free, density, draw=None, block=32):
        draw = draw or (lambda shape: rng.integers(-3, 4, shape).astype(float))
        present = rng.random((-(-rows // block), -(-columns // block))) < density
        matrix = draw((rows, columns)) * np.kron(present, np.ones((block, block)))[:rows, :columns]
        shapes = {
            "sparse_x_dense": [(columns, free)],
            "dense_x_sparse": [(free, rows)],
            "sampled": [(rows, free), (free, columns)],
        }
        return files(mode, matrix, *map(draw, shapes[mode]))

    return make
