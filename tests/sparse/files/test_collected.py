"""Other people's files, against SciPy where it reads them rightly and against their text where not."""

import numpy as np
import pytest
import scipy.io
from scipy.sparse import csr_array

from tilesim.errors import InputError
from tilesim.sparse.files import read_matrix

REFUSED = {
    "young1c.mtx": "line 478: .* is complex",
    "array_hermitian.mtx": "line 5: .* is complex",
    "matrix_fp64.mtx": "line 7: .* not a finite number",
}
SAME_AS = {"west0067_jumbled.mtx": "west0067.mtx", "west0067_noheader.mtx": "west0067.mtx"}
SHAPE_COUNT_AND_SUM = {
    "dlmc_tf_mag90_attn_q.smtx": ((512, 512), 26214, 26214),
    "dlmc_tf_mag98_ffn1.smtx": ((2048, 512), 20971, 20971),
    "dlmc_tf_vd98_ffn1.smtx": ((2048, 512), 0, 0),
    "matrix_uint64.mtx": ((7, 7), 10, 2.0**64),
    "own_comment_between_entries.mtx": ((2, 2), 2, 3.5),
    "own_fortran_D_exponent.mtx": ((3, 3), 3, 153.9975),
    "own_integer_header_real_values.mtx": ((2, 2), 2, 201.5),
    "own_leading_plus.mtx": ((2, 2), 2, 3.5),
    "own_symmetric_both_triangles.mtx": ((2, 2), 3, 7),
    "own_upper_case_banner.mtx": ((2, 2), 2, 3.5),
    "own_utf8_bom.mtx": ((2, 2), 2, 3.5),
    "vector_coordinate.mtx": ((4, 1), 3, 707),
    "windows_newlines.mtx": ((3, 3), 3, 3),
}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_every_collected_file(shared_data):
    paths = {path.name: path for path in shared_data.glob("matri*/*mtx*")}
    assert paths.keys() > REFUSED.keys() | SAME_AS.keys() | SHAPE_COUNT_AND_SUM.keys()
    for name, path in paths.items():
        if name in REFUSED:
            with pytest.raises(InputError, match=REFUSED[name]):
                read_matrix(path)
            continue
        matrix = read_matrix(path)
        if name in SHAPE_COUNT_AND_SUM:
            shape, count, total = SHAPE_COUNT_AND_SUM[name]
            assert (matrix.shape, matrix.nnz, matrix.sum()) == (shape, count, pytest.approx(total)), name
        else:
            expected = csr_array(scipy.io.mmread(paths[SAME_AS.get(name, name)]))
            assert matrix.shape == expected.shape, name
            assert (matrix != expected).nnz == 0, name
            assert np.all(matrix.data), name
