"""Each equation of stages 2 and 3 against a plain version."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import softmax

from pcl_kit.clustering import reliable
from pcl_kit.clustering.joint import joint_loss
from pcl_kit.clustering.prototypes import assign, prototypes
from pcl_kit.clustering.self_labelling import double_softmax_loss
from pcl_kit.models.heads import ClusterHeads
from pcl_kit.ops import similarity

quickly = settings(max_examples=25, deadline=None, derandomize=True)
seeds = st.integers(0, 1000)


@quickly
@given(seed=seeds, m=st.integers(5, 30), k=st.integers(1, 5))
def test_prototype_labels_follow_equations_5_to_7(seed, m, k):
    rng = np.random.default_rng(seed)
    f, p = rng.normal(size=(m, 4)), rng.random((2, m, k))
    centres = prototypes(torch.tensor(f), torch.tensor(p))
    both, single = (assign(torch.tensor(f), centres, overlap).numpy() for overlap in (True, False))
    for head in range(2):
        gamma = np.array([f[np.argsort(-column)[: m // k]].mean(0) for column in p[head].T])
        assert np.allclose(centres[head], gamma)
        distance = cdist(f, gamma, "cosine")
        claimed = [set(np.argsort(column)[: m // k]) for column in distance.T]
        for i in range(m):
            claims = [c for c in range(k) if i in claimed[c]]
            assert np.flatnonzero(both[head, i]).tolist() == claims
            kept = distance[i, single[head, i]].tolist()
            assert kept == pytest.approx(sorted(distance[i, claims])[:1])


@quickly
@given(seed=seeds)
def test_double_softmax_follows_equation_8(seed):
    rng = np.random.default_rng(seed)
    logits, member = 3 * rng.normal(size=(9, 4)), rng.random((9, 4)) < 0.4
    terms = [-np.log(softmax(softmax(logits[i]))[y]) for i, y in np.argwhere(member)]
    logits, member = torch.tensor(logits), torch.tensor(member)
    assert double_softmax_loss(logits, member) == pytest.approx(np.mean(terms))
    assert double_softmax_loss(logits, member & False) == 0


def test_batched_heads_are_independent_mlps():
    heads, x = ClusterHeads(3, (4, 5, 2)), torch.randn(6, 4)
    (w1, w2), (b1, b2) = heads.weights, heads.biases
    scaled = x / x.square().mean(1, keepdim=True).sqrt()
    expected = (scaled @ w1[1] + b1[1]).relu() @ w2[1] + b2[1]
    assert torch.allclose(heads(x)[1], expected, atol=1e-6)
    heads(x)[1].sum().backward()
    assert (w1.grad.abs().sum((1, 2)) > 0).tolist() == [False, True, False]


@pytest.mark.parametrize("neighbours", [1, 7, 100])
def test_consistency_follows_equation_9_in_blocks(neighbours, monkeypatch):
    monkeypatch.setattr(similarity, "_SIMILARITIES_AT_ONCE", 100)
    rng = np.random.default_rng(0)
    f, y = rng.normal(size=(31, 4)), rng.integers(3, size=31)
    nearest = np.argsort(cdist(f, f, "cosine"))[:, :neighbours]
    expected = [np.mean(y[row] == label) for row, label in zip(nearest, y, strict=True)]
    assert np.allclose(reliable.consistency(torch.tensor(f), torch.tensor(y), neighbours), expected)


def test_equation_10_is_strict_but_leaves_no_cluster_without_labels():
    ratios = torch.tensor([1.0, 0.95, 0.9, 0.2, 0.5, 0.3], dtype=torch.float64)
    kept = reliable.select_reliable(ratios, torch.tensor([0, 0, 0, 1, 1, 1]), 0.9)
    assert kept.tolist() == [True, True, False, False, True, False]


@quickly
@given(seed=seeds, eta=st.sampled_from([0.5, 0.95, 1.1]))
def test_joint_loss_follows_equations_11_and_12(seed, eta):
    rng = np.random.default_rng(seed)
    (labelled, weak, strong), y = 3 * rng.normal(size=(3, 8, 4)), rng.integers(4, size=8)
    first = np.mean([-np.log(softmax(row)[label]) for row, label in zip(labelled, y, strict=True)])
    pairs = zip(softmax(weak, axis=1), softmax(strong, axis=1), strict=True)
    second = sum(-np.log(s[w.argmax()]) for w, s in pairs if w.max() >= eta) / 8
    ours = joint_loss(*map(torch.tensor, (labelled, y, weak, strong)), eta)
    assert ours.tolist() == pytest.approx([first, second])
