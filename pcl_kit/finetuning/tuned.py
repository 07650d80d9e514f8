"""A backbone under a head: it labels new shapes, their parts or rooms, and it can be saved."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from pcl_kit.data.prepare import Clouds, as_list, posed_in_order, prepare
from pcl_kit.data.scenes import Scene
from pcl_kit.data.storeys import in_metres, judge_storey
from pcl_kit.device import device
from pcl_kit.errors import InputError
from pcl_kit.finetuning.surveys import Survey
from pcl_kit.models import BACKBONES, Backbone
from pcl_kit.models.layers import Dense
from pcl_kit.training.checkpoints import weights_of
from pcl_kit.training.inference import encode, in_batches
from pcl_kit.training.storage import open_folder, write_folder

_METHODS = {"shapes": "classify", "parts": "parts", "rooms": "segment"}


@dataclass(frozen=True)
class Purpose:
    """What a model labels, and what its outputs stand for."""

    task: Literal["shapes", "parts", "rooms"]
    classes: Sequence[str]
    points: int  # that the network sees at once
    up: str = "z"  # of the training data
    parts: Sequence[Sequence[int]] = ()  # each output's class, and the source's number for it

    @property
    def n_outputs(self) -> int:
        return len(self.parts or self.classes)


class TunedModel(nn.Module):
    """Clouds (B, N, 3) -> logits: (B, K) for shapes, and otherwise (B, N, K)."""

    def __init__(self, backbone: Backbone, purpose: Purpose, probe: bool = False) -> None:
        super().__init__()
        self.backbone, self.purpose, self.probe = backbone.requires_grad_(not probe), purpose, probe
        self.classes, self.per_point = list(purpose.classes), purpose.task != "shapes"
        width = backbone.point_width if self.per_point else backbone.width
        hidden = width if probe else min(256, width)
        first = nn.BatchNorm1d(width, affine=False) if probe else Dense(width, hidden)
        self.head = nn.Sequential(first, nn.Linear(hidden, purpose.n_outputs))

    def forward(self, clouds: Tensor) -> Tensor:
        x = self.backbone.per_point(clouds) if self.per_point else self.backbone(clouds)
        return self.head(x.flatten(0, -2)).unflatten(0, x.shape[:-1])

    def classify(self, clouds: Clouds, up: str | None = None) -> np.ndarray:
        """(N,) each shape's position in `classes`. `up` defaults to the training shapes'."""
        self.check_task("shapes")
        n = self.purpose.points
        shapes = prepare(clouds, 4 * n, up or self.purpose.up, clean=True)
        return encode(self, shapes.points.float(), n).argmax(1).numpy()

    def parts(self, cloud: ArrayLike, kind: str | None = None, up: str | None = None) -> np.ndarray:
        """(n, 3) -> (n,) each point's part, numbered as in training; -1 where it is not finite.

        `kind` names the shape's class. Without it, the class whose parts fit best is taken.
        """
        self.check_task("parts")
        if kind is not None and kind not in self.classes:
            raise InputError(f"{kind!r} is none of the model's classes: {', '.join(self.classes)}")
        (points,) = as_list([cloud])
        posed, order = as_inputs(points, self.purpose.points, up or self.purpose.up)
        logits = in_batches(self.eval(), posed.view(-1, self.purpose.points, 3), 32)
        odds = logits.flatten(0, 1)[: len(points)].softmax(1).numpy()
        owners, numbers = np.transpose(self.purpose.parts)
        owner = self.classes.index(kind) if kind else np.bincount(owners, odds.sum(0)).argmax()
        best = np.where(owners == owner, odds, -1).argmax(1)
        return _beside(cloud, numbers[best][order[: len(points)].argsort()])

    def segment(self, xyz: ArrayLike, up: str = "auto", unit: str = "auto") -> np.ndarray:
        """A room (n, 3) -> (n,) each point's position in `classes`; -1 where it is not finite."""
        self.check_task("rooms")
        (points,) = as_list([xyz])
        room = Scene("", "", "", in_metres(points, *judge_storey(points, up, unit)))
        return _beside(xyz, Survey(room, self.purpose.points).labels(self.eval()))

    def check_task(self, task: str) -> None:
        if (own := self.purpose.task) != task:
            raise InputError(f"this model labels {own}, not {task}: call its {_METHODS[own]}()")

    def save(self, folder: str | Path) -> None:
        """Write tuned.json and weights.safetensors."""
        notes = {"backbone": self.backbone.name, "sizes": self.backbone.sizes, "probe": self.probe}
        notes["purpose"] = asdict(self.purpose)
        write_folder(Path(folder).expanduser(), "tuned", weights_of(self), notes)

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        with open_folder(Path(folder).expanduser(), "tuned") as (tensors, notes):
            backbone = BACKBONES[notes["backbone"]](**notes["sizes"])
            model = cls(backbone, Purpose(**notes["purpose"]), notes["probe"])
            model.load_state_dict(tensors)
        return model.to(device()).eval()


def as_inputs(cloud: np.ndarray, n: int, up: str) -> tuple[Tensor, np.ndarray]:
    """A shape in the standard pose, shuffled and repeated to a multiple of n points; its rows."""
    order = np.resize(np.random.default_rng(0).permutation(len(cloud)), -(-len(cloud) // n) * n)
    centred = cloud[order] - cloud.mean(0, dtype=np.float64)
    return posed_in_order(torch.from_numpy(centred)[None], up)[0], order


def _beside(cloud: ArrayLike, labels: np.ndarray) -> np.ndarray:
    """The labels of a cloud's finite points, in the rows of all its points."""
    every = np.full(len(finite := np.isfinite(np.asarray(cloud, float)).all(1)), -1)
    every[finite] = labels
    return every
