"""Formats, fidelity and rounding through real kernels, against values worked out bit by bit."""

import numpy as np
import pytest

import tilesim as ts
from tilesim.blocked import Product, plan_product


def product(left, right, formats=("bfloat16", "float32"), **plan):
    """The first row of `left @ right`, each given as {(row, column): value}, by the blocked kernels."""
    depth = max(inner for _, inner in left) // 32 + 1
    a, b = np.zeros((32, 32 * depth)), np.zeros((32 * depth, 32))
    for matrix, entries in ((a, left), (b, right)):
        for position, value in entries.items():
            matrix[position] = value
    with ts.Session({"preset": "wormhole", "grid": [1, 1]}) as session:
        plan.setdefault("fp32_dest_acc_en", True)
        blocks = plan_product(session.device, (1, depth, 1), format=formats[1], **plan)
        in0, in1, out = *(session.tensor(x, formats[0]) for x in (a, b)), session.empty((32, 32), formats[1])
        run = session.load(Product(blocks, in0=in0, in1=in1, out=out).program("product"))
        run.wait(run.submit("product", group=blocks.group))
        return out.read()[0].tolist()


def ones(bits):
    """1.11...1 in binary, with that many ones after the point."""
    return 2 - 2.0**-bits


@pytest.mark.parametrize(("fidelity", "phases"), [("LoFi", 1), ("HiFi2", 2), ("HiFi3", 3), ("HiFi4", 4)])
@pytest.mark.parametrize(
    ("format", "bits"),
    [("bfloat4_b", 2), ("bfloat8_b", 6), ("bfloat16", 7), ("float16", 10), ("float32", 23)],
)
def test_each_phase_adds_its_term(format, bits, fidelity, phases):
    # The right operand has 4 high and 5 low bits, and the left 6 and 4.
    a_high, b_high = ones(min(bits, 4)), ones(min(bits, 6))
    a_low, b_low = ones(min(bits, 9)) - a_high, ones(min(bits, 10)) - b_high
    terms = [a_high * b_high, a_low * b_high, a_high * b_low, a_low * b_low]
    value = {(0, 0): ones(bits)}
    assert product(value, value, (format, "float32"), math_fidelity=fidelity)[0] == sum(terms[:phases])


def test_lofi_cuts_the_right_operand_harder_than_the_left():
    fine, one = {(0, 0): 1 + 2**-5}, {(0, 0): 1}
    assert product(fine, one, math_fidelity="LoFi")[0] == 1 + 2**-5
    assert product(one, fine, math_fidelity="LoFi")[0] == 1


@pytest.mark.parametrize(
    ("format", "packed"),
    [
        ("float32", [1 + 2**-8, -1 - 2**-8, 1.75 + 2**-10, 2**-7, 0.24609375]),
        ("bfloat16", [1 + 2**-7, -1 - 2**-7, 1.75, 2**-7, 0.24609375]),  # ties go away from zero
        ("float16", [1 + 2**-8, -1 - 2**-8, 1.75 + 2**-10, 2**-7, 0.24609375]),
        ("bfloat8_b", [1, -1, 1.75, 2**-6, 0.25]),  # in steps of 1/64, from the shared exponent
        ("bfloat4_b", [1, -1, 1.75, 0, 0.25]),  # and then cut to steps of 1/4
    ],
)
def test_the_packer_rounds_each_format_its_own_way(format, packed):
    sums = [(1, 2**-8), (-1, -(2**-8)), (1.75, 2**-10), (2**-7, 0), (0.24609375, 0)]
    right = {(inner, column): part for column, parts in enumerate(sums) for inner, part in enumerate(parts)}
    assert product({(0, 0): 1, (0, 1): 1}, right, ("float32", format))[:5] == packed


@pytest.mark.parametrize(
    ("format", "wide", "in0_block_w", "total"),
    [
        ("bfloat16", True, 6, 258),  # float32 holds 258.5, which is rounded once
        ("bfloat16", False, 6, 256),  # each half is lost as it is added
        ("bfloat16", False, 2, 256),  # the middle step's halves make a 1, and L1 rounds 257 to even
        ("float16", False, 6, 258.5),  # float16 tiles make Dst float16, which has three more bits
    ],
)
def test_where_a_long_sum_is_rounded(format, wide, in0_block_w, total):
    """256, then a half from each of five more tiles."""
    left = {(0, 32 * tile): 1 for tile in range(6)}
    right = {(32 * tile, 0): 0.5 if tile else 256 for tile in range(6)}
    assert product(left, right, (format, format), fp32_dest_acc_en=wide, in0_block_w=in0_block_w)[0] == total


def test_products_within_one_tile_are_summed_before_dst_rounds():
    left, right = (
        {(0, inner): 1 for inner in range(5)},
        {(inner, 0): 0.5 if inner else 256 for inner in range(5)},
    )
    assert product(left, right, ("bfloat16", "bfloat16"), fp32_dest_acc_en=False)[0] == 258
