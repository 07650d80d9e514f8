"""Layers that backbones share. Channels come last."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pcl_kit import ops


def batch_norm_affine(norm: nn.BatchNorm1d, batch: ops.Moments | None) -> tuple[Tensor, Tensor]:
    """BatchNorm as a scale and a shift, each (C,). Batch moments also update the running ones."""
    mean, variance, seen = norm.running_mean, norm.running_var, norm.num_batches_tracked
    assert mean is not None and variance is not None and seen is not None
    if batch is not None:
        with torch.no_grad():
            seen += 1
            rate = 1 / int(seen) if norm.momentum is None else norm.momentum
            mean.lerp_(batch.mean, rate)
            variance.lerp_(batch.variance * (batch.size / max(1, batch.size - 1)), rate)
        mean, variance = batch.mean, batch.variance
    scale = norm.weight * torch.rsqrt(variance + norm.eps)
    return scale, norm.bias - mean * scale


class Dense(nn.Module):
    """ReLU(BatchNorm(W x)) at every point: (..., C_in) -> (..., C_out).

    A caller that has a cheaper way to the product z = W x goes on from there.
    """

    def __init__(self, in_width: int, out_width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(in_width, out_width, bias=False)
        self.norm = nn.BatchNorm1d(out_width)

    def forward(self, x: Tensor) -> Tensor:
        return self.activate(self.linear(x))

    def activate(self, z: Tensor, then: Callable[[Tensor], Tensor] = lambda y: y) -> Tensor:
        """What follows the product, and `then` at every point of that."""
        blocks = z.reshape(math.gcd(z[..., 0].numel(), 64), -1, z.shape[-1])
        affine, dtype = partial(batch_norm_affine, self.norm), self.norm.weight.dtype
        y = ops.normalise_and_activate(blocks.to(dtype), affine, self.norm.training, 0.0, then)
        return y.view(*z.shape[:-1], -1)

    def pool(self, z: Tensor) -> Tensor:
        """What follows the product, then the max over each group: (..., k, C) -> (..., C)."""
        groups = z.flatten(0, -3).to(self.norm.weight.dtype)
        affine = partial(batch_norm_affine, self.norm)
        pooled = ops.normalise_and_pool(groups, affine, self.norm.training, 0.0)
        return pooled[:, : z.shape[-1]].unflatten(0, z.shape[:-2])


class MLP(nn.Sequential):
    def __init__(self, *widths: int) -> None:
        super().__init__(*(Dense(a, b) for a, b in pairwise(widths)))


def last_product(z: Tensor, layers: Sequence[Any]) -> Tensor:
    """From the first layer's product to the last one's. Of large tensors, only these stay."""
    for layer, following in pairwise(layers):
        z = layer.activate(z, following.linear)
    return z


class Propagation(nn.Module):
    """PointNet++'s feature propagation: an MLP on [own features ; interpolated coarse ones].

    Interpolation is linear, so the first product is taken on the few centres before it.
    """

    def __init__(self, own_width: int, coarse_width: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.first, self.rest = Dense(own_width + coarse_width, widths[0]), MLP(*widths)

    def forward(self, points: Tensor, own: Tensor, centres: Tensor, coarse: Tensor) -> Tensor:
        """Places and features of N points and of S centres -> (B, N, widths[-1])."""
        for_own, for_coarse = self.first.linear.weight.split([own.shape[2], coarse.shape[2]], dim=1)
        z = ops.interpolate(F.linear(coarse, for_coarse), centres, points)
        z = torch.addmm(z.flatten(0, 1), own.flatten(0, 1), for_own.T).view(z.shape)
        layers: list[Any] = [self.first, *self.rest]
        return layers[-1].activate(last_product(z, layers))


def spread_centres(clouds: Tensor, count: int) -> Tensor:
    """Evenly spread points of each cloud: (B, N, 3) -> (B, min(count, N), 3)."""
    return ops.take_rows(clouds, ops.farthest_points(clouds, min(count, clouds.shape[1])))
