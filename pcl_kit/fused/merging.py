"""Clusters of any size: many small groups, merged two at a time."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize


@dataclass(frozen=True)
class Tree:
    """Every clustering from one cluster to as many as there are leaves."""

    leaves: np.ndarray  # (N,) each shape's leaf, of L
    merges: np.ndarray  # (L - 1, 2) from fine to coarse; the second leaf's group joins the first's
    gaps: np.ndarray  # (L - 1,) the cosine distance between the two groups' means

    def cut(self, n_clusters: int) -> np.ndarray:
        """(N,) that many clusters, or the leaves if there are fewer, numbered from the largest."""
        group = np.arange(len(self.merges) + 1)
        for kept, joining in self.merges[: max(0, len(group) - n_clusters)]:
            group[group == joining] = kept
        return largest_first(group[self.leaves])


def merge(
    features: np.ndarray,
    groups: np.ndarray,
    evenness: float = 0.5,
    within: np.ndarray | None = None,
) -> Tree:
    """Always join the two groups with the least gap x (n_a n_b / (n_a + n_b)) ** evenness.

    features (N, D), groups (N,). An `evenness` of 1 is like Ward's rule, which prefers equal
    sizes; 0 ignores size. Each of the clusters `within` (N,) is completed before any two join.
    """
    within = np.zeros_like(groups) if within is None else within
    pairs, leaves = np.unique(np.stack([within, groups]), axis=1, return_inverse=True)
    member = sparse.csr_array((np.ones(len(leaves), "f4"), (leaves, np.arange(len(leaves)))))
    sums, sizes = member @ features, np.bincount(leaves)
    barred = np.where(pairs[0][:, None] == pairs[0], 0, 1e9)
    np.fill_diagonal(barred, np.inf)
    gap, merges, gaps = 1 - normalize(sums) @ normalize(sums).T, [], []
    for _ in range(len(sizes) - 1):
        cost = gap * (sizes[:, None] * sizes / (sizes[:, None] + sizes)) ** evenness + barred
        a, b = np.unravel_index(cost.argmin(), cost.shape)
        merges.append((a, b))
        gaps.append(float(gap[a, b]))
        sums[a], sizes[a] = sums[a] + sums[b], sizes[a] + sizes[b]
        gap[a] = gap[:, a] = 1 - normalize(sums) @ normalize(sums[[a]])[0]
        barred[b] = barred[:, b] = np.inf
    return Tree(leaves, np.array(merges, np.int64).reshape(-1, 2), np.array(gaps))


def largest_first(labels: np.ndarray) -> np.ndarray:
    """The same clusters (N,), numbered from 0 by falling size."""
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]
