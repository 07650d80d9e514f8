"""What a frozen image model sees in rendered views of each shape."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from pcl_kit.cache import ArrayStore, fingerprint
from pcl_kit.data.render import render
from pcl_kit.errors import InputError
from pcl_kit.models.image_towers import DINOV2_REVISION, FrozenDinov2
from pcl_kit.progress import progress
from pcl_kit.training.loop import device

VIEWS = ((35.0, 25.0), (0.0, 10.0), (90.0, 5.0))  # azimuth and elevation: corner, front, side
_BATCH = 8


def render_views(clouds: Tensor, size: int) -> Tensor:
    """Prepared clouds (B, n, 3) -> (B, views, size, size)."""
    angles = torch.tensor(VIEWS, device=clouds.device)[..., None]
    return torch.stack([render(clouds, around, above, size) for around, above in angles], dim=1)


@torch.no_grad()
def view_features(clouds: Tensor, size: int, folder: Path | None = None) -> Tensor:
    """(N, n, 3) -> (N, D). Each shape's row is cached on its own, so no work is ever repeated."""
    if folder and not folder.is_dir():
        raise InputError(f"{folder}: no such folder of DINOv2 weights (see also pretrained=False)")
    tower = FrozenDinov2(folder) if folder else None
    model = fingerprint(tower.state_dict()) if tower else DINOV2_REVISION
    keys = [fingerprint(cloud, model, VIEWS, size) for cloud in clouds]
    store = ArrayStore("views")
    known = store.get(keys)
    if missing := [row for row, key in enumerate(keys) if key not in known]:
        tower = (tower or FrozenDinov2()).to(device())
        for rows in progress(torch.tensor(missing).split(_BATCH), "views"):
            images = render_views(clouds[rows].to(device()), size)
            features = tower(images.flatten(0, 1)).view(len(rows), -1).half().cpu().numpy()
            store.put(fresh := {keys[row]: f for row, f in zip(rows, features, strict=True)})
            known |= fresh
    return torch.from_numpy(np.stack([known[key] for key in keys])).float()
