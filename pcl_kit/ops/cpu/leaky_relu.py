"""Scale, shift and LeakyReLU in one pass, and their gradient."""

from typing import Any

import numpy as np
import torch
from numba import njit, prange
from torch import Tensor

from pcl_kit.ops.cpu.launch import kernel
from pcl_kit.ops.cpu.simd import (
    LANES,
    add_to,
    if_greater,
    load,
    maximum,
    splat,
    store,
)


class AffineLeakyReLU(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, scale: Tensor, shift: Tensor, slope: float) -> Tensor:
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


@njit(inline="always")
def step_back(
    x: np.ndarray,
    at: tuple[int, int, int],
    scale: np.ndarray,
    shift: np.ndarray,
    slope: float,
    d_out: Any,
    d_x: np.ndarray,
    d_affine: np.ndarray,
) -> None:
    """Pass one vector of gradients back to x (B, N, C), and to scale and shift (B, 2, C)."""
    cloud, _, c = at
    value, factor = load(x, at), load(scale, (c,))
    d_y = d_out * if_greater(value * factor + load(shift, (c,)), splat(0), splat(1), splat(slope))
    store(d_x, at, d_y * factor)
    add_to(d_affine, (cloud, 0, c), d_y * value)
    add_to(d_affine, (cloud, 1, c), d_y)


@kernel
def _activate(
    x: np.ndarray, scale: np.ndarray, shift: np.ndarray, slope: float, out: np.ndarray
) -> None:
    for cloud in prange(len(x)):
        for i in range(x.shape[1]):
            for c in range(0, x.shape[2], LANES):
                y = load(x, (cloud, i, c)) * load(scale, (c,)) + load(shift, (c,))
                store(out, (cloud, i, c), maximum(y, y * splat(slope)))


@kernel
def _activate_gradient(
    x: np.ndarray,
    scale: np.ndarray,
    shift: np.ndarray,
    slope: float,
    d_out: np.ndarray,
    d_x: np.ndarray,
    d_affine: np.ndarray,
) -> None:
    for cloud in prange(len(x)):
        for i in range(x.shape[1]):
            for c in range(0, x.shape[2], LANES):
                at = (cloud, i, c)
                step_back(x, at, scale, shift, slope, load(d_out, at), d_x, d_affine)
