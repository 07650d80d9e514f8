"""PointClustering (Long et al. 2023): clusters that stay the same when a scan is transformed."""

import copy
import math

import torch
import torch.nn.functional as F
from sklearn.cluster import KMeans
from torch import Generator, Tensor, nn

from pcl_kit.device import device, full_precision
from pcl_kit.errors import InputError
from pcl_kit.models import Backbone
from pcl_kit.models.layers import Dense
from pcl_kit.pretraining.instances import MOST_INSTANCES, FrameBank
from pcl_kit.training.loop import History, draw, seeded, train
from pcl_kit.training.losses import labelled_cross_entropy
from pcl_kit.training.processes import shared
from pcl_kit.training.settings import SceneTraining

TERMS = ("point, inner", "point, cross", "instance, inner", "instance, cross")
_WIDTH = 32  # of the features that are clustered


@full_precision
def clustering_loss(features: Tensor, prototypes: Tensor, labels: Tensor, tau: float) -> Tensor:
    """L_c, averaged: features (..., N, D), prototypes (..., K, D), labels (..., N).

    Labels of -1 are left out, and so are prototypes of length 0.
    """
    absent = -1e4 * ~prototypes.any(-1)
    logits = (features @ (prototypes / tau).mT) + absent[..., None, :]
    return labelled_cross_entropy(logits, labels)


def invariance_losses(
    features: Tensor, prototypes: Tensor, labels: Tensor, tau: float, cross_view: bool = True
) -> Tensor:
    """(L_ine, L_cro) from `clustering_loss`'s arguments with the two views along a first axis."""
    inner = 2 * clustering_loss(features, prototypes, labels, tau)
    if not cross_view:
        return F.pad(inner[None], (0, 1))
    return torch.stack(
        [inner, 2 * clustering_loss(features, prototypes.flip(0), labels.flip(0), tau)]
    )


@full_precision
def pool_instances(features: Tensor, instances: Tensor) -> Tensor:
    """The mean direction of each instance, or 0: (..., N, D) and (..., N) -> (..., I, D)."""
    member = (
        instances[..., None, :] == torch.arange(MOST_INSTANCES, device=features.device)[:, None]
    )
    return F.normalize(member.to(features.dtype) @ features, dim=-1)


class PointClustering(nn.Module):
    """One training step gives the four `TERMS`; those that are switched off are 0."""

    centres: Tensor  # (2, K^I, D) each view's instance prototypes
    assigned: Tensor  # (2, F, I) each view's cluster for every instance of every frame

    def __init__(self, backbone: Backbone, bank: FrameBank, settings: SceneTraining) -> None:
        super().__init__()
        self.backbone, self.settings = backbone, settings
        self.project = nn.Sequential(Dense(backbone.point_width, 64), nn.Linear(64, _WIDTH))
        self.clouds, self.instances = bank.clouds.to(device()), bank.instances.to(device())
        if settings.whole_frames:
            self.instances = torch.zeros_like(self.instances)
        self.register_buffer("centres", torch.zeros(2, settings.clusters, _WIDTH))
        self.register_buffer("assigned", torch.full((2, len(self.clouds), MOST_INSTANCES), -1))

    def embed(self, clouds: Tensor) -> Tensor:
        """(B, N, 3) -> (B, N, D) of length 1."""
        return F.normalize(self.project(self.backbone.per_point(clouds)).float(), dim=2)

    def two_views(self, rows: Tensor, generator: Generator) -> tuple[Tensor, Tensor]:
        """Features (2, B, N, D) of two transformed copies of the same points; instances (B, N)."""
        points = draw(self.clouds.shape[1], self.settings.points, generator)
        views = self.settings.augment.move(self.clouds[rows.repeat(2)][:, points], generator)
        features = shared(self.embed, views).unflatten(0, (2, -1))
        return features, self.instances[rows][:, points].long()

    @torch.no_grad()
    def cluster_instances(self, generator: Generator) -> None:
        """k-means over the instances of every frame, once for each view."""
        order = draw(len(self.clouds), len(self.clouds), generator)
        batches = order.tensor_split(math.ceil(len(order) / self.settings.schedule.batch))
        pooled = torch.cat([pool_instances(*self.two_views(b, generator)) for b in batches], dim=1)
        pooled = pooled[:, order.argsort()]
        present = pooled[0].any(2)
        if not (count := min(self.settings.clusters, int(present.sum()))):
            raise InputError("DBSCAN found no instance: are the scenes in metres?")
        self.assigned.fill_(-1)
        self.centres.zero_()
        for view, features in enumerate(pooled):
            found = KMeans(count, n_init=3, random_state=0).fit(features[present].cpu())
            self.centres[view, :count] = F.normalize(torch.tensor(found.cluster_centers_), dim=1)
            self.assigned[view, present] = torch.tensor(found.labels_).to(self.assigned)

    def forward(self, step: int, generator: Generator) -> Tensor:
        s, losses = self.settings, self.centres.new_zeros(2, 2)
        if s.instance_level and step % math.ceil(len(self.clouds) / s.schedule.batch) == 0:
            self.cluster_instances(generator)
        rows = draw(len(self.clouds), s.schedule.batch, generator)
        features, instances = self.two_views(rows, generator)
        pooled = pool_instances(features, instances)
        if s.point_level:
            labels = instances.expand(2, -1, -1)
            losses[0] = invariance_losses(
                features, pooled.detach(), labels, s.temperature, s.cross_view
            )
        if s.instance_level:
            labels = self.assigned[:, rows].where(pooled.any(3), -1).flatten(1)
            pooled = pooled.flatten(1, 2)
            losses[1] = invariance_losses(pooled, self.centres, labels, s.temperature, s.cross_view)
        return losses.flatten()


def pretrain_on_scenes(
    backbone: Backbone, bank: FrameBank, settings: SceneTraining, seed: int = 0
) -> tuple[Backbone, History]:
    """A trained copy of `backbone`."""
    if not (settings.point_level or settings.instance_level):
        raise InputError("point_level and instance_level are both off, which leaves no loss")
    with seeded(seed):
        task = PointClustering(copy.deepcopy(backbone), bank, settings)
    count = len(bank.clouds)
    history = train(task, settings.schedule, count, name="pointclustering", seed=seed)
    return task.backbone, history
