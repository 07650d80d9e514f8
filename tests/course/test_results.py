import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel

from pcl_kit.course.results import by_seed, summarise, verdict

ROWS = [
    {"Name": n, "ACC": a, "Num": c}
    for n, a, c in [("b", 0.5, 9), ("a", 1, 4), ("b", 0.7, 11), ("a", 1, 4)]
]


def test_rows_become_means_beside_the_paper():
    table = summarise(ROWS, {"a": "0.9", "c": "0.1"}, ["Paper"])
    assert table.values.tolist() == [
        ["b", "0.600 ± 0.141", "0.500", "10 ± 1", ""],
        ["a", "1.000 ± 0.000", "1.000", "4 ± 0", "0.9"],
    ]
    assert by_seed(ROWS).to_dict("list") == {"b": [0.5, 0.7], "a": [1, 1]}


@pytest.mark.parametrize(
    ("gains", "outcome"),
    [
        ([2, 3, 4], "held"),
        ([-2, -3, -4], "not held"),
        ([1, 4, 4], "within noise"),
        ([0, 0], "within noise"),
        ([5], "needs more seeds"),
    ],
)
def test_verdicts(gains, outcome):
    assert verdict(pd.Series(gains))["Verdict"] == outcome


def test_the_interval_is_that_of_a_paired_t_test():
    a, b = np.random.default_rng(0).normal(size=(2, 5))
    low, high = ttest_rel(a, b).confidence_interval()
    assert verdict(pd.Series(a - b))["95% interval"] == f"{low:.3f} to {high:.3f}"
