"""Reliable pseudo-labels (PointCluster, Eq. 9-10)."""

from torch import Tensor

from pcl_kit.ops.similarity import most_similar
from pcl_kit.training.settings import Joint


def consistency(features: Tensor, labels: Tensor, neighbours: int) -> Tensor:
    """Eq. 9: the share of each sample's N_s nearest, itself included, that have its label."""
    _, nearest = most_similar(features, features, neighbours)
    return (labels[nearest] == labels[:, None]).double().mean(1)


def neighbours_for(neighbours: int, n_shapes: int, n_clusters: int) -> int:
    """N_s, cut to a quarter of the mean cluster: the paper's 100 is for clusters of 435 or more."""
    return max(2, min(neighbours, n_shapes // (4 * n_clusters)))


def select_reliable(ratios: Tensor, labels: Tensor, agreement: float) -> Tensor:
    """Eq. 10: (N,) True where r_i > lambda.

    A cluster that would be left with next to nothing keeps its most consistent tenth instead,
    since joint training would otherwise erase it.
    """
    reliable = ratios > agreement
    for cluster in labels.unique():
        members = (labels == cluster).nonzero()[:, 0]
        best = ratios[members].argsort(descending=True, stable=True)[: 1 + len(members) // 10]
        reliable[members[best]] = True
    return reliable


def reliable_labels(features: Tensor, labels: Tensor, settings: Joint) -> Tensor:
    """(N,) `labels` where they are reliable, and -1 elsewhere."""
    neighbours = settings.neighbours
    if settings.capped:
        neighbours = neighbours_for(neighbours, len(labels), len(labels.unique()))
    ratios = consistency(features, labels, neighbours)
    return labels.where(select_reliable(ratios, labels, settings.agreement), -1)
