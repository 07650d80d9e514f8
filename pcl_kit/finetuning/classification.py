"""Naming whole shapes: ModelNet40, ScanObjectNN, and the supervised row of Table III."""

import copy
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pcl_kit.data.augment import LABELLED
from pcl_kit.data.collection import Shapes
from pcl_kit.data.prepare import prepare
from pcl_kit.errors import InputError
from pcl_kit.finetuning.training import Examples, some_of_each
from pcl_kit.finetuning.tuned import Purpose, TunedModel
from pcl_kit.training.inference import encode
from pcl_kit.training.profiles import Profile


def held_out(shapes: Shapes) -> np.ndarray:
    """(N,) True for test shapes: the source's own, or else a fixed quarter of each class."""
    test = np.array(shapes.split or [""] * len(shapes)) == "test"
    if test.all() or not test.any():
        return _a_quarter(np.zeros(len(shapes)) if shapes.labels is None else shapes.labels)
    return test


def _a_quarter(kinds: np.ndarray) -> np.ndarray:
    if not (test := ~np.isin(np.arange(len(kinds)), some_of_each(kinds, 0.75, seed=0))).any():
        raise InputError(f"{len(kinds)} shapes are too few to keep any for testing")
    return test


class ShapeTask:
    """What the tasks on shapes share. Each array has a row for every shape."""

    clouds: Tensor
    labels: np.ndarray
    kinds: np.ndarray  # its class
    train: np.ndarray
    test: np.ndarray
    purpose: Purpose

    def examples(self, share: float = 1, seed: int = 0, each: int | None = None) -> Examples:
        """`each` is the most shapes of a class."""
        rows = np.flatnonzero(self.train)[some_of_each(self.kinds[self.train], share, seed, each)]
        labels = torch.from_numpy(self.labels[rows])
        return Examples(self.clouds[rows], labels, self.purpose, LABELLED)

    def rehearsal(self) -> Self:
        trial = copy.copy(self)
        trial.test = np.zeros_like(self.test)
        trial.test[self.train] = _a_quarter(self.kinds[self.train])
        trial.train = self.train & ~trial.test
        return trial


class Classification(ShapeTask):
    def __init__(self, shapes: Shapes, profile: Profile) -> None:
        shapes = shapes.take(np.flatnonzero(shapes.true_labels() >= 0))
        prepared = prepare(shapes.clouds, profile.cloud_points, shapes.up)
        self.clouds, self.test = prepared.points, held_out(shapes)
        self.labels = self.kinds = shapes.true_labels()
        self.train, self.schedule = ~self.test, profile.downstream.classification
        points = profile.downstream.shape_points
        self.purpose = Purpose("shapes", shapes.classes, points, prepared.up)

    def score(self, model: TunedModel) -> dict[str, float]:
        n, truth = self.purpose.points, self.labels[self.test]
        predicted = encode(model, self.clouds[self.test, :n], n).argmax(1)
        right = 100 * pd.Series(predicted.numpy() == truth)
        return {"accuracy": right.mean(), "class accuracy": right.groupby(truth).mean().mean()}
