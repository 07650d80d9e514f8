"""k-means, the baseline of every lesson and a part of the fused recipe."""

import numpy as np
from sklearn.cluster import KMeans
from torch import Tensor


def k_means(
    features: np.ndarray | Tensor, n_clusters: int, seed: int = 0, starts: int = 10
) -> np.ndarray:
    """(N,) clusters by k-means++, the best of several starts by its own objective."""
    return KMeans(n_clusters, n_init=starts, random_state=seed).fit_predict(np.asarray(features))
