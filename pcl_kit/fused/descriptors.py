"""Two descriptions of a shape that need no weights: its surfaces in 3-D, its outlines in 2-D."""

import math

import torch
from torch import Tensor

from pcl_kit import ops
from pcl_kit.geometry.pose import soft_grid
from pcl_kit.geometry.render import render

# Azimuth and elevation of the corner, front, side and top views.
VIEWS = ((40.0, 25.0), (0.0, 10.0), (90.0, 10.0), (0.0, 80.0))
_CELLS, _NEIGHBOURS = 6, 16
_OUTLINE_PIXELS, _OUTLINE_CELLS, _DIRECTIONS = 48, 4, 8


def render_views(clouds: Tensor, size: int, count: int = len(VIEWS)) -> Tensor:
    """Prepared clouds (B, n, 3) -> (B, count, size, size)."""
    angles = torch.tensor(VIEWS[:count], device=clouds.device)[..., None]
    return torch.stack([render(clouds, around, above, size) for around, above in angles], dim=1)


def fold_views(features: Tensor) -> Tensor:
    """(B, views, D) -> (B, views * D), unchanged when front and side trade places.

    The standard pose is sometimes a quarter turn out, as for a bed without a headboard.
    """
    corner, sides, others = features[:, :1], features[:, 1:3], features[:, 3:]
    ordered = sides.amax(1, keepdim=True), sides.amin(1, keepdim=True)
    return torch.cat([corner, *ordered, others], dim=1).flatten(1)


def surface_grid(clouds: Tensor) -> Tensor:
    """Where a shape has surfaces and edges, and which way they run: (B, n, 3) -> (B, D).

    Each point's neighbourhood gives nine numbers, which are summed on a coarse grid. One part
    of the result ignores left and right; the other ignores every quarter turn as well.
    """
    owner = torch.arange(len(clouds), device=clouds.device)[:, None, None] * clouds.shape[1]
    bags = (ops.knn(clouds, _NEIGHBOURS) + owner).flatten(0, 1)
    terms = torch.cat([clouds, clouds**2, clouds.roll(1, 2) * clouds.roll(2, 2)], dim=2)
    means = torch.nn.functional.embedding_bag(bags, terms.flatten(0, 1)).view_as(terms)
    centre, squares, products = means.split(3, dim=2)
    spread, slant = squares - centre**2, products - centre.roll(1, 2) * centre.roll(2, 2)
    size = spread.sum(2, keepdim=True).clamp_min(1e-6)
    local = [(spread / size) ** 2, 6 * (slant / size) ** 2, 2 * (centre - clouds) ** 2 / size]

    half = _CELLS // 2
    grid = soft_grid(clouds, _CELLS, torch.cat(local, dim=2))  # (B, 9, x, y, z)
    mirrored = (grid + grid.flip(2))[:, :, :half]
    quadrant = (mirrored + mirrored.flip(3))[:, :, :, :half]
    turned = quadrant.transpose(2, 3)[:, [1, 0, 2, 4, 3, 5, 7, 6, 8]]
    parts = quadrant.maximum(turned), quadrant.minimum(turned), 0.5 * mirrored
    return torch.cat([part.sqrt().flatten(1) for part in parts], dim=1)


def outline_histograms(clouds: Tensor) -> Tensor:
    """Histograms of the gradient's direction in each part of each view: (B, n, 3) -> (B, D)."""
    images = render_views(clouds, _OUTLINE_PIXELS)
    dx = (images[..., 1:-1, 2:] - images[..., 1:-1, :-2])[:, :, None]
    dy = (images[..., 2:, 1:-1] - images[..., :-2, 1:-1])[:, :, None]
    strength = (dx**2 + dy**2 + 1e-8).sqrt()
    steps = torch.arange(_DIRECTIONS, device=clouds.device)
    angles = (steps * (2 * math.pi / _DIRECTIONS))[:, None, None]
    along = ((dx * angles.cos() + dy * angles.sin()) / strength).clamp_min(0.01)
    votes = along.square().pow(3) * strength.sqrt().sqrt()

    pixels = (torch.arange(dx.shape[-1], device=clouds.device) + 0.5) / dx.shape[-1]
    distance = pixels * _OUTLINE_CELLS - (steps[:_OUTLINE_CELLS, None] + 0.5)
    pooling = (distance.square() / -0.72).softmax(1)
    histograms = (pooling @ votes @ pooling.T).sqrt()
    mirror_image = histograms[:, :, (_DIRECTIONS // 2 - steps) % _DIRECTIONS].flip(4)
    return fold_views((histograms + mirror_image).flatten(2))
