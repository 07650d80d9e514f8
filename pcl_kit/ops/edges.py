"""Reductions over the edges e_ij = a_j + b_i of a neighbour graph, without storing an edge."""

from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numba import prange
from torch import Tensor

from pcl_kit.ops.dispatch import kernel, use_kernels
from pcl_kit.ops.simd import LANES, add_to, if_equal, if_greater, load, maximum, splat, store


class Moments(NamedTuple):
    """What BatchNorm needs: per-channel mean and biased variance, each (C,), of `size` values."""

    mean: Tensor
    variance: Tensor
    size: int

    @classmethod
    def from_sums(cls, sums: Tensor, count: int, dtype: torch.dtype) -> "Moments":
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
        peak, sums = _EdgeMax.apply(ab, neighbours)
    else:
        peak = ab.new_empty(*ab.shape[:2], ab.shape[2] // 2)
        _max_only(ab, neighbours, peak)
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


class _EdgeMax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, ab: Tensor, neighbours: Tensor) -> tuple[Tensor, Tensor]:
        peak = ab.new_empty(*ab.shape[:2], ab.shape[2] // 2)
        winner = torch.empty_like(peak)
        sums = ab.new_empty(len(ab), 2, peak.shape[2])
        _max_and_sums(ab, neighbours, peak, winner, sums)
        ctx.save_for_backward(ab, neighbours, winner)
        return peak, sums.sum(0, dtype=torch.float64)

    @staticmethod
    def backward(ctx: Any, d_peak: Tensor, d_sums: Tensor) -> tuple[Tensor, None]:
        ab, neighbours, winner = ctx.saved_tensors
        d_ab = torch.empty_like(ab)
        _spread_gradient(ab, neighbours, winner, d_peak, d_sums.float(), d_ab)
        return d_ab, None


@kernel
def _max_only(ab: np.ndarray, neighbours: np.ndarray, peak: np.ndarray) -> None:
    batch, n, width = peak.shape
    for cloud in prange(batch):
        for i in range(n):
            for c in range(0, width, LANES):
                best = splat(-np.inf)
                for slot in range(neighbours.shape[2]):
                    best = maximum(load(ab, (cloud, neighbours[cloud, i, slot], c)), best)
                store(peak, (cloud, i, c), best + load(ab, (cloud, i, width + c)))


@kernel
def _max_and_sums(
    ab: np.ndarray, neighbours: np.ndarray, peak: np.ndarray, winner: np.ndarray, sums: np.ndarray
) -> None:
    """Also the winning neighbour of each max, and sums (B, 2, C) of the edges and their squares."""
    batch, n, width = peak.shape
    k = neighbours.shape[2]
    for cloud in prange(batch):
        degree = np.zeros(n, np.float32)
        for i in range(n):
            for slot in range(k):
                degree[neighbours[cloud, i, slot]] += 1
        sums[cloud] = 0
        for i in range(n):
            for c in range(0, width, LANES):
                best, source, around = splat(-np.inf), splat(0), splat(0)
                for slot in range(k):
                    j = neighbours[cloud, i, slot]
                    a = load(ab, (cloud, j, c))
                    source = if_greater(a, best, splat(j), source)
                    best, around = maximum(a, best), around + a
                a, b = load(ab, (cloud, i, c)), load(ab, (cloud, i, width + c))
                store(peak, (cloud, i, c), best + b)
                store(winner, (cloud, i, c), source)
                edges = around + splat(k) * b
                squares = splat(degree[i]) * a * a + b * (around + edges)
                add_to(sums, (cloud, 0, c), edges)
                add_to(sums, (cloud, 1, c), squares)


@kernel
def _spread_gradient(
    ab: np.ndarray,
    neighbours: np.ndarray,
    winner: np.ndarray,
    d_peak: np.ndarray,
    d_sums: np.ndarray,
    d_ab: np.ndarray,
) -> None:
    """Edge e gets d_sums[0] + 2 e d_sums[1], plus d_peak where it won; a_j and b_i share that."""
    batch, n, width = d_peak.shape
    for cloud in prange(batch):
        for c in range(0, width, LANES):
            # One block of channels at a time, packed, so that the scattered rows stay in cache.
            a, d_a = np.empty((n, LANES), np.float32), np.zeros((n, LANES), np.float32)
            linear = splat(2) * load(d_sums, (1, c))
            for j in range(n):
                store(a, (j, 0), linear * load(ab, (cloud, j, c)))
            for i in range(n):
                base = load(d_sums, (0, c)) + linear * load(ab, (cloud, i, width + c))
                source, won = load(winner, (cloud, i, c)), load(d_peak, (cloud, i, c))
                d_b = splat(0)
                for slot in range(neighbours.shape[2]):
                    j = neighbours[cloud, i, slot]
                    d_edge = base + load(a, (j, 0)) + if_equal(source, splat(j), won, splat(0))
                    add_to(d_a, (j, 0), d_edge)
                    d_b = d_b + d_edge
                store(d_ab, (cloud, i, width + c), d_b)
            for j in range(n):
                store(d_ab, (cloud, j, c), load(d_a, (j, 0)))
