import itertools

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from eigencut._core.errors import InputError
from eigencut.data.pairs import check_pairs


@pytest.mark.parametrize(
    "given",
    [
        [(0, 1), (2, 3)],
        np.array([[0, 1], [2, 3]], np.uint8),
        np.array([[0.0, 1.0], [2.0, 3.0]]),
        pd.DataFrame({"a": [0, 2], "b": [1, 3]}, dtype="Int64"),
        {(0, 1), (2, 3)},
        [{0, 1}, {2, 3}],
        zip([0, 2], [1, 3], strict=True),
    ],
)
def test_pairs_may_come_in_any_container(given):
    pairs = check_pairs(given, None, 4)
    assert sorted(pairs.must.tolist()) == [[0, 1], [2, 3]]
    assert pairs.must.dtype == np.int64
    assert pairs.cannot.shape == (0, 2)


@pytest.mark.parametrize("nothing", [None, [], np.empty((0, 2))])
def test_no_pairs_are_none(nothing):
    assert check_pairs(nothing, nothing, 5) is None


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ([(0, 1), (3, 10)], r"out of range: \(3, 10\).*0 to 9"),
        ([(-1, 2)], r"\(-1, 2\)"),
        ([(0, 10**30)], "out of range"),
        ([(i, 99) for i in range(10)], "and 2 more"),
        ([(0, 1.5)], r"\(0.0, 1.5\)"),
        ([(0, np.nan)], "nan"),
        ([(0, None)], "None"),
        ([("ann", "bo")], "ann"),
        ([(True, False)], "True"),
        ([(0, 1), (2, 3, 4)], r"\(2, 3, 4\) is not a pair"),
        ([0, 1], r"not \(2,\)"),
        (np.zeros((2, 5), int), r"not \(2, 5\)"),
        (sp.eye_array(10), "sparse"),
        (7, "not 7"),
    ],
)
def test_malformed_pairs_are_named(given, words):
    with pytest.raises(InputError, match=f"cannot_link.*{words}"):
        check_pairs(None, given, 10)


@pytest.mark.parametrize(
    ("must", "cannot", "words"),
    [
        ([], [(4, 4)], "parts row 4 from itself"),
        ([(2, 7)], [(7, 2)], "row 7 and row 2 are both"),
        ([(1, 5), (8, 5), (8, 3), (0, 2)], [(0, 1), (1, 3)], "row 1 – row 5 – row 8 – row 3"),
        ([(1, 2), (3, 4)], [(1, 2), (3, 4)], "Other contradicted cannot-links: row 3 and row 4"),
        (list(itertools.pairwise(range(90))), [(0, 89)], "row 7 – … – row 82"),
    ],
)
def test_contradictions_are_named_with_their_chain(must, cannot, words):
    with pytest.raises(InputError, match=f"contradictory.*{words}"):
        check_pairs(must, cannot, 100)


def test_rows_can_be_named_by_their_ids():
    with pytest.raises(InputError, match="ann – bo – cy"):
        check_pairs([(0, 1), (1, 2)], [(0, 2)], 3, name=["ann", "bo", "cy"].__getitem__)


def test_must_links_must_leave_enough_groups():
    chain = [(0, 1), (1, 2), (3, 3)]
    assert check_pairs(chain, None, 4, n_clusters=2) is not None
    with pytest.raises(InputError, match="2 groups, too few for 3"):
        check_pairs(chain, None, 4, n_clusters=3)
