"""Farthest-point sampling."""

import torch
from torch import Tensor

from pcl_kit.ops.cpu.farthest import choose_farthest
from pcl_kit.ops.cpu.launch import use_kernels


@torch.no_grad()
def farthest_points(clouds: Tensor, n: int) -> Tensor:
    """From point 0, keep adding the point farthest from those chosen: (B, N, 3) -> (B, n)."""
    chosen = clouds.new_zeros((len(clouds), n), dtype=torch.int64)
    if use_kernels(clouds):
        choose_farthest(clouds.mT, chosen)
        return chosen
    gaps = torch.full_like(clouds[..., 0], torch.inf)
    for i in range(1, n):
        last = clouds.take_along_dim(chosen[:, i - 1, None, None], dim=1)
        gaps = gaps.minimum((clouds - last).square().sum(2))
        chosen[:, i] = gaps.argmax(1)
    return chosen
