"""Reductions over the edges e_ij = a_j + b_i of a neighbour graph, without storing an edge."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from pcl_kit.ops.cpu.graph_max import EdgeMax, max_only
from pcl_kit.ops.cpu.launch import use_kernels


class Moments(NamedTuple):
    """What BatchNorm needs: per-channel mean and biased variance, each (C,), of `size` values."""

    mean: Tensor
    variance: Tensor
    size: int

    @classmethod
    def from_sums(cls, sums: Tensor, count: int, dtype: torch.dtype) -> Moments:
        """sums (2, C): of the values and of their squares."""
        mean, square = sums / count
        return cls(mean.to(dtype), (square - mean**2).clamp_min(0).to(dtype), count)


def edge_max(ab: Tensor, neighbours: Tensor, moments: bool) -> tuple[Tensor, Moments | None]:
    """max_j (a_j + b_i) over each point's neighbours j and, if asked, the moments of all edges.

    ab (B, N, 2C), a beside b; neighbours (B, N, k) -> (B, N, C).
    """
    if not use_kernels(ab, ab.shape[2] // 2):
        peak, sums = _plain_edge_max(ab, neighbours, moments)
    elif moments or ab.requires_grad:
        peak, sums = EdgeMax.apply(ab, neighbours)
    else:
        peak = ab.new_empty(*ab.shape[:2], ab.shape[2] // 2)
        max_only(ab, neighbours, peak)
    return peak, Moments.from_sums(sums, neighbours.numel(), ab.dtype) if moments else None


def _plain_edge_max(ab: Tensor, neighbours: Tensor, moments: bool) -> tuple[Tensor, Tensor]:
    batch, n, k = neighbours.shape
    a, b = (half.contiguous() for half in ab.flatten(0, 1).chunk(2, dim=1))
    bags = (neighbours + n * torch.arange(batch, device=ab.device)[:, None, None]).view(-1, k)
    peak = (F.embedding_bag(bags, a, mode="max") + b).view(batch, n, -1)
    if not moments:
        return peak, ab.new_empty(0)
    around = F.embedding_bag(bags, a, mode="sum")
    degree = a.new_zeros(len(a)).index_add_(0, bags.view(-1), a.new_ones(bags.numel()))
    squares = degree[:, None] * a**2 + b * (2 * around + k * b)
    return peak, torch.stack([(around + k * b).sum(0), squares.sum(0)])
