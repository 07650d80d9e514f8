"""Scores against true labels. A true label of -1 means unlabelled and is left out."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from pcl_kit.errors import InputError


def match_clusters(labels: ArrayLike, clusters: ArrayLike) -> np.ndarray:
    """Each shape's class under the best one-to-one matching of clusters to classes: (N,).

    With more clusters than classes the spare clusters match nothing, and their shapes get -1.
    """
    known_labels, known_clusters = _labelled(labels, clusters)
    rows, columns = linear_sum_assignment(
        contingency_matrix(known_clusters, known_labels), maximize=True
    )
    partner = dict(
        zip(np.unique(known_clusters)[rows], np.unique(known_labels)[columns], strict=True)
    )
    return np.array([partner.get(cluster, -1) for cluster in np.asarray(clusters)])


def accuracy(labels: ArrayLike, clusters: ArrayLike) -> float:
    """ACC: the share of shapes whose cluster is matched to their class."""
    labels, clusters = _labelled(labels, clusters)
    return float(np.mean(match_clusters(labels, clusters) == labels))


def scores(labels: ArrayLike, clusters: ArrayLike) -> dict[str, float]:
    """ACC, NMI (normalised by the arithmetic mean of the entropies) and ARI."""
    labels, clusters = _labelled(labels, clusters)
    return {
        "ACC": accuracy(labels, clusters),
        "NMI": float(normalized_mutual_info_score(labels, clusters)),
        "ARI": float(adjusted_rand_score(labels, clusters)),
    }


def _labelled(labels: ArrayLike, clusters: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    labels, clusters = np.asarray(labels), np.asarray(clusters)
    if labels.ndim != 1 or labels.shape != clusters.shape:
        raise InputError(f"labels {labels.shape} and clusters {clusters.shape} must both be (N,)")
    known = labels != -1
    if not known.any():
        raise InputError("there is no labelled shape to score against")
    return labels[known], clusters[known]
