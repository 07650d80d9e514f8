"""Semantic segmentation of whole rooms: S3DIS and ScanNetV2, with labels or without."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from sklearn.cluster import KMeans

from pcl_kit import metrics
from pcl_kit.data.augment import ROOM
from pcl_kit.data.frames import random_frames
from pcl_kit.data.scenes import Scene
from pcl_kit.errors import InputError
from pcl_kit.finetuning.surveys import Survey
from pcl_kit.finetuning.training import Examples, some_of_each
from pcl_kit.finetuning.tuned import Purpose, TunedModel
from pcl_kit.models import Backbone
from pcl_kit.training.profiles import Profile

_CLUSTERED = 50_000  # point features that k-means is fitted to


class RoomSegmentation:
    """Trains on the labelled training scenes. Test scenes need labels only to be scored."""

    def __init__(self, scenes: Sequence[Scene], profile: Profile) -> None:
        labelled = [scene for scene in scenes if scene.labels is not None]
        self.train = [scene for scene in labelled if scene.split == "train"]
        self.test = [scene for scene in scenes if scene.split != "train"]
        if not self.train:
            raise InputError("segmentation needs a labelled training room")
        if len({tuple(scene.classes or ()) for scene in labelled}) > 1:
            raise InputError("these scenes have different classes: give each set its own folder")
        count = 1 + max(_truth(scene).max() for scene in labelled)
        self.classes = list(labelled[0].classes or map(str, range(count)))
        self.frames, self.schedule = profile.downstream.frames, profile.downstream.rooms
        self.purpose = Purpose("rooms", self.classes, profile.scenes.points)

    @cached_property
    def surveys(self) -> list[Survey]:
        return [Survey(scene, self.purpose.points) for scene in self.test]

    def examples(self, share: float = 1, seed: int = 0, each: int | None = None) -> Examples:
        """A share of the rooms, with all their scans. `each` is the labelled points of a scan."""
        is_sparse = each is not None and each < self.purpose.points
        n, clouds, labels = self.purpose.points * (1 if is_sparse else 2), [], []
        scenes, rng = self._some_rooms(share, seed), np.random.default_rng(seed)
        count = round(self.frames * (len(self.train) / len(scenes)) ** 0.5)
        for scene, own_seed in zip(scenes, rng.integers(2**31, size=len(scenes)), strict=True):
            known = np.flatnonzero((truth := _truth(scene)) >= 0)
            if each is not None and len(known):
                known = known[some_of_each(np.zeros(len(known)), 1, own_seed, each)]
                truth = np.where(np.isin(np.arange(len(truth)), known), truth, -1)
            for frame in random_frames([scene], count, own_seed):
                frame = frame.led_by(known) if is_sparse else frame  # or it would miss them
                clouds.append(frame.cloud(n))
                labels.append(torch.tensor(np.resize(truth[frame.rows], n)).short())
        return Examples(torch.stack(clouds), torch.stack(labels), self.purpose, ROOM)

    def rehearsal(self) -> Self:
        trial = copy.copy(self)
        vars(trial).pop("surveys", None)
        trial.train = self._some_rooms(0.75, seed=0)
        kept = {scene.room for scene in trial.train}
        trial.test = [scene for scene in self.train if scene.room not in kept]
        return trial

    def _some_rooms(self, share: float, seed: int) -> list[Scene]:
        rooms = np.unique([scene.room for scene in self.train])
        chosen = set(rooms[some_of_each(np.zeros(len(rooms)), share, seed)])
        return [scene for scene in self.train if scene.room in chosen]

    def predict(self, model: TunedModel) -> list[np.ndarray]:
        """A class for every point of each test room."""
        return [survey.labels(model.eval()) for survey in self.surveys]

    def score(self, model: TunedModel) -> dict[str, float]:
        return self.score_labels(self.predict(model))

    def score_labels(self, predicted: Sequence[np.ndarray]) -> dict[str, float]:
        return metrics.semantic(self._truths(), np.concatenate(predicted), len(self.classes))

    def cluster(self, backbone: Backbone, seed: int = 0) -> list[np.ndarray]:
        """Segment the test rooms without labels: k-means on point features, a cluster per class."""
        features = [s.sample(backbone.eval().per_point) for s in self.surveys]
        some = torch.cat([f[:: 1 + len(f) * len(features) // _CLUSTERED] for f in features])
        mean, spread = some.mean(0), some.std(0).clamp_min(1e-6)
        found = KMeans(len(self.classes), n_init=3, random_state=seed)
        found.fit(F.normalize((some - mean) / spread))
        distances = (found.transform(F.normalize((f - mean) / spread)) for f in features)
        return [s.vote(-torch.tensor(d)) for s, d in zip(self.surveys, distances, strict=True)]

    def name_clusters(self, clusters: Sequence[np.ndarray]) -> list[np.ndarray]:
        """For scoring only: each cluster as the class that it matches, over all test rooms."""
        matched = metrics.match_clusters(self._truths(), np.concatenate(clusters))
        return np.split(matched, np.cumsum([len(c) for c in clusters])[:-1])

    def _truths(self) -> np.ndarray:
        if all(scene.labels is None for scene in self.test):
            raise InputError("a score needs a labelled test room")
        return np.concatenate([_truth(scene) for scene in self.test])


def _truth(scene: Scene) -> np.ndarray:
    return np.full(len(scene.xyz), -1) if scene.labels is None else scene.labels
