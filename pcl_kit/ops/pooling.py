"""DGCNN's last BatchNorm, activation and pooling, without a copy of its largest tensor."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from pcl_kit.ops.dispatch import kernel, use_kernels, where
from pcl_kit.ops.edges import Moments, affine_leaky_relu


def normalise_and_pool(
    z: Tensor,
    affine: Callable[[Moments | None], tuple[Tensor, Tensor]],
    moments: bool,
    slope: float,
) -> Tensor:
    """The max and the mean over points of leaky_relu(z * scale + shift): (B, N, C) -> (B, 2C).

    `affine` gives scale and shift, from the moments of z if those are asked for.
    """
    count = z.shape[0] * z.shape[1]
    if not use_kernels(z):
        variance, mean = torch.var_mean(z, dim=(0, 1), correction=0) if moments else (z, z)
        y = affine_leaky_relu(z, *affine(Moments(mean, variance, count) if moments else None), slope)
        return torch.cat([y.max(1).values, y.mean(1)], dim=1)
    z, sums = _SumPoints.apply(z) if moments else (z, None)
    scale, shift = affine(Moments.from_sums(sums, count, z.dtype) if moments else None)
    return _Pool.apply(z, scale, shift, np.float32(slope))


class _SumPoints(torch.autograd.Function):
    """z -> (z, sums of z and z^2). Passing z through lets both gradients share one tensor."""

    @staticmethod
    def forward(ctx: Any, z: Tensor) -> tuple[Tensor, Tensor]:
        sums = z.new_zeros(len(z), 2, z.shape[2], dtype=torch.float64)
        _sum_points(z, sums)
        ctx.save_for_backward(z)
        return z.view_as(z), sums.sum(0)

    @staticmethod
    def backward(ctx: Any, d_z: Tensor, d_sums: Tensor) -> Tensor:
        _add_sums_gradient(*ctx.saved_tensors, d_sums.float(), d_z)  # d_z is _Pool's own buffer
        return d_z


class _Pool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, z: Tensor, scale: Tensor, shift: Tensor, slope: np.float32) -> Tensor:
        pooled = z.new_zeros(len(z), 2, z.shape[2])
        winner = z.new_zeros((len(z), z.shape[2]), dtype=torch.int32)
        _pool(z, scale, shift, slope, pooled, winner)
        ctx.save_for_backward(z, scale, shift, winner)
        ctx.slope = slope
        return pooled.flatten(1)

    @staticmethod
    def backward(ctx: Any, d_pooled: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        z, scale, shift, winner = ctx.saved_tensors
        d_z, d_affine = z.new_empty(z.shape), z.new_zeros(len(z), 2, z.shape[2])
        d_max, d_mean = d_pooled.chunk(2, dim=1)
        _pool_gradient(z, scale, shift, ctx.slope, winner, d_max, d_mean / z.shape[1], d_z, d_affine)
        d_scale, d_shift = d_affine.sum(0)
        return d_z, d_scale, d_shift, None


@kernel
def _sum_points(z: np.ndarray, sums: np.ndarray) -> None:
    for cloud in prange(len(z)):
        for i in range(z.shape[1]):
            for c in range(z.shape[2]):
                value = np.float64(z[cloud, i, c])
                sums[cloud, 0, c] += value
                sums[cloud, 1, c] += value * value


@kernel
def _add_sums_gradient(z: np.ndarray, d_sums: np.ndarray, d_z: np.ndarray) -> None:
    for cloud in prange(len(z)):
        for i in range(z.shape[1]):
            for c in range(z.shape[2]):
                d_z[cloud, i, c] += d_sums[0, c] + (d_sums[1, c] + d_sums[1, c]) * z[cloud, i, c]


@kernel
def _pool(
    z: np.ndarray,
    scale: np.ndarray,
    shift: np.ndarray,
    slope: np.float32,
    pooled: np.ndarray,
    winner: np.ndarray,
) -> None:
    batch, n, width = z.shape
    for cloud in prange(batch):
        best, mean, source = pooled[cloud, 0], pooled[cloud, 1], winner[cloud]
        best[:] = -np.inf
        for i in range(n):
            for c in range(width):
                y, held, holder = z[cloud, i, c] * scale[c] + shift[c], best[c], source[c]
                y = where(y > 0, y, y * slope)
                source[c] = where(y > held, np.int32(i), holder)
                best[c] = where(y > held, y, held)
                mean[c] += y
        for c in range(width):
            mean[c] /= n


@kernel
def _pool_gradient(
    z: np.ndarray,
    scale: np.ndarray,
    shift: np.ndarray,
    slope: np.float32,
    winner: np.ndarray,
    d_max: np.ndarray,
    d_each: np.ndarray,
    d_z: np.ndarray,
    d_affine: np.ndarray,
) -> None:
    for cloud in prange(len(z)):
        d_scale, d_shift = d_affine[cloud, 0], d_affine[cloud, 1]
        for i in range(z.shape[1]):
            for c in range(z.shape[2]):
                value, d_y, bonus = z[cloud, i, c], d_each[cloud, c], d_max[cloud, c]
                d_y = where(winner[cloud, c] == np.int32(i), d_y + bonus, d_y)
                d_y = where(value * scale[c] + shift[c] > 0, d_y, d_y * slope)
                d_z[cloud, i, c] = d_y * scale[c]
                d_scale[c] += d_y * value
                d_shift[c] += d_y
