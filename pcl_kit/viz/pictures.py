"""Pictures of shapes for people: lit, and with their edges drawn."""

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import ArrayLike
from torch import Tensor

from pcl_kit.geometry.render import blur, framed, spacing
from pcl_kit.viz.colours import colours

CAMERA = torch.tensor([35.0]), torch.tensor([25.0])  # azimuth and elevation
_LIGHT = F.normalize(torch.tensor([-0.35, 0.75, 0.55]), dim=0)  # right, up, towards the camera
_FAR = -1e4


def lit(cloud: Tensor, size: int) -> Tensor:
    """A z-up cloud (n, 3), in random order -> (size, size) in [0, 1] on a white ground."""
    seen, half = framed(cloud[None], *CAMERA)
    seen = seen * (0.44 * size / half[..., :2].max())
    reach = max(1, min(round(0.9 * float(spacing(seen))), size // 16))
    column, row = (size / 2 + seen[0, :, :2] * torch.tensor([1, -1])).long().T
    depth = torch.full((size * size,), _FAR).scatter_reduce(
        0, row * size + column, seen[0, :, 2], "amax"
    )

    def widest(image: Tensor, by: int) -> Tensor:
        across = F.max_pool1d(image, 2 * by + 1, 1, by)
        return F.max_pool1d(across.mT, 2 * by + 1, 1, by).mT

    # A closing fills the gaps between the front points, and keeps slopes and outlines in place.
    depth = F.pad(depth.view(1, size, size), [reach] * 4, value=_FAR)
    depth = -widest(-widest(depth, reach + 1), reach)[:, reach:-reach, reach:-reach]
    solid = (depth > _FAR).float()
    smooth = blur(depth * solid, 0.4 + 0.5 * reach) / blur(solid, 0.4 + 0.5 * reach).clamp_min(1e-3)
    down, right = torch.gradient(smooth[0])
    facing = F.normalize(torch.stack([-right, down, torch.ones_like(down)], dim=2), dim=2)
    shade = 0.62 + 0.33 * facing @ _LIGHT + 0.1 * smooth[0] / size
    step = (widest(depth, 1) - depth)[0]  # how far the nearest neighbouring pixel is in front
    edge = ((step - 3 * reach - 2) / (0.05 * size)).clamp(0, 1)
    return (shade.where(solid[0] > 0, 1) * (1 - 0.7 * edge)).clamp(0, 1)


def thumbnails(clouds: Tensor, labels: ArrayLike, size: int = 96) -> np.ndarray:
    """Prepared clouds (B, n, 3) as (B, size, size, 3) uint8 pictures in their labels' colours."""
    grey = torch.stack([lit(cloud.float(), size) for cloud in clouds]).numpy()[..., None]
    tint = np.where(grey < 1, 0.45 + 0.65 * colours(labels)[:, None, None], 1)
    return (255 * (grey * tint).clip(0, 1)).astype(np.uint8)
