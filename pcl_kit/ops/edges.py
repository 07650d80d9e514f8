"""Reductions over the edges e_ij = a_j + b_i of a neighbour graph, without storing an edge."""

from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numba import prange
from torch import Tensor

from pcl_kit.ops.dispatch import kernel, use_kernels, where

_ZERO = np.float32(0)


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
    if not use_kernels(ab):
        peak, sums = _plain_edge_max(ab, neighbours, moments)
    elif moments or ab.requires_grad:
        peak, sums = _EdgeMax.apply(ab, neighbours)
    else:
        peak = ab.new_empty(*ab.shape[:2], ab.shape[2] // 2)
        _max_only(ab, neighbours, peak)
    return peak, Moments.from_sums(sums, neighbours.numel(), ab.dtype) if moments else None


def affine_leaky_relu(x: Tensor, scale: Tensor, shift: Tensor, slope: float) -> Tensor:
    """leaky_relu(x * scale + shift) for x (B, N, C) and scale, shift (C,)."""
    if use_kernels(x):
        return _AffineLeakyReLU.apply(x, scale, shift, np.float32(slope))
    return F.leaky_relu(torch.addcmul(shift, x, scale), slope)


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
        winner = torch.empty_like(peak, dtype=torch.int32)
        sums = ab.new_zeros(len(ab), 2, peak.shape[2], dtype=torch.float64)
        _max_and_sums(ab, neighbours, peak, winner, sums)
        ctx.save_for_backward(ab, neighbours, winner)
        return peak, sums.sum(0)

    @staticmethod
    def backward(ctx: Any, d_peak: Tensor, d_sums: Tensor) -> tuple[Tensor, None]:
        ab, neighbours, winner = ctx.saved_tensors
        d_ab = torch.empty_like(ab)
        _spread_gradient(ab, neighbours, winner, d_peak, d_sums.float(), d_ab)
        return d_ab, None


class _AffineLeakyReLU(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, scale: Tensor, shift: Tensor, slope: np.float32) -> Tensor:
        out = x.new_empty(x.shape)
        _activate(x, scale, shift, slope, out)
        ctx.save_for_backward(x, scale, shift)
        ctx.slope = slope
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        x, scale, shift = ctx.saved_tensors
        d_x, d_affine = x.new_empty(x.shape), x.new_zeros(len(x), 2, x.shape[2])
        _activate_gradient(x, scale, shift, ctx.slope, d_out, d_x, d_affine)
        d_scale, d_shift = d_affine.sum(0)
        return d_x, d_scale, d_shift, None


@kernel
def _max_only(ab: np.ndarray, neighbours: np.ndarray, peak: np.ndarray) -> None:
    batch, n, width = peak.shape
    for cloud in prange(batch):
        for i in range(n):
            best, b = peak[cloud, i], ab[cloud, i, width:]
            best[:] = -np.inf
            for j in neighbours[cloud, i]:
                a = ab[cloud, np.uint32(j)]
                for c in range(width):
                    best[c] = where(a[c] > best[c], a[c], best[c])
            for c in range(width):
                best[c] += b[c]


@kernel
def _max_and_sums(
    ab: np.ndarray, neighbours: np.ndarray, peak: np.ndarray, winner: np.ndarray, sums: np.ndarray
) -> None:
    batch, n, width = peak.shape
    k = np.float32(neighbours.shape[2])
    for cloud in prange(batch):
        degree = np.zeros(n, np.float32)
        for j in neighbours[cloud].ravel():
            degree[j] += 1
        best, around = np.empty(width, np.float32), np.empty(width, np.float32)
        source = np.zeros(width, np.int32)
        for i in range(n):
            best[:], around[:] = -np.inf, 0
            for j in neighbours[cloud, i]:
                a = ab[cloud, np.uint32(j)]
                for c in range(width):
                    value, held, holder = a[c], best[c], source[c]
                    source[c] = where(value > held, j, holder)
                    best[c] = where(value > held, value, held)
                    around[c] += value
            a, b = ab[cloud, i], ab[cloud, i, width:]
            for c in range(width):
                peak[cloud, i, c], winner[cloud, i, c] = best[c] + b[c], source[c]
            for c in range(width):
                edges = around[c] + k * b[c]
                sums[cloud, 0, c] += edges
                sums[cloud, 1, c] += degree[i] * a[c] * a[c] + b[c] * (around[c] + edges)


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
    constant, linear = d_sums[0], d_sums[1] + d_sums[1]
    for cloud in prange(batch):
        d_ab[cloud] = 0
        base, d_b = np.empty(width, np.float32), np.empty(width, np.float32)
        for i in range(n):
            b, source, won = ab[cloud, i, width:], winner[cloud, i], d_peak[cloud, i]
            for c in range(width):
                base[c], d_b[c] = constant[c] + linear[c] * b[c], 0
            for j in neighbours[cloud, i]:
                a, d_a = ab[cloud, np.uint32(j)], d_ab[cloud, np.uint32(j)]
                for c in range(width):
                    d_edge = base[c] + linear[c] * a[c] + where(source[c] == j, won[c], _ZERO)
                    d_a[c] += d_edge
                    d_b[c] += d_edge
            out = d_ab[cloud, i, width:]
            for c in range(width):
                out[c] = d_b[c]


@kernel
def _activate(
    x: np.ndarray, scale: np.ndarray, shift: np.ndarray, slope: np.float32, out: np.ndarray
) -> None:
    for cloud in prange(len(x)):
        for i in range(x.shape[1]):
            for c in range(x.shape[2]):
                y = x[cloud, i, c] * scale[c] + shift[c]
                out[cloud, i, c] = where(y > 0, y, y * slope)


@kernel
def _activate_gradient(
    x: np.ndarray,
    scale: np.ndarray,
    shift: np.ndarray,
    slope: np.float32,
    d_out: np.ndarray,
    d_x: np.ndarray,
    d_affine: np.ndarray,
) -> None:
    for cloud in prange(len(x)):
        d_scale, d_shift = d_affine[cloud, 0], d_affine[cloud, 1]
        for i in range(x.shape[1]):
            for c in range(x.shape[2]):
                value, d_y = x[cloud, i, c], d_out[cloud, i, c]
                d_y = where(value * scale[c] + shift[c] > 0, d_y, d_y * slope)
                d_x[cloud, i, c] = d_y * scale[c]
                d_scale[c] += d_y * value
                d_shift[c] += d_y
