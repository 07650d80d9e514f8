"""The E-step: prototype pseudo-labels (PointCluster, Eq. 5-7). Leading dimensions are heads."""

import torch
import torch.nn.functional as F
from torch import Tensor

from pcl_kit.device import full_precision


@full_precision
def prototypes(features: Tensor, probabilities: Tensor) -> Tensor:
    """Eq. 5-6: the mean feature of each cluster's M // K most confident samples.

    features (M, D), probabilities (..., M, K) -> (..., K, D).
    """
    confident = _top_share(probabilities).to(features.dtype)
    return confident.mT @ features / confident.sum(-2)[..., None]


@full_precision
def assign(features: Tensor, centres: Tensor, overlap: bool = True) -> Tensor:
    """Eq. 7: each prototype labels the M // K samples nearest to it by cosine.

    features (M, D), centres (..., K, D) -> membership (..., M, K). A row with no True is the
    paper's label -1. Without `overlap`, a sample claimed twice keeps the nearer prototype.
    """
    similarity = F.normalize(features, dim=-1) @ F.normalize(centres, dim=-1).mT
    member = _top_share(similarity)
    if overlap:
        return member
    nearest = similarity.masked_fill(~member, -torch.inf).argmax(-1, keepdim=True)
    return member & torch.zeros_like(member).scatter_(-1, nearest, True)


def _top_share(scores: Tensor) -> Tensor:
    """True for the M // K largest entries in each column of (..., M, K)."""
    m, k = scores.shape[-2:]
    top = scores.topk(max(1, m // k), dim=-2).indices
    return torch.zeros_like(scores, dtype=torch.bool).scatter_(-2, top, True)
