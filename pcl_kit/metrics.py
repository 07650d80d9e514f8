"""Scores against true labels. A true label of -1 means unlabelled and is left out."""

from collections.abc import Sequence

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
    distinct, positions = np.unique(np.asarray(clusters), return_inverse=True)
    return np.array([partner.get(cluster, -1) for cluster in distinct])[positions]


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


def overlaps(truth: np.ndarray, predicted: np.ndarray, n_classes: int) -> np.ndarray:
    """(2, n_classes): each class's intersection and union, in points."""
    truth, predicted = truth[truth >= 0], predicted[truth >= 0]
    both, true, said = (
        np.bincount(labels, minlength=n_classes)
        for labels in (truth[truth == predicted], truth, predicted[predicted >= 0])
    )
    return np.stack([both, true + said - both])


def semantic(truth: np.ndarray, predicted: np.ndarray, n_classes: int) -> dict[str, float]:
    """S3DIS and ScanNet, in per cent: one IoU per class that occurs, over all points."""
    both, either = overlaps(truth, predicted, n_classes)
    iou = _mean_iou(np.stack([both, either]))
    return {"mIoU": iou, "accuracy": float(100 * both.sum() / (truth >= 0).sum())}


def shapenetpart(by_class: Sequence[np.ndarray]) -> dict[str, float]:
    """From each class's `overlaps` (shapes, 2, parts). A part rightly left out scores 100."""
    ious = [np.where(c[:, 1], c[:, 0] / c[:, 1].clip(1), 1).mean(1) * 100 for c in by_class]
    by_shape, means = np.concatenate(ious), [iou.mean() for iou in ious]
    return {"instance mIoU": float(by_shape.mean()), "class mIoU": float(np.mean(means))}


def partnet(by_class: Sequence[np.ndarray]) -> dict[str, float]:
    """From each class's `overlaps` (shapes, 2, parts). A part rightly left out is skipped."""
    parts = [_mean_iou(counts.sum(0)) for counts in by_class]
    shapes = [np.mean([_mean_iou(c) for c in counts if c[1].any()]) for counts in by_class]
    return {"part mIoU": float(np.mean(parts)), "shape mIoU": float(np.mean(shapes))}


def _mean_iou(counts: np.ndarray) -> float:
    both, either = counts[:, counts[1] > 0]
    return float(100 * np.mean(both / either))
