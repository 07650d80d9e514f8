"""Real size as a description, where it says something about a shape."""

import torch
import torch.nn.functional as F
from torch import Tensor

from pcl_kit.ops.similarity import nearest_others


def size_evidence(features: Tensor, log_radii: Tensor) -> float:
    """From 0 to 1: how well a shape's size follows from the sizes of similar shapes.

    It is high for scans in one unit, and near 0 if units are arbitrary or sizes were normalised.
    """
    nearest = nearest_others(features)[:, 1:]
    error = (log_radii - log_radii[nearest].mean(1)).square().mean()
    return float((1 - (error + 0.01) / (log_radii.var(correction=0) + 1e-9)).clamp(0, 1))


def size_code(log_extents: Tensor) -> Tensor:
    """Log sizes relative to the collection (N, 3) -> soft histograms (N, D) of length 1."""
    bins = torch.linspace(-3, 3, 13)
    closeness = (log_extents.clamp(-3, 3)[..., None] - bins).square() / -0.5
    return F.normalize(closeness.clamp_min(-20).exp().flatten(1), dim=1)
