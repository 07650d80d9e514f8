"""Sums, max and mean over a cloud's points, and their gradients."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from pcl_kit.ops.cpu.launch import kernel
from pcl_kit.ops.cpu.leaky_relu import step_back
from pcl_kit.ops.cpu.simd import (
    LANES,
    add_to,
    if_equal,
    if_greater,
    load,
    maximum,
    splat,
    store,
)


class SumPoints(torch.autograd.Function):
    """z -> (z, sums of z and z^2). Passing z through lets both gradients share one tensor."""

    @staticmethod
    def forward(ctx: Any, z: Tensor) -> tuple[Tensor, Tensor]:
        sums = z.new_zeros(len(z), 2, z.shape[2])
        _sum_points(z, sums)
        ctx.save_for_backward(z)
        return z.view_as(z), sums.sum(0, dtype=torch.float64)

    @staticmethod
    def backward(ctx: Any, d_z: Tensor, d_sums: Tensor) -> Tensor:
        _add_sums_gradient(*ctx.saved_tensors, d_sums.float(), d_z)  # the next step's own buffer
        return d_z


class Pool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, z: Tensor, scale: Tensor, shift: Tensor, slope: float) -> Tensor:
        pooled = z.new_zeros(len(z), 2, z.shape[2])
        pooled[:, 0] = -torch.inf
        winner = z.new_zeros(len(z), z.shape[2])
        _pool(z, scale, shift, slope, pooled, winner)
        ctx.save_for_backward(z, scale, shift, winner)
        ctx.slope = slope
        return pooled.flatten(1)

    @staticmethod
    def backward(ctx: Any, d_pooled: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        z, scale, shift, winner = ctx.saved_tensors
        d_z, d_affine = z.new_empty(z.shape), z.new_zeros(len(z), 2, z.shape[2])
        d_max, d_mean = d_pooled.chunk(2, dim=1)
        _pool_gradient(
            z, scale, shift, ctx.slope, winner, d_max, d_mean / z.shape[1], d_z, d_affine
        )
        d_scale, d_shift = d_affine.sum(0)
        return d_z, d_scale, d_shift, None


@kernel
def _sum_points(z: np.ndarray, sums: np.ndarray) -> None:
    for cloud in prange(len(z)):
        for i in range(z.shape[1]):
            for c in range(0, z.shape[2], LANES):
                value = load(z, (cloud, i, c))
                add_to(sums, (cloud, 0, c), value)
                add_to(sums, (cloud, 1, c), value * value)


@kernel
def _add_sums_gradient(z: np.ndarray, d_sums: np.ndarray, d_z: np.ndarray) -> None:
    for cloud in prange(len(z)):
        for i in range(z.shape[1]):
            for c in range(0, z.shape[2], LANES):
                through_squares = splat(2) * load(d_sums, (1, c)) * load(z, (cloud, i, c))
                add_to(d_z, (cloud, i, c), load(d_sums, (0, c)) + through_squares)


@kernel
def _pool(
    z: np.ndarray,
    scale: np.ndarray,
    shift: np.ndarray,
    slope: float,
    pooled: np.ndarray,
    winner: np.ndarray,
) -> None:
    batch, n, width = z.shape
    for cloud in prange(batch):
        for i in range(n):
            for c in range(0, width, LANES):
                y = load(z, (cloud, i, c)) * load(scale, (c,)) + load(shift, (c,))
                y, best = maximum(y, y * splat(slope)), load(pooled, (cloud, 0, c))
                # Later winners have higher numbers, and a max avoids a slow masked store.
                source = if_greater(y, best, splat(i), splat(0))
                store(winner, (cloud, c), maximum(source, load(winner, (cloud, c))))
                store(pooled, (cloud, 0, c), maximum(y, best))
                add_to(pooled, (cloud, 1, c), y * splat(1 / n))


@kernel
def _pool_gradient(
    z: np.ndarray,
    scale: np.ndarray,
    shift: np.ndarray,
    slope: float,
    winner: np.ndarray,
    d_max: np.ndarray,
    d_each: np.ndarray,
    d_z: np.ndarray,
    d_affine: np.ndarray,
) -> None:
    for cloud in prange(len(z)):
        for i in range(z.shape[1]):
            for c in range(0, z.shape[2], LANES):
                won = if_equal(
                    load(winner, (cloud, c)), splat(i), load(d_max, (cloud, c)), splat(0)
                )
                d_out = load(d_each, (cloud, c)) + won
                step_back(z, (cloud, i, c), scale, shift, slope, d_out, d_z, d_affine)
