import numpy as np
import pytest

import tilesim as ts
from tilesim.blocked import Product, bank_shards, plan_product
from tilesim.kernels import matmul

STRATEGIES = ["multicast", "transposed", "1d_in0", "1d_in1", "dram_sharded", "forwarding", "batched", "reuse"]
RAGGED = {"m": 70, "k": 150, "n": 130}


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize(
    "extras",
    [
        {"bias": "bfloat16", "activation": "relu", "in0_block_w": 2, "in1_format": "bfloat8_b"},
        {"in0": "l1", "out": "l1", "in0_block_w": 1, "packer_l1_acc": False, "fp32_dest_acc_en": True},
        {"batch": 2, "bcast_batch": True, "bias": "bfloat8_b", "out_block": (2, 1), "in0": "l1"},
    ],
    ids=["fused", "sharded", "batch"],
)
def test_every_program_gives_numpys_product(verified, strategy, extras):
    assert verified(matmul, strategy=strategy, **RAGGED, **extras).relative_error < 0.02


@pytest.mark.parametrize(
    "params",
    [
        {"strategy": "batched", "batch": 7, "m": 64, "k": 40, "n": 40, "per_core": (1, 2)},
        {"strategy": "1d_in0", "batch": 3, "in1": "l1_interleaved", "out": "l1_interleaved", **RAGGED},
        {
            "strategy": "forwarding",
            "m": 200,
            "k": 64,
            "n": 32,
            "activation": {"name": "gelu", "approx": True},
        },
        {"bias": "float32", "activation": "silu", "format": "float32", "in1_format": "bfloat8_b", **RAGGED},
        {"bias": "float32", **RAGGED},
        {"strategy": "1d_in0", "m": 32, "k": 512, "n": 128, "in0": "l1", "in0_block_w": 1},
        {"strategy": "dram_sharded", "m": 32, "k": 384, "n": 96, "in0": "l1", "in0_block_w": 1},
        {"in1": "dram_sharded", "format": "bfloat8_b", "bias": "bfloat16", "packer_l1_acc": False, **RAGGED},
    ],
)
def test_other_settings(verified, params):
    assert verified(matmul, "blackhole", **params).relative_error < 0.03


def test_a_bias_is_added_to_every_matrix_of_a_batch_exactly():
    rng = np.random.default_rng(0)
    a, b, row = (
        rng.integers(-2, 3, (2, 40, 96)),
        rng.integers(-2, 3, (2, 96, 70)),
        rng.integers(-9, 9, (1, 70)),
    )
    with ts.Session(ts.load_device("wormhole", grid=(2, 2))) as session:
        plan = plan_product(session.device, (2, 3, 3), batch=2, bias_format="bfloat16", in0_block_w=1)
        out = session.empty((2, 40, 70))
        product = Product(
            plan, in0=session.tensor(a), in1=session.tensor(b), bias=session.tensor(row), out=out
        )
        run = session.load(product.program("product"))
        run.wait(run.submit("product", group=product.group))
        assert (out.read() == a @ b + row).all()


def test_shards_in_dram_lie_in_their_banks():
    values = np.arange(64 * 96).reshape(64, 96)
    with ts.Session("wormhole") as session:
        shards = bank_shards(session.device, (2, 3))
        assert shards == {0: [0, 3], 1: [1, 4], 2: [2, 5]}
        assert (session.tensor(values, "int32", memory="dram", shards=shards).read() == values).all()
        with pytest.raises(ts.InputError, match="banks, from 0 to 11"):
            session.tensor(values, memory="dram", shards={12: range(6)})


def test_the_nearest_cores_are_those_that_metalium_takes_in_the_first_row():
    cores = ts.nearest_cores(ts.load_device("wormhole"))
    assert len(set(cores)) == 12
    assert (cores[1], cores[4], cores[6]) == ((0, 0), (4, 0), (4, 1))  # as in a program captured from ttnn


def test_weights_stream_faster_from_shards_in_dram():
    def microseconds(strategy):
        params = matmul.Params(
            m=32,
            k=2048,
            n=1536,
            in1_format="bfloat8_b",
            math_fidelity="LoFi",
            in0="l1",
            out="l1",
            in0_block_w=4,
            strategy=strategy,
        )
        with ts.Session("wormhole", values=False, checks=False) as session:
            matmul.run(session, params, np.random.default_rng(0))
            return session.summary().microseconds

    at_peak = 64 * 48 * 1088 / 288e3  # of the card's 288 GB/s
    assert at_peak < microseconds("dram_sharded") < microseconds("1d_in0")


@pytest.mark.parametrize(
    "params",
    [
        {"batch": 11, "in0": "l1", "out": "l1"},
        {"batch": 3, "per_core": (6, 5), "bias": "bfloat16"},
        {"batch": 1, "in0": "l1"},
    ],
)
def test_a_batch_multiplies_by_matrices_that_lie_in_its_own_l1(verified, params):
    assert verified(matmul, strategy="batched", in1="l1", **RAGGED, **params).relative_error < 0.02


def test_a_batch_that_is_all_sharded_leaves_the_noc_idle(verified):
    assert not verified(matmul, strategy="batched", in0="l1", in1="l1", out="l1", batch=8, **RAGGED).noc_bytes


@pytest.mark.parametrize("params", [{}, {"strategy": "batched", "per_core": (1, 5)}])
def test_a_matrix_that_cores_share_cannot_be_sharded(verified, params):
    with pytest.raises(ts.InputError, match="whole matrices"):
        verified(matmul, in1="l1", **RAGGED, **params)
