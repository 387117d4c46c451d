"""Products of small whole numbers, which every plan must get exactly as NumPy does."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tilesim as ts

MODES = ["sparse_x_dense", "dense_x_sparse", "sampled"]
EXACT = {"output_format": "float32"}


def any_case(rng):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    shape = [int(rng.integers(1, pick(40, 260, 260))) for _ in range(3)]
    block = pick(32, 32, 32, 64, [32, 96], [96, 64])
    options = {
        "device": pick("wormhole", "blackhole"),
        "grid": (pick(1, 2, 3, 5), pick(1, 2, 4)),
        "free_l1": pick(None, 30_000, 70_000) if block == 32 else pick(None, 200_000),
        "block": block,
        "placement": pick("block_group", "round_robin", "multicast", "multicast"),
        "split": pick("auto", "col", "row"),
        "parts": pick("auto", 1, 2, 7),
        "reduce": pick("owner", "tree"),
        "operands": pick("dram", "l1"),
        "reorder": pick("none", "none", "rcm"),
    }
    return (pick(*MODES), *shape, pick(0, 0.1, 0.4, 0.7, 1)), options


@settings(max_examples=40)
@given(seed=st.integers(0, 2**32))
def test_any_product_is_exact_and_takes_the_same_time_without_values(run, random_product, seed):
    rng = np.random.default_rng(seed)
    product, options = any_case(rng)
    params, expected = random_product(rng, *product)
    found = run(**params, **options, **EXACT)
    np.testing.assert_array_equal(found.result, expected)
    assert not found.problem
    assert run(**params, **options, **EXACT, values=False).summary.cycles == found.summary.cycles


@pytest.mark.parametrize("operands", ["dram", "l1"])
@pytest.mark.parametrize("placement", ["block_group", "multicast"])
@pytest.mark.parametrize("mode", MODES)
def test_a_small_l1_takes_passes_even_over_k(run, random_product, mode, placement, operands):
    shapes = {"sparse_x_dense": (40, 500, 40), "dense_x_sparse": (500, 40, 40), "sampled": (40, 40, 500)}
    params, expected = random_product(np.random.default_rng(1), mode, *shapes[mode], 1)
    found = run(**params, **EXACT, placement=placement, operands=operands, free_l1=28_000, grid=(2, 2))
    np.testing.assert_array_equal(found.result, expected)
    assert found.facts["passes"] > 1
    assert found.facts["allocated_bytes"] <= 28_000 < found.facts["exact_bytes"]


def test_operands_stream_through_an_l1_that_cannot_hold_them(run, random_product):
    params, expected = random_product(np.random.default_rng(2), "sparse_x_dense", 512, 512, 64, 0.5)
    roomy, tight = (run(**params, **EXACT, grid=(2, 1), free_l1=size) for size in (None, 180_000))
    np.testing.assert_array_equal(tight.result, expected)
    assert tight.facts["passes"] == 1
    assert tight.summary.dram_bytes > roomy.summary.dram_bytes


def test_a_partition_runs(run, random_product):
    pytest.importorskip("mtkahypar")
    params, expected = random_product(np.random.default_rng(3), "sparse_x_dense", 256, 256, 64, 0.4)
    found = run(**params, **EXACT, placement="partition", operands="l1")
    np.testing.assert_array_equal(found.result, expected)


def test_a_block_too_large_for_l1_is_refused(run):
    with pytest.raises(ts.InputError, match="1024x1024 by 1024x32 block product needs") as caught:
        run(sparse={"shape": [1024, 1024], "density": 1}, dense=32, block=1024)
    assert caught.value.code == "l1_overflow"


@pytest.mark.parametrize("name", ["west0067", "plskz362", "08blocks"])
@pytest.mark.parametrize(("device", "form"), [("wormhole", "owner"), ("blackhole", "tree")])
def test_real_matrices_verify(run, shared_data, name, device, form):
    assert not run(
        sparse=shared_data / "matrices" / f"{name}.mtx", device=device, grid=None, reduce=form
    ).problem
