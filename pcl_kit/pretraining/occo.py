"""OcCo (Wang et al. 2021): from what one camera sees of a cloud, draw all of it."""

from dataclasses import replace

import torch
from torch import Generator, Tensor, nn

from pcl_kit import ops
from pcl_kit.device import full_precision
from pcl_kit.models import Backbone
from pcl_kit.pretraining.instances import FrameBank
from pcl_kit.pretraining.point_mae import chamfer
from pcl_kit.training.processes import shared
from pcl_kit.training.settings import SceneTraining

_PIXELS, _THICKNESS = 16, 0.15  # of the depth image, and of a surface in it
_MOST_COARSE, _HIDDEN = 512, 128


@full_precision
def visible(clouds: Tensor, eyes: Tensor) -> Tensor:
    """(B, N) True for the points (B, N, 3) that wide cameras at `eyes` (B, 3) see along x."""
    rays = clouds - eyes[:, None]
    depth = rays.norm(dim=2).clamp_min(1e-6)
    column, row = ((rays[..., 1:] / depth[..., None] + 1) * (_PIXELS - 1) / 2).round().unbind(2)
    pixels, depth = (row * _PIXELS + column).long(), depth.where(rays[..., 0] > 0, torch.inf)
    nearest = depth.new_full((len(clouds), _PIXELS**2), torch.inf)
    return depth < nearest.scatter_reduce(1, pixels, depth, "amin").gather(1, pixels) + _THICKNESS


class OcCo(nn.Module):
    """One step gives the Chamfer distances of a coarse cloud, and of a fine one folded from it."""

    grid: Tensor

    def __init__(self, backbone: Backbone, bank: FrameBank, settings: SceneTraining) -> None:
        super().__init__()
        self.backbone, self.bank, self.settings = backbone, bank.on_device(), settings
        width, count = backbone.width, min(_MOST_COARSE, settings.points // 4)
        self.coarse = nn.Sequential(nn.Linear(width, 512), nn.ReLU(), nn.Linear(512, 3 * count))
        self.of_code, self.of_place = nn.Linear(width, _HIDDEN), nn.Linear(5, _HIDDEN)
        self.fold = nn.Sequential(nn.ReLU(), nn.Linear(_HIDDEN, 64), nn.ReLU(), nn.Linear(64, 3))
        self.register_buffer("grid", torch.cartesian_prod(*[torch.tensor([-0.5, 0.5])] * 2))

    def forward(self, step: int, generator: Generator) -> Tensor:
        s, frames = self.settings, self.bank.batch(self.settings, generator)
        whole = replace(s.augment, shift=0).move(frames.repeat(2, 1, 1), generator)
        eyes = torch.rand(len(whole), 3, generator=generator, device=whole.device) / 2
        eyes[:, :2] -= 0.5
        seen = visible(whole, eyes)
        slots = torch.arange(s.points, device=whole.device) % seen.sum(1, keepdim=True).clamp_min(1)
        rows = (~seen).byte().argsort(dim=1, stable=True).gather(1, slots)
        code = shared(self.backbone, ops.take_rows(whole, rows))

        coarse = self.coarse(code).float().unflatten(1, (-1, 1, 3))
        patches = coarse.expand(-1, -1, 4, -1), self.grid.expand(*coarse.shape[:2], -1, -1)
        hidden = self.of_code(code)[:, None, None] + self.of_place(torch.cat(patches, dim=3))
        drawn = coarse.flatten(1, 2), (coarse + self.fold(hidden)).flatten(1, 2)
        truth = whole[:, : drawn[1].shape[1]]
        return torch.stack([chamfer(cloud, truth).mean() for cloud in drawn])
