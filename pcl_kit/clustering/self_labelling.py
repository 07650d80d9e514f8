"""Stage 2: clustering heads on frozen features (PointCluster, Algorithm 1 and Eq. 8)."""

import math
from dataclasses import dataclass

import torch
from torch import Generator, Tensor, nn

from pcl_kit.clustering.features import FeatureBank, LiveBranches, StoredBranches
from pcl_kit.clustering.prototypes import assign, prototypes
from pcl_kit.errors import InputError
from pcl_kit.models.heads import ClusterHeads
from pcl_kit.training.loop import History, draw, seeded, train
from pcl_kit.training.settings import Heads


def cross_entropy(logits: Tensor, member: Tensor) -> Tensor:
    """The mean over labelled pairs: logits and membership (..., M, K) -> (...)."""
    return -(logits.log_softmax(-1) * member).sum((-2, -1)) / member.sum((-2, -1)).clamp_min(1)


def double_softmax_loss(logits: Tensor, member: Tensor) -> Tensor:
    """Eq. 8."""
    return cross_entropy(logits.softmax(-1), member)


def loss_floor(n_clusters: int) -> float:
    """Eq. 8 for a head that is certain and right: the second softmax keeps it above zero."""
    return math.log(math.e + n_clusters - 1) - 1


@dataclass(frozen=True)
class TrainedHeads:
    heads: ClusterHeads
    losses: Tensor  # (H,) Eq. 8 over the whole collection
    labels_by_head: Tensor  # (H, N)
    history: History

    @property
    def best(self) -> int:
        return int(self.losses.argmin())

    @property
    def labels(self) -> Tensor:
        return self.labels_by_head[self.best]


class HeadTraining(nn.Module):
    """One step is one gradient batch for all heads; an E-step precedes each pass over a pool."""

    pool: Tensor
    member: Tensor

    def __init__(
        self, branches: StoredBranches | LiveBranches, n_clusters: int, settings: Heads
    ) -> None:
        super().__init__()
        self.branches, self.settings = branches, settings
        self.heads = ClusterHeads(settings.count, (branches.width, *settings.hidden, n_clusters))
        size = min(settings.pool or 5 * n_clusters, branches.size)
        if size < n_clusters:
            raise InputError(f"an E-step over {size} shapes cannot fill {n_clusters} clusters")
        self.register_buffer("pool", torch.zeros(size, dtype=torch.int64))
        self.register_buffer("member", torch.zeros(settings.count, size, n_clusters).bool())

    def pseudo_labels(self, plain: Tensor, augmented: Tensor) -> Tensor:
        probabilities = self.heads(augmented).log_softmax(-1)  # the log keeps saturated ones apart
        return assign(plain, prototypes(plain, probabilities), self.settings.overlap)

    def loss(self, logits: Tensor, member: Tensor) -> Tensor:
        if self.settings.temperature is None:
            return double_softmax_loss(logits, member)
        return cross_entropy(logits / self.settings.temperature, member)

    def forward(self, step: int, generator: Generator) -> Tensor:
        for_labels, for_training = self.settings.branches
        batches = math.ceil(len(self.pool) / self.settings.schedule.batch)  # of near-equal sizes
        if (at := step % batches) == 0:
            self.pool = draw(self.branches.size, len(self.pool), generator)
            with torch.no_grad():
                seen = (self.branches(b, self.pool, generator) for b in ("plain", for_labels))
                self.member = self.pseudo_labels(*seen)
        features = self.branches(for_training, self.pool.tensor_split(batches)[at], generator)
        return self.loss(self.heads(features), self.member.tensor_split(batches, dim=1)[at])


def train_heads(
    features: FeatureBank | LiveBranches, n_clusters: int, settings: Heads, seed: int = 0
) -> TrainedHeads:
    """Train every head, then score each by its own loss on the whole collection."""
    branches = StoredBranches(features) if isinstance(features, FeatureBank) else features
    with seeded(seed):
        task = HeadTraining(branches, n_clusters, settings)
    history = train(task, settings.schedule, branches.size, name="heads", seed=seed)
    with torch.no_grad():
        logits = task.heads(plain := branches.everything())
        losses = task.loss(logits, task.pseudo_labels(plain, plain))
    return TrainedHeads(task.heads, losses.cpu(), logits.argmax(-1).cpu(), history)
