"""Block-group against worked examples, and against the method written out one product at a time."""

import json
from collections import Counter
from itertools import groupby

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

from tilesim.errors import InputError
from tilesim.sparse import BlockProduct, Placement, estimate_memory, place
from tilesim.sparse.placement.estimate import MemoryModel

IRREGULAR = [[1, 0, 0, 1], [1, 1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 0], [1, 0, 0, 1]]
MODES = ["sparse_x_dense", "dense_x_sparse", "sampled"]


def vertices_of(placement):
    i, j, k = placement.products[:3]
    spans = zip(placement.vertex_start[:-1], placement.vertex_start[1:], placement.vertex_core, strict=True)
    return [(i[start], j[start], k[start:end].tolist(), core) for start, end, core in spans]


def case_product(case):
    """A product from the symbols of the worked cases. Only the count of blocks matters to the model."""
    sampled = case["mode"] == "dds"
    shape = (case["M"] if sampled else case["K"], case["N"])
    mask = case.get("mask") or (np.arange(np.prod(shape)) < case["Z"]).reshape(shape)
    sizes = {"a_bytes": case["a"], "b_bytes": case["b"], "c_bytes": case["c"], "partial_bytes": case["v"]}
    mode = "sampled" if sampled else "dense_x_sparse"
    return BlockProduct(mask, case["K" if sampled else "M"], mode=mode, **sizes)


@st.composite
def products(draw, modes=MODES):
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    pattern = rng.random(rng.integers(1, 10, 2)) < rng.choice([0, 0.15, 0.4, 0.7, 1])
    a, b, c, v = rng.choice([256, 1088, 2048, 4096], 4).tolist()
    mode, free = draw(st.sampled_from(modes)), int(rng.integers(1, 8))
    return BlockProduct(pattern, free, mode=mode, a_bytes=a, b_bytes=b, c_bytes=c, partial_bytes=v)


def masks_of(product):
    m, k, n = product.shape
    masks = [np.ones((m, k), bool), np.ones((k, n), bool), np.ones((m, n), bool)]
    masks[MODES.index(product.mode)] = product.pattern
    return masks


def recount(placement):
    """Per-core peaks and traffic, from sets of block coordinates."""
    product = placement.product
    a, b, c = (
        dict(zip(map(tuple, np.argwhere(mask)), homes, strict=True))
        for mask, homes in zip(
            masks_of(product), (placement.a_home, placement.b_home, placement.c_home), strict=True
        )
    )
    resident, inbound, copied = Counter(), Counter(), [{} for _ in range(placement.cores)]
    for homes, size in ((a, product.a_bytes), (b, product.b_bytes), (c, product.c_bytes)):
        for home in homes.values():
            resident[home] += size
    for i, j, ks, core in vertices_of(placement):
        resident[core] += product.partial_bytes
        inbound[c[i, j]] += product.partial_bytes * (c[i, j] != core)
        copied[core] |= {("a", i, k): product.a_bytes for k in ks if a[i, k] != core}
        copied[core] |= {("b", k, j): product.b_bytes for k in ks if b[k, j] != core}
    copies = [sum(blocks.values()) for blocks in copied]
    peaks = [resident[t] + max(copies[t], inbound[t]) for t in range(placement.cores)]
    return peaks, sum(copies) + sum(inbound.values())


