import numpy as np
import pytest

import tilesim as ts
from tilesim import expr


@pytest.fixture
def session():
    with ts.Session({"preset": "blackhole", "grid": [4, 3]}) as opened:
        yield opened


@pytest.fixture
def tiled():
    """Makes an input of small whole numbers, and gives it with its values."""
    rng = np.random.default_rng(0)

    def make(name, rows, columns, least=-3, most=3):
        values = rng.integers(least, most + 1, (rows, columns)).astype(np.float64)
        return expr.matrix(values, name, layout="tile"), values

    return make
