"""Naming whole shapes: ModelNet40, ScanObjectNN, and the supervised row of Table III."""

import numpy as np
import pandas as pd
import torch
from torch import nn

from pcl_kit.data.augment import LABELLED
from pcl_kit.data.collection import Shapes
from pcl_kit.data.prepare import prepare
from pcl_kit.errors import InputError
from pcl_kit.finetuning.training import Examples, some_of_each
from pcl_kit.training.inference import encode
from pcl_kit.training.profiles import Profile


def held_out(shapes: Shapes) -> np.ndarray:
    """(N,) True for test shapes: the source's own, or else a fixed quarter of each class."""
    test = np.array(shapes.split or [""] * len(shapes)) == "test"
    if test.all() or not test.any():
        labels = np.zeros(len(shapes)) if shapes.labels is None else shapes.labels
        test = ~np.isin(np.arange(len(shapes)), some_of_each(labels, 0.75, seed=0))
    if not test.any():
        raise InputError(f"{len(shapes)} shapes are too few to keep any for testing")
    return test


class Classification:
    def __init__(self, shapes: Shapes, profile: Profile) -> None:
        shapes = shapes.take(np.flatnonzero(shapes.true_labels() >= 0))
        self.clouds = prepare(shapes.clouds, profile.cloud_points, shapes.up).points
        self.labels, self.test = shapes.true_labels(), held_out(shapes)
        self.n_classes, self.points = len(shapes.classes), profile.downstream.shape_points
        self.schedule = profile.downstream.classification

    def examples(self, share: float, seed: int) -> Examples:
        rows = np.flatnonzero(~self.test)[some_of_each(self.labels[~self.test], share, seed)]
        labels = torch.from_numpy(self.labels[rows])
        return Examples(self.clouds[rows], labels, self.n_classes, self.points, LABELLED)

    def score(self, network: nn.Module) -> dict[str, float]:
        predicted = encode(network, self.clouds[self.test, : 2 * self.points], self.points).argmax(
            1
        )
        right = 100 * pd.Series(predicted.numpy() == self.labels[self.test])
        by_class = right.groupby(self.labels[self.test]).mean()
        return {"accuracy": right.mean(), "class accuracy": by_class.mean()}
