"""Descriptions of a shape that need no weights: its surfaces, pairs of points and outlines."""

import math
from collections.abc import Iterable
from functools import partial

import torch
from torch import Tensor

from pcl_kit.data.prepare import UP_AXES
from pcl_kit.geometry.patches import normals, patches
from pcl_kit.geometry.pose import soft_grid
from pcl_kit.geometry.render import render

NAMES = ("surfaces", "outlines", "pairs", "ways")
# Azimuth and elevation of the corner, front, side and top views.
VIEWS = ((40.0, 25.0), (0.0, 10.0), (90.0, 10.0), (0.0, 80.0))
_CELLS, _PARTNERS = 6, 8
_OUTLINE_PIXELS, _OUTLINE_CELLS, _DIRECTIONS = 48, 4, 8


def descriptions(clouds: Tensor, names: Iterable[str] = NAMES) -> dict[str, Tensor]:
    """The named descriptions, each (B, D), of prepared clouds (B, n, 3)."""
    offset, covariance = patches(clouds)
    grid = patch_grid(clouds, offset, covariance)
    makers = {
        "surfaces": partial(surfaces, grid),
        "outlines": partial(outline_histograms, clouds),
        "pairs": partial(pair_histogram, clouds, normals(covariance)),
        "ways": partial(pooled_ways, grid),
    }
    return {name: makers[name]() for name in names}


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


def patch_grid(clouds: Tensor, offset: Tensor, covariance: Tensor) -> Tensor:
    """Where a shape has surfaces and edges, and which way they run: (B, 9, x, y, z).

    Every point's patch gives three numbers for each axis, which are summed on a coarse grid.
    """
    spread = covariance.diagonal(0, 2, 3)
    slant = covariance.roll(1, 2).roll(2, 3).diagonal(0, 2, 3)
    return soft_grid(clouds, _CELLS, torch.cat([spread**2, 6 * slant**2, 2 * offset**2], dim=2))


def surfaces(grid: Tensor) -> Tensor:
    """(B, D) from that grid. One half ignores quarter turns; the other only left and right."""
    mirrored, quadrants = _fold(grid)
    return torch.cat([quadrants, (0.5 * mirrored).sqrt().flatten(1)], dim=1)


def six_ways(grid: Tensor) -> Tensor:
    """(B, 6, D) the first half, with each of `UP_AXES` in turn as the vertical."""
    ways = []
    for order, signs in UP_AXES.values():
        turned = grid.unflatten(1, (3, 3))[:, :, order].flatten(1, 2)
        turned = turned.permute(0, 1, *(2 + axis for axis in order))
        ways.append(_fold(turned.flip(4) if signs[2] < 0 else turned)[1])
    return torch.stack(ways, dim=1)


def pooled_ways(grid: Tensor) -> Tensor:
    """`six_ways` as one description (B, D), the same whichever of the six a shape was given."""
    ways = six_ways(grid)
    return torch.cat([ways.amax(1), ways.mean(1)], dim=1)


def _fold(grid: Tensor) -> tuple[Tensor, Tensor]:
    """The grid folded left onto right, and (B, D) folded so that no quarter turn changes it."""
    half = _CELLS // 2
    mirrored = (grid + grid.flip(2))[:, :, :half]
    quadrant = (mirrored + mirrored.flip(3))[:, :, :, :half]
    turned = quadrant.transpose(2, 3)[:, [1, 0, 2, 4, 3, 5, 7, 6, 8]]
    both = torch.cat([quadrant.maximum(turned), quadrant.minimum(turned)], dim=1)
    return mirrored, both.sqrt().flatten(1)


def pair_histogram(clouds: Tensor, facing: Tensor) -> Tensor:
    """How far apart pairs of points are, and how their normals lie: each (B, n, 3) -> (B, D).

    No rotation changes it. Points must be in random order.
    """
    ends = torch.cat([clouds, facing], dim=2).mT  # (B, 6, n)
    first = ends.repeat(1, 1, _PARTNERS)
    second = torch.cat([ends.roll(step + 1, 2) for step in range(_PARTNERS)], dim=2)
    line, a, b = first[:, :3] - second[:, :3], first[:, 3:], second[:, 3:]
    length = line.square().sum(1).sqrt().clamp_min(1e-9)
    u, v, w = ((x * y).sum(1).abs() for x, y in ((a, line), (b, line), (a, b)))
    apart = _soft_bins(length / (2.4 * length.mean(1, keepdim=True)), 10)
    steeper, flatter = (_soft_bins(x / length, 4) for x in (u.maximum(v), u.minimum(v)))
    rows = (apart[:, :, None] * _soft_bins(w, 4)[:, None]).flatten(1, 2)
    columns = (steeper[:, :, None] * flatter[:, None]).flatten(1, 2)
    return (rows @ columns.mT / length.shape[1]).flatten(1).sqrt()


def _soft_bins(values: Tensor, bins: int) -> Tensor:
    """Values (B, P) from 0 to 1, each shared between its two nearest bins: (B, bins, P)."""
    centres = torch.arange(bins, device=values.device)[:, None]
    return (1 - (values.clamp(max=1)[:, None] * (bins - 1) - centres).abs_()).clamp_min_(0)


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
