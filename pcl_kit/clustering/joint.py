"""Stage 3: training the feature model and a head together (PointCluster, Eq. 11-12)."""

import torch
import torch.nn.functional as F
from torch import Generator, Tensor, nn

from pcl_kit.device import device
from pcl_kit.errors import InputError
from pcl_kit.training.loop import History, draw, train
from pcl_kit.training.processes import shared
from pcl_kit.training.settings import Encoder, Joint


def confident_labels(logits: Tensor, confidence: float) -> Tensor:
    """Eq. 11: the likeliest cluster where its probability reaches eta, else -1: (U, K) -> (U,)."""
    probability, cluster = logits.softmax(1).max(1)
    return cluster.where(probability >= confidence, -1)


def joint_loss(
    labelled: Tensor, labels: Tensor, weak: Tensor, strong: Tensor, confidence: float
) -> Tensor:
    """The two terms of Eq. 12, from logits (L, K), labels (L,) and two views' logits (U, K)."""
    guesses = confident_labels(weak.detach(), confidence)
    unlabelled = F.cross_entropy(strong, guesses, ignore_index=-1, reduction="sum") / len(strong)
    return torch.stack([F.cross_entropy(labelled, labels), unlabelled])


class JointTraining(nn.Module):
    def __init__(
        self, network: nn.Module, clouds: Tensor, labels: Tensor, sizes: Encoder, settings: Joint
    ) -> None:
        super().__init__()
        self.network, self.sizes, self.settings = network, sizes, settings
        self.clouds, self.labels = clouds.to(device()), labels.to(device())
        # Every cluster is drawn equally often, however many reliable members it has.
        self.odds = (self.labels >= 0) / torch.bincount(self.labels + 1)[self.labels + 1]

    def train(self, mode: bool = True) -> JointTraining:
        """BatchNorm keeps stage 1's statistics, so that training starts from stage 2's result."""
        return super().train(False)

    def forward(self, step: int, generator: Generator) -> Tensor:
        half, points = self.settings.schedule.batch // 2, self.sizes.points
        known = torch.multinomial(self.odds, half, replacement=True, generator=generator)
        unknown = self.clouds[draw(len(self.clouds), half, generator)]
        weak = self.sizes.weak(torch.cat([self.clouds[known], unknown]), points, generator)
        strong = self.sizes.strong(unknown, points, generator)
        logits = shared(self.network, torch.cat([weak, strong]))
        labelled, weak, strong = logits.split([half, len(unknown), len(unknown)])
        return joint_loss(labelled, self.labels[known], weak, strong, self.settings.confidence)


def train_jointly(
    network: nn.Module,
    clouds: Tensor,
    labels: Tensor,
    sizes: Encoder,
    settings: Joint,
    seed: int = 0,
) -> History:
    """Train `network` in place. `labels` (N,) holds reliable pseudo-labels, and -1 elsewhere."""
    if not (labels >= 0).any():
        raise InputError("no shape has a reliable label: lower lambda or N_s")
    task = JointTraining(network, clouds, labels, sizes, settings)
    return train(task, settings.schedule, len(clouds), name="joint", seed=seed)
