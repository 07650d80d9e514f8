"""What a frozen image model sees in rendered views of each shape."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from pcl_kit.cache import ArrayStore, fingerprint
from pcl_kit.device import device
from pcl_kit.errors import InputError
from pcl_kit.fused.descriptors import VIEWS, fold_views, render_views
from pcl_kit.models.image_towers import DINOV2_REVISION, FrozenDinov2
from pcl_kit.progress import progress

_VIEWS = 3  # the view from the top adds less than it costs
_BATCH = 4


@torch.no_grad()
def view_features(clouds: Tensor, size: int, folder: Path | None = None) -> dict[str, Tensor]:
    """(N, n, 3) -> {"views": (N, D)}. Each shape is cached on its own."""
    if folder and not folder.is_dir():
        raise InputError(f"{folder}: no such folder of DINOv2 weights (see also pretrained=False)")
    tower = FrozenDinov2(folder) if folder else None
    model = fingerprint(tower.state_dict()) if tower else DINOV2_REVISION
    keys = [fingerprint(cloud, model, VIEWS[:_VIEWS], size) for cloud in clouds]
    store = ArrayStore("views")
    known = store.get(keys)
    if missing := [row for row, key in enumerate(keys) if key not in known]:
        tower = (tower or FrozenDinov2()).to(device())
        for rows in progress(torch.tensor(missing).split(_BATCH), "views"):
            images = render_views(clouds[rows].to(device()), size, _VIEWS)
            features = tower(images.flatten(0, 1)).unflatten(0, (-1, _VIEWS)).half().cpu().numpy()
            store.put(fresh := {keys[row]: f for row, f in zip(rows, features, strict=True)})
            known |= fresh
    return {"views": fold_views(torch.from_numpy(np.stack([known[key] for key in keys]))).float()}
