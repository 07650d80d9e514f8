"""A transformer over patches of points, as in Point-MAE (Pang et al. 2022)."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pcl_kit import ops
from pcl_kit.models.backbone import Backbone
from pcl_kit.models.layers import Dense, Propagation, spread_centres


class PatchEmbedding(nn.Module):
    """A small PointNet: patches (B, G, k, 3) -> tokens (B, G, width)."""

    def __init__(self, hidden: int, width: int) -> None:
        super().__init__()
        self.first, self.second = Dense(3, hidden), nn.Linear(hidden, 2 * hidden)
        self.third, self.fourth = Dense(4 * hidden, 4 * hidden), nn.Linear(4 * hidden, width)

    def forward(self, patches: Tensor) -> Tensor:
        x = self.second(self.first(patches))
        # W [max ; x] in two halves, so that the first is taken once per patch.
        for_max, for_own = self.third.linear.weight.chunk(2, dim=1)
        z = F.linear(x, for_own) + F.linear(x.amax(2, keepdim=True), for_max)
        return self.third.activate(z, self.fourth).amax(2)


class Transformer(nn.Module):
    """Tokens (B, G, C) at centres (B, G, 3) -> the normalised output of each third."""

    def __init__(self, width: int, depth: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.place = nn.Sequential(nn.Linear(3, 128), nn.GELU(), nn.Linear(128, width))
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(
                width, heads, 4 * width, 0.0, "gelu", batch_first=True, norm_first=True
            )
            for _ in range(depth)
        )
        self.norm = nn.LayerNorm(width)

    def forward(self, x: Tensor, centres: Tensor, barred: Tensor | None = None) -> list[Tensor]:
        """`barred` (B, G, G) is True where a token must not attend to another."""
        place, mask = self.place(centres), barred
        if barred is not None:
            mask = barred.repeat_interleave(self.heads, dim=0)
        outputs = [x := block(x + place, mask) for block in self.blocks]
        return [self.norm(outputs[(third * len(outputs) - 1) // 3]) for third in (1, 2, 3)]


class PointViT(Backbone):
    name = "point_vit"

    def __init__(
        self,
        patches: int = 128,
        patch_points: int = 32,
        hidden: int = 128,
        width: int = 384,
        depth: int = 12,
        heads: int = 6,
        decoder: Sequence[int] = (1536, 1024, 512, 128),
    ) -> None:
        sizes = {"patches": patches, "patch_points": patch_points, "hidden": hidden}
        super().__init__(**sizes, width=width, depth=depth, heads=heads, decoder=decoder)
        self.embed, self.transformer = (
            PatchEmbedding(hidden, width),
            Transformer(width, depth, heads),
        )
        self.decoder = Propagation(3, 3 * width, decoder)
        self.width, self.point_width = 2 * width, decoder[-1]

    def cut(self, clouds: Tensor) -> tuple[Tensor, Tensor]:
        """Centres (B, G, 3), and the nearest points relative to each (B, G, k, 3)."""
        centres = spread_centres(clouds, self.sizes["patches"])
        near = ops.knn(clouds, self.sizes["patch_points"], centres)
        return centres, ops.take_rows(clouds, near) - centres[:, :, None]

    def whole(self, clouds: Tensor) -> Tensor:
        tokens = self._encode(clouds)[1][-1]
        return torch.cat([tokens.amax(1), tokens.mean(1)], dim=1)

    def pointwise(self, clouds: Tensor) -> Tensor:
        centres, tokens = self._encode(clouds)
        return self.decoder(clouds, clouds, centres, torch.cat(tokens, dim=2))

    def _encode(self, clouds: Tensor) -> tuple[Tensor, list[Tensor]]:
        centres, patches = self.cut(clouds)
        size = patches[..., 0].numel() * self.embed.third.norm.num_features
        tokens = ops.recomputed(self.embed, patches, size=size)
        return centres, ops.recomputed(self.transformer, tokens, centres, size=size)
