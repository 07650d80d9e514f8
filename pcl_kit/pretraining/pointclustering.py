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
from pcl_kit.models.heads import point_projection
from pcl_kit.pretraining.instances import MOST_INSTANCES, FrameBank
from pcl_kit.training.loop import History, draw, seeded, train
from pcl_kit.training.losses import labelled_cross_entropy
from pcl_kit.training.processes import shared
from pcl_kit.training.settings import SceneTraining

TERMS = ("point, inner", "point, cross", "instance, inner", "instance, cross")
_WIDTH = 32  # of the features that are clustered
_MEMBERS = 10  # instances to a cluster, at least


@full_precision
def clustering_loss(
    features: Tensor, prototypes: Tensor, labels: Tensor, tau: float, weights: Tensor | float = 1.0
) -> Tensor:
    """L_c, averaged: features (..., N, D), prototypes (..., K, D), labels and weights (..., N).

    Labels of -1 are left out, and so are prototypes of length 0.
    """
    absent = -1e4 * ~prototypes.any(-1)
    logits = (features @ (prototypes / tau).mT) + absent[..., None, :]
    return labelled_cross_entropy(logits, labels, weights)


def invariance_losses(
    features: Tensor,
    prototypes: Tensor,
    labels: Tensor,
    tau: float,
    cross_view: bool = True,
    weights: Tensor | float = 1.0,
) -> Tensor:
    """(L_ine, L_cro) from `clustering_loss`'s arguments with the two views along a first axis."""
    inner = 2 * clustering_loss(features, prototypes, labels, tau, weights)
    if not cross_view:
        return F.pad(inner[None], (0, 1))
    cross = 2 * clustering_loss(features, prototypes.flip(0), labels.flip(0), tau, weights)
    return torch.stack([inner, cross])


def membership(instances: Tensor, count: int = MOST_INSTANCES) -> Tensor:
    """(..., N) -> (..., I, N): 1 where a point is of an instance."""
    return (
        instances[..., None, :] == torch.arange(count, device=instances.device)[:, None]
    ).float()


@full_precision
def pool_instances(features: Tensor, member: Tensor) -> Tensor:
    """The mean direction of each instance, or 0: (..., N, D) and (..., I, N) -> (..., I, D)."""
    return F.normalize(member @ features, dim=-1)


