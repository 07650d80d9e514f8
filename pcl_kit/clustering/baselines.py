"""What PointCluster's Table II compares with: classical clustering, and others' features."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from sklearn.cluster import AgglomerativeClustering, KMeans, SpectralClustering
from torch import Tensor

from pcl_kit.data.augment import LABELLED
from pcl_kit.device import device
from pcl_kit.errors import InputError
from pcl_kit.files.arrays import read_npz
from pcl_kit.files.limits import blaming
from pcl_kit.geometry.pose import soft_grid
from pcl_kit.models.image_towers import FrozenDinov2
from pcl_kit.pretraining.image_guided import pretrain_i2p_mae
from pcl_kit.pretraining.multiscale import pretrain_point_m2ae
from pcl_kit.pretraining.point_mae import Masking, pretrain_point_mae
from pcl_kit.pretraining.strl import pretrain_strl
from pcl_kit.training.checkpoints import cached
from pcl_kit.training.inference import encode
from pcl_kit.training.loop import seeded
from pcl_kit.training.profiles import Profile

_CLASSICAL = ("k-means++", "Spectral", "Agglomerative")


def on_coordinates(clouds: Tensor, n_clusters: int, seed: int = 0) -> dict[str, np.ndarray]:
    """Three classical methods on clouds (N, n, 3), each flattened to one vector."""
    found = cached("classical", _classical, clouds.flatten(1), n_clusters, seed)
    return {name: found[name].numpy() for name in _CLASSICAL}


def _classical(vectors: Tensor, n_clusters: int, seed: int) -> dict[str, Tensor]:
    methods = (
        KMeans(n_clusters, random_state=seed),
        SpectralClustering(n_clusters, affinity="nearest_neighbors", random_state=seed),
        AgglomerativeClustering(n_clusters),
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Graph is not fully connected")
        found = [torch.tensor(method.fit_predict(vectors.numpy())) for method in methods]
    return dict(zip(_CLASSICAL, found, strict=True))


def occupancy(clouds: Tensor) -> Tensor:
    """A simple descriptor: how full each cell of a 6 x 6 x 6 grid is. (N, n, 3) -> (N, 216)."""
    return torch.cat([soft_grid(batch, 6).flatten(1).sqrt() for batch in clouds.split(64)])


def learned_features(
    clouds: Tensor, profile: Profile, seed: int = 0, pretrained: bool = False
) -> dict[str, Tensor]:
    """(N, D) from untrained networks, and from each method on CrossPoint's steps and batch.

    I2P-MAE is guided by DINOv2 if `pretrained`, and otherwise by an untrained image model.
    """
    sizes, settings, points = profile.encoder, profile.pretraining, profile.downstream.shape_points
    with seeded(seed):
        untrained, tower = sizes.build().to(device()), FrozenDinov2(trained=pretrained)
    vit = profile.backbone("point_vit", seed)
    masking = Masking(clouds, points, replace(LABELLED, turn=sizes.strong.turn), settings.schedule)
    guide = "outside weights" if pretrained else "untrained guide"
    networks = {
        "Untrained DGCNN": (untrained, sizes.points),
        "Untrained PointViT": (vit, points),
        "STRL": (pretrain_strl(clouds, sizes, settings, seed)[0], sizes.points),
        "Point-MAE": (pretrain_point_mae(vit, masking, seed)[0], points),
        "Point-M2AE": (pretrain_point_m2ae(profile.pyramid, masking, seed)[0], points),
        f"I2P-MAE ({guide})": (pretrain_i2p_mae(tower, profile.pyramid, masking, seed)[0], points),
    }
    return {name: encode(network, clouds, n) for name, (network, n) in networks.items()}


def read_features(path: Path, ids: Sequence[str]) -> Tensor:
    """Rows for `ids` from an .npz of `features` (M, D) and their `ids` (M,), in any order."""
    with blaming(path):
        arrays = read_npz(path, ("features", "ids"))
        if len(arrays) < 2:
            raise InputError("needs two arrays, named features and ids")
        features, names = arrays["features"], arrays["ids"].astype(str).tolist()
        if features.ndim != 2 or len(features) != len(names) or not np.isfinite(features).all():
            raise InputError(f"features {features.shape} must be finite, one row for each id")
        if len(rows := {name: row for row, name in enumerate(names)}) < len(names):
            raise InputError("lists an id twice")
        if missing := [name for name in ids if name not in rows]:
            raise InputError(f"lacks {len(missing)} of the shapes, such as {missing[0]!r}")
        return torch.tensor(features[[rows[name] for name in ids]], dtype=torch.float32)
