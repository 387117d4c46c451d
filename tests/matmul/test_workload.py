import json
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tilesim as ts
from tilesim.cli import main
from tilesim.kernels import matmul

FORMATS = ["float32", "bfloat16", "float16", "bfloat8_b", "bfloat4_b"]
FIDELITIES = ["LoFi", "HiFi2", "HiFi3", "HiFi4"]
SMALL = {"preset": "wormhole", "grid": [2, 2]}


def multiply(device=SMALL, *, values=True, checks=True, **params):
    """Whether the product is verified, and the session's summary."""
    with ts.Session(device, values=values, checks=checks) as session:
        outcome = matmul.run(session, matmul.Params(**params), np.random.default_rng(0))
        return values and outcome.verified(), session.summary()


@st.composite
def products(draw):
    params = {name: draw(st.integers(1, 290)) for name in "mkn"}
    params |= {name: draw(st.sampled_from(["dram", "l1"])) for name in ("in0", "out")}
    params["format"] = draw(st.sampled_from(FORMATS))
    params["math_fidelity"] = draw(st.sampled_from(FIDELITIES))
    params["strategy"] = draw(st.sampled_from(["multicast", "multicast", "reuse", "naive"]))
    if params["strategy"] != "naive":
        params["in0_block_w"] = draw(st.none() | st.integers(1, 4))
        params["out_block"] = draw(st.none() | st.tuples(st.integers(2, 4), st.integers(2, 4)))
        params["subblock"] = draw(st.none() | st.tuples(st.integers(1, 2), st.integers(1, 2)))
    grid = [draw(st.integers(1, 4)), draw(st.integers(1, 3))]
    return {"preset": draw(st.sampled_from(["wormhole", "blackhole"])), "grid": grid}, params


@settings(max_examples=60)
@given(products())
def test_any_product_verifies_and_takes_the_same_cycles_without_values(product):
    device, params = product
    is_verified, summary = multiply(device, **params)
    assert is_verified
    assert multiply(device, values=False, checks=False, **params)[1].cycles == summary.cycles


@pytest.mark.parametrize("memory", ["dram", "l1"])
@pytest.mark.parametrize("format", ["bfloat16", "bfloat8_b"])
def test_ragged_blocks_on_every_edge(format, memory):
    """The last cores have a short block and an empty one, and the last shard of K a short step."""
    blocks = {"in0_block_w": 2, "out_block": (3, 3), "subblock": (2, 2)}
    device = {"preset": "wormhole", "grid": [3, 3]}
    assert multiply(device, m=310, k=430, n=300, format=format, in0=memory, out=memory, **blocks)[0]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(("strategy", "call"), [("naive", "matmul_tiles"), ("multicast", "matmul_block")])
def test_one_dropped_tile_product_fails_verification(monkeypatch, format, strategy, call):
    params = {"m": 64, "k": 4096, "n": 64, "format": format, "math_fidelity": "LoFi", "strategy": strategy}
    assert multiply(checks=False, **params)[0]

    real, calls = getattr(ts.Compute, call), iter(range(10**6))
    monkeypatch.setattr(ts.Compute, call, lambda *args: None if next(calls) == 50 else real(*args))
    assert not multiply(checks=False, **params)[0]


def test_the_operands_are_numpys_normal_values_and_the_reference_is_their_product():
    m, k, n = 600, 300, 530
    rng = np.random.default_rng(0)
    a, b = (rng.standard_normal(shape, np.float32) for shape in ((m, k), (k, n)))
    with ts.Session(SMALL, checks=False) as session:
        outcome = matmul.run(
            session, matmul.Params(m=m, k=k, n=n, format="float32"), np.random.default_rng(0)
        )
    np.testing.assert_allclose(outcome.reference(), a @ b, atol=1e-4)
    assert outcome.verified()


def test_each_strategy_reads_what_it_should():
    tile, shape = 2048, {"m": 128, "k": 192, "n": 256}  # 4 x 6 x 8 tiles, on 2 x 2 cores

    def tiles_moved(**params):
        return multiply(values=False, **shape, **params)[1].dram_bytes // tile

    assert tiles_moved(strategy="naive") == 2 * 4 * 6 * 8 + 32
    assert tiles_moved(strategy="reuse", out_block=(2, 4)) == 2 * 24 + 2 * 48 + 32
    assert tiles_moved(out_block=(2, 4)) == 24 + 48 + 32
    assert tiles_moved(out_block=(2, 4), in0="l1", out="l1") == 48


def test_blocks_beat_tiles_and_multicast_beats_both():
    naive, reuse, multicast = (
        multiply("wormhole", values=False, checks=False, strategy=strategy)[1].cycles
        for strategy in ("naive", "reuse", "multicast")
    )
    assert naive > 1.3 * reuse > 2 * multicast


def test_chosen_blocks_are_about_as_good_as_any_step_of_k():
    def cycles(**blocks):
        return multiply("wormhole", values=False, checks=False, m=1024, k=512, n=512, **blocks)[1].cycles

    assert cycles() <= 1.1 * min(cycles(in0_block_w=width) for width in (1, 2, 4, 8, 16))


def test_timing_only_builds_no_operand():
    tracemalloc.start()
    multiply(values=False, checks=False, m=32, k=2**16, n=32)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 32 * 2**16 * 2  # the bytes of one in bfloat16


@pytest.mark.parametrize(
    ("params", "code", "words"),
    [
        ("{subblock: [3, 3]}", "bad_blocks", "Dst holds 8"),
        ("{subblock: [2, 4], format: fp32}", "bad_blocks", "Dst holds 4"),
        ("{subblock: [2, 2], out_block: [1, 2]}", "bad_blocks", "does not fit in out_block"),
        ("{m: 8192, n: 8192, out_block: [32, 32]}", "l1_overflow", "choose smaller blocks"),
        ("{m: 8192, n: 8192, out: l1}", "l1_overflow", "in DRAM"),
        ("{m: 1000000, k: 1000000, n: 32}", "limit_exceeded", "tensor_bytes"),
        ("{m: 16000000, k: 16000000, n: 16000000, strategy: naive}", "limit_exceeded", "tensor_bytes"),
        ("{strategy: naive, in0_block_w: 2}", None, "leave out in0_block_w"),
        ("{k: 0}", None, "params.k"),
    ],
)
def test_what_cannot_work_is_explained(tmp_path, capsys, params, code, words):
    file = tmp_path / "job.yaml"
    file.write_text(f"device: wormhole\nworkload: matmul\nparams: {params}\n")
    assert main(["run", str(file), "--json"]) == 2
    error = json.loads(capsys.readouterr().out)["error"]
    assert words in error["message"]
    assert code in (None, error["code"])
