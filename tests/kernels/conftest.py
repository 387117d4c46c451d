import numpy as np
import pytest

import tilesim as ts


@pytest.fixture(scope="session")
def simulate():
    """Run a workload on a small chip, and give its outcome and the session's figures."""

    def simulate(workload, *, preset="wormhole", grid=(2, 2), device=None, values=True, **params):
        with ts.Session(ts.load_device(preset, grid=grid, **device or {}), values=values) as session:
            outcome = workload.run(session, workload.Params(**params), np.random.default_rng(0))
            return outcome, session.summary()

    return simulate
