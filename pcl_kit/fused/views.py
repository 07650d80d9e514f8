"""What a frozen image model sees in rendered views of each shape."""

from functools import partial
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
from pcl_kit.training.processes import process_count, shared

_VIEWS = 3  # the view from the top adds less than it costs


@torch.no_grad()
def view_features(clouds: Tensor, size: int, folder: Path | None = None) -> Tensor:
    """(N, n, 3) -> (N, D). Each shape is cached on its own."""
    if folder and not folder.is_dir():
        raise InputError(f"{folder}: no such folder of DINOv2 weights (see also pretrained=False)")
    tower = FrozenDinov2(folder) if folder else None
    method = fingerprint(_look, FrozenDinov2, tower, size, device().type)
    keys = [fingerprint(cloud, method) for cloud in clouds]
    store = ArrayStore("views")
    known = store.get(keys)
    if missing := [row for row, key in enumerate(keys) if key not in known]:
        tower, batch = (tower or FrozenDinov2()).to(device()), batch_size(4, 64) * process_count()
        for rows in progress(torch.tensor(missing).split(batch), "views"):
            seen = shared(partial(_look, tower, size=size), clouds[rows].to(device()).float())
            features = seen.half().cpu().numpy()
            store.put(fresh := {keys[row]: f for row, f in zip(rows, features, strict=True)})
            known |= fresh
    return fold_views(torch.from_numpy(np.stack([known[key] for key in keys]))).float()


def _look(tower: FrozenDinov2, clouds: Tensor, size: int) -> Tensor:
    """(B, n, 3) -> (B, views, D)."""
    return tower(render_views(clouds, size, _VIEWS).flatten(0, 1)).unflatten(0, (-1, _VIEWS))
