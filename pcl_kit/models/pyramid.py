"""A transformer over three scales of tokens, as in Point-M2AE (Zhang et al. 2022)."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from pcl_kit import ops
from pcl_kit.models.layers import Dense, spread_centres
from pcl_kit.models.point_vit import PatchEmbedding, Transformer


class Scale(NamedTuple):
    centres: Tensor  # (B, G, 3)
    members: Tensor  # (B, G, k) the rows of the next finer scale that each token is made of
    offsets: Tensor  # (B, G, k, 3) where those lie, from the centre


class Pyramid(nn.Module):
    """Clouds (B, N, 3) -> (B, 2 * widths[-1]). The defaults are the published sizes."""

    def __init__(
        self,
        tokens: Sequence[int] = (512, 256, 64),
        group: Sequence[int] = (16, 8, 8),
        widths: Sequence[int] = (96, 192, 384),
        radii: Sequence[float] = (0.32, 0.64, 1.28),
        depth: int = 5,
        heads: int = 6,
    ) -> None:
        super().__init__()
        self.tokens, self.group, self.widths, self.radii = tokens, group, widths, radii
        self.heads, self.embed = heads, PatchEmbedding(widths[0] // 2, widths[0])
        self.merge = nn.ModuleList(Dense(a, b) for a, b in pairwise(widths))
        self.stages = nn.ModuleList(Transformer(width, depth, heads) for width in widths)

    def cut(self, clouds: Tensor) -> list[Scale]:
        """From fine to coarse."""
        scales, points = [], clouds
        for count, k in zip(self.tokens, self.group, strict=True):
            centres = spread_centres(points, count)
            members = ops.knn(points, k, centres).long()
            offsets = ops.take_rows(points, members) - centres[:, :, None]
            scales.append(Scale(points := centres, members, offsets))
        return scales

    def encode(self, scales: Sequence[Scale], shown: Sequence[Tensor]) -> list[Tensor]:
        """Tokens (B, G, C) at each scale. They attend only to near ones that are `shown` (B, G)."""
        levels: list[Tensor] = []
        for level, (centres, members, offsets) in enumerate(scales):
            if level:
                x = ops.take_rows(self.merge[level - 1](levels[-1]), members).amax(2)
            else:
                x = self.embed(offsets)
            gaps = (centres[:, :, None] - centres[:, None]).square().sum(3)
            barred = (gaps > self.radii[level] ** 2) | ~shown[level][:, None]
            itself = torch.eye(x.shape[1], dtype=torch.bool, device=x.device)
            levels.append(self.stages[level](x, centres, barred & ~itself)[-1])
        return levels

    def forward(self, clouds: Tensor) -> Tensor:
        scales = self.cut(clouds)
        shown = [torch.ones_like(scale.centres[..., 0], dtype=torch.bool) for scale in scales]
        tokens = self.encode(scales, shown)[-1]
        return torch.cat([tokens.amax(1), tokens.mean(1)], dim=1)
