"""Nearest neighbours among the feature vectors of a collection."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse
from torch import Tensor

from pcl_kit.device import device

NEIGHBOURS = 10
_SIMILARITIES_AT_ONCE = 2**24


@torch.no_grad()
def most_similar(queries: Tensor, features: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Cosines and positions, each (Q, min(k, N)), of every query's nearest features, best first.

    Memory is linear in Q and N.
    """
    queries, features = (F.normalize(x.to(device()), dim=1) for x in (queries, features))
    k, rows = min(k, len(features)), max(1, _SIMILARITIES_AT_ONCE // len(features))
    # All are filled in place. New scores for each block take longer to allocate than to compute.
    scores = queries.new_empty(min(rows, len(queries)), len(features))
    cosines = queries.new_empty(len(queries), k)
    nearest = torch.empty_like(cosines, dtype=torch.int64)
    for block, *results in zip(*(x.split(rows) for x in (queries, cosines, nearest)), strict=True):
        torch.mm(block, features.T, out=(own := scores[: len(block)]))
        for result, found in zip(results, own.topk(k), strict=True):
            result.copy_(found)
    return cosines.cpu(), nearest.cpu()


def nearest_others(features: Tensor) -> Tensor:
    """(N, k) the nearest shapes of each, itself first. Small collections get fewer."""
    return most_similar(features, features, 1 + min(NEIGHBOURS, max(1, len(features) // 10)))[1]


def links_between(nearest: Tensor) -> sparse.csr_array:
    """(N, N) from each shape's neighbours (N, k): 1 where one chose the other, 2 where both did."""
    n, k = nearest.shape
    chose = (np.ones(n * k, np.float32), nearest.flatten(), np.arange(n + 1) * k)
    return (links := sparse.csr_array(chose, (n, n))) + links.T
