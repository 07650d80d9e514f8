from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pcl_kit import metrics
from pcl_kit.errors import InputError


@settings(deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 3)), min_size=1, max_size=20))
def test_accuracy_is_the_best_one_to_one_matching(pairs):
    a, b = np.array(pairs).T
    best = max(np.mean(np.array(names)[b] == a) for names in permutations(range(4)))
    assert metrics.accuracy(a, b) == pytest.approx(best)
    assert metrics.accuracy(b, a) == pytest.approx(best)


def test_scores_of_a_worked_example():
    scores = metrics.scores([0, 0, 1, 1], [5, 5, 7, 9])
    assert scores == pytest.approx({"ACC": 0.75, "NMI": 1 / 1.25, "ARI": 4 / 7})


def test_unlabelled_shapes_are_left_out():
    assert metrics.accuracy([0, 1, -1, -1], [1, 0, 0, 2]) == 1
    with pytest.raises(InputError, match="no labelled"):
        metrics.scores([-1, -1], [0, 1])
    with pytest.raises(InputError, match="must both be"):
        metrics.scores([0, 1], [0])
