"""STRL (Huang et al. 2021): predict what a slowly following copy sees in another view."""

import copy
import math
from typing import cast

import torch
import torch.nn.functional as F
from torch import Generator, Tensor, nn

from pcl_kit.device import device
from pcl_kit.models import Backbone
from pcl_kit.models.heads import projection_head
from pcl_kit.training.loop import History, draw, follow, seeded, train
from pcl_kit.training.processes import shared
from pcl_kit.training.settings import Encoder, Pretraining

_MOMENTUM = 0.99  # of the target at first; it rises to 1


def prediction_loss(predicted: Tensor, target: Tensor) -> Tensor:
    """The mean squared distance between the directions of rows of (B, D)."""
    return 2 - 2 * F.cosine_similarity(predicted, target).mean()


class STRL(nn.Module):
    def __init__(self, clouds: Tensor, sizes: Encoder, settings: Pretraining) -> None:
        super().__init__()
        self.clouds, self.sizes, self.schedule = clouds.to(device()), sizes, settings.schedule
        hidden, out = settings.projection
        encoder = sizes.build()
        self.online = nn.Sequential(encoder, projection_head(encoder.width, hidden, out))
        self.target = copy.deepcopy(self.online).requires_grad_(False)
        self.predict = projection_head(out, hidden, out)

    def forward(self, step: int, generator: Generator) -> Tensor:
        rows = draw(len(self.clouds), self.schedule.batch, generator)
        views = self.sizes.strong(self.clouds[rows.repeat(2)], self.sizes.points, generator)
        done = step / self.schedule.steps(len(self.clouds))
        rate = (1 - _MOMENTUM) * (1 + math.cos(math.pi * done)) / 2
        follow(self.target, self.online, rate)
        with torch.no_grad():
            other_view = shared(self.target, views).roll(len(rows), 0)
        return 2 * prediction_loss(self.predict(shared(self.online, views)), other_view)[None]


def pretrain_strl(
    clouds: Tensor, sizes: Encoder, settings: Pretraining, seed: int = 0
) -> tuple[Backbone, History]:
    """A DGCNN trained on CrossPoint's schedule and augmentation."""
    with seeded(seed):
        task = STRL(clouds, sizes, settings)
    history = train(task, settings.schedule, len(clouds), name="strl", seed=seed)
    return cast(Backbone, task.online[0]), history
