"""The paper's three stages in order. Each is computed when first asked for, or loaded."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pcl_kit.clustering.features import FeatureBank, LiveBranches, feature_bank
from pcl_kit.clustering.joint import train_jointly
from pcl_kit.clustering.reliable import reliable_labels
from pcl_kit.clustering.self_labelling import TrainedHeads, train_heads
from pcl_kit.clustering.spreading import balance, between_clusters, spread, surest
from pcl_kit.device import device
from pcl_kit.models import Backbone
from pcl_kit.models.heads import ClusterHeads, ClusterNetwork
from pcl_kit.models.whitening import Whitening
from pcl_kit.pretraining.crosspoint import pretrain
from pcl_kit.training.inference import encode
from pcl_kit.training.loop import History
from pcl_kit.training.profiles import Profile

_DOUBT = 0.15  # what is left of the head's logits


@dataclass
class PublishedRun:
    clouds: Tensor  # (N, n, 3), as `prepare` gives them
    n_clusters: int
    profile: Profile
    seed: int = 0
    renderings: Sequence[Sequence[Path]] | None = None
    backbone: Backbone | None = None  # already pre-trained; it takes the place of stage 1
    headings: str = "aligned"  # as `prepare` reports them

    def __post_init__(self) -> None:
        """Quarter turns cover the alignment's mistakes. Stored headings would be lost by them."""
        if self.headings == "stored":
            encoder = self.profile.encoder
            encoder = replace(encoder, strong=replace(encoder.strong, turn=0))
            self.profile = replace(self.profile, encoder=encoder)

    def varied(self, **stages: dict[str, Any]) -> PublishedRun:
        """A run with other settings, such as `heads={"overlap": False}`. Stages are shared."""
        changed = {name: replace(getattr(self.profile, name), **s) for name, s in stages.items()}
        return replace(self, profile=replace(self.profile, **changed))

    @cached_property
    def stage1(self) -> tuple[Backbone, History]:
        if self.backbone is not None:
            return self.backbone, History(torch.zeros(0, 2), 0.0)
        sizes, settings = self.profile.encoder, self.profile.pretraining
        return pretrain(self.clouds, sizes, settings, self.seed, self.renderings)

    @cached_property
    def raw_features(self) -> FeatureBank:
        sizes, copies = self.profile.encoder, self.profile.heads.copies
        return feature_bank(self.stage1[0], self.clouds, sizes, copies, self.seed)

    @cached_property
    def whitening(self) -> Whitening:
        return self.profile.heads.whitening_for(self.raw_features.plain)

    @cached_property
    def features(self) -> FeatureBank:
        """What stage 2 works on."""
        return self.raw_features.through(self.whitening)

    @cached_property
    def encoder(self) -> nn.Module:
        """The feature model F as stage 2 has it."""
        return copy.deepcopy(nn.Sequential(self.stage1[0], self.whitening)).to(device())

    @cached_property
    def stage2(self) -> TrainedHeads:
        settings = self.profile.heads
        if settings.frozen:
            return train_heads(self.features, self.n_clusters, settings, self.seed)
        live = LiveBranches(
            self.encoder, self.features.plain.shape[1], self.clouds, self.profile.encoder
        )
        return train_heads(live, self.n_clusters, settings, self.seed)

    @cached_property
    def reliable(self) -> Tensor:
        """(N,) stage 2's label where it is reliable, and -1 elsewhere."""
        return reliable_labels(self.features.plain, self.stage2.labels, self.profile.joint)

    @cached_property
    def stage3(self) -> tuple[ClusterNetwork, History]:
        """The paper's stage 3: joint training on the reliable labels."""
        return self._train_on(self.reliable, self.stage2.heads.only(self.stage2.best))

    @cached_property
    def stage3_labels(self) -> Tensor:
        """(N,) that network's clusters."""
        return classify(self.stage3[0], self.clouds, self.profile.encoder.points)[1]

    @cached_property
    def graph_features(self) -> Tensor:
        """(N, D) what our stage 3 links shapes by."""
        return between_clusters(self.raw_features.plain, self.reliable)

    @cached_property
    def spread_labels(self) -> Tensor:
        """(N,) the reliable labels after spreading, with -1 for the least sure."""
        probabilities = balance(spread(self.graph_features, self.reliable, self.n_clusters))
        return surest(probabilities, self.profile.joint.kept)

    @cached_property
    def retrained(self) -> tuple[ClusterNetwork, History]:
        """Joint training on those. The head is made unsure first, or it would keep its mistakes."""
        head = self.stage2.heads.only(self.stage2.best).softened(_DOUBT)
        return self._train_on(self.spread_labels, head)

    @cached_property
    def final_features(self) -> Tensor:
        """(N, D) from the retrained network."""
        return classify(self.retrained[0], self.clouds, self.profile.encoder.points)[0]

    @cached_property
    def labels(self) -> Tensor:
        """(N,) the final clusters: our stage 3 spreads once more, over old and new features."""
        both = torch.cat([self.graph_features, self.final_features], dim=1)
        return balance(spread(both, self.spread_labels, self.n_clusters)).argmax(1)

    def _train_on(self, labels: Tensor, head: ClusterHeads) -> tuple[ClusterNetwork, History]:
        network = ClusterNetwork(copy.deepcopy(self.encoder), head)
        sizes, settings = self.profile.encoder, self.profile.joint
        return network, train_jointly(network, self.clouds, labels, sizes, settings, self.seed)


@torch.no_grad()
def classify(network: ClusterNetwork, clouds: Tensor, n_points: int) -> tuple[Tensor, Tensor]:
    """Features (N, D) and clusters (N,) of prepared clouds."""
    features = F.normalize(encode(network.encoder, clouds, n_points), dim=1)
    return features, network.head(features.to(device()))[0].argmax(1).cpu()
