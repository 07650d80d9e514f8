"""PointContrast (Xie et al. 2020): a point must pick out itself in another view of the scene."""

import torch
import torch.nn.functional as F
from torch import Generator, Tensor, nn

from pcl_kit.device import full_precision
from pcl_kit.models import Backbone
from pcl_kit.models.heads import point_projection
from pcl_kit.pretraining.instances import FrameBank
from pcl_kit.training.loop import draw
from pcl_kit.training.processes import shared
from pcl_kit.training.settings import SceneTraining

_MOST_PAIRS = 4096


@full_precision
def point_info_nce(first: Tensor, second: Tensor, tau: float) -> Tensor:
    """Row i of `first` (P, D) must be nearest to row i of `second`."""
    logits = F.normalize(first.float(), dim=1) @ F.normalize(second.float(), dim=1).T / tau
    return F.cross_entropy(logits, torch.arange(len(first), device=first.device))


class PointContrast(nn.Module):
    def __init__(self, backbone: Backbone, bank: FrameBank, settings: SceneTraining) -> None:
        super().__init__()
        self.backbone, self.bank, self.settings = backbone, bank.on_device(), settings
        self.project = point_projection(backbone.point_width, 32)

    def forward(self, step: int, generator: Generator) -> Tensor:
        s, frames = self.settings, self.bank.batch(self.settings, generator)
        frames = frames[:, draw(frames.shape[1], frames.shape[1], generator)]
        # As in two scans, most points differ: the first view's last are the second's first.
        common = min(s.points // 4, _MOST_PAIRS // len(frames))
        views = torch.cat([frames[:, : s.points], frames[:, s.points - common :][:, : s.points]])
        first, second = shared(self.backbone.per_point, s.augment.move(views, generator)).chunk(2)
        matched = self.project(torch.stack([first[:, -common:], second[:, :common]])).flatten(1, 2)
        return point_info_nce(matched[0], matched[1], s.temperature)[None]
