"""Matrix Market and DLMC text, as it is specified and as it is found."""

import io
import re

import numpy as np
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.sparse import coo_array, csr_array

from tilesim.errors import InputError
from tilesim.sparse.files import read_matrix

GENERAL = "%%MatrixMarket matrix coordinate real general\n"
SYMMETRIC = GENERAL.replace("general", "symmetric")
SKEW = GENERAL.replace("general", "skew-symmetric")
COMPLEX = GENERAL.replace("real", "complex")
PATTERN = GENERAL.replace("real", "pattern")
ARRAY = GENERAL.replace("coordinate", "array")


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "m.mtx"

    def read(text, encoding="utf-8", **options):
        path.write_bytes(text.encode(encoding))
        matrix = read_matrix(path, **options)
        assert (type(matrix), matrix.dtype) == (csr_array, np.float64)
        assert matrix.has_canonical_format
        assert matrix.data.all()
        return matrix

    return read


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            GENERAL + "1 4 4\n1 1 1.5D+02\n1 2 +.5\n1 3 \N{MINUS SIGN}2.\n1 4 1.5-100",
            [[150, 0.5, -2, 1.5e-100]],
        ),
        (GENERAL.replace("real", "integer") + "1 2 2\n1 1 1.5\n1 2 18446744073709551616", [[1.5, 2.0**64]]),
        (GENERAL.upper() + "1 1 1\n1 1 7", [[7]]),
        ("\n% saved by hand\n  " + GENERAL[1:] + "1 1 1\n1 1 7", [[7]]),
        (GENERAL + "1 2 2 % size\n\n%d\n1\t1\t7 # seven\n  % more\n1.0 2e0 8\n\x1a", [[7, 8]]),
        (GENERAL + "1 3 5\n1 1 1\n1 1 2\n1 2 5\n1 2 -5\n1 3 0", [[3, 0, 0]]),
        (GENERAL + "1 2 0", [[0, 0]]),
        (PATTERN + "1 2 1\n1 2", [[0, 1]]),
        (COMPLEX + "1 1 1\n1 1 7 0", [[7]]),
        (SYMMETRIC + "2 2 2\n1 1 1\n1 2 3", [[1, 3], [3, 0]]),
        (SYMMETRIC + "2 2 3\n1 1 1\n2 1 3\n1 2 3", [[1, 3], [3, 0]]),
        (SYMMETRIC + "3 3 2\n2 1 3\n1 3 4", [[0, 3, 4], [3, 0, 0], [4, 0, 0]]),
        (SKEW + "2 2 1\n1 2 3", [[0, 3], [-3, 0]]),
        (SKEW + "2 2 3\n1 2 3\n2 1 -3\n1 1 0", [[0, 3], [-3, 0]]),
        (GENERAL.replace("matrix", "vector") + "2 1\n2 7", [[0], [7]]),
        (ARRAY.replace("matrix", "vector") + "2\n6\n7", [[6], [7]]),
        ("1 2 1\n1 2 7", [[0, 7]]),
        ("1 2 1\n1 2", [[0, 1]]),
        ("2, 3, 3\n0 1 3 \n2 1 0 \n", [[0, 0, 1], [1, 1, 0]]),
        ("1, 2, 0\n0 0 \n\n", [[0, 0]]),
    ],
)
def test_forms_that_read(read, text, expected):
    assert read(text).toarray().tolist() == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "latin-1"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("text", [PATTERN + "% Zürich\n1 2 1\n1 2\n", "1, 2, 1\n0 1\n1\n"])
