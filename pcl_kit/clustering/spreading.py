"""Our stage 3: reliable labels spread over the neighbour graph, into clusters of equal size.

Reliable labels hold only easy shapes, so a network that is trained on them learns nothing about
the hard ones. On the graph, a hard shape is reached through a chain of similar shapes.
"""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from pcl_kit.models.whitening import Whitening, within_groups
from pcl_kit.ops.similarity import links_between, nearest_others

_ONWARD = 0.9  # the share of a score that comes from the neighbours; the rest is the shape's own
_STEPS = 50


def between_clusters(features: Tensor, labels: Tensor) -> Tensor:
    """Features (N, D) -> (N, 64) in which the variation within labelled clusters is evened out.

    What is left standing tells clusters apart, so fewer links of the graph cross between them.
    """
    known, x = labels >= 0, (features - features.mean(0)).double()
    variances, axes = torch.linalg.eigh(known.sum() * within_groups(x[known], labels[known]))
    evened = (x @ axes * (variances + 0.01 * variances.mean() + 1e-9).rsqrt()).float()
    return Whitening.fit(evened, 64, strength=0)(evened)


def spread(features: Tensor, labels: Tensor, n_clusters: int) -> np.ndarray:
    """Label spreading (Zhou et al. 2004): Z <- a S Z + (1 - a) Y, with S = D^-1/2 W D^-1/2.

    features (N, D), labels (N,) with -1 for none -> scores (N, K). Each column of Y sums to 1, so
    a cluster with many labels is no stronger than one with few.
    """
    links = links_between(nearest_others(features)[:, 1:])
    scale = sparse.diags_array(links.sum(1) ** -0.5)
    step, seeds = scale @ links @ scale, labels.numpy()[:, None] == np.arange(n_clusters)
    scores = start = seeds / seeds.sum(0).clip(1)
    for _ in range(_STEPS):
        scores = _ONWARD * (step @ scores) + (1 - _ONWARD) * start
    return scores


def balance(scores: np.ndarray) -> Tensor:
    """Scores (N, K) -> probabilities under which clusters are equally large, as Eq. 7 assumes.

    Rows and columns are normalised in turn (Sinkhorn). Squaring first makes it the doubtful
    shapes that move.
    """
    scores = scores + 1e-15  # for shapes that no label reaches
    odds = (scores / scores.sum(1, keepdims=True)) ** 2
    for _ in range(_STEPS):
        odds /= odds.sum(0)
        odds /= odds.sum(1, keepdims=True)
    return torch.from_numpy(odds)


def surest(probabilities: Tensor, share: float) -> Tensor:
    """(N, K) -> (N,) the likeliest cluster for the surest `share` of each, and -1 for the rest."""
    certainty, labels = probabilities.max(1)
    kept = torch.full_like(labels, -1)
    for cluster in labels.unique():
        members = (labels == cluster).nonzero()[:, 0]
        order = certainty[members].argsort(descending=True, stable=True)
        kept[members[order[: max(1, round(share * len(members)))]]] = cluster
    return kept
