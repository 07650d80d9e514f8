import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from pcl_kit.clustering.spreading import balance, between_clusters, spread, surest

quickly = settings(max_examples=15, deadline=None, derandomize=True)


@quickly
@given(seed=st.integers(0, 1000))
def test_spreading_nears_its_closed_form(seed):
    rng = np.random.default_rng(seed)
    f, labels = rng.normal(size=(120, 4)), rng.integers(-1, 3, size=120)
    w = np.zeros((120, 120))
    np.put_along_axis(w, cdist(f, f, "cosine").argsort()[:, 1:11], 1, axis=1)
    w += w.T
    y = np.column_stack([(labels == k) / (labels == k).sum() for k in range(3)])
    limit = 0.1 * np.linalg.solve(np.eye(120) - 0.9 * w / np.sqrt(np.outer(*[w.sum(1)] * 2)), y)
    assert np.allclose(spread(torch.tensor(f), torch.tensor(labels), 3), limit, atol=2e-4)


@quickly
@given(seed=st.integers(0, 1000))
def test_balancing_gives_equal_clusters_and_keeps_the_order_of_the_odds(seed):
    scores = np.random.default_rng(seed).random((40, 2)) * [3, 1]
    p = balance(scores).numpy()
    assert p.sum(1) == pytest.approx(1) and p.sum(0) == pytest.approx(20)
    assert np.array_equal(p[:, 0].argsort(), (scores[:, 0] / scores[:, 1]).argsort())


def test_each_cluster_keeps_its_own_surest():
    first = torch.tensor([0.99, 0.9, 0.95, 0.8, 0.45, 0.4])
    assert surest(torch.stack([first, 1 - first], 1), 0.5).tolist() == [0, -1, 0, -1, -1, 1]


def test_a_loud_direction_within_clusters_stops_deciding_who_is_near():
    x = torch.randn(200, 8, generator=torch.Generator().manual_seed(0)) * 0.3
    labels = torch.arange(200) % 2
    x[:, 0], x[:, 1] = 40 * x[:, 0], x[:, 1] + 2 * labels

    def purity(f):
        return (labels[cdist(f, f, "cosine").argsort()[:, 1:11]] == labels[:, None]).float().mean()

    assert purity(between_clusters(x, labels.where(torch.arange(200) < 100, -1))) > 0.99 > purity(x)
