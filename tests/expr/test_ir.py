import numpy as np
import pytest

import tilesim as ts
from tilesim import expr
from tilesim.expr.ir import Function
from tilesim.expr.propagation import propagate

NAN = np.nan
A = [1, 2, 3, NAN, 4, 5, 6, NAN, 7, 8, 9, NAN]
B = [1, 0, 1, NAN, 0, 2, 0, NAN, -1, 0, 3, NAN]
C = [1, 2, 0, NAN, 0, -1, 1, NAN]
INPUTS = {"a": A, "b": B, "c": C}
SUM_THEN_PRODUCT = """
%a = load <12>
%b = load <12>
%0 = add <12> %a, %b : 3x3 column_major
%c = load <8>
%1 = matmul <8> %0, %c : 3x3 column_major, 3x2 column_major -> 3x2 column_major
store <8> %1
""".strip()


def columns(flat, shape, name):
    return expr.matrix(flat, name, shape=shape, layout="column_major")


@pytest.mark.parametrize("fuse", [True, False])
def test_sum_of_padded_3x3s_times_a_padded_3x2(session, fuse):
    a, b, c = columns(A, (3, 3), "a"), columns(B, (3, 3), "b"), columns(C, (3, 2), "c")
    done = expr.evaluate(session, (a + b) @ c, fuse=fuse)
    # a + b has the rows (2, 4, 6), (2, 7, 8) and (4, 6, 12).
    assert done.read().tolist() == [[10, 2], [16, 1], [16, 6]]
    assert done.tensor.read().ravel().tolist() == [10, 16, 16, 0, 2, 1, 6, 0]
    assert done.ir("build") == SUM_THEN_PRODUCT
    assert "%c = load <8>  ; 3x2 column_major, pad 1" in done.ir("propagate")
    assert "store <8> %1  ; 3x2 column_major, pad 1" in done.ir("propagate")


def test_sum_of_padded_3x2s_times_a_2x4(session):
    a, b, c = columns(A[:8], (3, 2), "a"), columns(B[:8], (3, 2), "b"), columns(range(8), (2, 4), "c")
    done = expr.evaluate(session, (a + b) @ c)
    assert done.read().tolist() == [[4, 16, 28, 40], [7, 25, 43, 61], [6, 26, 46, 66]]
    assert "matmul <16>" in done.ir() and "%c = load <8>  ; 2x4 column_major\n" in done.ir()


def test_printed_ir_reads_back(session):
    x = expr.matrix(np.arange(12.0).reshape(3, 4), "x")
    y = expr.matrix(np.ones((4, 1)), "y", layout="tile")
    first = expr.evaluate(session, 2 - expr.softmax(x.T + y) @ x)
    again = expr.evaluate(session, expr.parse_ir(first.ir(), {"x": x, "y": y}))
    assert again.ir() == first.ir()
    assert (again.read() == first.read()).all()


def test_shapes_spread_both_ways_in_two_visits(session):
    text = """
        version 1
        %a = load <12>
        %b = load <12>
        %before = sub <12> %a, %b
        %stated = mul <12> %before, 2 : 3x3 column_major
        %after = relu <12> %stated
        %last = add <12> %after, %b
        store <12> %last
    """
    result = expr.parse_ir(text, INPUTS)
    function = Function(result._instruction)
    shapes, visits = propagate(function)
    assert {shapes[each] for each in function.instructions} == {(3, 3, "column_major")}
    assert max(visits.values()) == 2
    assert expr.evaluate(session, result).read().tolist() == [[1, 8, 15], [4, 8, 16], [5, 12, 15]]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("%b : 3x3 column_major", "%b : 3x3 row_major", ["%0 is 3x3 row_major", "%c is 3x2 column_major"]),
        ("3x2 column_major ->", "4x2 column_major ->", ["%0 is 3x3", "%c is 4x2", "columns of the first"]),
        ("-> 3x2", "-> 2x2", ["cannot give 2x2"]),
        ("3x3", "3x5", ["12 elements", "3x5"]),
        ("add <12>", "plus <12>", ["Line 3", "no operation 'plus'"]),
        ("%a, %b", "%a, %z", ["Line 3", "%z"]),
        ("%c = load <8>", "%c = load <9>", ["Line 4", "not a vector of 9"]),
        ("store <8> %1", "", ["one store"]),
        ("%a = load", "version 2\n%a = load", ["version 1"]),
    ],
)
def test_malformed_ir_is_explained(old, new, words):
    with pytest.raises(ts.InputError) as caught:
        expr.parse_ir(SUM_THEN_PRODUCT.replace(old, new), INPUTS)
    assert all(word in caught.value.message for word in words), caught.value.message


@pytest.mark.parametrize("combine", [lambda x, y: x + y, lambda x, y: x @ y])
def test_a_conflict_shows_both_operands(tiled, combine):
    a, b = tiled("a", 3, 4)[0], tiled("b", 5, 6)[0]
    with pytest.raises(ts.InputError, match=r"`relu\(a \* 2\)` is 3x4 and `b` is 5x6") as caught:
        combine(expr.relu(a * 2), b)
    assert caught.value.code == "shape_mismatch"


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        (np.zeros(11), {"shape": (3, 3)}, "11 elements"),
        (np.zeros(6), {"shape": (3, 3)}, "6 elements"),
        (np.zeros((2, 2, 2)), {}, "two sides"),
        (np.zeros((0, 3)), {}, "at least 1"),
        (np.zeros(3, complex), {}, "real numbers"),
        (np.zeros((2, 2)), {"layout": "rowmajor"}, "row_major"),
        (np.broadcast_to(0.0, (2**20, 2**20)), {}, "tensor_bytes"),
    ],
)
def test_bad_inputs_are_refused(data, options, words):
    with pytest.raises(ts.InputError, match=words):
        expr.matrix(data, **options)