def test_encodings_and_line_endings(read, text, encoding, newline):
    assert read(text.replace("\n", newline), encoding).toarray().tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (GENERAL + "2 2 2\n1 1 1", 2, "declares 2 entries, but 1 follow"),
        (GENERAL + "2 2 1\n1 1 1\n\n2 2 2", 5, "one entry more than the 1"),
        (GENERAL + "2 2 1\n%\n3 1 1", 4, "row 3 is out of range"),
        (GENERAL + "2 2 1\n4294967297 1 1", 3, "row 4294967297 is out of range"),
        (GENERAL + "2 2 1\n1 0 1", 3, "counts from 1"),
        (GENERAL + "2 2 1\n1 1.5 1", 3, "column 1.5"),
        (GENERAL + "2 2 1\nnan 1 1", 3, "row nan"),
        (GENERAL + "2 2 1\n1 1 NaN", 3, "nan is not a finite number"),
        (GENERAL + "2 2 1\n1 1 1e999", 3, "inf is not a finite number"),
        (GENERAL + "2 2 2\n1 1 1e308\n1 1 1e308", 3, "once summed"),
        (GENERAL + "2 2 1\n1 1 1,5", 3, "a point before decimals"),
        (GENERAL + "2 2 1\n1 1 50%", 3, "'50%' is not a number"),
        (GENERAL + "2 2 1\n1 1 1_0", 3, "'1_0' is not a number"),
        (GENERAL + "2 2 1\n1 1 1 000", 3, "expected 'row column value'"),
        (GENERAL + "2 2 2\n1 1\n2 2 2 2", 3, "expected 'row column value'"),
        (GENERAL + "2 2\n1 1 1", 2, "expected 'rows columns entries'"),
        (GENERAL + "2 -2 0", 2, "whole numbers"),
        (PATTERN + "2 2 1\n1 1 5", 3, "expected 'row column'"),
        (COMPLEX + "2 2 2\n1 1 1 0\n2 2 1 2", 4, "(1+2j) is complex"),
        (SYMMETRIC + "2 2 2\n2 1 3\n1 2 4", 4, "line 3, but their values disagree"),
        (SYMMETRIC + "3 3 3\n2 1 3\n3 1 5\n1 2 3", 5, "listed only once"),
        (SYMMETRIC + "2 3 0", 2, "must be square"),
        (SKEW + "2 2 2\n2 1 3\n1 2 3", 4, "disagree"),
        (SKEW + "2 2 1\n2 2 3", 3, "zeros on its diagonal"),
        (ARRAY + "2 2\n1 2\n3 4", 3, "expected 'value'"),
        (GENERAL.replace("general", "symetric") + "1 1 0", 1, "Did you mean 'symmetric'"),
        (SYMMETRIC.replace("Matrix", "Matirx") + "2 2 1\n2 1 1", 1, "expected a banner"),
        ("<!DOCTYPE html>\n", 1, "not a matrix file"),
        ("2, 2, 2\n0 1\n0 1", 2, "expected 3 row offsets, found 2"),
        ("3, 2, 2\n0 2 1 2\n0 1", 2, "must rise"),
        ("2, 2, 2\n0 1 2\n0 2", 3, "2 is out of range"),
        ("2, 2, 2\n0 1 2\n0 1 1", 3, "found more"),
        ("2, 2, 2\n0 1 2\n0 1\n5 5", 4, "more here"),
    ],
)
def test_faults_name_the_file_the_line_and_the_cause(read, text, line, cause):
    with pytest.raises(InputError, match=rf"m\.mtx, line {line}: .*{re.escape(cause)}"):
        read(text)


@pytest.mark.parametrize(
    ("format", "fits", "beyond"),
    [
        ("fp16", -65519, -65520),
        ("float32", 3.4028235e38, 3.5e38),
        ("bfp8", 3e38, 1e39),
        ("int32", -5, 0.5),
        ("uint32", 5, -5),
    ],
)
def test_the_range_of_a_format(read, format, fits, beyond):
    assert read(f"{GENERAL}1 1 1\n1 1 {fits}", format=format).sum() == fits
    with pytest.raises(InputError, match="line 4") as raised:
        read(f"{GENERAL}1 2 2\n1 1 {fits}\n1 2 {beyond}", format=format)
    assert raised.value.code == "value_out_of_range"


def test_lines_are_counted_across_a_large_file(read):
    count = 150_000
    body = "".join(f"{row} 1 {row}\r\n" + "% note\r\n" * (row % 1000 == 0) for row in range(1, count))
    assert read(f"{GENERAL}{count} 1 {count - 1}\n{body}").data.tolist() == list(range(1, count))
    with pytest.raises(InputError, match=f"line {2 + count + 149}: the value inf"):
        read(f"{GENERAL}{count} 1 {count}\n{body}1 1 inf")


def test_a_long_smtx_line_is_not_cut_inside_a_number(read):
    columns = list(range(0, 900_000, 3))
    text = f"1, 900000, {len(columns)}\n0 {len(columns)}\n{' '.join(map(str, columns))}"
    assert read(text).indices.tolist() == columns


@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric"])
@pytest.mark.parametrize("layout", [np.asarray, coo_array])
@given(
    arrays(
        float,
        st.tuples(st.integers(1, 7), st.integers(1, 7)),
        elements=st.just(0.0) | st.floats(-1e300, 1e300),
    )
)
def test_what_scipy_writes_reads_back_exactly(read, symmetry, layout, matrix):
    if symmetry != "general":
        square = matrix[: min(matrix.shape), : min(matrix.shape)]
        matrix = square + square.T if symmetry == "symmetric" else square - square.T
    written = io.BytesIO()
    scipy.io.mmwrite(written, layout(matrix), symmetry=symmetry, precision=17)
    assert np.array_equal(read(written.getvalue().decode()).toarray(), matrix)


@given(arrays(bool, st.tuples(st.integers(1, 9), st.integers(1, 9))))
def test_smtx_reads_back(read, pattern):
    matrix = csr_array(pattern)
    offsets, columns = (" ".join(map(str, indices)) for indices in (matrix.indptr, matrix.indices))
    text = "{}, {}, {}\n{}\n{}\n".format(*pattern.shape, matrix.nnz, offsets, columns)
    assert np.array_equal(read(text).toarray(), pattern)
