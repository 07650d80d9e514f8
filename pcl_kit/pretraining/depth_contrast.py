"""DepthContrast (Zhang et al. 2021): a crop of a scan must pick out another crop of it."""

import copy
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Generator, Tensor, nn

from pcl_kit.device import full_precision
from pcl_kit.models import Backbone
from pcl_kit.models.heads import projection_head
from pcl_kit.pretraining.instances import FrameBank
from pcl_kit.training.loop import draw, follow
from pcl_kit.training.processes import shared
from pcl_kit.training.settings import SceneTraining

_WIDTH, _MOMENTUM = 128, 0.9


@full_precision
def queue_loss(queries: Tensor, keys: Tensor, rows: Tensor, tau: float) -> Tensor:
    """Each query (B, D) must pick out its row (B,) of the keys (Q, D). Empty keys are left out."""
    return F.cross_entropy(queries @ keys.T / tau - 1e4 * ~keys.any(1), rows)


class Summary(nn.Module):
    """Clouds (B, N, 3) -> (B, D) of length 1, pooled over the decoder's point features."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.backbone, self.project = backbone, projection_head(backbone.point_width, 256, _WIDTH)

    def forward(self, clouds: Tensor) -> Tensor:
        return F.normalize(self.project(self.backbone.per_point(clouds).amax(1)).float(), dim=1)


class DepthContrast(nn.Module):
    """The form with one input format. A trailing copy of the network makes the keys."""

    keys: Tensor  # (F, D) the queue, which holds each frame's last key

    def __init__(self, backbone: Backbone, bank: FrameBank, settings: SceneTraining) -> None:
        super().__init__()
        self.bank, self.settings, self.online = bank.on_device(), settings, Summary(backbone)
        self.trailing = copy.deepcopy(self.online).requires_grad_(False)
        self.register_buffer("keys", torch.zeros(len(bank.clouds), _WIDTH))

    def forward(self, step: int, generator: Generator) -> Tensor:
        s, augment = self.settings, replace(self.settings.augment, crop=0.4, cutout=0.4, shift=0)
        rows = draw(len(self.keys), s.schedule.batch, generator)
        crops = augment.cut(self.bank.clouds[rows.repeat(2)], s.points, generator)
        first, second = augment.move(crops, generator).chunk(2)
        follow(self.trailing, self.online, 1 - _MOMENTUM)
        self.keys[rows] = shared(self.trailing, second)
        return queue_loss(shared(self.online, first), self.keys, rows, s.temperature)[None]
