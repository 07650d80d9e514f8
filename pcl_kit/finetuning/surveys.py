"""A scene of any size as frames that a network can take, and the way back to all its points."""

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from scipy.spatial import KDTree
from torch import Tensor

from pcl_kit.data.frames import RADIUS, FrameCutter
from pcl_kit.data.scenes import Scene
from pcl_kit.errors import InputError
from pcl_kit.progress import progress
from pcl_kit.training.inference import in_batches

MOST_AREA = 20_000  # square metres of plan
_CORE = 0.8 * RADIUS  # beyond it, a frame's points lack context
_VOTERS = 3


class Survey:
    """Overlapping frames that cover a scene. Each point listens to their nearest inner points."""

    def __init__(self, scene: Scene, n_points: int) -> None:
        cutter = FrameCutter(scene, np.random.default_rng(0))
        axes = cutter.grid(_CORE)
        if (area := len(axes) * _CORE**2) > MOST_AREA:
            raise InputError(f"covers {area:,.0f} square metres; the limit is {MOST_AREA:,}")
        self.clouds = torch.empty(len(axes), n_points, 3)
        self.core = np.empty((len(axes), n_points), bool)
        rows = np.empty((len(axes), n_points), int)
        for i, frame in enumerate(progress(map(cutter.around, axes), "frames", len(axes))):
            away = np.resize(np.hypot(*frame.xyz[:n_points, :2].T), n_points)
            self.clouds[i], rows[i] = frame.cloud(n_points), np.resize(frame.rows, n_points)
            self.core[i] = away <= max(_CORE, away.min())
        tree = KDTree(scene.xyz[rows[self.core]])
        nearest = tree.query(scene.xyz, _VOTERS, workers=torch.get_num_threads())[1]
        self.nearest = torch.from_numpy(nearest).clamp_max_(tree.n - 1)

    def sample(self, network: Callable[[Tensor], Tensor]) -> Tensor:
        """(S, D) the network's output at the frames' inner points."""
        return in_batches(network, self.clouds, 8)[self.core]

    def vote(self, scores: Tensor) -> np.ndarray:
        """Scores (S, K) at those points -> (n,) a label for every point of the scene."""
        blocks, scores = self.nearest.split(2**16), scores.float()
        return torch.cat([F.embedding_bag(block, scores).argmax(1) for block in blocks]).numpy()

    def labels(self, network: Callable[[Tensor], Tensor]) -> np.ndarray:
        """(n,) the class of every point, by a network that gives logits."""
        return self.vote(self.sample(network).softmax(1))
