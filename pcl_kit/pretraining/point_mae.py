"""Point-MAE (Pang et al. 2022): hide most patches of a shape and redraw them."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Generator, Tensor, nn

from pcl_kit import ops
from pcl_kit.data.augment import Augmentation
from pcl_kit.device import device, full_precision
from pcl_kit.models import Backbone, PointViT
from pcl_kit.models.point_vit import Transformer
from pcl_kit.training.loop import History, Schedule, draw, seeded, train
from pcl_kit.training.processes import shared

_HIDDEN = 0.6  # share of the patches


@dataclass
class Masking:
    """What a masked autoencoder is shown, and for how long."""

    clouds: Tensor  # (N, n, 3)
    points: int  # of a cloud, at each step
    augment: Augmentation
    schedule: Schedule

    def __post_init__(self) -> None:
        self.clouds = self.clouds.to(device())

    def batch(self, generator: Generator) -> Tensor:
        rows = draw(len(self.clouds), self.schedule.batch, generator)
        return self.augment(self.clouds[rows], self.points, generator)


@full_precision
def chamfer(first: Tensor, second: Tensor) -> Tensor:
    """Mean squared distance to the other set's nearest point, both ways: (..., k, 3) -> (...)."""
    lengths = first.square().sum(-1)[..., None] + second.square().sum(-1)[..., None, :]
    squared = lengths - 2 * first @ second.mT
    return squared.amin(-1).mean(-1) + squared.amin(-2).mean(-1)


class PointMAE(nn.Module):
    def __init__(self, encoder: PointViT, masking: Masking) -> None:
        super().__init__()
        self.encoder, self.masking = encoder, masking
        width, depth, heads = (encoder.sizes[name] for name in ("width", "depth", "heads"))
        self.mask_token = nn.Parameter(0.02 * torch.randn(width))
        self.decoder = Transformer(width, max(1, depth // 3), heads)
        self.redraw = nn.Linear(width, 3 * encoder.sizes["patch_points"])

    def forward(self, step: int, generator: Generator) -> Tensor:
        centres, patches = self.encoder.cut(self.masking.batch(generator))
        order = torch.rand(centres.shape[:2], generator=generator, device=device()).argsort(1)
        shuffled = ops.take_rows(torch.cat([centres, patches.flatten(2)], dim=2), order)
        return shared(self.errors, shuffled).mean()[None]

    def errors(self, patches: Tensor) -> Tensor:
        """(B, G, 3 + 3k), a centre and its patch per row -> the loss on the last rows, (B,)."""
        centres, points = patches[..., :3], patches[..., 3:].unflatten(2, (-1, 3))
        shown = max(1, round((1 - _HIDDEN) * patches.shape[1]))
        tokens = self.encoder.transformer(self.encoder.embed(points[:, :shown]), centres[:, :shown])
        blanks = self.mask_token.expand(len(patches), patches.shape[1] - shown, -1)
        decoded = self.decoder(torch.cat([tokens[-1], blanks], dim=1), centres)[-1][:, shown:]
        return chamfer(self.redraw(decoded).float().unflatten(2, (-1, 3)), points[:, shown:]).mean(
            1
        )


def train_masked(
    build: Callable[[Masking], nn.Module], masking: Masking, name: str, seed: int
) -> tuple[Any, History]:
    """The encoder of any masked autoencoder, trained with Point-MAE's optimiser."""
    schedule = replace(masking.schedule, learning_rate=1e-3, weight_decay=0.05, optimizer="adamw")
    with seeded(seed):
        task = build(masking)
    return task.encoder, train(task, schedule, len(masking.clouds), name=name, seed=seed)


def pretrain_point_mae(
    backbone: Backbone, masking: Masking, seed: int = 0
) -> tuple[Backbone, History]:
    """A trained copy of a PointViT."""
    assert isinstance(backbone, PointViT)
    return train_masked(partial(PointMAE, copy.deepcopy(backbone)), masking, "point_mae", seed)
