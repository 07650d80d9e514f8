"""BatchNorm, activation and pooling in one, without copies of a network's largest tensors."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from pcl_kit.ops.activation import affine_leaky_relu
from pcl_kit.ops.cpu.launch import use_kernels
from pcl_kit.ops.cpu.reductions import Pool, SumPoints
from pcl_kit.ops.edges import Moments
from pcl_kit.ops.recomputing import blockwise

Affine = Callable[[Moments | None], tuple[Tensor, Tensor]]
Step = Callable[[Tensor], Tensor]


def normalise_and_activate(
    z: Tensor, affine: Affine, moments: bool, slope: float, then: Step = lambda y: y
) -> Tensor:
    """then(leaky_relu(z * scale + shift)) for z (B, N, C), where `then` treats each B alone.

    `affine` gives scale and shift, from the moments of z if those are asked for.
    """
    z, measured = _measure(z) if moments else (z, None)
    scale, shift = affine(measured)
    return blockwise(lambda rows: then(affine_leaky_relu(rows, scale, shift, slope)), z)


def normalise_and_pool(z: Tensor, affine: Affine, moments: bool, slope: float) -> Tensor:
    """The max and the mean over points of `normalise_and_activate`: (B, N, C) -> (B, 2C)."""
    if not use_kernels(z, z.shape[2]):
        return normalise_and_activate(z, affine, moments, slope, _max_and_mean)
    z, measured = _measure(z) if moments else (z, None)
    return Pool.apply(z, *affine(measured), slope)


def _max_and_mean(y: Tensor) -> Tensor:
    return torch.cat([y.max(1).values, y.mean(1)], dim=1)


def _measure(z: Tensor) -> tuple[Tensor, Moments]:
    count = z.shape[0] * z.shape[1]
    if not use_kernels(z, z.shape[2]):
        z, mean, variance = _MeanAndVariance.apply(z)
        return z, Moments(mean, variance, count)
    z, sums = SumPoints.apply(z)
    return z, Moments.from_sums(sums, count, z.dtype)


class _MeanAndVariance(torch.autograd.Function):
    """z -> (z, its mean, its variance). Passing z through lets the gradients share one tensor."""

    @staticmethod
    def forward(ctx: Any, z: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        variance, mean = torch.var_mean(z, (0, 1), correction=0)
        ctx.save_for_backward(z, mean)
        return z.view_as(z), mean, variance

    @staticmethod
    def backward(ctx: Any, d_z: Tensor, d_mean: Tensor, d_variance: Tensor) -> Tensor:
        z, mean = ctx.saved_tensors
        count = z.shape[0] * z.shape[1]
        slope = 2 * d_variance / count
        return d_z.addcmul_(z, slope).add_(d_mean / count - mean * slope)
