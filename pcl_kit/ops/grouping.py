"""Moving features between a cloud and a few of its points."""

import torch
import torch.nn.functional as F
from torch import Tensor

from pcl_kit.ops.cpu.ball import first_within
from pcl_kit.ops.cpu.launch import use_kernels
from pcl_kit.ops.cpu.simd import LANES
from pcl_kit.ops.neighbours import knn


def take_rows(x: Tensor, rows: Tensor) -> Tensor:
    """Each cloud's own rows: x (B, N, C), rows (B, ...) -> (B, ..., C)."""
    return x.flatten(0, 1).index_select(0, _flat(rows, x).flatten()).view(*rows.shape, -1)


def interpolate(features: Tensor, centres: Tensor, points: Tensor) -> Tensor:
    """Mix the features of each point's three nearest centres by inverse squared distance.

    features (B, S, C), centres (B, S, 3), points (B, N, 3) -> (B, N, C).
    """
    nearest = knn(centres, 3, points)
    weights = 1 / ((take_rows(centres, nearest) - points[:, :, None]).square().sum(3) + 1e-8)
    weights = (weights / weights.sum(2, keepdim=True)).flatten(0, 1).to(features.dtype)
    bags = _flat(nearest, features).flatten(0, 1)
    mixed = F.embedding_bag(bags, features.flatten(0, 1), mode="sum", per_sample_weights=weights)
    return mixed.view(*points.shape[:2], -1)


def _flat(rows: Tensor, x: Tensor) -> Tensor:
    starts = torch.arange(len(x), device=x.device) * x.shape[1]
    return rows + starts.view(-1, *[1] * (rows.ndim - 1))


@torch.no_grad()
def ball_query(points: Tensor, centres: Tensor, radius: float, k: int) -> Tensor:
    """The first k points within `radius` of each centre; the first one fills spare places.

    points (B, N, 3), centres (B, S, 3) chosen among them -> (B, S, min(k, N)).
    """
    n = points.shape[1]
    if use_kernels(points):
        found = points.new_zeros((*centres.shape[:2], min(k, n)), dtype=torch.int64)
        axes = F.pad(points.mT, (0, -n % LANES), value=torch.inf)
        first_within(axes, centres, radius**2, found)
        return found
    inside = torch.cdist(centres, points, compute_mode="donot_use_mm_for_euclid_dist") <= radius
    ranks = torch.arange(1, min(k, n) + 1, device=points.device, dtype=torch.int32)
    so_far = inside.cumsum(2, dtype=torch.int32)
    found = torch.searchsorted(so_far, ranks.repeat(*centres.shape[:2], 1))
    return found.where(found < n, found[..., :1] % n)
