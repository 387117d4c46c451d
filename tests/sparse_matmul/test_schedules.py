"""The three programs that were measured on a card."""

import numpy as np
import pytest

from tilesim.kernels.sparse_matmul.schedules.jobs import dealt_rows

TILE_BYTES = 2048


def test_rows_are_dealt_heavy_and_light_in_turn():
    assert dealt_rows([5, 1, 7, 3, 2, 6, 4], 2) == [[2, 1, 0, 3], [5, 4, 6]]


@pytest.mark.parametrize(
    ("schedule", "sparse_reads", "dense_reads"),
    [("direct", 4, 4), ("forward_sparse", 1, 4), ("forward_both", 1, 1)],
)
def test_forwarding_saves_the_reads_that_it_should(run, schedule, sparse_reads, dense_reads):
    # Four full rows of eight blocks, on 4x4 cores: a row of cores shares a row, and a column a dense tile.
    sparse = {"pattern": "row", "shape": [256, 256], "density": 0.5}
    found = run(sparse=sparse, dense=128, schedule=schedule, grid=(4, 4))
    assert not found.problem
    tiles = 32 * sparse_reads + 32 * dense_reads + 16  # the empty rows of the result are never written
    assert found.summary.dram_bytes // TILE_BYTES in (tiles, tiles + 1)  # and the work lists


@pytest.mark.parametrize("pattern", ["uniform", "banded", "power_law", "column"])
@pytest.mark.parametrize("mode", ["sparse_x_dense", "sampled"])
def test_any_pattern_verifies_with_sums_in_16_bits(run, mode, pattern):
    sparse = {"pattern": pattern, "shape": [500, 400], "density": 0.3}
    found = run(sparse=sparse, dense=150, block=64, mode=mode, schedule="forward_both")
    assert not found.problem
    assert 0 < found.facts["relative_error"] < 0.05 and np.isfinite(found.result).all()
