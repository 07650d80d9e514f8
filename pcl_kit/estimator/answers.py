"""Which shapes to ask a user about, and carrying the answers to the rest."""

from collections import Counter
from collections.abc import Collection, Mapping

import numpy as np
from torch import Tensor

from pcl_kit.fused.graph import diffuse, random_walk
from pcl_kit.ops.kmeans import k_means
from pcl_kit.ops.similarity import nearest_others

_MOVED = 0.5  # in cosine: how much nearer a shape must be to follow one that was moved


def questions(features: Tensor, count: int, answered: Collection[int]) -> np.ndarray:
    """Up to `count` positions: the central shapes of groups with no answer yet, largest first."""
    smooth = _smoothed(features)
    distinct = len(np.unique(smooth.round(5), axis=0))
    groups = k_means(smooth, min(distinct, count + len(answered)), starts=2)
    unanswered = np.setdiff1d(groups, groups[list(answered)])
    members = sorted((np.flatnonzero(groups == group) for group in unanswered), key=len)[::-1]
    central = [rows[(smooth[rows] @ smooth[rows].sum(0)).argmax()] for rows in members]
    return np.array(central[:count], np.int64)


def carry(features: Tensor, clusters: np.ndarray, answers: Mapping[int, str]) -> np.ndarray:
    """(N,) a name for every shape, from its cluster (N,) and the answers, position -> name.

    A cluster without answers is "cluster k". In any other, a shape follows the nearest answer.
    A lone answer with another cluster's name is a move, and takes only its like with it.
    """
    found = np.array([default_name(k) for k in range(clusters.max() + 1)], object)[clusters]
    rows, names = np.array(list(answers), int), np.array(list(answers.values()), object)
    smooth = _smoothed(features)

    def follow(handicap: np.ndarray) -> None:
        for cluster in np.unique(clusters[rows]):
            members, inside = clusters == cluster, clusters[rows] == cluster
            given, cost = smooth[rows[inside]], handicap[inside]
            blocks = np.array_split(smooth[members], 1 + members.sum() // 1024)
            nearest = np.concatenate([(block @ given.T - cost).argmax(1) for block in blocks])
            found[members] = names[inside][nearest]

    follow(np.zeros(len(rows)))
    main = {k: Counter(found[clusters == k]).most_common(1)[0][0] for k in np.unique(clusters)}
    pairs = list(zip(clusters[rows], names, strict=True))
    uses = Counter(pairs)
    moved = [uses[k, n] == 1 and n != main[k] and n in main.values() for k, n in pairs]
    follow(_MOVED * np.array(moved))
    found[rows] = names
    return found


def default_name(cluster: int) -> str:
    return f"cluster {cluster}"


def _smoothed(features: Tensor) -> np.ndarray:
    return diffuse(features.numpy(), random_walk(nearest_others(features)), 1)
