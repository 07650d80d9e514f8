"""Training a backbone with true labels: all of it, or only a linear probe on top."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
import torch
from torch import Generator, Tensor, nn

from pcl_kit.data.augment import Augmentation
from pcl_kit.device import device
from pcl_kit.errors import InputError
from pcl_kit.finetuning.tuned import Purpose, TunedModel
from pcl_kit.models import Backbone
from pcl_kit.training.checkpoints import Tensors, cached
from pcl_kit.training.loop import History, Schedule, draw, seeded, train
from pcl_kit.training.losses import labelled_cross_entropy
from pcl_kit.training.processes import shared

_PROBE_RATE = 0.02


@dataclass(frozen=True)
class Examples:
    clouds: Tensor  # (N, n, 3), points in random order
    labels: Tensor  # (N,) or (N, n); -1 is unlabelled
    purpose: Purpose
    augment: Augmentation


class Task(Protocol):
    """A labelled data set with its split and its metric."""

    @property
    def schedule(self) -> Schedule: ...

    def examples(self, share: float = 1, seed: int = 0, each: int | None = None) -> Examples:
        """A random share of the training data, with at most `each` labels a class or a scan."""

    def score(self, model: TunedModel) -> dict[str, float]:
        """Scores on the test data, in per cent; the headline one comes first."""

    def rehearsal(self) -> Self:
        """The same without the test data: a quarter of the training data takes their place."""


class FineTuning(nn.Module):
    def __init__(self, network: TunedModel, examples: Examples, batch: int) -> None:
        super().__init__()
        self.network, self.examples, self.batch = network, examples, batch
        self.clouds, self.labels = examples.clouds.to(device()), examples.labels.to(device())

    def forward(self, step: int, generator: Generator) -> Tensor:
        for norm in self.modules():
            if isinstance(norm, nn.BatchNorm1d):  # or a short run is scored with stale statistics
                norm.momentum = max(0.1, 1 / (step + 1))
        rows, n = draw(len(self.clouds), self.batch, generator), self.network.purpose.points
        clouds, labels, augment = self.clouds[rows], self.labels[rows].long(), self.examples.augment
        if self.network.per_point:
            points = draw(clouds.shape[1], n, generator)
            clouds, labels = augment.move(clouds[:, points], generator), labels[:, points]
        else:
            clouds = augment(clouds, n, generator)
        return labelled_cross_entropy(shared(self.network, clouds), labels)[None]


def fine_tune(
    backbone: Backbone,
    examples: Examples,
    schedule: Schedule,
    seed: int = 0,
    probe: bool = False,
    pace: float = 1.0,
) -> tuple[TunedModel, History]:
    """Train a copy of `backbone` under a new head. The last step is kept, whatever it scores.

    The backbone learns at `pace` times the head's rate. A probe leaves its weights alone; its
    BatchNorm statistics follow the new data.
    """
    if not (examples.labels >= 0).any():
        raise InputError("the training data have no labels")
    if probe:
        schedule = replace(schedule.shortened(0.5), learning_rate=_PROBE_RATE, weight_decay=0)
    with seeded(seed):
        model = TunedModel(copy.deepcopy(backbone), examples.purpose, probe)
    task, count = FineTuning(model, examples, schedule.batch), len(examples.clouds)
    paces = {"network.backbone": pace}
    return model, train(task, schedule, count, name="finetuning", seed=seed, paces=paces)


def evaluate(
    backbone: Backbone,
    task: Task,
    share: float = 1.0,
    seed: int = 0,
    probe: bool = False,
    *,
    each: int | None = None,
    rate: float | None = None,
    pace: float = 1.0,
) -> dict[str, float]:
    """Fine-tune or probe with some of the labels, and score on the test data."""
    schedule = replace(task.schedule, learning_rate=rate or task.schedule.learning_rate)
    settings = schedule, seed, probe, float(pace)
    stored = cached("scores", _scores, backbone, task, (float(share), seed, each), settings)
    return {name[2:]: float(stored[name]) for name in sorted(stored) if name != "seconds"}


def _scores(
    backbone: Backbone,
    task: Task,
    labels: tuple[float, int, int | None],
    settings: tuple[Schedule, int, bool, float],
) -> Tensors:
    scores = task.score(fine_tune(backbone, task.examples(*labels), *settings)[0])
    return {f"{i} {name}": torch.tensor(scores[name]) for i, name in enumerate(scores)}


def headline(scores: dict[str, float]) -> float:
    return next(iter(scores.values()))


def best_rate(
    backbone: Backbone,
    task: Task,
    rates: Sequence[float],
    share: float = 1.0,
    each: int | None = None,
) -> float:
    """The learning rate that does best in a rehearsal, in which the test data play no part."""
    if len(rates) == 1:
        return rates[0]
    trial = task.rehearsal()
    return max(rates, key=lambda r: headline(evaluate(backbone, trial, share, each=each, rate=r)))


def some_of_each(
    labels: np.ndarray, share: float, seed: int, most: int | None = None
) -> np.ndarray:
    """The positions of a random share of each class: at least one, and at most `most`."""
    if not 0 < share <= 1:
        raise InputError(f"the share of labels must be above 0 and at most 1, not {share}")
    if most is not None and most < 1:
        raise InputError(f"each must be at least 1, not {most}")
    rng = np.random.default_rng(seed)
    members = (rng.permutation(np.flatnonzero(labels == c)) for c in np.unique(labels))
    return np.concatenate([rows[: max(1, round(share * len(rows)))][:most] for rows in members])
