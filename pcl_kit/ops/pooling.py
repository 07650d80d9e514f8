"""BatchNorm, activation and pooling in one, without copies of a network's largest tensors."""

from collections.abc import Callable

import torch
from torch import Tensor

from pcl_kit.ops.activation import affine_leaky_relu
from pcl_kit.ops.cpu.launch import use_kernels
from pcl_kit.ops.cpu.reductions import Pool, SumPoints
from pcl_kit.ops.edges import Moments

Affine = Callable[[Moments | None], tuple[Tensor, Tensor]]


def normalise_and_activate(z: Tensor, affine: Affine, moments: bool, slope: float) -> Tensor:
    """leaky_relu(z * scale + shift) for z (B, N, C).

    `affine` gives scale and shift, from the moments of z if those are asked for.
    """
    z, measured = _measure(z) if moments else (z, None)
    return affine_leaky_relu(z, *affine(measured), slope)


def normalise_and_pool(z: Tensor, affine: Affine, moments: bool, slope: float) -> Tensor:
    """The max and the mean over points of `normalise_and_activate`: (B, N, C) -> (B, 2C)."""
    if not use_kernels(z, z.shape[2]):
        y = normalise_and_activate(z, affine, moments, slope)
        return torch.cat([y.max(1).values, y.mean(1)], dim=1)
    z, measured = _measure(z) if moments else (z, None)
    return Pool.apply(z, *affine(measured), slope)


def _measure(z: Tensor) -> tuple[Tensor, Moments]:
    count = z.shape[0] * z.shape[1]
    if not use_kernels(z, z.shape[2]):
        mean = z.mean((0, 1))
        return z, Moments(mean, (z - mean).square().mean((0, 1)), count)
    z, sums = SumPoints.apply(z)
    return z, Moments.from_sums(sums, count, z.dtype)
