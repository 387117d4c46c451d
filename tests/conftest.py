from pathlib import Path

import pytest
from hypothesis import settings

import tilesim as ts

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """Other people's matrices and measurements, which are kept beside the checkout and not in it."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the third-party data in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def run_kernels():
    """Load kernels as one program, run it once on `session`, stop it, and give the command's result."""

    def run_kernels(session, *, group=(0, 1), args=(), exclusive=True, max_cycles=None, **program):
        run = session.load(ts.Program("test", **program))
        result = run.wait(run.submit("test", group=group, args=args, exclusive=exclusive), max_cycles)
        run.stop()
        return result

    return run_kernels
