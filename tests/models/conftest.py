import numpy as np
import pytest

import tilesim as ts


@pytest.fixture(scope="session")
def verified():
    """Run a workload on a small chip with every check, require its verdict, and give its outcome."""

    def verified(workload, preset="wormhole", grid=(3, 2), **params):
        with ts.Session(ts.load_device(preset, grid=grid, dram_banks=4)) as session:
            outcome = workload.run(session, workload.Params(**params), np.random.default_rng(0))
            report = ts.report(session, outcome, name="test")
        assert report.verified, report.get("error")
        assert not session.warnings
        return report

    return verified