class PointClustering(nn.Module):
    """One training step gives the four `TERMS`; those that are switched off are 0."""

    order: Tensor  # (F,) of the examples in this epoch
    memory: Tensor  # (2, M, D) each view's last feature for every instance of every example
    assigned: Tensor  # (2, M) and their clusters
    centres: Tensor  # (2, K^I, D) each view's instance prototypes

    def __init__(
        self, backbone: Backbone, width: int, clouds: Tensor, each: int, settings: SceneTraining
    ) -> None:
        super().__init__()
        self.backbone, self.clouds, self.settings = backbone, clouds.to(device()), settings
        self.project = point_projection(width, _WIDTH)
        self.register_buffer("order", torch.arange(len(clouds)))
        self.register_buffer("memory", torch.zeros(2, len(clouds) * each, _WIDTH))
        self.register_buffer("assigned", torch.full(self.memory.shape[:2], -1))
        self.register_buffer("centres", torch.zeros(2, settings.clusters, _WIDTH))

    def two_views(self, rows: Tensor, generator: Generator) -> tuple[Tensor, Tensor, Tensor]:
        """Features (2, B, N, D), instances (B, N), and each instance's row of `memory` (B, I)."""
        raise NotImplementedError

    def cluster_instances(self) -> None:
        """k-means over the instances of every example, once for each view."""
        present = self.memory[0].any(1)
        count = max(1, min(self.settings.clusters, int(present.sum()) // _MEMBERS))
        self.centres.zero_()
        for view, features in enumerate(self.memory):
            found = KMeans(count, n_init=1, random_state=0).fit(features[present].cpu())
            self.centres[view, :count] = F.normalize(torch.tensor(found.cluster_centers_), dim=1)
            self.assigned[view, present] = torch.tensor(found.labels_).to(self.assigned)

    def forward(self, step: int, generator: Generator) -> Tensor:
        s, count, losses = self.settings, len(self.clouds), self.centres.new_zeros(2, 2)
        batches = math.ceil(count / s.schedule.batch)
        epoch, at = divmod(step, batches)
        waited = round(s.point_level * s.patience * s.schedule.steps(count) / batches)
        has_clusters = s.instance_level and epoch >= max(1, waited)
        if at == 0:
            self.order = draw(count, count, generator)
            if has_clusters:
                self.cluster_instances()

        features, instances, places = self.two_views(
            self.order.tensor_split(batches)[at], generator
        )
        member = membership(instances, places.shape[1])
        pooled = pool_instances(features.detach(), member)
        self.memory[:, places] = pooled.where(pooled.any(3, keepdim=True), self.memory[:, places])
        weights = (member * member.sum(2, keepdim=True).clamp_min(4) ** -s.evenness).sum(1)
        labels = instances.expand(2, -1, -1)
        if s.point_level:
            losses[0] = invariance_losses(
                features, pooled, labels, s.temperature, s.cross_view, weights
            )
        if has_clusters or not s.point_level:  # each point takes its instance's cluster
            labels = self.assigned[:, places].gather(2, labels.clamp_min(0)).where(labels >= 0, -1)
            centres, tau = self.centres[:, None], s.temperature / 2
            terms = invariance_losses(features, centres, labels, tau, s.cross_view, weights)
            losses[1] = s.instance_weight * terms
        return losses.flatten()


class OnFrames(PointClustering):
    def __init__(self, backbone: Backbone, bank: FrameBank, settings: SceneTraining) -> None:
        super().__init__(backbone, backbone.point_width, bank.clouds, MOST_INSTANCES, settings)
        self.instances = bank.instances.to(device()) * (not settings.whole_frames)

    def embed(self, clouds: Tensor) -> Tensor:
        return F.normalize(self.project(self.backbone.per_point(clouds)).float(), dim=2)

    def two_views(self, rows: Tensor, generator: Generator) -> tuple[Tensor, Tensor, Tensor]:
        """Two transformed copies of the same points."""
        points = draw(self.clouds.shape[1], self.settings.points, generator)
        views = self.settings.augment.move(self.clouds[rows.repeat(2)][:, points], generator)
        features = shared(self.embed, views).unflatten(0, (2, -1))
        places = MOST_INSTANCES * rows[:, None] + torch.arange(MOST_INSTANCES, device=rows.device)
        return features, self.instances[rows][:, points].long(), places


class OnShapes(PointClustering):
    """A batch stands for one frame, and each shape in it for an instance of one point."""

    def __init__(self, backbone: Backbone, clouds: Tensor, settings: SceneTraining) -> None:
        super().__init__(backbone, backbone.width, clouds, 1, settings)

    def two_views(self, rows: Tensor, generator: Generator) -> tuple[Tensor, Tensor, Tensor]:
        views = self.settings.augment(self.clouds[rows.repeat(2)], self.settings.points, generator)
        features = F.normalize(self.project(shared(self.backbone, views)).float(), dim=1)
        instances = torch.arange(len(rows), device=rows.device)
        return features.unflatten(0, (2, 1, -1)), instances[None], rows[None]


def pretrain_on_scenes(
    backbone: Backbone, bank: FrameBank, settings: SceneTraining, seed: int = 0
) -> tuple[Backbone, History]:
    """A trained copy of `backbone`."""
    if not (bank.instances >= 0).any():
        raise InputError("DBSCAN found no instance: are the scenes in metres?")
    with seeded(seed):
        return _trained(OnFrames(copy.deepcopy(backbone), bank, settings), seed)


def pretrain_on_shapes(
    backbone: Backbone, clouds: Tensor, settings: SceneTraining, seed: int = 0
) -> tuple[Backbone, History]:
    """The same from prepared clouds (N, n, 3), for networks that will name whole shapes."""
    with seeded(seed):
        return _trained(OnShapes(copy.deepcopy(backbone), clouds, settings), seed)


def _trained(task: PointClustering, seed: int) -> tuple[Backbone, History]:
    if not (task.settings.point_level or task.settings.instance_level):
        raise InputError("point_level and instance_level are both off, which leaves no loss")
    schedule, count = task.settings.schedule, len(task.clouds)
    return task.backbone, train(task, schedule, count, name="pointclustering", seed=seed)
