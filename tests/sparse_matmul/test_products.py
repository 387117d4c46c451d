"""Products of small whole numbers, which every plan must get exactly as NumPy does."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

import tilesim as ts
from tilesim.kernels import sparse_matmul
from tilesim.kernels.sparse_matmul.multicast import layouts

MODES = ["sparse_x_dense", "dense_x_sparse", "sampled"]
SCHEDULES = ["direct", "forward_sparse", "forward_both"]
EXACT = {"output_format": "float32"}


def any_case(rng):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    shape = [int(rng.integers(1, pick(40, 260, 260))) for _ in range(3)]
    block = pick(32, 32, 32, 64, [32, 96], [96, 64], 16, 48)
    options = {
        "device": pick("wormhole", "blackhole"),
        "grid": (pick(1, 2, 3, 5), pick(1, 2, 4)),
        "free_l1": pick(None, 30_000, 70_000) if block in (16, 32, 48) else pick(None, 200_000),
        "block": block,
        "placement": pick("block_group", "round_robin", "multicast", "multicast", "auto", *SCHEDULES),
        "split": pick("auto", "col", "row"),
        "parts": pick("auto", 1, 2, 7),
        "reduce": pick("owner", "tree"),
        "operands": pick("dram", "l1"),
        "reorder": pick("none", "none", "rcm"),
    }
    if options["placement"] in SCHEDULES:  # which sum in 16 bits otherwise, and have no way out of a full L1
        options |= {"format": "float32", "operands": "dram", "free_l1": pick(None, 200_000)}
    return (pick(*MODES), *shape, pick(0, 0.1, 0.4, 0.7, 1), None, pick(32, 32, 64, 16, 8, 4, 1)), options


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


@settings(max_examples=40)
@given(seed=st.integers(0, 2**32))
def test_any_multicast_layout_is_exact(run, random_product, seed):
    rng = np.random.default_rng(seed)
    mode, block = rng.choice(MODES), int(rng.choice([1, 4, 8, 16, 32, 64, 128]))
    density = rng.choice([0.2, 1]) * min(1, block / 64) ** 1.5
    params, expected = random_product(rng, mode, *rng.integers(1, [500, 500, 250]), density, block=block)
    options = {
        "grid": tuple(rng.integers(1, 6, 2).tolist()),
        "free_l1": rng.choice([None, 60_000, 200_000]),
        "format": rng.choice(["bfloat16", "bfloat16", "float32", "bfloat8_b"]),
        "placement": "multicast",
    }
    with pytest.MonkeyPatch.context() as patch:  # so that the planner takes any layout that fits
        patch.setattr(layouts._Table, "_cycles", lambda table, *_: rng.random(len(table.across)))
        np.testing.assert_array_equal(run(**params, **options, **EXACT).result, expected)


@pytest.mark.parametrize("operands", ["dram", "l1"])
@pytest.mark.parametrize("placement", ["block_group", "multicast"])
@pytest.mark.parametrize("mode", MODES)
def test_a_small_l1_is_enough_even_for_a_long_k(run, random_product, mode, placement, operands):
    shapes = {"sparse_x_dense": (40, 500, 40), "dense_x_sparse": (500, 40, 40), "sampled": (40, 40, 500)}
    params, expected = random_product(np.random.default_rng(1), mode, *shapes[mode], 1)
    found = run(**params, **EXACT, placement=placement, operands=operands, free_l1=28_000, grid=(2, 2))
    np.testing.assert_array_equal(found.result, expected)
    assert found.facts["allocated_bytes"] <= 28_000 < found.facts["exact_bytes"]


def test_operands_stream_through_an_l1_that_cannot_hold_them(run, random_product):
    params, expected = random_product(np.random.default_rng(2), "sparse_x_dense", 512, 512, 64, 0.5)
    roomy, tight = (
        run(**params, **EXACT, placement="block_group", grid=(2, 1), free_l1=size) for size in (None, 180_000)
    )
    np.testing.assert_array_equal(tight.result, expected)
    assert tight.facts["passes"] == 1
    assert tight.summary.dram_bytes > roomy.summary.dram_bytes


def test_block_group_streams_large_blocks_in_one_pass(run, random_product):
    params, expected = random_product(np.random.default_rng(2), "sparse_x_dense", 128, 1024, 64, 1)
    found = run(**params, **EXACT, placement="block_group", block=64, parts=1, grid=(2, 1), free_l1=160_000)
    np.testing.assert_array_equal(found.result, expected)
    assert found.facts["passes"] == 1


@pytest.mark.parametrize(("side", "density"), [(16, 0.1), (8, 0.02), (4, 0.005), (1, 0.0005)])
@pytest.mark.parametrize("mode", ["sparse_x_dense", "dense_x_sparse"])
def test_small_blocks_are_packed_into_fewer_tiles_than_cover_them(run, random_product, mode, side, density):
    params, expected = random_product(np.random.default_rng(4), mode, 500, 600, 100, density, block=side)
    options = {"block": side, "reorder": "none", "timing": {"compute": {"matmul_phase_cycles": 200}}}
    packed = run(**params, **options, **EXACT, free_l1=300_000)
    np.testing.assert_array_equal(packed.result, expected)
    covered = run(**params, **options, placement="block_group", values=False)
    assert packed.facts["tile_products"] < 0.7 * covered.facts["tile_products"]
    assert packed.facts["padding"] < covered.facts["padding"]


@pytest.mark.parametrize("placement", ["multicast", "forward_both"])
def test_a_sparse_right_operand_keeps_its_side_of_the_matrix_unit(run, files, placement):
    # At LoFi the left operand has 7 bits multiplied, and the right one 5.
    params, _ = files("dense_x_sparse", np.eye(64) * (1 + 2**-5), np.full((40, 64), 1 + 2**-6))
    found = run(**params, **EXACT, placement=placement, math_fidelity="LoFi")
    assert (found.result == 1 + 2**-6).all()


def test_a_vast_matrix_costs_only_its_entries(files):
    matrix = scipy.sparse.coo_array(([1, 2, 3], ([0, 40, 3_999_999], [0, 70, 5])), shape=(4_000_000, 100))
    params, _ = files("sparse_x_dense", np.eye(100), np.ones((100, 64)))
    scipy.sparse.save_npz(params["sparse"], matrix)
    with ts.Session("wormhole") as session:
        params = sparse_matmul.Params(sparse=params["sparse"], dense=params["dense"])
        outcome = sparse_matmul.run(session, params, np.random.default_rng(0))
        assert outcome.verified() and session.summary().dram_bytes < 100_000
    assert (outcome.result() != matrix @ scipy.sparse.csr_array(np.ones((100, 64)))).nnz == 0


def test_a_partition_runs(run, random_product):
    pytest.importorskip("mtkahypar")
    params, expected = random_product(np.random.default_rng(3), "sparse_x_dense", 256, 256, 64, 0.4)
    found = run(**params, **EXACT, placement="partition", operands="l1")
    np.testing.assert_array_equal(found.result, expected)


def test_a_block_too_large_for_l1_is_refused(run):
    with pytest.raises(ts.InputError, match="1024x1024 by 1024x32 block product needs") as caught:
        run(sparse={"shape": [1024, 1024], "density": 1}, dense=32, block=1024, placement="block_group")
    assert caught.value.code == "l1_overflow"


@pytest.mark.parametrize("name", ["west0067", "plskz362", "08blocks"])
@pytest.mark.parametrize(
    ("device", "placement", "form"), [("wormhole", "block_group", "owner"), ("blackhole", "auto", "tree")]
)
def test_real_matrices_verify(run, shared_data, name, device, placement, form):
    assert not run(
        sparse=shared_data / "matrices" / f"{name}.mtx",
        device=device,
        grid=None,
        placement=placement,
        reduce=form,
    ).problem
