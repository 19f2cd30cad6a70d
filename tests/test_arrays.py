"""A user's matrices, as they are really saved."""

import numpy as np
import pytest

from gemm_ladder.core.errors import StudyError
from gemm_ladder.study.importing.arrays import read_array

MATRIX = [[1.5, -2, 3000], [0.25, 5, -6.5]]


def read(tmp_path, content, dtype="float32", mark=None, warn=print):
    path = tmp_path / "a.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_array(path, dtype, mark, warn).tolist()


@pytest.mark.parametrize(
    "content",
    [
        "1.5,-2,3000\n0.25,5,-6.5",
        "  1.5  -2  3e3\r\n  .25  +5  -6.5\r\n",
        "1.5\t-2\t3000\t\n\n0.25\t5\t-6.5\t\n",
        "1,5;-2;3.000\n;;\n0,25;5;-6,5\n",
        "1,5 -2 3000\n0,25 5 -6,5\n",
        '"1,5","-2","3000"\n"0,25","5","-6,5"\n',
        '1.5,\N{MINUS SIGN}2,"3,000"\n0.25,5,-6.5\n',
        "sep=;\nMatrix A\n\nx;y;z\n1.5;-2;3000\n0.25;5;-6.5\n",
        "Matrix A, 2 x 3\n# saved today\n,1.5,-2,3000\n,0.25,5,-6.5\n",
        "| 1.5 | -2 | 3000 |\n| 0.25 | 5 | -6.5 |\n",
        "1.5\t-2\t3000\n0.25\t5\t-6.5\n".encode("utf-16"),
    ],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(tmp_path, content):
    assert read(tmp_path, content) == MATRIX


@pytest.mark.parametrize(
    ("content", "dtype", "says"),
    [
        ("", "float32", "a.csv"),
        ("a,b\nc,d", "float32", "a.csv"),
        ("1,2\n3", "float32", "line 2:.* 1 .* 2"),
        ("1,,3\n4,5,6", "float32", "line 1: cell 2.*''"),
        ("l,2\n3,4", "float32", "line 1: cell 1.*'l'"),
        (",0,1\n0,5,6\n1,7,8", "float32", "line 1:.*labels"),
        ("1,234;2\n3;4", "float32", "line 1:.*--decimal"),
        ("1\t30.000", "float32", "30000.*--decimal"),
        ("#DIV/0!,2\n3,4", "float32", "cell 1.*'#DIV/0!'"),
        (",a,b\n0,5,6\n1,7,8", "float32", "line 1:.*labels"),
        ("NA,NA\n1,2", "float32", "cell 1.*'NA'"),
        ("1O\n2", "float32", "cell 1.*'1O'"),
        ("1,000\n12,050", "float32", "line 1:.*000.*--decimal"),
        ("1e400", "float64", "line 1:.*1e400"),
        ("1,2\n" * 60 + "3,x", "float32", "line 61: cell 2.*'x'"),
        ("1,5;2\n" * 60 + "1.5;2", "float32", "line 61: cell 1.*'1.5'"),
        pytest.param(f'1,"{"2" * 200_000}"', "float32", "line 1:", id="a long cell"),
        ("1 2.5", "int32", r"\[0, 1\].*2.5"),
        ("2147483648", "int32", "2147483648.*int32"),
        ("1e39", "float32", "39.*float32"),
    ],
)
def test_a_file_that_is_wrong_or_unclear_is_refused_with_the_cause(tmp_path, content, dtype, says):
    with pytest.raises(StudyError, match=says):
        read(tmp_path, content, dtype)


@pytest.mark.parametrize(("content", "rows"), [("a,b\n5,6", 1), ("0\n5", 2)])
def test_a_line_that_may_be_a_heading_is_pointed_out(tmp_path, content, rows):
    said = []
    assert len(read(tmp_path, content, warn=said.append)) == rows
    assert ["line 1" in each for each in said] == [True]


@pytest.mark.parametrize(
    ("content", "option"),
    [
        ("0,1,2\n1.5,2.5,3.5\n4.5,5.5,6.5", "header=False"),
        ("0\t1\n7\t5", "header=False"),
        ("0\n1.5\n2.0", "header=False"),
        ("0,1.5,2.5\n1,4.0,5.5", "index=False"),
    ],
)
def test_what_may_be_pandas_labels_is_refused_until_the_user_chooses(tmp_path, content, option):
    with pytest.raises(StudyError, match=rf"line 1.*{option}.*\+0"):
        read(tmp_path, content)
    assert len(read(tmp_path, f"+{content}")) == len(content.splitlines())


def test_a_matrix_that_counts_from_zero_is_numbers(tmp_path):
    assert read(tmp_path, "0,1,2\n3,4,5") == [[0, 1, 2], [3, 4, 5]]


def test_the_decimal_mark_can_be_given(tmp_path):
    assert read(tmp_path, "1,5\n2,5") == [[1, 5], [2, 5]]
    assert read(tmp_path, "1,5\n2,5", mark="comma") == [[1.5], [2.5]]


def test_npy_of_any_order_and_type_is_read_and_a_pickle_is_not(tmp_path):
    np.save(path := tmp_path / "a.npy", np.asfortranarray(MATRIX, ">f8"))
    assert read_array(path, "float32", None, print).tolist() == MATRIX
    path.write_bytes(path.read_bytes().replace(b"}", b" "))
    with pytest.raises(StudyError, match=path.name):
        read_array(path, "float32", None, print)
    for content in (np.array([{}]), np.ones(2, complex), np.ones((0, 3))):
        np.save(path, content)
        with pytest.raises(StudyError, match=path.name):
            read_array(path, "float32", None, print)
