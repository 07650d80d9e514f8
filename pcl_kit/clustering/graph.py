"""Clusters from a neighbour graph: diffusion, then a consensus of k-means runs."""

import numpy as np
import torch
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize
from torch import Tensor

from pcl_kit.clustering.reliable import most_similar

NEIGHBOURS = 10
_STARTS = 4  # k-means runs for each amount of diffusion


def nearest_others(features: Tensor) -> Tensor:
    """(N, k) the nearest shapes of each, itself first. Small collections get fewer."""
    return most_similar(features, features, 1 + min(NEIGHBOURS, max(1, len(features) // 10)))[1]


def random_walk(nearest: Tensor) -> sparse.csr_array:
    """(N, N) the chance of each step on the symmetric neighbour graph."""
    n, k = nearest.shape
    links = sparse.csr_array((np.ones(n * k, np.float32), nearest.flatten(), np.arange(n + 1) * k), (n, n))
    return normalize(links + links.T, norm="l1")


def diffuse(features: np.ndarray, walk: sparse.csr_array, steps: int) -> np.ndarray:
    """Replace each row of features (N, D) by its neighbours' mean, `steps` times, and normalise."""
    for _ in range(steps):
        features = walk @ features
    return normalize(normalize(features) - normalize(features).mean(0))


def k_means(features: np.ndarray | Tensor, n_clusters: int, seed: int = 0, starts: int = 10) -> np.ndarray:
    """(N,) clusters by k-means++, the best of several starts by its own objective."""
    return KMeans(n_clusters, n_init=starts, random_state=seed).fit_predict(np.asarray(features))
