"""Real size as a description, where it says something about a shape.

A size is a point on a circle, which goes round once for each factor of ten. So metres,
centimetres and millimetres give the same point, and a collection may mix them.
"""

import math

import torch
from torch import Tensor

from pcl_kit.ops.similarity import nearest_others

_NOISE = 0.075  # the variance on the circle of sizes that differ by a tenth
_LEAST = 0.25  # weaker evidence counts as none


def size_code(sizes: Tensor) -> Tensor:
    """`Prepared.sizes` (N, 4) -> (N, 4, 2)."""
    sizes = sizes.maximum(0.05 * sizes[:, :1])  # a flat thing is as thick as its noise
    angles = 2 * math.pi * sizes.log10()
    return torch.stack([angles.cos(), angles.sin()], dim=2)


def size_evidence(features: Tensor, codes: Tensor) -> float:
    """From 0 to 1: how well a shape's radius follows from the radii of similar shapes.

    It is high for scans, and 0 if units are arbitrary or sizes were normalised.
    """
    radii, nearest = codes[:, 0], nearest_others(features)[:, 1:]
    error = (radii - radii[nearest].mean(1)).square().sum(1).mean()
    explained = float(1 - (error + _NOISE) / (radii.var(0, correction=0).sum() + 1e-9))
    return explained if explained > _LEAST else 0.0


def believable(codes: Tensor, of_similar: Tensor) -> Tensor:
    """Codes (N, 4, 2), or where no similar shape (N, k, 4, 2) has such a radius, their mean.

    Such a shape may be in inches, and is then judged by its form alone.
    """
    likeliest = (of_similar[:, :, 0] * codes[:, None, 0]).sum(2).amax(1)
    return codes.where(likeliest[:, None, None] > 0.3, of_similar.mean(1))
