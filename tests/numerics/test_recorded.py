"""The bytes that Tenstorrent's own simulator gave."""

import json

import numpy as np
import pytest

from tests.numerics.cases import at_the_seam, through_kernels


@pytest.fixture
def recorded(shared_data):
    pools = dict(np.load(shared_data / "numerics" / "vectors.npz"))
    return json.loads(pools["cases"].tobytes()), pools


@pytest.mark.parametrize("run", [at_the_seam, through_kernels])
def test_every_recorded_case_is_bit_identical(recorded, run):
    cases, pools = recorded
    expected = [pools[case["output"]["format"]][case["output"]["tiles"]] for case in cases]
    wrong = [
        case["name"]
        for case, pages in zip(cases, expected, strict=True)
        if not np.array_equal(run(case, pools), pages)
    ]
    assert cases
    assert wrong == []
