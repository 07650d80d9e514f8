"""A saved model: model.json beside weights.safetensors. Nothing is pickled."""

import hashlib
import json
from pathlib import Path
from typing import Any

from safetensors.torch import load

from pcl_kit.cache import atomic_path
from pcl_kit.clustering.recipes import Fitted, blank_network
from pcl_kit.errors import InputError
from pcl_kit.training.checkpoints import under, weights_of, write_tensors

FORMAT_VERSION = 1


def save_model(folder: Path, fitted: Fitted, estimator: dict[str, Any]) -> None:
    """`estimator` is any JSON that the caller wants back."""
    tensors = weights_of(fitted.network, "network.") | {
        "features": fitted.features,
        "labels": fitted.labels,
    }
    with (
        atomic_path(folder / "model.json") as notes,
        atomic_path(folder / "weights.safetensors") as weights,
    ):
        write_tensors(weights, tensors)
        description = {
            "format_version": FORMAT_VERSION,
            "recipe": fitted.recipe,
            "sizes": fitted.sizes,
            "n_clusters": fitted.n_clusters,
            "evidence": fitted.evidence,
            "weights_sha256": hashlib.sha256(weights.read_bytes()).hexdigest(),
            "estimator": estimator,
        }
        notes.write_text(json.dumps(description, indent=2) + "\n", "utf-8")


def load_model(folder: Path) -> tuple[Fitted, dict[str, Any]]:
    if not (folder / "model.json").is_file():
        hint = f"; did you mean {folder / 'model'}?" if (folder / "model").is_dir() else ""
        raise InputError(f"{folder}: not a saved model, since it has no model.json{hint}")
    try:
        notes = json.loads((folder / "model.json").read_bytes())
        if notes["format_version"] > FORMAT_VERSION:
            raise InputError(f"format {notes['format_version']} needs a newer pcl-kit")
        weights = (folder / "weights.safetensors").read_bytes()
        if hashlib.sha256(weights).hexdigest() != notes["weights_sha256"]:
            raise InputError("weights.safetensors is damaged, or belongs to another model")
        tensors, network = load(weights), blank_network(notes["recipe"], notes["sizes"])
        network.load_state_dict(under("network.", tensors))
        fitted = Fitted(
            notes["recipe"],
            notes["sizes"],
            network,
            notes["n_clusters"],
            tensors["features"],
            tensors["labels"],
            {int(k): score for k, score in notes["evidence"].items()},
        )
        return fitted, notes["estimator"]
    except (KeyError, TypeError, ValueError, RuntimeError, OSError) as error:
        raise InputError(f"{folder}: the model cannot be loaded: {error}") from error
