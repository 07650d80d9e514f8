"""Stage 2: clustering heads on frozen features (PointCluster, Algorithm 1 and Eq. 8)."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Generator, Tensor, nn

from pcl_kit.clustering.features import FeatureBank
from pcl_kit.clustering.prototypes import assign, prototypes
from pcl_kit.errors import InputError
from pcl_kit.models.heads import ClusterHeads
from pcl_kit.training.loop import History, device, draw, seeded, train
from pcl_kit.training.profiles import Heads


def double_softmax_loss(logits: Tensor, member: Tensor) -> Tensor:
    """Eq. 8, the mean over labelled pairs: logits and membership (..., M, K) -> (...)."""
    log_p = F.log_softmax(logits.softmax(-1), dim=-1)
    return -(log_p * member).sum((-2, -1)) / member.sum((-2, -1)).clamp_min(1)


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

    def __init__(self, bank: FeatureBank, n_clusters: int, settings: Heads) -> None:
        super().__init__()
        self.plain, self.weak, self.strong = (
            features.to(device()) for features in (bank.plain, bank.weak, bank.strong)
        )
        self.settings = settings
        widths = (self.plain.shape[1], *settings.hidden, n_clusters)
        self.heads = ClusterHeads(settings.count, widths)
        size = min(settings.pool or 5 * n_clusters, len(self.plain))
        self.register_buffer("pool", torch.zeros(size, dtype=torch.int64))
        self.register_buffer("member", torch.zeros(settings.count, size, n_clusters).bool())

    @torch.no_grad()
    def pseudo_labels(self, plain: Tensor, weak: Tensor) -> Tensor:
        probabilities = self.heads(weak).log_softmax(-1)  # the log keeps saturated ones in order
        return assign(plain, prototypes(plain, probabilities), self.settings.overlap)

    def forward(self, step: int, generator: Generator) -> Tensor:
        def any_copy(copies: Tensor, rows: Tensor) -> Tensor:
            return copies[torch.randint_like(rows, len(copies), generator=generator), rows]

        batch = self.settings.schedule.batch
        start = step % math.ceil(len(self.pool) / batch) * batch
        if start == 0:
            self.pool = draw(len(self.plain), len(self.pool), generator)
            self.member = self.pseudo_labels(self.plain[self.pool], any_copy(self.weak, self.pool))
        logits = self.heads(any_copy(self.strong, self.pool[start : start + batch]))
        return double_softmax_loss(logits, self.member[:, start : start + batch])


def train_heads(bank: FeatureBank, n_clusters: int, settings: Heads, seed: int = 0) -> TrainedHeads:
    """Train every head, then score each by its own loss on the whole collection."""
    if (size := min(settings.pool or n_clusters, len(bank.plain))) < n_clusters:
        raise InputError(f"an E-step over {size} shapes cannot fill {n_clusters} clusters")
    with seeded(seed):
        task = HeadTraining(bank, n_clusters, settings)
    inputs = bank.plain, bank.weak, bank.strong, settings
    history = train(
        task, settings.schedule, len(bank.plain), name="heads", inputs=inputs, seed=seed
    )
    with torch.no_grad():
        logits = task.heads(task.plain)
        losses = double_softmax_loss(logits, task.pseudo_labels(task.plain, task.plain))
    return TrainedHeads(task.heads, losses.cpu(), logits.argmax(-1).cpu(), history)
