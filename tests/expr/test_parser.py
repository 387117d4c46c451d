import numpy as np
import pytest
from scipy import special

import tilesim as ts
from tilesim import expr

RNG = np.random.default_rng(0)
A, B = RNG.integers(1, 9, (2, 5, 5)) / 4
V = np.arange(5.0)
INPUTS = {"a": A, "b": B, "v": V, "half": 0.5}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-a + +b * 2 - 1e-1", -A + B * 2 - 0.1),
        ("a @ b.T / sqrt(a.shape[1])", A @ B.T / np.sqrt(5)),
        ("transpose(a) @ b - v", A.T @ B - V),
        ("1 / a + a ** 3 - b ** -0.5", 1 / A + A**3 - B**-0.5),
        ("np.exp(half * np.maximum(a, 1))", np.exp(np.maximum(A, 1) / 2)),
        ("a.sum(axis=1, keepdims=True) + row_max(b)", (A.sum(1) + B.max(1))[:, None]),
        ("sum(a, axis='column') - colmax(b) + mean(a, -2)", (A.sum(0) - B.max(0) + A.mean(0))[None]),
        ("min(a) * pi + sum(b)", [[A.min() * np.pi + B.sum()]]),
        ("softmax(a, dim=0)", special.softmax(A, 0)),
        ("h = a * b; h = h + 1\nh * h", (A * B + 1) ** 2),
        ("def f(x, s=2):\n  y = x * s\n  return y - b\nf(f(a), s=3)", (A * 2 - B) * 3 - B),
        ("f = lambda a: a + 1\nf(b)", B + 1),
        ("  swish(a, 2)\n", A * special.expit(2 * A)),
    ],
)
def test_what_a_numpy_user_types(session, text, expected):
    expression = expr.parse(text, INPUTS, functions={"swish(x, beta)": "x * sigmoid(beta * x)"})
    done = expr.evaluate(session, expression, format="float32")
    np.testing.assert_allclose(done.read(), expected, rtol=3e-3, atol=1e-3)
    np.testing.assert_allclose(done.reference(), expected)


@pytest.mark.parametrize(
    ("text", "words", "marked"),
    [
        ("a + rellu(b)", "Did you mean 'relu'", "rellu(b)"),
        ("a + bb * 2", "no input 'bb'", "bb"),
        ("relu(a @ v) + 1", "`a` is 5x5 and `v` is 1x5", "a @ v"),
        ("b + sum(a, axis=2)", "no axis 2", "sum(a, axis=2)"),
        ("max(a, b)", "use maximum", "max(a, b)"),
        ("exp(a, b)", "too many", "exp(a, b)"),
        ("a ^ 2", "**", "a ^ 2"),
        ("a ** 1.7", "exp(p * log(x))", "a ** 1.7"),
        ("a + * b", "cannot be read", "*"),
        ("a + 'b'", "needs a matrix", "a + 'b'"),
        ("1 + a[0]", "only names", "a[0]"),
        ("def f(x): return f(x)\nf(a)", "calls itself", "f(x)"),
        ("é = a; é + nope", "no input", "nope"),
    ],
)
def test_errors_point_at_their_place(text, words, marked):
    with pytest.raises(ts.InputError) as caught:
        expr.parse(text, INPUTS)
    problem, line, marks = caught.value.message.splitlines()
    assert words in problem
    assert line[marks.index("^") : len(marks)] == marked


@pytest.mark.parametrize("text", ["open({path}, 'w')", "import os\nos.mkdir({path})", "[open({path}, 'w')]"])
def test_text_is_never_run(tmp_path, text):
    with pytest.raises(ts.InputError):
        expr.parse(text.format(path=repr(str(tmp_path / "made"))), INPUTS)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("text", ["", "# nothing", "2 + 2", "relu", "a\0", "0 / 0 * a", "9 ** 9 ** 9 * a"])
def test_what_is_no_matrix_is_refused(text):
    with pytest.raises(ts.InputError) as caught:
        expr.parse(text, INPUTS)
    assert caught.value.code == "bad_expression"


DOUBLINGS = "".join(f"def f{n + 1}(x): return f{n}(x + 1) + f{n}(x + 2)\n" for n in range(30))


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("relu(" * 101 + "a" + ")" * 101, "expression_depth"),
        ("(" * 5000 + "a" + ")" * 5000, "expression_depth"),
        ("-" * 50_000 + "a", "expression_depth"),
        ("a" + " + a" * 50_000, "expression_depth"),
        ("a = relu(a)\n" * 101, "expression_depth"),
        (f"def f0(x): return x\n{DOUBLINGS}f30(a)", "expression_terms"),
    ],
    ids=range(6),
)
def test_limits_are_named(text, limit):
    with pytest.raises(ts.InputError, match=limit) as caught:
        expr.parse(text, INPUTS)
    assert caught.value.code == "limit_exceeded" and len(caught.value.message) < 400


def test_the_deepest_expression_runs(session):
    done = expr.evaluate(session, expr.parse("abs(" * 99 + "a - b" + ")" * 99, INPUTS))
    assert (done.read() == abs(A - B)).all() and len(done.kernels) == 1


def test_numpys_scalars_work_and_its_functions_point_to_those_of_expr():
    a = expr.matrix(A, name="a")
    assert repr(np.float32(2) * a - np.int64(1) / a) == repr(2 * a - 1 / a)
    with pytest.raises(ts.InputError, match=r"NumPy's maximum .* expr\.maximum"):
        np.maximum(a, 0)
    with pytest.raises(ts.InputError, match=r"Wrap data in expr\.matrix"):
        A @ a
