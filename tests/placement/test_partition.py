import math
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tilesim.errors import InputError
from tilesim.sparse import BlockProduct, place
from tilesim.sparse.placement import anneal, coarsen, cuts, partition

pytest.importorskip("mtkahypar")


def scattered_cliques(count, side):
    """Dense squares on the diagonal, with rows and columns shuffled."""
    rng = np.random.default_rng(0)
    pattern = np.kron(np.eye(count), np.ones((side, side)))
    return pattern[rng.permutation(count * side)][:, rng.permutation(count * side)]


@pytest.mark.parametrize("mode", ["sparse_x_dense", "dense_x_sparse", "sampled"])
def test_independent_products_get_a_core_each(mode):
    found = place(BlockProduct(scattered_cliques(8, 4), 4, mode=mode), 8, method="partition")
    assert found.traffic_bytes == 0
    assert found.core_bytes.tolist() == [16 * (3 * 2048 + 4096)] * 8


def test_a_dense_product_is_cut_into_the_best_boxes():
    # A core's 128 products are at best 4 x 4 outputs by 8 of K: 64 operands, 16 partials and 8 outputs.
    found = place(BlockProduct(np.ones((8, 16)), 8), 8, method="partition")
    assert found.peak_bytes == 64 * 2048 + 16 * 4096 + 8 * 2048


@settings(max_examples=20)
@given(st.integers(0, 2**16), st.sampled_from(["sparse_x_dense", "dense_x_sparse", "sampled"]))
def test_the_peak_is_never_above_block_groups_and_work_stays_balanced(seed, mode):
    rng = np.random.default_rng(seed)
    pattern = rng.random(rng.integers(1, 14, 2)) < rng.random()
    product, cores = BlockProduct(pattern, int(rng.integers(1, 7)), mode=mode), int(rng.integers(1, 50))
    found, baseline = place(product, cores, method="partition"), place(product, cores)
    assert found.method == "partition"
    assert found.peak_bytes <= baseline.peak_bytes
    work, baseline_work = (np.bincount(each.product_core, minlength=1).max() for each in (found, baseline))
    assert work <= max(baseline_work, math.ceil(1.2 * product.product_count / cores))


def test_the_same_request_gives_the_same_plan_and_reports_progress():
    product, seen = BlockProduct(np.random.default_rng(1).random((40, 40)) < 0.08, 2), []
    first = place(product, 12, method="partition", progress=lambda stage, done: seen.append(done))
    place(BlockProduct(np.eye(30), 2), 5, method="partition")
    second = place(product, 12, method="partition")
    assert first.peak_bytes < place(product, 12).peak_bytes
    for name in ("products", "vertex_core", "a_home", "b_home", "c_home"):
        assert np.array_equal(getattr(first, name), getattr(second, name))
    assert seen == sorted(seen)
    assert (seen[0], seen[-1]) == (0, 1)


def test_a_product_too_large_to_refine_in_full_is_coarsened(monkeypatch):
    monkeypatch.setattr(cuts, "MOST_PARTITIONED_NODES", 60)
    monkeypatch.setattr(partition, "MOST_PATCHES", 150)
    monkeypatch.setattr(partition, "MOST_ANNEALED_NODES", 400)
    monkeypatch.setattr(anneal, "MOST_SLOTS", 997)
    product = BlockProduct(np.abs(np.arange(64)[:, None] - np.arange(64)) < 4, 6)
    found = place(product, 6, method="partition")
    assert len(set(zip(*found.products[:3], strict=True))) == product.product_count
    assert found.peak_bytes < place(product, 6).peak_bytes


def test_annealing_moves_work_off_a_full_core():
    product = BlockProduct(np.eye(12), 1)
    level = coarsen.build_level(product, coarsen.find_patches(product, 12), np.array([1]))
    core = anneal.anneal(level, np.zeros(12, int), 4, 12, partition.FINE, lambda done: None)
    assert np.bincount(core).tolist() == [3, 3, 3, 3]


def test_without_the_extra_the_message_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "mtkahypar", None)
    with pytest.raises(InputError, match="pip install mtkahypar"):
        place(BlockProduct(np.eye(2), 1), 2, method="partition")
