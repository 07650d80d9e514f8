"""What a frozen image model sees in rendered views of each shape."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from pcl_kit.cache import ArrayStore
from pcl_kit.device import batch_size, device
from pcl_kit.errors import InputError
from pcl_kit.fingerprints import fingerprint
from pcl_kit.fused.descriptors import fold_views, render_views
from pcl_kit.models.image_towers import FrozenDinov2
from pcl_kit.progress import progress

_VIEWS = 3  # the view from the top adds less than it costs


@torch.no_grad()
def view_features(clouds: Tensor, size: int, folder: Path | None = None) -> dict[str, Tensor]:
    """(N, n, 3) -> {"views": (N, D)}. Each shape is cached on its own."""
    if folder and not folder.is_dir():
        raise InputError(f"{folder}: no such folder of DINOv2 weights (see also pretrained=False)")
    tower = FrozenDinov2(folder) if folder else None
    method = fingerprint(_look, FrozenDinov2, tower, size, device().type)
    keys = [fingerprint(cloud, method) for cloud in clouds]
    store = ArrayStore("views")
    known = store.get(keys)
    if missing := [row for row, key in enumerate(keys) if key not in known]:
        tower = (tower or FrozenDinov2()).to(device())
        for rows in progress(torch.tensor(missing).split(batch_size(4, 64)), "views"):
            features = _look(tower, clouds[rows], size)
            store.put(fresh := {keys[row]: f for row, f in zip(rows, features, strict=True)})
            known |= fresh
    return {"views": fold_views(torch.from_numpy(np.stack([known[key] for key in keys]))).float()}


def _look(tower: FrozenDinov2, clouds: Tensor, size: int) -> np.ndarray:
    """(B, n, 3) -> (B, views, D)."""
    images = render_views(clouds.to(device()), size, _VIEWS)
    return tower(images.flatten(0, 1)).unflatten(0, (-1, _VIEWS)).half().cpu().numpy()
