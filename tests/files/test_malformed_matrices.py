"""A malformed matrix file is read as its author meant, or the message names the cause."""

import pytest

import tilesim as ts
from tilesim.sparse import read_matrix

SKEW = [[0, -1, -2], [1, 0, -3], [2, 3, 0]]


@pytest.fixture
def read(tmp_path):
    def read(kind, text):
        (tmp_path / "m.mtx").write_text(f"%%MatrixMarket matrix {kind}\n{text}".replace(";", "\n"))
        return read_matrix(tmp_path / "m.mtx").toarray().tolist()

    return read


@pytest.mark.parametrize(
    ("symmetry", "values", "matrix"),
    [
        ("skew-symmetric", "1;2;3", SKEW),
        ("skew-symmetric", "0;1;2;0;3;0", SKEW),
        ("skew-symmetric", "0;1;2;-1;0;3;-2;-3;0", SKEW),
        ("symmetric", "1;2;3;2;4;5;3;5;6", [[1, 2, 3], [2, 4, 5], [3, 5, 6]]),
    ],
)
def test_an_array_may_list_more_than_its_triangle(read, symmetry, values, matrix):
    assert read(f"array real {symmetry}", f"3 3;{values}") == matrix


@pytest.mark.parametrize(
    ("kind", "text", "cause"),
    [
        ("array real skew-symmetric", "3 3;0;1;2;7;3;0", "line 6: .* zeros on its diagonal"),
        ("array real skew-symmetric", "3 3;0;1;2;0", "declares 3 entries, but 4 follow"),
        ("array real symmetric", "2 2;1;2;3;4", "values disagree"),
        ("coordinate pattern general", "% 6 6 2;2 1;3 1", "'6 6 2' on line 2 .* comment"),
        ("coordinate integer general", "%;% by me 6 6 2;2 1 5;3 1 4", "'6 6 2' on line 3 .* comment"),
        ("coordinate real general", "%6 6 0", "'6 6 0' on line 2 .* comment"),
        ("array real general", "%2 1;1.5;2.5", "'2 1' on line 2 .* comment"),
    ],
)
def test_the_message_names_the_cause(read, kind, text, cause):
    with pytest.raises(ts.InputError, match=cause):
        read(kind, text)


def test_an_old_size_in_a_comment_does_no_harm(read):
    assert read("coordinate real general", "% 1 2 2;1 2 1;1 2 5") == [[0, 5]]
