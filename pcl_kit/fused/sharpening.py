"""Scaling down the directions in which similar shapes differ."""

import torch
from torch import Tensor

from pcl_kit.models.whitening import discriminant
from pcl_kit.ops.similarity import nearest_others

WIDTH = 64  # of the fused features


def sharpen(features: Tensor) -> Tensor:
    """The directions of features (N, D) in which neighbours agree most: (D, WIDTH).

    It is discriminant analysis with each shape's neighbours standing in for its class: what
    differs between neighbours is noise or style, and is scaled down.
    """
    x = (features - features.mean(0)).double()
    nearest = nearest_others(features)[:, 1:]
    within = x.new_zeros(x.shape[1], x.shape[1])
    for column in nearest.T:
        within += (x - x[column]).T @ (x - x[column]) / nearest.numel()
    spread, axes = (found[..., -WIDTH:] for found in discriminant(x, within, ridge=0.3))
    return (axes * torch.where(spread > 1e-8 * spread[-1], spread**-0.25, 0)).float()
