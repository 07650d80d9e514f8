"""Scaling down the directions in which similar shapes differ."""

import torch
from torch import Tensor

from pcl_kit.ops.similarity import nearest_others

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
