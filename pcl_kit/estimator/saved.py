"""A fitted clustering as a saved model."""

from pathlib import Path
from typing import Any

from pcl_kit.estimator.recipes import Fitted, blank_network
from pcl_kit.training.checkpoints import under, weights_of
from pcl_kit.training.storage import open_folder, write_folder

_NOTED = ("recipe", "sizes", "n_clusters", "evidence", "headings", "by_vote")


def save_model(folder: Path, fitted: Fitted, estimator: dict[str, Any]) -> None:
    """`estimator` is any JSON that the caller wants back."""
    tensors = weights_of(fitted.network, "network.")
    tensors |= {"features": fitted.features, "labels": fitted.labels}
    notes = {name: getattr(fitted, name) for name in _NOTED}
    write_folder(folder, "model", tensors, notes | {"estimator": estimator})


def load_model(folder: Path) -> tuple[Fitted, dict[str, Any]]:
    with open_folder(folder, "model") as (tensors, notes):
        if notes["format_version"] == 1:
            notes |= {"headings": "aligned", "by_vote": notes["recipe"] == "fused"}
        network = blank_network(notes["recipe"], notes["sizes"])
        network.load_state_dict(under("network.", tensors))
        notes["evidence"] = {int(k): score for k, score in notes["evidence"].items()}
        noted = {name: notes[name] for name in _NOTED}
        fitted = Fitted(
            **noted, network=network, features=tensors["features"], labels=tensors["labels"]
        )
        return fitted, notes["estimator"]
