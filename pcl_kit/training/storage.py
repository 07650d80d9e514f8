"""What users keep: a folder with a JSON file beside weights.safetensors. Nothing is pickled."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors.torch import load
from torch import nn

from pcl_kit.device import device
from pcl_kit.errors import InputError
from pcl_kit.models import BACKBONES, Backbone
from pcl_kit.output import claim
from pcl_kit.training.checkpoints import Tensors, serialised, weights_of

FORMAT_VERSIONS = {"model": 3, "backbone": 1, "catalogue": 1, "tuned": 1}


def write_folder(folder: Path, kind: str, tensors: Tensors, notes: dict[str, Any]) -> None:
    """Write `kind`.json and weights.safetensors, both or neither."""
    check_room_for(kind, folder)
    weights = serialised(tensors)
    notes = {"format_version": FORMAT_VERSIONS[kind], **notes}
    notes["weights_sha256"] = hashlib.sha256(weights).hexdigest()
    with claim(folder) as output:
        (output.new / "weights.safetensors").write_bytes(weights)
        (output.new / f"{kind}.json").write_text(json.dumps(notes, indent=2) + "\n", "utf-8")
        output.publish()


def check_room_for(kind: str, folder: Path) -> None:
    for other in FORMAT_VERSIONS:
        if other != kind and (folder / f"{other}.json").exists():
            raise InputError(f"{folder} holds a saved {_noun(other)}: choose another folder")


@contextmanager
def open_folder(folder: Path, kind: str) -> Iterator[tuple[Tensors, dict[str, Any]]]:
    """Yield what `write_folder` wrote. A failure to use it names the folder."""
    if not (folder / f"{kind}.json").is_file():
        hint = f"; did you mean {folder / kind}?" if (folder / kind).is_dir() else ""
        raise InputError(f"{folder}: not a saved {_noun(kind)}, since it has no {kind}.json{hint}")
    try:
        notes = json.loads((folder / f"{kind}.json").read_bytes())
        if notes["format_version"] > FORMAT_VERSIONS[kind]:
            raise InputError(f"format {notes['format_version']} needs a newer pcl-kit")
        weights = (folder / "weights.safetensors").read_bytes()
        if hashlib.sha256(weights).hexdigest() != notes["weights_sha256"]:
            raise InputError("weights.safetensors is damaged, or belongs to another model")
        yield load(weights), notes
    except (KeyError, TypeError, ValueError, RuntimeError, OSError) as error:
        raise InputError(f"{folder}: the {_noun(kind)} cannot be loaded: {error}") from error


def save_backbone(network: nn.Module, folder: str | Path) -> None:
    """A backbone, or the one that a fine-tuned model holds."""
    if not isinstance(backbone := getattr(network, "backbone", network), Backbone):
        raise InputError(f"a {type(network).__name__} is no backbone, and holds none")
    notes = {"backbone": backbone.name, "sizes": backbone.sizes}
    write_folder(Path(folder).expanduser(), "backbone", weights_of(backbone), notes)


def load_backbone(folder: str | Path, into: Backbone | None = None) -> Backbone:
    """A saved backbone. With `into`, its weights go there, and kind and sizes must agree."""
    with open_folder(Path(folder).expanduser(), "backbone") as (tensors, notes):
        backbone = BACKBONES[notes["backbone"]](**notes["sizes"]) if into is None else into
        if backbone.name != notes["backbone"]:
            raise InputError(f"it is a {notes['backbone']}, not a {backbone.name}")
        for name, size in json.loads(json.dumps(backbone.sizes)).items():
            if size != notes["sizes"][name]:
                raise InputError(f"it has {name}={notes['sizes'][name]}, not {size}")
        backbone.load_state_dict(tensors)
    return backbone.to(device()).eval()


def _noun(kind: str) -> str:
    return "fine-tuned model" if kind == "tuned" else kind