def dealt_by_hand(product, cores, split, parts):
    a, b, c = masks_of(product)
    depth = len(b)
    slices = np.array_split(range(depth), parts)
    slice_of = {k: p for p, ks in enumerate(slices) for k in ks}

    def snake(entry):
        i, j, k = entry
        line, position = (j, i) if split == "col" else (i, j)
        return slice_of[k], line, -position if line % 2 else position, k

    found = sorted(map(tuple, np.argwhere(a[:, None, :] & b.T[None] & c[:, :, None])), key=snake)
    shares = [len(share) for share in np.array_split(range(len(found)), cores)]
    dealt, core, count = [], 0, 0
    for i, j, k in found:
        dealt.append((i, j, slice_of[k], core, k))
        count += 1
        if count >= (shares[core] if len(found) // cores > depth // parts else len(slices[slice_of[k]])):
            core, count = (core + 1) % cores, 0
    return [(i, j, [x[4] for x in run], core) for (i, j, _, core), run in groupby(dealt, lambda x: x[:4])]


def test_every_shared_model_case(shared_data):
    for case in json.loads((shared_data / "block_group_cases.json").read_text())["model_cases"]:
        product, cores, expect = case_product(case["inputs"]), case["inputs"]["T"], case["expect"]
        for scan, wanted in ((False, expect), (True, case["brute"])):
            found = estimate_memory(product, cores, scan=scan)
            assert (found.split, found.parts) == (wanted["split"], wanted["P"]), case["name"]
            assert found.peak_bytes == pytest.approx(wanted["bytes"], abs=0.006)
        found = estimate_memory(product, cores)
        phases = (expect["multiply"], expect["reduce"])
        assert (found.multiply_bytes, found.reduce_bytes) == pytest.approx(phases, abs=0.006)
        for split, wanted in case["per_split"].items():
            assert MemoryModel(product, cores, split).candidates() == wanted["candidates"]
            for scan, prefix in ((False, ""), (True, "brute_")):
                found = estimate_memory(product, cores, split=split, scan=scan)
                assert found.parts == wanted[prefix + "P"]
                assert found.peak_bytes == pytest.approx(wanted[prefix + "bytes"], abs=0.006)


def test_every_shared_placement_case(shared_data):
    for case in json.loads((shared_data / "block_group_cases.json").read_text())["placement_cases"]:
        inputs = case["inputs"]
        found = place(case_product(inputs), inputs["T"], split=inputs["split"], parts=inputs["P"])
        assert vertices_of(found) == [(v["i"], v["j"], v["k"], v["tile"]) for v in case["vertices"]]
        homes = {"A": found.a_home.tolist(), "B": found.b_home.tolist(), "C": found.c_home.tolist()}
        assert homes == case["homes_row_major"]
        assert (found.peak_bytes, found.traffic_bytes) == (case["peak"], case["comm"])
        assert max(found.resident_bytes + found.copied_bytes) == case["multiply_peak"]
        assert max(found.resident_bytes + found.inbound_bytes) == case["reduce_peak"]


@pytest.mark.parametrize(
    ("split", "first_slice"),
    [
        ("col", [[0, 3, 4, 7], [0, 3, 4, 7], [1, 2, 5, 6], [1, 2, 5, 6]]),
        ("row", [[0, 0, 1, 1], [3, 3, 2, 2], [4, 4, 5, 5], [7, 7, 6, 6]]),
    ],
)
def test_a_dense_product_is_dealt_in_a_snake(split, first_slice):
    found = place(BlockProduct(np.ones((4, 4)), 4, mode="dense_x_sparse"), 16, split=split, parts=2)
    assert all(core == first_slice[i][j] + 4 * ks[0] for i, j, ks, core in vertices_of(found))
    assert (found.estimate.multiply_bytes, found.estimate.reduce_bytes) == (20_480, 10_240)
    assert (found.peak_bytes, found.traffic_bytes) == (22_528, 196_608)


def test_homes_of_an_irregular_product():
    found = place(BlockProduct(IRREGULAR, 2, mode="dense_x_sparse"), 3, split="col", parts=2)
    assert found.b_home.tolist() == [0, 1, 0, 1, 1, 2, 2]
    assert found.a_home.tolist() == [1, 1, 0, 0, 2, 1, 1, 1, 0, 2]
    assert found.c_home.tolist() == [0, 0, 2, 2, 0, 1, 1, 1]
    assert (found.peak_bytes, found.traffic_bytes) == (47_104, 34_816)


@pytest.mark.parametrize(
    ("mode", "shape", "blocks", "cores", "sizes", "expected"),
    [
        ("dsd", (4, 64, 16), 512, 130, (2048, 2048, 4096, 2048), ("col", 6, 55285.50, 26624)),
        ("dsd", (4, 256, 64), 4096, 130, (2048, 256, 2048, 1024), ("row", 11, 124204.23, 46379.32)),
        ("dsd", (2, 2048, 2), 2048, 1472, (2048, 2048, 4096, 2048), ("col", 23, 97135.30, 96256)),
        ("dds", (8, 512, 8), 16, 1472, (2048, 2048, 4096, 2048), ("col", 17, 73835.38, 71680)),
        ("dds", (32, 64, 32), 256, 130, (2048, 256, 2048, 1024), ("row", 6, 78307.12, 26214.40)),
    ],
)
def test_the_estimate_chooses_split_and_parts(mode, shape, blocks, cores, sizes, expected):
    product = case_product({"mode": mode, "Z": blocks, **dict(zip("MKNabvc", shape + sizes, strict=True))})
    found = estimate_memory(product, cores)
    assert (found.split, found.parts) == expected[:2]
    assert (found.multiply_bytes, found.reduce_bytes) == pytest.approx(expected[2:], abs=0.006)


def test_overheads_are_charged_once_a_vertex():
    product = BlockProduct(np.ones((4, 4)), 4, multiply_overhead=100, reduce_overhead=7)
    found = estimate_memory(product, 16, split="col", parts=2)
    assert (found.multiply_bytes, found.reduce_bytes) == (20_480 + 2 * 100, 10_240 + 7)


@settings(max_examples=200)
@given(products(MODES[1:]), st.integers(1, 40), st.sampled_from(["col", "row"]), st.integers(1, 5))
def test_the_deal_matches_one_done_by_hand(product, cores, split, parts):
    found = place(product, cores, split=split, parts=parts)
    assert vertices_of(found) == dealt_by_hand(product, cores, split, min(parts, product.shape[1]))


@given(products(["sparse_x_dense"]), st.integers(1, 40))
def test_a_sparse_left_operand_is_placed_as_its_transpose(left, cores):
    sizes = {"a_bytes": left.b_bytes, "b_bytes": left.a_bytes, "c_bytes": left.c_bytes}
    right = BlockProduct(
        left.pattern.T, left.free, mode="dense_x_sparse", partial_bytes=left.partial_bytes, **sizes
    )
    found, mirror = place(left, cores), place(right, cores)
    assert found.estimate == mirror.estimate
    assert vertices_of(found) == [(j, i, ks, core) for i, j, ks, core in vertices_of(mirror)]
    assert found.core_bytes.tolist() == mirror.core_bytes.tolist()
    assert found.traffic_bytes == mirror.traffic_bytes


@settings(max_examples=60)
@given(products(MODES[1:]), st.integers(1, 40))
def test_homes_match_those_chosen_by_hand(product, cores):
    found = place(product, cores)
    vertices, v = vertices_of(found), product.partial_bytes
    held, pending = np.zeros((2, cores), int)
    for _, _, ks, core in vertices:
        held[core] += v
        pending[core] += v + len(ks) * (product.a_bytes + product.b_bytes)
    load, (a, b, c) = pending.copy(), masks_of(product)
    for mask, size, homes, reads in (
        (b, product.b_bytes, found.b_home, {(k, j, t) for _, j, ks, t in vertices for k in ks}),
        (a, product.a_bytes, found.a_home, {(i, k, t) for i, _, ks, t in vertices for k in ks}),
    ):
        for block, home in zip(np.argwhere(mask), homes, strict=True):
            if readers := [t for t in range(cores) if (*block, t) in reads]:
                assert home == readers[pending[readers].argmax()]
                pending[home] -= size
            else:
                assert home == load.argmin()
                load[home] += size
    for (i, j), home in zip(np.argwhere(c), found.c_home, strict=True):
        partials = np.bincount([t for *output, _, t in vertices if output == [i, j]], minlength=cores)
        assert home == (held - v * partials).argmin()
        held[home] += product.c_bytes + v * (partials.sum() - partials[home])


@settings(max_examples=60)
@given(products(), st.integers(1, 40))
def test_the_search_matches_one_done_by_hand(product, cores):
    depth, best = product.shape[1], (np.inf,)

    def succeeds(split, parts):
        nonlocal best
        peak = place(product, cores, split=split, parts=parts).peak_bytes if 1 <= parts <= depth else np.inf
        better = peak < best[0]
        best = (peak, split, parts) if better else best
        return better

    first = estimate_memory(product, cores)
    other = estimate_memory(product, cores, split={"col": "row", "row": "col"}[first.split])
    for guess in (first, other):
        if guess.peak_bytes < 1.3 * best[0]:
            start = min(guess.parts, depth)
            succeeds(guess.split, start)
            all(succeeds(guess.split, start + step) for step in range(1, 6))
            all(succeeds(guess.split, start - step) for step in range(1, 6))
    found = place(product, cores)
    assert (found.peak_bytes, found.split, found.parts) == best


@pytest.mark.parametrize("method", ["block_group", "round_robin", "partition"])
@given(products(), st.integers(1, 40))
def test_every_product_runs_once_and_bytes_are_exact(method, product, cores):
    if method == "partition":
        pytest.importorskip("mtkahypar")
    found = place(product, cores, method=method)
    a, b, c = masks_of(product)
    wanted = np.argwhere(a[:, None, :] & b.T[None] & c[:, :, None]).tolist()
    assert sorted([i, j, k] for i, j, ks, _ in vertices_of(found) for k in ks) == wanted
    i, j, k, a_block, b_block, c_block = found.products
    for mask, block, position in ((a, a_block, (i, k)), (b, b_block, (k, j)), (c, c_block, (i, j))):
        assert np.array_equal(np.argwhere(mask)[block], np.transpose(position))
    assert (found.core_bytes.tolist(), found.traffic_bytes) == recount(found)


def test_round_robin_deals_whole_outputs_in_turn():
    found = place(BlockProduct(IRREGULAR, 2, mode="dense_x_sparse"), 4, method="round_robin")
    assert found.vertex_core.tolist() == [0, 1, 2, 3, 0, 1]
    assert np.diff(found.vertex_start).tolist() == [4, 4, 1, 1, 2, 2]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("shape", [(3, 2), (0, 2), (2, 0), (0, 0)])
def test_an_empty_pattern_only_homes_the_dense_blocks(mode, shape):
    found = place(BlockProduct(scipy.sparse.csr_array(shape), 2, mode=mode), 1472)
    assert (found.split, found.parts, found.traffic_bytes, len(found.vertex_core)) == ("col", 1, 0, 0)
    assert found.resident_bytes.sum() == 2 * sum(shape) * 2048


@given(products(), st.integers(1, 9))
def test_a_planner_can_bring_its_own_assignment(product, cores):
    rng = np.random.default_rng(cores)
    assignment, owners = rng.integers(0, cores, product.product_count), rng.integers(0, cores, len(product.c))
    found = Placement.from_assignment(product, cores, assignment, c_home=owners)
    wanted = zip(*product.products[:3], assignment, strict=True)
    assert sorted(zip(*found.products[:3], found.product_core, strict=True)) == sorted(wanted)
    assert found.c_home.tolist() == owners.tolist()
    assert (found.core_bytes.tolist(), found.traffic_bytes) == recount(found)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p: place(p, 0), "cores must be a whole number of at least 1"),
        (lambda p: place(p, 10**6), "limit cores"),
        (lambda p: place(p, 4, method="blockgroup"), "Did you mean 'block_group'"),
        (lambda p: place(p, 4, split="column"), "Did you mean 'col'"),
        (lambda p: place(p, 4, parts=0), "parts must be"),
        (lambda p: BlockProduct([1, 0], 1), "two dimensions"),
        (lambda p: BlockProduct(IRREGULAR, 10**9), "limit block_products"),
        (lambda p: Placement.from_assignment(p, 2, [0]), "needs 4 entries"),
        (lambda p: Placement.from_assignment(p, 2, [0, 1, 2, 0]), "from 0 to 1"),
        (lambda p: Placement.from_assignment(p, 2, [0] * 4, order=[0, 1, 1, 3]), "exactly once"),
    ],
)
def test_bad_requests_name_their_cause(call, message):
    with pytest.raises(InputError, match=message):
        call(BlockProduct(np.eye(2), 2))
