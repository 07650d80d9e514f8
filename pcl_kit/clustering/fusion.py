"""One feature space from several descriptions of the same shapes."""

import torch
import torch.nn.functional as F
from torch import Tensor

from pcl_kit.clustering.graph import nearest_others

WIDTH = 64  # of the fused features


def sharpen(features: Tensor) -> Tensor:
    """The directions of features (N, D) in which neighbours agree most: (D, WIDTH).

    It is discriminant analysis with each shape's neighbours standing in for its class: what
    differs between neighbours is noise or style, and is scaled down.
    """
    x = (features - features.mean(0)).double()
    nearest = nearest_others(features)[:, 1:]
    within = sum((x - x[column]).T @ (x - x[column]) for column in nearest.T) / nearest.numel()
    values, vectors = torch.linalg.eigh(within)
    even = vectors * (values + 0.3 * values.mean() + 1e-9).rsqrt()
    spread, directions = torch.linalg.eigh(even.T @ (x.T @ x / len(x)) @ even)
    spread, directions = spread[-WIDTH:], directions[:, -WIDTH:]
    scale = torch.where(spread > 1e-8 * spread[-1], spread**-0.25, 0)
    return (even @ directions * scale).float()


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
