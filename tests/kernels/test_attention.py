import numpy as np
import pytest
from pydantic import ValidationError
from scipy import special

import tilesim as ts
from benchmarks.accuracy.datasets.attention import cases
from tilesim.kernels import attention

CLOSE = {"math_fidelity": "HiFi4", "fp32_dest_acc_en": True, "score_exp": "accurate"}


def by_scipy(queries, keys, causal, heads=4, kv_heads=2, head_size=40):
    rng = np.random.default_rng(0)
    q = rng.standard_normal((heads, queries, head_size), np.float32)
    k, v = rng.standard_normal((2, kv_heads, keys, head_size), np.float32).repeat(heads // kv_heads, axis=1)
    mask = np.triu(np.full((queries, keys), -np.inf), 1) if causal else 0
    return special.softmax(q @ k.mT / np.sqrt(head_size) + mask, axis=-1) @ v


@pytest.mark.parametrize(
    ("queries", "keys", "causal", "chunks"),
    [(128, 128, True, (32, 64)), (150, 150, True, (64, 32)), (19, 140, False, (128, 64))],
)
def test_a_prefill_is_scipys(simulate, queries, keys, causal, chunks):
    sizes = {"queries": queries, "sequence": keys, "q_chunk": chunks[0], "k_chunk": chunks[1]}
    outcome, _ = simulate(attention, kv_heads=2, head_size=40, causal=causal, **sizes, **CLOSE)
    assert np.allclose(outcome.result()[0], by_scipy(queries, keys, causal), atol=0.03)
    assert outcome.verified()


@pytest.mark.parametrize(("grid", "cores"), [((1, 1), 1), ((4, 3), 12)])
def test_decoding_is_scipys_however_many_cores_share_a_head(simulate, grid, cores):
    outcome, summary = simulate(
        attention, mode="decode", kv_heads=2, head_size=40, sequence=500, k_chunk=64, grid=grid, **CLOSE
    )
    assert np.allclose(outcome.result()[0], by_scipy(1, 500, causal=False)[:, 0], atol=0.01)
    assert outcome.verified()
    assert outcome.facts["cores_used"] == cores
    keys_and_values, queries_and_out = 2 * 2 * 16 * 2, (max(cores, 2) + 2) * 2
    assert summary.dram_bytes == (keys_and_values + queries_and_out) * 2048


def test_causal_chunks_are_paired_so_that_cores_have_equal_work(simulate):
    outcome, _ = simulate(attention, heads=1, sequence=256, q_chunk=32, k_chunk=32, values=False)
    assert outcome.facts == {"cores_used": 4, "most_steps_on_a_core": 36 // 4}


def test_timing_only_takes_the_same_cycles(simulate):
    full, timed = (simulate(attention, heads=1, format="bfp8", values=values)[1] for values in (True, False))
    assert full.cycles == timed.cycles


def test_the_shortest_measured_layer_takes_the_cards_time():
    case = next(cases(None))
    assert case.predict(ts.load_device(case.preset)) == pytest.approx(case.measured, rel=0.15)


@pytest.mark.parametrize(
    ("params", "words"),
    [({"kv_heads": 3}, "multiple of kv_heads"), ({"queries": 9}, "causal: false"), ({"k_chunk": 48}, "32")],
)
def test_sizes_that_cannot_work_are_refused(params, words):
    with pytest.raises(ValidationError, match=words):
        attention.Params(**params)
