"""A supervised DGCNN: the upper reference in PointCluster's Table III."""

import torch
import torch.nn.functional as F
from torch import Generator, Tensor, nn

from pcl_kit.models.heads import ClusterHeads, ClusterNetwork
from pcl_kit.training.loop import History, device, draw, seeded, train
from pcl_kit.training.profiles import Profile


class Classification(nn.Module):
    def __init__(self, clouds: Tensor, labels: Tensor, profile: Profile) -> None:
        super().__init__()
        self.clouds, self.labels, self.profile = clouds.to(device()), labels.to(device()), profile
        encoder = profile.encoder.build()
        widths = encoder.width, *profile.heads.hidden, int(labels.max()) + 1
        self.network = ClusterNetwork(encoder, ClusterHeads(1, widths))

    def forward(self, step: int, generator: Generator) -> Tensor:
        rows, sizes = (
            draw(len(self.clouds), self.profile.supervised.batch, generator),
            self.profile.encoder,
        )
        augment = sizes.strong if step % 2 else sizes.weak
        logits = self.network(augment(self.clouds[rows], sizes.points, generator))
        return F.cross_entropy(logits, self.labels[rows], label_smoothing=0.1)[None]


def train_classifier(
    clouds: Tensor, labels: Tensor, profile: Profile, seed: int = 0
) -> tuple[ClusterNetwork, History]:
    """Train from scratch on prepared clouds (N, n, 3) and labels (N,). The last step is kept."""
    with seeded(seed):
        task = Classification(clouds, labels.to(torch.int64), profile)
    inputs = clouds, labels, profile.encoder
    history = train(
        task, profile.supervised, len(clouds), name="supervised", inputs=inputs, seed=seed
    )
    return task.network, history
