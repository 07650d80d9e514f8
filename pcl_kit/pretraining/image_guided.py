"""I2P-MAE (Zhang et al. 2023): Point-M2AE, with an image model to say what to show and to learn."""

from functools import partial
from typing import Any

import torch
from torch import Generator, Tensor, nn

from pcl_kit import ops
from pcl_kit.device import batch_size, device
from pcl_kit.geometry.render import image_places, render
from pcl_kit.models.image_towers import FrozenDinov2
from pcl_kit.models.pyramid import Pyramid
from pcl_kit.pretraining.multiscale import PointM2AE, mean_where, shown_at_each_scale
from pcl_kit.pretraining.point_mae import Masking, train_masked
from pcl_kit.training.checkpoints import cached
from pcl_kit.training.inference import in_batches
from pcl_kit.training.loop import History, draw, on_host

_VIEWS = ((0.0, 0.0), (90.0, 0.0), (0.0, 90.0))  # along the three axes
_CELLS, _PIXELS = 7, 14  # of a feature map's side, and of a cell's


def feature_maps(tower: FrozenDinov2, clouds: Tensor) -> dict[str, Tensor]:
    """Clouds (N, n, 3) -> "maps" (N, views, cells, D), and each point's "cells" (N, n, views)."""
    angles = torch.tensor(_VIEWS, device=device())[..., None]

    def look(batch: Tensor) -> Tensor:
        images = torch.stack([render(batch, a, e, _CELLS * _PIXELS) for a, e in angles], dim=1)
        return tower.patches(images.flatten(0, 1)).unflatten(0, (len(batch), -1)).half()

    def locate(batch: Tensor) -> Tensor:
        places = torch.stack([image_places(batch, *view) for view in angles], dim=2)
        column, row = (places * _CELLS).long().clamp(0, _CELLS - 1).unbind(3)
        return (row * _CELLS + column).byte()

    tower.to(device())
    return {
        "maps": in_batches(look, clouds, batch_size(8, 64)),
        "cells": in_batches(locate, clouds),
    }


class I2PMAE(PointM2AE):
    """A step gives the loss on the hidden points, and that on the shown tokens' image features."""

    def __init__(self, seen: dict[str, Tensor], sizes: dict[str, Any], masking: Masking) -> None:
        super().__init__(sizes, masking)
        self.maps, self.cells = seen["maps"], seen["cells"].to(device())
        self.describe = nn.Linear(self.encoder.widths[1], len(_VIEWS) * self.maps.shape[3])

    def forward(self, step: int, generator: Generator) -> Tensor:
        given = self.masking
        rows = draw(len(given.clouds), given.schedule.batch, on_host(generator))
        maps, rows = (x.to(device(), non_blocking=True) for x in (self.maps[rows], rows))
        points = draw(given.clouds.shape[1], given.points, generator)
        clouds = given.augment.move(given.clouds[rows][:, points], generator)
        scales, cells = self.encoder.cut(clouds), self.cells[rows][:, points].long()

        def seen_at(centres: Tensor) -> Tensor:
            """(B, G, views, D) the features of the cells that the centres fall in."""
            own = ops.take_rows(cells, ops.knn(clouds, 1, centres)[..., 0])
            return maps.take_along_dim(own.mT[..., None], dim=2).transpose(1, 2).float()

        saliency = seen_at(scales[2].centres).amax(3).mean(2)
        noise = torch.empty_like(saliency).exponential_(generator=generator).log()
        shown = shown_at_each_scale(scales, saliency - noise)  # drawn by the softmax of saliency
        x, redrawing = self.decode(scales, shown)
        errors = (self.describe(x) - seen_at(scales[1].centres).flatten(2)).square().mean(2)
        return torch.stack([redrawing, mean_where(errors, shown[1])])


def pretrain_i2p_mae(
    tower: FrozenDinov2, sizes: dict[str, Any], masking: Masking, seed: int = 0
) -> tuple[Pyramid, History]:
    seen = cached("patches", feature_maps, tower, masking.clouds)
    return train_masked(partial(I2PMAE, seen, sizes), masking, "i2p_mae", seed)
