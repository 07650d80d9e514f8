"""Clusters from a neighbour graph: diffusion, then a consensus of k-means runs."""

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from torch import Tensor

from pcl_kit.ops.kmeans import k_means
from pcl_kit.ops.similarity import links_between

_TRACE = 0.001  # of its own features stays with a shape, so that no two become the same
_STARTS = 4  # k-means runs for each amount of diffusion


def random_walk(nearest: Tensor) -> sparse.csr_array:
    """(N, N) the chance of each step on the symmetric neighbour graph."""
    return normalize(links_between(nearest), norm="l1")


def diffuse(features: np.ndarray, walk: sparse.csr_array, steps: int) -> np.ndarray:
    """Replace each row of features (N, D) by its neighbours' mean, `steps` times, and normalise."""
    smooth = features
    for _ in range(steps):
        smooth = walk @ smooth
    smooth = normalize(smooth) + _TRACE * features
    return normalize(smooth - smooth.mean(0))


def consensus(
    features: Tensor, walk: sparse.csr_array, n_clusters: int, seed: int = 0
) -> np.ndarray:
    """(N,) clusters, which tend to be of similar size.

    k-means runs after several amounts of diffusion; shapes that it mostly keeps together stay so.
    """
    steps = min(32, max(3, len(features) / n_clusters / 12))  # large clusters take longer to cross
    seeds, votes = np.random.default_rng(seed), []
    for share in (0.7, 1.0, 1.4):
        smooth = diffuse(features.numpy(), walk, round(share * steps))
        for start in seeds.integers(2**31, size=_STARTS):
            votes.append(
                np.eye(n_clusters, dtype=np.float32)[k_means(smooth, n_clusters, start, 3)]
            )
    return k_means(np.hstack(votes), n_clusters, seed)
