"""One feature space from several descriptions of the same shapes."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pcl_kit.data.prepare import Prepared
from pcl_kit.device import batch_size, device
from pcl_kit.fused.descriptors import outline_histograms, surface_grid
from pcl_kit.fused.sharpening import WIDTH, sharpen
from pcl_kit.fused.size import size_code, size_evidence
from pcl_kit.models.whitening import Whitening
from pcl_kit.ops.similarity import most_similar
from pcl_kit.progress import progress
from pcl_kit.training.checkpoints import cached

WEIGHTS = {"surfaces": 1.0, "outlines": 0.7, "views": 1.0}
_DIRECTIONS = 96  # kept of each description
_SIZE_WEIGHT = 1.5
_RIDGE = 1.0
_VOTERS = 10


def describe(clouds: Tensor) -> dict[str, Tensor]:
    """The descriptions that need no outside weights, each (N, D), of prepared clouds (N, n, 3)."""
    surfaces, outlines = [], []
    for batch in progress(clouds.split(batch_size(16, 256)), "descriptors"):
        surfaces.append(surface_grid(batch.to(device())).cpu())
        outlines.append(outline_histograms(batch.to(device())).cpu())
    return {"surfaces": torch.cat(surfaces), "outlines": torch.cat(outlines)}


def describe_once(clouds: Tensor) -> dict[str, Tensor]:
    """`describe`, through the run cache."""
    stored = cached("descriptors", describe, clouds)
    return {name: stored[name] for name in ("surfaces", "outlines")}


class FusedModel(nn.Module):
    """Places shapes among a fitted collection, without the image model.

    That model takes nine tenths of the time of a fit. A linear map from the other descriptions
    to the fused features stands in for it.
    """

    typical_size: Tensor
    size_weight: Tensor
    mean: Tensor
    mapping: Tensor

    def __init__(self, widths: Mapping[str, int]) -> None:
        super().__init__()
        self.whitenings = nn.ModuleDict({n: Whitening(w, _DIRECTIONS) for n, w in widths.items()})
        joined = len(widths) * _DIRECTIONS + size_code(torch.zeros(1, 3)).shape[1]
        self.register_buffer("typical_size", torch.zeros(4))
        self.register_buffer("size_weight", torch.zeros(()))
        self.register_buffer("mean", torch.zeros(joined))
        self.register_buffer("mapping", torch.zeros(joined, WIDTH))

    def forward(self, shapes: Prepared) -> Tensor:
        """(N, WIDTH) features of length 1."""
        return self.embed(describe(shapes.points), shapes.sizes)

    def embed(self, descriptions: Mapping[str, Tensor], sizes: Tensor) -> Tensor:
        return F.normalize((self.join(descriptions, sizes) - self.mean) @ self.mapping, dim=1)

    def join(self, descriptions: Mapping[str, Tensor], sizes: Tensor) -> Tensor:
        parts = [WEIGHTS[n] * whiten(descriptions[n]) for n, whiten in self.whitenings.items()]
        code = size_code((_log_sizes(sizes) - self.typical_size)[:, 1:])
        return torch.cat([*parts, self.size_weight * code], dim=1)


@dataclass(frozen=True)
class Fused:
    joined: Tensor  # (N, D) the whitened descriptions side by side
    features: Tensor  # (N, WIDTH) those sharpened; they are what is clustered
    unwhitened: Tensor  # (N, D) for choosing K
    model: FusedModel


def fuse(
    descriptions: Mapping[str, Tensor], sizes: Tensor, views: Mapping[str, Tensor], seed: int = 0
) -> Fused:
    """Combine `describe`'s output, the sizes (N, 4) and any image features, each (N, D)."""
    every = {**descriptions, **views}
    whitenings = {name: Whitening.fit(d, _DIRECTIONS, seed=seed) for name, d in every.items()}
    whitened = {name: WEIGHTS[name] * whitenings[name](d) for name, d in every.items()}

    model = FusedModel({name: d.shape[1] for name, d in descriptions.items()})
    model.whitenings.update({name: whitenings[name] for name in descriptions})
    model.typical_size = _log_sizes(sizes).median(0).values
    evidence = size_evidence(torch.cat(list(whitened.values()), dim=1), sizes[:, 0].log())
    model.size_weight.fill_(_SIZE_WEIGHT * evidence)

    quick = model.join(descriptions, sizes)
    joined = torch.cat([quick, *(whitened[name] for name in views)], dim=1)
    features = F.normalize((joined - joined.mean(0)) @ sharpen(joined), dim=1)

    model.mean = quick.mean(0)
    x = quick - model.mean
    model.mapping = torch.linalg.solve(x.T @ x + _RIDGE * torch.eye(x.shape[1]), x.T @ features)

    def unwhiten(name: str) -> Tensor:
        axes = F.normalize(whitenings[name].projection, dim=0)
        return WEIGHTS[name] * F.normalize((every[name] - whitenings[name].mean) @ axes, dim=1)

    return Fused(joined, features, torch.cat([unwhiten(name) for name in every], dim=1), model)


def vote(features: Tensor, known: Tensor, labels: Tensor) -> Tensor:
    """(N,) the cluster of the nearest `known` features, each weighted by its inverse squared
    distance. A fitted shape therefore keeps its own cluster."""
    cosines, nearest = most_similar(features, known, _VOTERS)
    weights = 1 / (1 - cosines).clamp_min(1e-6)
    tally = weights.new_zeros(len(features), int(labels.max()) + 1)
    return tally.scatter_add(1, labels[nearest], weights).argmax(1)


def _log_sizes(sizes: Tensor) -> Tensor:
    return sizes.maximum(0.05 * sizes[:, :1]).log()  # a flat thing is as thick as its noise
