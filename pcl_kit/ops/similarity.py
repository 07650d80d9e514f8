"""Nearest neighbours among the feature vectors of a collection."""

import torch
import torch.nn.functional as F
from torch import Tensor

from pcl_kit.device import device

_SIMILARITIES_AT_ONCE = 2**24


def most_similar(queries: Tensor, features: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Cosines and positions, each (Q, min(k, N)), of every query's nearest features, best first.

    Memory is linear in Q and N.
    """
    queries, features = (F.normalize(x.to(device()), dim=1) for x in (queries, features))
    blocks = queries.split(max(1, _SIMILARITIES_AT_ONCE // len(features)))
    tops = [(block @ features.T).topk(min(k, len(features))) for block in blocks]
    return torch.cat([t.values for t in tops]).cpu(), torch.cat([t.indices for t in tops]).cpu()
