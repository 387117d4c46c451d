"""What a page's prose says about its output still holds. Refreshing a page does not rewrite its prose."""

import re
from itertools import pairwise

import pytest

from tests.lessons.pages import page_of
from tests.lessons.running import SCRIPTS


def output(lesson, block=0):
    """One of the outputs on a lesson's page: 0 is the script's own, and -1 the exercise's."""
    page = page_of(SCRIPTS[lesson - 1]).read_text(encoding="utf-8")
    return re.findall(r"<!-- output.*? -->\n```text\n(.*?)```", page, re.DOTALL)[block]


def columns(lesson, block=0):
    """Its numbers by column, from the right, in the rows that have as many as the last."""
    rows = [line.replace(",", "").replace("%", "").split() for line in output(lesson, block).splitlines()]
    numbers = [[float(word) for word in row if re.fullmatch(r"[\d.]+", word)] for row in rows]
    width = len(numbers[-1])
    return list(zip(*(reversed(row) for row in numbers if len(row) == width), strict=True))


def falls(numbers):
    return all(later < earlier for earlier, later in pairwise(numbers))


def near(number, share=0.05):
    return pytest.approx(number, rel=share)


def test_a_command_costs_more_than_a_hundred_additions():
    one, four, _ = columns(2)[0]
    price = (four - one) / 3
    assert price > one - price
    assert columns(2, -1)[0][-1] == near(one + 99 * price)


def test_batches_hide_the_wait_for_dram_and_smaller_pages_do_not():
    waiting, _, cycles, _ = columns(4)
    assert falls(cycles) and waiting[0] > 80 and waiting[-1] < 30
    assert columns(4, -1)[2] == near(cycles, 0.15)


def test_two_pages_beat_one_and_eight_help_only_an_uneven_pace():
    three_kernels, (one, two, eight), _ = columns(5)
    assert two < 0.75 * one and eight == near(two) and three_kernels[0] == near(two, 0.2)
    long_line, short_line, _ = columns(5, -1)
    assert short_line[2] < 0.9 * short_line[1] and long_line[2] == near(long_line[1])


def test_the_vector_unit_is_dearer_than_the_matrix_unit():
    pack, (matrix, vector, exponential), _ = columns(6)
    assert matrix < pack[0] and 3 * matrix < vector < exponential / 2


def test_bfloat8_needs_two_passes():
    lofi, *others = map(int, re.findall(r"Fi\d? +\d+  (\d+)", output(7, -1)))
    assert len(others) == 3 and lofi < min(others) == max(others)


def test_the_largest_share_sets_the_time():
    *_, on_50, on_99, on_100 = columns(8)[1]
    assert on_100 < 0.9 * on_99 and on_99 > 0.95 * on_50
    *_, on_33, on_34, on_49 = columns(8, -1)[1]
    assert on_34 < 0.9 * on_33 and on_49 > 0.95 * on_34


def test_senders_that_share_links_move_no_more_than_one():
    noc_1, noc_0, *_ = columns(9)
    alone = noc_0[0]
    assert (noc_0[1], noc_1[2]) == near((6 * alone, 6 * alone), 0.1)
    assert (noc_1[0], noc_1[1], noc_0[2], noc_0[3], noc_1[3]) == near((alone,) * 5, 0.2)
    assert columns(9, -1)[0][-1] == near(2 * noc_1[3], 0.2)


def test_a_port_and_the_long_way_round_are_slower():
    _, by_hand, _, by_port = columns(10)[0]
    _, just_below, _, far_corner = columns(10, -1)[0]
    assert by_hand < by_port and far_corner < just_below


def test_the_tree_pays_only_on_many_cores():
    tree, owner, _ = columns(11)
    assert tree[:3] == near(owner[:3], 0.15) and tree[-1] < owner[-1] / 2


def test_a_broadcast_pays_only_on_many_cores_and_needs_room():
    cycles = columns(12)[0]
    assert cycles[0] < cycles[1] and cycles[-1] < cycles[-2]
    assert columns(12, -1)[0][-1] > cycles[-1]


def test_each_matmul_reads_less_and_is_faster():
    busy, cycles, tiles = columns(13)
    assert tiles == (8192, 4096, 512) and falls(cycles) and busy[-1] < 50
    _, [without_reuse], [tiles_without] = columns(13, -1)
    assert tiles_without == 1024 and without_reuse > cycles[1] / 2.5


def test_blocks_and_the_longest_row_set_a_sparse_products_time():
    dense, banded, uneven, scattered = columns(14)[0]
    assert dense / 8 < banded < uneven < dense == near(scattered)


def test_cheaper_partials_favour_more_parts():
    best, with_cheaper = (int(re.search(r"with (\d+) parts", output(15, block))[1]) for block in (0, -1))
    assert 1 < best < with_cheaper < 32
    assert "passes: 1;" in output(15) and "passes: 1;" not in output(15, 1)


def test_patches_beat_block_group_and_dealing_like_cards_does_not():
    cycles, peaks, cores = columns(16)
    assert all(falls(figures[chip : chip + 2]) for figures in (cycles, peaks) for chip in (0, 2))
    assert cores[2] < 1472 / 2
    assert falls(columns(16, -1)[0][::-1])


def test_the_smallest_format_is_not_the_fastest():
    cycles, _, size = (column[-8:] for column in columns(17))
    assert min(size[:4]) == size[2] and cycles[3] < cycles[2]
    assert min(cycles[5:7]) > 5 * cycles[4]


def test_fusion_makes_the_cheap_steps_cheap():
    _, add, product, bias, relu, fused, _ = map(int, re.findall(r"(\d+) cycles", output(18).replace(",", "")))
    assert add + bias + relu > product and fused < 1.6 * product
    assert output(18, -1).partition("fuse=True")[2].count("cycles  ") == 2


def test_the_race_comes_out_right_and_is_reported_until_it_is_cured():
    endings = re.findall(r"^--- .*\n(\w+)", output(19), re.MULTILINE)
    assert endings == ["16", "deadlock", "16", "source_in_use"]
    assert "source_in_use" in output(19, 1) and "16 of 16" in output(19, -1)


def test_the_bottleneck_moves():
    assert re.findall(r"%  (\w+)\n", output(20) + output(20, -1)) == ["reader", "writer", "reader", "math"]


def test_batching_gains_more_than_a_faster_noc():
    gain, fast, slow, *_ = columns(21)
    assert gain[0] > 15 and max(gain[1:]) < 8 and slow[1] < fast[0] and slow[-1] > slow[1]
