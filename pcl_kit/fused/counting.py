"""How many clusters are there?"""

from collections.abc import Mapping

import numpy as np
from sklearn.preprocessing import normalize
from torch import Tensor

from pcl_kit.fused.graph import diffuse, diffusion_steps, random_walk
from pcl_kit.ops.kmeans import k_means
from pcl_kit.ops.similarity import nearest_others

MOST_CLUSTERS = 40
_PLAUSIBLE = 0.9  # share of the best score


def silhouette(features: np.ndarray, labels: np.ndarray) -> float:
    """The mean of (b - a) / max(a, b), where a is a shape's mean cosine distance to its own
    cluster and b that to the nearest other one. A mean cosine is one dot product, so the time is
    linear in N."""
    unit, rows = normalize(features), np.arange(len(labels))
    member = labels[:, None] == np.unique(labels)
    own, sizes = member.argmax(1), member.sum(0)
    totals = sizes - unit @ (unit.T @ member.astype(unit.dtype))
    a = totals[rows, own] / np.maximum(sizes[own] - 1, 1)
    b = np.where(member, np.inf, totals / sizes).min(1)
    return float(np.mean((sizes[own] > 1) * (b - a) / np.maximum(a, b).clip(1e-9)))


def evidence_for_counts(features: Tensor, unwhitened: Tensor, seed: int = 0) -> dict[int, float]:
    """For each K, cluster `features` and take the silhouette of the result in `unwhitened`.

    Whitening makes sub-types as distinct as classes, so it would always favour a larger K.
    """
    walk, evidence = random_walk(nearest_others(features)), {}
    distinct = len(unwhitened.unique(dim=0))
    for k in range(2, max(2, min(MOST_CLUSTERS, distinct // 4)) + 1):
        smooth = diffuse(features.numpy(), walk, round(diffusion_steps(len(features), k)))
        evidence[k] = silhouette(unwhitened.numpy(), k_means(smooth, k, seed, starts=3))
    return evidence


def choose_count(evidence: Mapping[int, float]) -> tuple[int, tuple[int, int]]:
    """The best K, and the range of those that score nearly as well."""
    best = max(evidence, key=evidence.__getitem__)
    floor = evidence[best] - (1 - _PLAUSIBLE) * abs(evidence[best])
    close = [k for k, score in evidence.items() if score >= floor]
    return best, (min(close), max(close))
