"""Training a backbone with true labels: all of it, or only a linear probe on top."""

import copy
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import torch
from torch import Generator, Tensor, nn

from pcl_kit.data.augment import Augmentation
from pcl_kit.device import device
from pcl_kit.errors import InputError
from pcl_kit.models import Backbone
from pcl_kit.models.layers import Dense
from pcl_kit.training.checkpoints import Tensors, cached
from pcl_kit.training.loop import History, Schedule, draw, seeded, train
from pcl_kit.training.losses import labelled_cross_entropy
from pcl_kit.training.processes import shared

_PROBE_RATE = 0.02


@dataclass(frozen=True)
class Examples:
    clouds: Tensor  # (N, n, 3), points in random order
    labels: Tensor  # (N,) or (N, n); -1 is unlabelled
    n_classes: int
    points: int  # that a network sees at once
    augment: Augmentation


class Task(Protocol):
    """A labelled data set with its split and its metric."""

    @property
    def schedule(self) -> Schedule: ...

    def examples(self, share: float, seed: int) -> Examples:
        """A random share of the training data."""

    def score(self, network: nn.Module) -> dict[str, float]:
        """Scores on the test data, in per cent; the headline one comes first."""


class Predictor(nn.Module):
    """Clouds (B, N, 3) -> logits (B, K), or (B, N, K) if `per_point`."""

    def __init__(self, backbone: Backbone, n_classes: int, per_point: bool, probe: bool) -> None:
        super().__init__()
        self.backbone, self.per_point = backbone.requires_grad_(not probe), per_point
        width = backbone.point_width if per_point else backbone.width
        hidden = width if probe else min(256, width)
        first = nn.BatchNorm1d(width, affine=False) if probe else Dense(width, hidden)
        self.head = nn.Sequential(first, nn.Linear(hidden, n_classes))

    def forward(self, clouds: Tensor) -> Tensor:
        x = self.backbone.per_point(clouds) if self.per_point else self.backbone(clouds)
        return self.head(x.flatten(0, -2)).unflatten(0, x.shape[:-1])


class FineTuning(nn.Module):
    def __init__(self, network: Predictor, examples: Examples, batch: int) -> None:
        super().__init__()
        self.network, self.examples, self.batch = network, examples, batch
        self.clouds, self.labels = examples.clouds.to(device()), examples.labels.to(device())

    def forward(self, step: int, generator: Generator) -> Tensor:
        for norm in self.modules():
            if isinstance(norm, nn.BatchNorm1d):  # or a short run is scored with stale statistics
                norm.momentum = max(0.1, 1 / (step + 1))
        rows = draw(len(self.clouds), self.batch, generator)
        clouds, labels, augment = self.clouds[rows], self.labels[rows].long(), self.examples.augment
        if self.network.per_point:
            points = draw(clouds.shape[1], self.examples.points, generator)
            clouds, labels = augment.move(clouds[:, points], generator), labels[:, points]
        else:
            clouds = augment(clouds, self.examples.points, generator)
        return labelled_cross_entropy(shared(self.network, clouds), labels)[None]


def fine_tune(
    backbone: Backbone, examples: Examples, schedule: Schedule, seed: int = 0, probe: bool = False
) -> tuple[Predictor, History]:
    """Train a copy of `backbone` under a new head. The last step is kept, whatever it scores.

    A probe leaves the backbone's weights alone; its BatchNorm statistics follow the new data.
    """
    if not (examples.labels >= 0).any():
        raise InputError("the training data have no labels")
    if probe:
        schedule = replace(schedule.shortened(0.5), learning_rate=_PROBE_RATE, weight_decay=0)
    with seeded(seed):
        per_point = examples.labels.ndim == 2
        network = Predictor(copy.deepcopy(backbone), examples.n_classes, per_point, probe)
    task, count = FineTuning(network, examples, schedule.batch), len(examples.clouds)
    return network, train(task, schedule, count, name="finetuning", seed=seed)


def evaluate(
    backbone: Backbone, task: Task, share: float = 1.0, seed: int = 0, probe: bool = False
) -> dict[str, float]:
    """Fine-tune or probe with a share of the labels, and score on the test data."""
    if not 0 < share <= 1:
        raise InputError(f"the share of labels must be above 0 and at most 1, not {share}")
    stored = cached("scores", _scores, backbone, task, share, seed, probe)
    return {name[2:]: float(stored[name]) for name in sorted(stored) if name != "seconds"}


def _scores(backbone: Backbone, task: Task, share: float, seed: int, probe: bool) -> Tensors:
    network, _ = fine_tune(backbone, task.examples(share, seed), task.schedule, seed, probe)
    scores = task.score(network)
    return {f"{i} {name}": torch.tensor(scores[name]) for i, name in enumerate(scores)}


def some_of_each(labels: np.ndarray, share: float, seed: int) -> np.ndarray:
    """The positions of a random share of each class, and at least one."""
    rng = np.random.default_rng(seed)
    members = (rng.permutation(np.flatnonzero(labels == c)) for c in np.unique(labels))
    return np.concatenate([rows[: max(1, round(share * len(rows)))] for rows in members])
