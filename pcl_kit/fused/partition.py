"""Choosing among clusterings: even or uneven sizes, and how many clusters."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import torch
from sklearn.preprocessing import normalize
from torch import Tensor

from pcl_kit.clustering.reliable import consistency, select_reliable
from pcl_kit.clustering.spreading import between_clusters, spread
from pcl_kit.fused.graph import consensus, diffuse, random_walk
from pcl_kit.fused.merging import Tree, largest_first, merge
from pcl_kit.models.whitening import Whitening
from pcl_kit.ops.kmeans import k_means
from pcl_kit.ops.similarity import NEIGHBOURS, nearest_others

MOST_CLUSTERS = 40
EVENNESS = (0.0, 0.15, 0.3, 0.5, 0.8)
_GROUPS = 60
_MARGIN = 0.05  # of silhouette, by which a merging must beat the consensus
_KINDS_APART = 0.65  # a cosine distance in the fixed metric
_CLEAR = 0.92  # a silhouette that says all there is to say
_PLAUSIBLE = 0.13  # below the best evidence


class Partitions:
    """The clusterings of a collection. Both arguments are (N, D) with rows of length 1.

    The graph comes from `features`, which are fitted to the collection. Clusterings are judged in
    `fixed`, which is not, so that a large class's sub-types do not look like classes. `smooth`
    is `fixed` after three steps of diffusion, in which a long or bent class is compact.
    """

    def __init__(self, features: Tensor, fixed: Tensor, seed: int = 0) -> None:
        self.features, self.fixed, self.seed = features, fixed.numpy(), seed
        self.walk = random_walk(nearest_others(features))
        self.smooth = normalize(self.walk @ (self.walk @ (self.walk @ self.fixed)), copy=False)
        self.distinct = len(np.unique(self.fixed[:10_000].round(5), axis=0))

    @cached_property
    def groups(self) -> np.ndarray:
        """(N,) many small groups, each nearly always of one kind."""
        count = min(_GROUPS, max(3, self.distinct // 4), len(self.fixed))
        return k_means(diffuse(self.features.numpy(), self.walk, 3), count, self.seed, starts=2)

    def candidates(self, n_clusters: int) -> dict[str, np.ndarray]:
        """The consensus, which tends to even sizes, and mergings that care less and less."""
        found = {"consensus": consensus(self.features, self.walk, n_clusters, self.seed)}
        if 1 < n_clusters <= self.groups.max():
            trees = {e: merge(self.fixed, self.groups, e) for e in EVENNESS}
            found |= {f"merged, evenness {e}": tree.cut(n_clusters) for e, tree in trees.items()}
        return found

    def score(self, labels: np.ndarray) -> float:
        return 0.7 * silhouette(self.fixed, labels) + 0.3 * silhouette(self.smooth, labels)

    def best(self, n_clusters: int) -> np.ndarray:
        """(N,) the consensus, unless a merging is clearly better; then with its borders settled."""
        found = self.candidates(n_clusters)
        scores = {
            name: self.score(c) + _MARGIN * (name == "consensus") for name, c in found.items()
        }
        chosen = found[max(scores, key=scores.__getitem__)]
        return largest_first(settle(self.features, torch.from_numpy(self.fixed), chosen))

    def tree(self, labels: np.ndarray | None = None) -> Tree:
        """From coarse to fine. The clusters `labels` (N,) are one of its cuts."""
        return merge(self.fixed, self.groups, within=labels)

    def evidence(self) -> dict[int, float]:
        """For each K, the silhouette of the tree's cut, and a little for each split so far that
        parted groups as unlike as two kinds are."""
        tree = self.tree()
        gaps = tree.gaps[::-1][: MOST_CLUSTERS - 1]
        counts = range(2, 2 + len(gaps))
        credit = 0.06 * np.cumsum(gaps - _KINDS_APART) + 0.02 * np.log(counts)
        scores = [min(_CLEAR, silhouette(self.smooth, tree.cut(k))) for k in counts]
        return dict(zip(counts, (scores + credit).tolist(), strict=True))


def settle(features: Tensor, fixed: Tensor, labels: np.ndarray) -> np.ndarray:
    """Decide the doubtful shapes again, by spreading the reliable labels as in stage 3."""
    given, sizes = torch.from_numpy(labels).long(), np.bincount(labels)
    if sizes.min() < 2 or len(labels) < 2 * NEIGHBOURS:
        return labels
    sure = given.where(select_reliable(consistency(features, given, NEIGHBOURS), given, 0.85), -1)
    main = Whitening.fit(fixed[:10_000], min(192, len(fixed) // 4), strength=0)
    reduced = torch.cat([main(rows) for rows in fixed.split(10_000)])
    both = torch.cat([features, between_clusters(reduced, sure)], dim=1)
    scores = spread(both, sure, len(sizes)) * sizes**0.5
    settled = np.where(scores.any(1), scores.argmax(1), labels)
    return settled if len(set(settled)) == len(sizes) else labels


def silhouette(unit: np.ndarray, labels: np.ndarray) -> float:
    """The mean of (b - a) / max(a, b), where a is a shape's mean cosine distance to its own
    cluster and b that to the nearest other one. For rows (N, D) of length 1, a mean cosine is one
    dot product, so the time is linear in N."""
    rows, member = np.arange(len(labels)), labels[:, None] == np.unique(labels)
    if member.shape[1] < 2:
        return 0.0
    own, sizes = member.argmax(1), member.sum(0)
    totals = sizes - unit @ (unit.T @ member.astype(unit.dtype))
    a = totals[rows, own] / np.maximum(sizes[own] - 1, 1)
    b = np.where(member, np.inf, totals / sizes).min(1)
    return float(np.mean((sizes[own] > 1) * (b - a) / np.maximum(a, b).clip(1e-9)))


def choose_count(evidence: Mapping[int, float]) -> tuple[int, tuple[int, int]]:
    """The best K, and the range of those that score nearly as well."""
    best = max(evidence, key=evidence.__getitem__)
    close = [k for k, score in evidence.items() if score >= evidence[best] - _PLAUSIBLE]
    return best, (min(close), max(close))
