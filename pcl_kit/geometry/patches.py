"""The patch of surface around each point, and the axes that a shape's patches line up with."""

from functools import cache

import torch
import torch.nn.functional as F
from scipy.spatial.transform import Rotation
from torch import Tensor

from pcl_kit import ops

_NEIGHBOURS = 16
_STARTS, _STEPS = 2048, 12


def patches(clouds: Tensor) -> tuple[Tensor, Tensor]:
    """Each point's offset (B, n, 3) to its neighbours' mean, and their covariance (B, n, 3, 3).

    Both are in units of the patch's size, so the covariance has trace 1.
    """
    owner = torch.arange(len(clouds), device=clouds.device)[:, None, None] * clouds.shape[1]
    bags = (ops.knn(clouds, _NEIGHBOURS) + owner).flatten(0, 1)
    terms = torch.cat([clouds, _outer(clouds).flatten(2)], dim=2)
    centre, products = F.embedding_bag(bags, terms.flatten(0, 1)).view_as(terms).split([3, 9], 2)
    covariance = products.unflatten(2, (3, 3)) - _outer(centre)
    size = _trace(covariance).clamp_min(1e-6)
    return (centre - clouds) * size[..., 0].rsqrt(), covariance / size


def normals(covariance: Tensor) -> Tensor:
    """(..., 3, 3) -> (..., 3) the direction of least spread, with either sign."""
    power = _adjugate(covariance)
    for _ in range(3):  # its eighth power is nearly a multiple of n n^T
        power = power / _trace(power).clamp_min(1e-12)
        power = power @ power
    largest = power.diagonal(0, -1, -2).argmax(-1)[..., None, None]
    return F.normalize(power.take_along_dim(largest, -2)[..., 0, :], dim=-1, eps=1e-30)


def own_axes(clouds: Tensor) -> Tensor:
    """Rotations (B, 3, 3) whose columns are the axes that faces and edges follow best.

    They maximise the mean of (a^T M a)^2 over axes a and patches, where M is a patch's covariance
    or its normal's outer product. The order and signs of the axes are arbitrary.
    """
    covariance = patches(clouds)[1]
    across = _adjugate(covariance)
    both = torch.cat([covariance, across / _trace(across).clamp_min(1e-2)], dim=1).flatten(2)
    moments = both.mT @ both
    starts, powers = (x.to(clouds.device) for x in _starts())
    axes, moments = starts[(moments.flatten(1) @ powers.T).argmax(1)], moments.view(-1, 3, 3, 3, 3)
    for _ in range(_STEPS):  # the rotation nearest to the gradient
        u, _, v = torch.linalg.svd(torch.einsum("bijkl,bja,bka,bla->bia", moments, *[axes] * 3))
        axes = u @ v
    return axes * torch.linalg.det(axes).sign()[:, None, None]


@cache
def _starts() -> tuple[Tensor, Tensor]:
    """Random rotations (S, 3, 3), and the summed fourth powers (S, 81) of their axes."""
    starts = torch.tensor(Rotation.random(_STARTS, 0).as_matrix(), dtype=torch.float32)
    return starts, torch.einsum("sia,sja,ska,sla->sijkl", *[starts] * 4).flatten(1)


def _outer(x: Tensor) -> Tensor:
    return x[..., :, None] * x[..., None, :]


def _trace(matrices: Tensor) -> Tensor:
    return matrices.diagonal(0, -1, -2).sum(-1)[..., None, None]


def _adjugate(symmetric: Tensor) -> Tensor:
    """The inverse times the determinant: its largest direction is the matrix's smallest."""
    return torch.linalg.cross(symmetric.roll(1, -2), symmetric.roll(2, -2))
