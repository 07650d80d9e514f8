"""The two recipes behind one interface. Each takes prepared shapes in random order."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
import torch.nn.functional as F

from pcl_kit.clustering.published import PublishedRun
from pcl_kit.data.prepare import Prepared
from pcl_kit.estimator.fitted import Fitted
from pcl_kit.fused.partition import Partitions, choose_count
from pcl_kit.fused.space import VIEWED, forms_of, fuse
from pcl_kit.fused.views import view_features
from pcl_kit.training.profiles import Profile


def fit_fused(
    shapes: Prepared, n_clusters: int | None, profile: Profile, seed: int, weights: bool | Path
) -> Fitted:
    """`weights` says whether to use DINOv2, or names its folder."""
    folder = weights if isinstance(weights, Path) else None
    views = view_features(shapes.points[:VIEWED], profile.view_size, folder) if weights else None
    forms = forms_of(shapes)
    fused = fuse(shapes, forms, views)
    model, features = fused.model, fused.model.embed(forms, shapes.sizes)
    del forms  # among the largest arrays
    partitions = Partitions(fused.features, fused.joined, seed)
    evidence = {} if n_clusters else partitions.evidence()
    n_clusters = n_clusters or choose_count(evidence)[0]
    labels = partitions.best(n_clusters)
    found = features, torch.from_numpy(labels), partitions.tree(labels), evidence
    return Fitted("fused", model.sizes(), model, n_clusters, *found)


def fit_published(
    shapes: Prepared,
    n_clusters: int | None,
    profile: Profile,
    seed: int,
    renderings: Sequence[Sequence[Path]] | None,
) -> Fitted:
    points = shapes.points.float()
    run = PublishedRun(points, n_clusters or 0, profile, seed, renderings, None, shapes.headings)
    raw = run.raw_features.plain
    partitions = Partitions(run.features.plain, F.normalize(raw - raw.mean(0), dim=1), seed)
    evidence = {} if n_clusters else partitions.evidence()
    if not n_clusters:  # stage 1 does not depend on K, so the second run loads it
        run = replace(run, n_clusters=choose_count(evidence)[0])
    encoder, network = profile.encoder, run.retrained[0]
    sizes = {name: getattr(encoder, name) for name in ("points", "k", "widths", "lift")}
    sizes["head"] = [run.features.plain.shape[1], *profile.heads.hidden, run.n_clusters]
    found = run.final_features, run.labels
    tree = partitions.tree(run.labels.numpy())
    return Fitted("published", sizes, network, run.n_clusters, *found, tree, evidence)
