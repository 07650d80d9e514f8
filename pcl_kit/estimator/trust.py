"""How far a shape's cluster can be trusted, and whether the shape is of a known kind at all."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from pcl_kit.clustering.reliable import neighbours_for
from pcl_kit.ops.similarity import most_similar

_NEIGHBOURS, _FEWEST, _AGREEMENT = 20, 6, 0.9  # N_s, its least value, and lambda
_USUAL = 0.87  # the share of the fitted shapes whose novelty is at most 1
_LEAST_REMOTE = 0.02  # among near copies, a small difference is still no novelty
_SAME = 1e-4  # cosine distance, below which two shapes are copies


@dataclass(frozen=True)
class Trust:
    confidence: np.ndarray  # (N,) the share of the nearest fitted shapes in the same cluster
    runner_up: np.ndarray  # (N,) the next likeliest cluster, or -1 if there is only one
    novelty: np.ndarray  # (N,) above 1, it is farther from the fitted shapes than they usually are

    @property
    def reliable(self) -> np.ndarray:
        return (self.confidence > _AGREEMENT) & (self.novelty <= 1)


class Surroundings(NamedTuple):
    """What lies around some shapes among the fitted ones. Each is (N,)."""

    confidence: Tensor
    runner_up: Tensor
    remoteness: Tensor  # the mean cosine distance to the three nearest that are no copies

    def trust(self, fitted: Surroundings) -> Trust:
        novelty = self.remoteness / fitted.remoteness.quantile(_USUAL).clamp_min(_LEAST_REMOTE)
        return Trust(
            self.confidence.numpy(), self.runner_up.numpy(), novelty.double().numpy().round(2)
        )


def surroundings(
    features: Tensor, labels: Tensor, known: Tensor, known_labels: Tensor, n_clusters: int
) -> Surroundings:
    """Of shapes with features (N, D) and clusters (N,). Confidence is the paper's Eq. 9."""
    count = max(_FEWEST, neighbours_for(_NEIGHBOURS, len(known), n_clusters))
    cosines, nearest = most_similar(features, known, count)
    around = known_labels[nearest]
    tally = torch.zeros(len(features), n_clusters).scatter_add(1, around, torch.ones(around.shape))
    centres = F.normalize(
        known.new_zeros(n_clusters, known.shape[1]).index_add(0, known_labels, known)
    )
    others = (tally + features @ centres.T / 2).scatter(1, labels[:, None], -torch.inf)
    runner_up = others.argmax(1) if n_clusters > 1 else torch.full_like(labels, -1)

    is_other = 1 - cosines > _SAME
    counted = is_other & (is_other.cumsum(1) <= 3)
    remoteness = ((1 - cosines) * counted).sum(1) / counted.sum(1).clamp_min(1)
    return Surroundings((around == labels[:, None]).double().mean(1), runner_up, remoteness)
