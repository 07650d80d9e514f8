"""Depth images of point clouds, in torch, smoothed so that the points read as a surface."""

import math

import torch
from torch import Tensor

from pcl_kit.device import full_precision
from pcl_kit.geometry.pose import centre_box, rotation_about

_FILL = 0.88  # share of the image that a shape spans
_WIDEST = 0.05  # the largest disc radius, as a share of the image


def look_from(clouds: Tensor, azimuth: Tensor, elevation: Tensor) -> Tensor:
    """z-up clouds (B, N, 3) as (right, up, towards the camera). Angles: (B,) or (1,) degrees."""
    camera = rotation_about(2, azimuth.deg2rad()) @ rotation_about(0, (90 - elevation).deg2rad())
    return clouds @ camera


@full_precision
def render(clouds: Tensor, azimuth: Tensor, elevation: Tensor, size: int) -> Tensor:
    """(B, N, 3) -> (B, size, size) in [0, 1]: a white ground, with nearer surfaces darker.

    Each point is a disc as wide as the gaps between points. A pixel blends its front discs.
    """
    seen, half = framed(clouds, azimuth, elevation)
    shade = 0.45 - 0.35 * seen[..., 2:] / half[..., 2:]
    seen = seen * (_FILL * size / 2 / half[..., :2].amax(2, keepdim=True))
    radius = spacing(seen).clamp(1, max(1, _WIDEST * size))[:, None, None]

    reach = float(radius.max()) + math.sqrt(0.5)
    steps = torch.arange(-int(reach), int(reach) + 1, device=clouds.device, dtype=clouds.dtype)
    dx, dy = (offsets := torch.cartesian_prod(steps, steps))[offsets.norm(dim=1) < reach].T
    x, y = (size - 1) / 2 + seen[..., :1], (size - 1) / 2 - seen[..., 1:2]
    spread = ((x.round() - x + dx).square_() + (y.round() - y + dy).square_()) / radius**2
    column, row = (x.round() + dx).clamp_(0, size - 1), (y.round() + dy).clamp_(0, size - 1)
    pixels = (row * size + column).long().flatten(1)

    blank = clouds.new_zeros(len(clouds), size * size)
    nearness = (seen[..., 2:] - seen[..., 2:].amin(1, keepdim=True)) / radius + 1
    nearness = nearness * (spread < 1)
    front = blank.scatter_reduce(1, pixels, nearness.flatten(1), "amax")
    behind = front.gather(1, pixels).view_as(nearness) - nearness
    weight = (-2 * spread - behind).clamp_min_(-30).exp_() * (spread < 1)
    total, shaded = (blank.scatter_add(1, pixels, w.flatten(1)) for w in (weight, weight * shade))

    covered = (total > 0).to(clouds.dtype).view(-1, size, size)
    surface = (shaded / total.clamp_min(1e-9)).view_as(covered)
    surface = blur(surface, size / 140) / blur(covered, size / 140).clamp_min(1e-3)
    opacity = (4 * blur(covered, size / 75) - 1.9).clamp(0, 1)  # trims the discs' overhang
    return 1 + opacity * (surface - 1)


def image_places(clouds: Tensor, azimuth: Tensor, elevation: Tensor) -> Tensor:
    """(B, N, 2) where `render` draws each point: across and down, from 0 to 1."""
    seen, half = framed(clouds, azimuth, elevation)
    across, up = (seen[..., :2] * _FILL / 2 / half[..., :2].amax(2, keepdim=True)).unbind(2)
    return torch.stack([0.5 + across, 0.5 - up], dim=2)


def framed(clouds: Tensor, azimuth: Tensor, elevation: Tensor) -> tuple[Tensor, Tensor]:
    """The clouds as the camera sees them, centred, and half their extents (B, 1, 3)."""
    seen = centre_box(look_from(clouds, azimuth, elevation))
    return seen, seen.mT.contiguous().amax(2)[:, None].clamp_min(1e-6)


def spacing(clouds: Tensor) -> Tensor:
    """(B,) mean distance to the fourth-nearest point, judged on the first 64 points."""
    nearest = torch.cdist(clouds[:, :64], clouds).topk(min(5, clouds.shape[1]), largest=False)
    return nearest.values[..., -1].mean(1)


def blur(images: Tensor, sigma: float) -> Tensor:
    steps = torch.arange(images.shape[1], device=images.device, dtype=images.dtype)
    exponent = ((steps[:, None] - steps) / sigma).square() / -2
    kernel = exponent.masked_fill(exponent < -12, -torch.inf).softmax(1)
    return kernel @ images @ kernel.T
