"""Semantic segmentation of whole rooms: S3DIS and ScanNetV2, with labels or without."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from scipy.spatial import KDTree
from sklearn.cluster import KMeans
from torch import Tensor, nn

from pcl_kit import metrics
from pcl_kit.data.frames import RADIUS, FrameCutter, random_frames
from pcl_kit.data.scenes import Scene
from pcl_kit.errors import InputError
from pcl_kit.finetuning.training import Examples, some_of_each
from pcl_kit.models import Backbone
from pcl_kit.training.inference import in_batches
from pcl_kit.training.profiles import Profile

_CORE = 0.8 * RADIUS  # beyond it, a frame's points lack context
_VOTERS = 3
_CLUSTERED = 50_000  # point features that k-means is fitted to


class Survey:
    """Overlapping frames that cover a scene, and the way from their points to all of its own."""

    def __init__(self, scene: Scene, n_points: int) -> None:
        cutter = FrameCutter(scene, np.random.default_rng(0))
        frames = [cutter.around(axis) for axis in cutter.grid(_CORE)]
        self.clouds = torch.stack([frame.cloud(n_points) for frame in frames])
        rows = np.stack([np.resize(frame.rows, n_points) for frame in frames])
        away = np.stack([np.resize(np.hypot(*frame.xyz[:, :2].T), n_points) for frame in frames])
        self.core = away <= np.maximum(_CORE, away.min(1, keepdims=True))
        tree = KDTree(scene.xyz[rows[self.core]])
        self.nearest = torch.from_numpy(tree.query(scene.xyz, _VOTERS)[1].clip(max=tree.n - 1))

    def sample(self, network: Callable[[Tensor], Tensor]) -> Tensor:
        """(S, D) the network's output at the frames' inner points."""
        return in_batches(network, self.clouds, 8)[self.core]

    def vote(self, scores: Tensor) -> np.ndarray:
        """Scores (S, K) at those points -> (n,) a label for every point of the scene."""
        return F.embedding_bag(self.nearest, scores.float()).argmax(1).numpy()


class RoomSegmentation:
    def __init__(self, scenes: Sequence[Scene], profile: Profile) -> None:
        labelled = [scene for scene in scenes if scene.labels is not None]
        self.train = [scene for scene in labelled if scene.split == "train"]
        self.test = [scene for scene in labelled if scene.split != "train"]
        if not self.train or not self.test:
            raise InputError("segmentation needs a labelled training room and a labelled test room")
        if len({tuple(scene.classes or ()) for scene in labelled}) > 1:
            raise InputError("these scenes have different classes: give each set its own folder")
        count = 1 + max(_truth(scene).max() for scene in labelled)
        self.classes = list(labelled[0].classes or map(str, range(count)))
        self.settings, self.schedule = profile.scenes, profile.downstream.rooms

    @cached_property
    def surveys(self) -> list[Survey]:
        return [Survey(scene, self.settings.points) for scene in self.test]

    def examples(self, share: float, seed: int) -> Examples:
        """A share of the labels is a share of the rooms, with all their scans."""
        rooms = np.unique([scene.room for scene in self.train])
        chosen = set(rooms[some_of_each(np.zeros(len(rooms)), share, seed)])
        scenes, n = [s for s in self.train if s.room in chosen], 2 * self.settings.points
        clouds, labels = [], []
        for frame in random_frames(scenes, self.settings.frames):
            clouds.append(frame.cloud(n))
            labels.append(torch.tensor(np.resize(_truth(frame.scene)[frame.rows], n)).short())
        network = len(self.classes), self.settings.points, self.settings.augment
        return Examples(torch.stack(clouds), torch.stack(labels), *network)

    def predict(self, network: nn.Module) -> list[np.ndarray]:
        """A class for every point of each test room."""
        return [s.vote(s.sample(network.eval()).softmax(1)) for s in self.surveys]

    def score(self, network: nn.Module) -> dict[str, float]:
        return self.score_labels(self.predict(network))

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
        return np.concatenate([_truth(scene) for scene in self.test])


def _truth(scene: Scene) -> np.ndarray:
    assert scene.labels is not None
    return scene.labels
