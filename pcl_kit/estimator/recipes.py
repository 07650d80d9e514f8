"""The two recipes behind one interface: fit a collection, then place any shape in it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from pcl_kit.clustering.published import PublishedRun, classify
from pcl_kit.data.prepare import Prepared
from pcl_kit.device import device
from pcl_kit.fused.counting import choose_count, evidence_for_counts
from pcl_kit.fused.graph import consensus
from pcl_kit.fused.space import FusedModel, describe_once, fuse, vote
from pcl_kit.fused.views import view_features
from pcl_kit.models import DGCNN
from pcl_kit.models.heads import ClusterHeads, ClusterNetwork
from pcl_kit.models.whitening import Whitening
from pcl_kit.training.profiles import Profile


@dataclass
class Fitted:
    """Everything that prediction needs. `sizes` is enough to rebuild `network`."""

    recipe: str
    sizes: dict[str, Any]
    network: nn.Module
    n_clusters: int
    features: Tensor  # (N, D) of the fitted shapes
    labels: Tensor  # (N,)
    evidence: dict[int, float]  # per K, if K was chosen
    headings: str  # as in `Prepared`
    by_vote: bool = True  # whether the nearest fitted shapes decide, or else the network's head

    def place(self, shapes: Prepared) -> tuple[Tensor, Tensor]:
        """Features (N, D) and clusters (N,)."""
        if isinstance(self.network, ClusterNetwork):
            features, by_head = classify(self.network, shapes.points, self.sizes["points"])
        else:
            features = self.network(shapes)
        return features, vote(features, self.features, self.labels) if self.by_vote else by_head


def fit_fused(
    shapes: Prepared, n_clusters: int | None, profile: Profile, seed: int, weights: bool | Path
) -> Fitted:
    """`weights` says whether to use DINOv2, or names its folder."""
    folder = weights if isinstance(weights, Path) else None
    views = view_features(shapes.points, profile.view_size, folder) if weights else {}
    descriptions = describe_once(shapes.points)
    fused = fuse(descriptions, shapes.sizes, views, seed)
    evidence = {} if n_clusters else evidence_for_counts(fused.features, fused.unwhitened, seed)
    n_clusters = n_clusters or choose_count(evidence)[0]
    labels = torch.from_numpy(consensus(fused.features, n_clusters, seed))
    features = fused.model.embed(descriptions, shapes.sizes)
    sizes = {name: description.shape[1] for name, description in descriptions.items()}
    return Fitted(
        "fused", sizes, fused.model, n_clusters, features, labels, evidence, shapes.headings
    )


def fit_published(
    shapes: Prepared,
    n_clusters: int | None,
    profile: Profile,
    seed: int,
    renderings: Sequence[Sequence[Path]] | None,
) -> Fitted:
    run = PublishedRun(
        shapes.points, n_clusters or 0, profile, seed, renderings, None, shapes.headings
    )
    evidence = {}
    if not n_clusters:  # stage 1 does not depend on K, so the second run loads it
        raw = run.raw_features.plain
        evidence = evidence_for_counts(run.features.plain, raw - raw.mean(0), seed)
        run = replace(run, n_clusters=choose_count(evidence)[0])
    encoder, network = profile.encoder, run.retrained[0]
    sizes = {name: getattr(encoder, name) for name in ("points", "k", "widths", "lift")}
    sizes["head"] = [run.features.plain.shape[1], *profile.heads.hidden, run.n_clusters]
    found = run.final_features, run.labels, evidence
    return Fitted("published", sizes, network, run.n_clusters, *found, shapes.headings)


def blank_network(recipe: str, sizes: dict[str, Any]) -> nn.Module:
    """An untrained `Fitted.network`, to load stored weights into."""
    if recipe == "fused":
        return FusedModel(sizes)
    encoder = DGCNN(sizes["k"], sizes["widths"], sizes["lift"])
    whitened = nn.Sequential(encoder, Whitening(encoder.width, sizes["head"][0]))
    return ClusterNetwork(whitened, ClusterHeads(1, sizes["head"])).to(device())
