"""PointNet++ with multi-scale grouping (Qi et al. 2017)."""

from collections.abc import Sequence
from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pcl_kit import ops
from pcl_kit.models.backbone import Backbone
from pcl_kit.models.layers import MLP, Dense, Propagation, last_product, spread_centres

Scale = tuple[float, int, Sequence[int]]  # radius, neighbours, two or more widths


class Ball(nn.Module):
    """max_j MLP([f_j ; p_j - c]) over the points p_j near each centre c.

    The first product is taken once per point and once per centre, not once per pair.
    """

    def __init__(self, in_width: int, radius: float, k: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.radius, self.k = radius, k
        self.size = k * max(widths)  # of its largest tensor, for each centre
        self.first, self.middle = Dense(in_width + 3, widths[0]), MLP(*widths[:-1])
        self.last = Dense(*widths[-2:])

    def forward(self, points: Tensor, features: Tensor, centres: Tensor) -> Tensor:
        near = ops.ball_query(points, centres, self.radius, self.k)
        z = ops.take_rows(self.first.linear(torch.cat([features, points], dim=2)), near)
        z = z + F.linear(-centres, self.first.linear.weight[:, -3:])[:, :, None]
        return self.last.pool(last_product(z, [self.first, *self.middle, self.last]))


class PointNet2(Backbone):
    name = "pointnet2"

    def __init__(
        self,
        centres: Sequence[int] = (512, 128),
        scales: Sequence[Sequence[Scale]] = (
            ((0.1, 32, (32, 32, 64)), (0.2, 64, (64, 64, 128)), (0.4, 128, (64, 96, 128))),
            ((0.4, 64, (128, 128, 256)), (0.8, 128, (128, 196, 256))),
        ),
        top: Sequence[int] = (256, 512, 1024),
        decoder: Sequence[Sequence[int]] = ((256, 256), (256, 128), (128, 128)),
    ) -> None:
        super().__init__(centres=centres, scales=scales, top=top, decoder=decoder)
        widths, self.levels = [3], nn.ModuleList()
        for level in scales:
            self.levels.append(nn.ModuleList(Ball(widths[-1], *scale) for scale in level))
            widths.append(sum(mlp[-1] for _, _, mlp in level))
        self.top, self.last = MLP(widths[-1] + 3, *top[:-1]), Dense(*top[-2:])
        coarse = [top[-1], *(mlp[-1] for mlp in decoder[:-1])]
        self.decoder = nn.ModuleList(map(Propagation, widths[::-1], coarse, decoder, strict=True))
        self.width, self.point_width = top[-1], decoder[-1][-1]

    def whole(self, clouds: Tensor) -> Tensor:
        return self._encode(clouds)[-1][1][:, 0]

    def pointwise(self, clouds: Tensor) -> Tensor:
        *finer, (centres, x) = self._encode(clouds)
        for propagate, (points, own) in zip(self.decoder, finer[::-1], strict=True):
            centres, x = points, propagate(points, own, centres, x)
        return x

    def _encode(self, clouds: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Places and features at each level, down to one centre for the whole cloud."""
        levels = [(clouds, clouds)]
        for count, balls in zip(self.sizes["centres"], self.levels, strict=True):
            centres = spread_centres(levels[-1][0], count)
            scales = [
                ops.recomputed(ball, *levels[-1], centres, size=len(clouds) * count * ball.size)
                for ball in cast(Sequence[Ball], balls)
            ]
            levels.append((centres, torch.cat(scales, dim=2)))
        summary = self.last.pool(self.last.linear(self.top(torch.cat(levels[-1][::-1], dim=2))))
        return [*levels, (torch.zeros_like(clouds[:, :1]), summary[:, None])]
