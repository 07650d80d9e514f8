"""Point-M2AE (Zhang et al. 2022): hide the same regions at every scale, and redraw them."""

from functools import partial
from typing import Any

import torch
from torch import Generator, Tensor, nn

from pcl_kit.device import device
from pcl_kit.models.layers import Propagation
from pcl_kit.models.point_vit import Transformer
from pcl_kit.models.pyramid import Pyramid, Scale
from pcl_kit.pretraining.point_mae import Masking, chamfer, train_masked
from pcl_kit.training.loop import History

_HIDDEN = 0.8  # share of the coarsest tokens


def shown_at_each_scale(scales: list[Scale], priority: Tensor) -> list[Tensor]:
    """The coarsest tokens of highest `priority` (B, G) are shown, and all that they are made of."""
    count = max(1, round((1 - _HIDDEN) * priority.shape[1]))
    top = priority.topk(count).indices
    shown = [torch.zeros_like(priority, dtype=torch.bool).scatter(1, top, True)]
    for finer, coarser in zip(scales[-2::-1], scales[::-1], strict=False):
        uses = shown[0][..., None].expand_as(coarser.members).flatten(1).float()
        blank = torch.zeros_like(finer.centres[..., 0])
        shown.insert(0, blank.scatter_add(1, coarser.members.flatten(1), uses) > 0)
    return shown


def mean_where(values: Tensor, counted: Tensor) -> Tensor:
    return (values * counted).sum() / counted.sum().clamp_min(1)


class PointM2AE(nn.Module):
    def __init__(self, sizes: dict[str, Any], masking: Masking) -> None:
        super().__init__()
        self.encoder, self.masking = Pyramid(**sizes), masking
        (_, middle, top), heads = self.encoder.widths, self.encoder.heads
        self.mask_token = nn.Parameter(0.02 * torch.randn(top))
        self.coarse, self.fine = Transformer(top, 1, heads), Transformer(middle, 1, heads)
        self.upsample = Propagation(middle, top, (middle,))
        self.redraw = nn.Linear(middle, 3 * self.encoder.group[1])

    def forward(self, step: int, generator: Generator) -> Tensor:
        scales = self.encoder.cut(self.masking.batch(generator))
        chance = torch.rand(scales[2].centres.shape[:2], generator=generator, device=device())
        return self.decode(scales, shown_at_each_scale(scales, chance))[1][None]

    def decode(self, scales: list[Scale], shown: list[Tensor]) -> tuple[Tensor, Tensor]:
        """The middle scale's decoded tokens (B, G, C), and the loss on the hidden ones."""
        (_, middle, top), (_, finer, coarser) = self.encoder.encode(scales, shown), scales
        top = self.coarse(top.where(shown[2][..., None], self.mask_token), coarser.centres)[-1]
        x = self.upsample(finer.centres, middle * shown[1][..., None], coarser.centres, top)
        x = self.fine(x, finer.centres)[-1]
        drawn = self.redraw(x).float().unflatten(2, (-1, 3))
        return x, mean_where(chamfer(drawn, finer.offsets), ~shown[1])


def pretrain_point_m2ae(
    sizes: dict[str, Any], masking: Masking, seed: int = 0
) -> tuple[Pyramid, History]:
    return train_masked(partial(PointM2AE, sizes), masking, "point_m2ae", seed)
