"""DGCNN (Wang et al. 2019), factored so that no per-edge tensor is built."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn

from pcl_kit import ops
from pcl_kit.errors import InputError
from pcl_kit.models.backbone import Backbone
from pcl_kit.models.layers import batch_norm_affine

SLOPE = 0.2  # of every LeakyReLU
_POINTS_PER_PASS = 4096  # in CPU inference, so that activations stay in cache


class EdgeConv(nn.Module):
    """max_j LeakyReLU(BatchNorm(W [x_j - x_i ; x_i])) over the k nearest j of each point i.

    The product is a_j + b_i, with a = W1 x and b = (W2 - W1) x: one per point, not per edge.
    What follows it is increasing once a negative BatchNorm scale has given its sign to W,
    so the max moves inside. (B, N, C_in) -> (B, N, C_out).
    """

    def __init__(self, in_width: int, out_width: int, k: int) -> None:
        super().__init__()
        self.k = k
        self.linear = nn.Linear(2 * in_width, out_width, bias=False)
        self.norm = nn.BatchNorm1d(out_width)

    def forward(self, x: Tensor) -> Tensor:
        sign = 1 - 2 * (self.norm.weight < 0).to(self.norm.weight.dtype)
        w1, w2 = (self.linear.weight * sign[:, None]).chunk(2, dim=1)
        ab = ops.linear(x, torch.cat([w1, w2 - w1])).to(sign.dtype)
        peak, moments = ops.edge_max(ab, ops.knn(x, self.k), self.norm.training)
        if moments is not None:
            moments = moments._replace(mean=moments.mean * sign)
        scale, shift = batch_norm_affine(self.norm, moments)
        return ops.affine_leaky_relu(peak, scale * sign, shift, SLOPE)


class DGCNN(Backbone):
    """The feature model F: (B, N, 3) -> (B, 2 * lift). The defaults are PointCluster's sizes."""

    name = "dgcnn"

    def __init__(
        self, k: int = 20, widths: Sequence[int] = (64, 64, 128, 256), lift: int = 1024
    ) -> None:
        super().__init__(k=k, widths=widths, lift=lift)
        if k < 1:
            raise InputError(f"k must be at least 1, not {k}")
        self.layers = nn.ModuleList(EdgeConv(a, b, k) for a, b in pairwise((3, *widths)))
        self.lift = nn.Linear(sum(widths), lift, bias=False)
        self.norm = nn.BatchNorm1d(lift)
        self.width, self.point_width = 2 * lift, sum(widths) + lift

    def whole(self, clouds: Tensor) -> Tensor:
        if self.training or not clouds.is_cpu:
            return self._encode(clouds)[1]
        size = max(torch.get_num_threads(), _POINTS_PER_PASS // clouds.shape[1])
        return torch.cat([self._encode(group)[1] for group in clouds.split(size)])

    def pointwise(self, clouds: Tensor) -> Tensor:
        levels, pooled = self._encode(clouds)
        peak = pooled[:, None, : self.width // 2].expand(-1, clouds.shape[1], -1)
        return torch.cat([levels, peak], dim=2)

    def _encode(self, x: Tensor) -> tuple[Tensor, Tensor]:
        size = x[..., 0].numel() * self.lift.in_features
        levels = torch.cat([x := ops.recomputed(layer, x, size=size) for layer in self.layers], 2)
        z = ops.linear(levels, self.lift.weight).to(self.norm.weight.dtype)
        affine = partial(batch_norm_affine, self.norm)
        return levels, ops.normalise_and_pool(z, affine, self.norm.training, SLOPE)
