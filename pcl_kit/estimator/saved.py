"""A fitted clustering as a saved model."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from torch import nn

from pcl_kit.device import device
from pcl_kit.estimator.fitted import Fitted
from pcl_kit.estimator.migration import WhitenedModel, migrate
from pcl_kit.estimator.posing import Posing
from pcl_kit.estimator.trust import Surroundings
from pcl_kit.fused.merging import Tree
from pcl_kit.fused.space import FusedModel
from pcl_kit.fused.standing import Standing
from pcl_kit.models import DGCNN
from pcl_kit.models.heads import ClusterHeads, ClusterNetwork
from pcl_kit.models.whitening import Whitening
from pcl_kit.training.checkpoints import under, weights_of
from pcl_kit.training.storage import open_folder, write_folder

_NOTED = ("recipe", "sizes", "n_clusters", "evidence", "by_vote", "answers", "given_names")
_STORED = ("features", "labels", "unaided")


def save_model(folder: Path, posing: Posing, fitted: Fitted, estimator: dict[str, Any]) -> None:
    """`estimator` is any JSON that the caller wants back."""
    tensors = {n: x.clone() for n in _STORED if (x := getattr(fitted, n)) is not None}
    tensors |= fitted.surroundings._asdict()
    tensors |= {f"tree.{name}": torch.from_numpy(a) for name, a in asdict(fitted.tree).items()}
    tensors |= weights_of(fitted.network, "network.")
    tensors |= weights_of(posing.standing, "standing.") if posing.standing else {}
    notes = {name: getattr(fitted, name) for name in _NOTED}
    notes["posing"] = {name: value for name, value in vars(posing).items() if name != "standing"}
    write_folder(folder, "model", tensors, notes | {"estimator": estimator})


def load_model(folder: Path) -> tuple[Posing, Fitted, dict[str, Any]]:
    with open_folder(folder, "model") as (tensors, notes):
        if notes["format_version"] < 3:
            migrate(tensors, notes)
        network, standing = _blank_network(notes["recipe"], notes["sizes"]), None
        network.load_state_dict(under("network.", tensors))
        if stored := under("standing.", tensors):
            standing = Standing(len(stored["space.mean"]), len(stored["known"]))
            standing.load_state_dict(stored)
        for name in ("evidence", "answers"):
            notes[name] = {int(k): value for k, value in notes[name].items()}
        tree = Tree(**{name: array.numpy() for name, array in under("tree.", tensors).items()})
        parts: dict[str, Any] = {name: notes[name] for name in _NOTED}
        parts |= {name: tensors.get(name) for name in _STORED}
        fitted = Fitted(**parts, network=network, tree=tree)
        if "confidence" in tensors:
            vars(fitted)["surroundings"] = Surroundings(*(tensors[n] for n in Surroundings._fields))
        return Posing(**notes["posing"], standing=standing), fitted, notes["estimator"]


def _blank_network(recipe: str, sizes: dict[str, Any]) -> nn.Module:
    if recipe == "fused":
        return FusedModel(**sizes) if "widths" in sizes else WhitenedModel(sizes)
    encoder = DGCNN(sizes["k"], sizes["widths"], sizes["lift"])
    whitened = nn.Sequential(encoder, Whitening(encoder.width, sizes["head"][0]))
    return ClusterNetwork(whitened, ClusterHeads(1, sizes["head"])).to(device())
