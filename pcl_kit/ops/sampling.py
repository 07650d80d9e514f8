"""Farthest-point sampling."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from pcl_kit.ops.dispatch import kernel, use_kernels


@torch.no_grad()
def farthest_points(clouds: Tensor, n: int) -> Tensor:
    """From point 0, keep adding the point farthest from those chosen: (B, N, 3) -> (B, n)."""
    chosen = clouds.new_zeros((len(clouds), n), dtype=torch.int64)
    if use_kernels(clouds):
        _farthest(clouds.mT, chosen)
        return chosen
    gaps = torch.full_like(clouds[..., 0], torch.inf)
    for i in range(1, n):
        last = clouds.take_along_dim(chosen[:, i - 1, None, None], dim=1)
        gaps = gaps.minimum((clouds - last).square().sum(2))
        chosen[:, i] = gaps.argmax(1)
    return chosen


@kernel
def _farthest(axes: np.ndarray, chosen: np.ndarray) -> None:
    for cloud in prange(len(axes)):
        x, y, z = axes[cloud, 0], axes[cloud, 1], axes[cloud, 2]
        # Squared gaps as integers: the order is the same, and an integer max vectorises.
        bits = np.full(len(x), np.iinfo(np.int32).max, np.int32)
        for i in range(1, chosen.shape[1]):
            last = chosen[cloud, i - 1]
            px, py, pz = x[last], y[last], z[last]
            for j in range(len(x)):
                dx, dy, dz = x[j] - px, y[j] - py, z[j] - pz
                gap = dx * dx + dy * dy + dz * dz
                bits[j] = min(bits[j], np.float32(gap).view(np.int32))
            widest, first = bits[0], np.int32(len(x))
            for j in range(len(x)):
                widest = max(widest, bits[j])
            for j in range(len(x)):
                first = min(first, np.int32(j) if bits[j] == widest else np.int32(len(x)))
            chosen[cloud, i] = first
