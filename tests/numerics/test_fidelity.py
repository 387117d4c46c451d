import itertools

import numpy as np
import pytest

from tilesim import numerics as nm
from tilesim.errors import InputError

F32, BF16, F16, BFP8, BFP4, *_ = nm.FORMATS.values()


def random_tile(format, seed):
    tile = np.random.default_rng(seed).normal(size=(1, 32, 32))
    return nm.decode_tiles(nm.encode_tiles(tile, format), format)[0]


def split(values, high, low):
    fraction, exponent = np.frexp(values.astype(np.float64))
    top, both = (np.ldexp(np.trunc(fraction * 2**bits), exponent - bits) for bits in (high, high + low))
    return top, both - top


@pytest.mark.parametrize("phases", [1, 2, 3, 4])
def test_each_phase_adds_its_term(phases):
    a = np.array([[1 + 2**-4 + 2**-5 + 2**-10]], np.float32)  # register A never uses the last bit
    b = np.array([[1 + 2**-6 + 2**-10]], np.float32)
    terms = [(1 + 2**-4) * (1 + 2**-6), 2**-5 * (1 + 2**-6), (1 + 2**-4) * 2**-10, 2**-15]
    assert nm.matmul(b, a, phases, F32, F32) == sum(terms[:phases])
    assert nm.multiply(a, b, phases, F32, F32) == sum(terms[:phases])


@pytest.mark.parametrize("phases", [1, 2, 3, 4])
def test_every_pair_of_formats_against_the_four_terms(phases):
    for format_a, format_b in itertools.product([F32, BF16, F16, BFP8, BFP4], repeat=2):
        a, b = random_tile(format_a, 0), random_tile(format_b, 1)
        (a_high, a_low), (b_high, b_low) = split(a, 5, 5), split(b, 7, 4)
        terms = [(b_high, a_high), (b_high, a_low), (b_low, a_high), (b_low, a_low)][:phases]
        assert np.array_equal(nm.multiply(a, b, phases, format_a, format_b), sum(x * y for x, y in terms))
        product = nm.matmul(b, a, phases, format_b, format_a)
        np.testing.assert_allclose(product, sum(x @ y for x, y in terms), rtol=0, atol=1e-5)


@pytest.mark.parametrize(("format", "enough"), [(BFP4, 1), (BFP8, 2), (BF16, 4)])
def test_the_fidelity_at_which_a_format_is_exact(format, enough):
    a, b = random_tile(format, 2), random_tile(format, 3)
    exact = [np.array_equal(nm.multiply(a, b, phases, format, format), a * b) for phases in (1, 2, 3, 4)]
    assert exact.index(True) + 1 == enough


@pytest.mark.parametrize("phases", [1, 2, 3, 4])
def test_infinities_pass_without_a_warning(phases):
    a, b = (
        np.array([np.inf, 1, 2.0**100, np.inf], np.float32),
        np.array([1, -np.inf, 2.0**100, 0], np.float32),
    )
    np.testing.assert_array_equal(nm.multiply(a, b, phases, BF16, BF16), [np.inf, -np.inf, np.inf, np.nan])


def test_names():
    assert nm.fidelity_named("hifi2") == "HiFi2"
    with pytest.raises(InputError, match="Did you mean 'LoFi'"):
        nm.fidelity_named("LowFi")
