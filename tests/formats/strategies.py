"""Random matrices and random legal compositions."""

import numpy as np
import scipy.sparse as sp
from hypothesis import strategies as st

from tilesim.errors import InputError
from tilesim.sparse.formats.space import CSR
from tilesim.sparse.formats.transformations import TRANSFORMATIONS

# The example in Nandy et al., "Abstractions for Specifying Sparse Matrix Data Transformations".
SLIDES = sp.csr_array(np.array([[1.0, 5, 0, 0], [7, 2, 0, 0], [0, 0, 3, 6], [0, 0, 0, 4]]))

seeds = st.integers(0, 2**32)


@st.composite
def matrices(draw, largest=12):
    rng = np.random.default_rng(draw(seeds))
    shape = rng.integers(1, largest + 1, 2)
    present = rng.random(shape) < rng.choice([0, 0.05, 0.3, 0.3, 0.6, 1])
    present[rng.random(shape[0]) < 0.2] = False
    return sp.csr_array(present * rng.integers(1, 9, shape) * rng.choice([-1.0, 1.0], shape))


def _any_step(rng, loops, sizes):
    def pick(options):
        return options[rng.integers(len(options))]

    at = rng.integers(len(loops))
    loop, outside = loops[at], loops[at - 1]
    return pick(
        [
            ("make_dense", pick(["column", "slot"])),
            ("make_dense", "column"),
            ("skew", loop, pick(loops), pick([-1, -1, 1, -2])),
            ("tile", loop, pick(sizes)),
            ("permute", *map(str, rng.permutation(loops))),
            ("compact", loop, *pick([(), (outside,)])),
            ("compact_and_pad", loop, *pick([(), (outside,)])),
            ("coalesce", outside, loop),
            ("reorder_iterations", pick(["rcm", "length"])),
            ("reorder_data", pick(["rcm", "first_touch"])),
        ]
    )


@st.composite
def compositions(draw, sizes=(1, 2, 3, 4)):
    rng = np.random.default_rng(draw(seeds))
    space, steps, length = CSR, [], rng.integers(1, 8)
    for _ in range(500):
        if len(steps) >= length and not space.guarded:
            break
        name, *args = _any_step(rng, space.names, sizes)
        if len(steps) >= length and name in ("tile", "skew", "permute"):
            continue
        try:
            space = TRANSFORMATIONS[name](space, *args).space
        except InputError:
            continue
        steps.append({name: args})
    return steps
