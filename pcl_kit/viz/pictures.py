"""Small rendered pictures of shapes."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from pcl_kit.geometry.render import render
from pcl_kit.viz.colours import colours

CAMERA = torch.tensor([35.0]), torch.tensor([25.0])  # azimuth and elevation


def thumbnails(clouds: Tensor, labels: ArrayLike, size: int = 96) -> np.ndarray:
    """Prepared clouds (B, n, 3) as (B, size, size, 3) uint8 pictures in their labels' colours."""
    grey = torch.cat([render(batch, *CAMERA, size) for batch in clouds.split(16)]).numpy()[
        ..., None
    ]
    tint = 0.85 * colours(labels)[:, None, None]
    return (255 * (tint + grey * (1 - tint))).astype(np.uint8)
