"""Weak and strong augmentation (alpha and beta in PointCluster), batched on the device."""

import math
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Generator, Tensor

from pcl_kit.device import full_precision
from pcl_kit.geometry.pose import rotation_about


@dataclass(frozen=True)
class Augmentation:
    """The most that each operation may do, in the order applied. Zero turns one off."""

    crop: float = 0.0  # share of each side of the bounding box that may be cut away
    cutout: float = 0.0  # side of a removed box, as a share of the bounding box
    dropout: float = 0.0  # share of the output points replaced by repeats
    mirror: float = 0.0  # chance of swapping left and right
    turn: float = 0.0  # chance of a random number of quarter turns about the up axis
    spin: float = 0.0  # degrees about the up axis
    rotate: float = 0.0  # degrees about each axis
    scale: float = 0.0  # each axis is stretched by up to 1 + scale, or shrunk by its inverse
    translate: float = 0.0  # in units of the cloud's radius
    jitter: float = 0.0  # standard deviation; clipped at five times that
    shift: float = 0.0  # as `translate`, but level

    def __call__(self, clouds: Tensor, n_points: int, generator: Generator) -> Tensor:
        """(B, N, 3) -> (B, n_points, 3). Points must be in random order, as `prepare` gives."""
        return self.move(to_unit_sphere(self.cut(clouds, n_points, generator).mT).mT, generator)

    def cut(self, clouds: Tensor, n_points: int, generator: Generator) -> Tensor:
        """Only the operations before `mirror`, which leave the points in their places."""
        uniform = partial(_uniform, generator, len(clouds))
        axes = clouds.mT.contiguous()  # (B, 3, N): reductions over points vectorise
        low, high = axes.amin(2, keepdim=True), axes.amax(2, keepdim=True)
        position = (axes - low) / (high - low).clamp_min(1e-6)
        keep = torch.ones_like(axes[:, 0], dtype=torch.bool)
        if self.crop:
            cut, below = uniform(0, self.crop, 3, 1), uniform(0, 1, 3, 1)
            beyond = (position - (0.5 + cut * (below - 0.5))).abs_() - (1 - cut) / 2
            keep &= beyond.amax(1) <= 0
        if self.cutout:
            side = uniform(self.cutout / 4, self.cutout, 3, 1)
            keep &= ((position - position[..., :1]).abs_() - side / 2).amax(1) > 0
        keep |= keep.sum(1, keepdim=True) < keep.shape[1] / 4  # too little left: cut nothing

        distinct = (n_points * (1 - uniform(0, self.dropout, 1))).ceil()
        slots = torch.arange(n_points, device=clouds.device) % distinct
        kept_so_far = keep.cumsum(1)
        count = kept_so_far[:, -1:]
        ranks = (slots.long() + (uniform(0, 1, 1) * count).long()) % count
        rows = torch.searchsorted(kept_so_far, ranks + 1)
        return axes.gather(2, rows[:, None].expand(-1, 3, -1)).mT

    @full_precision
    def move(self, clouds: Tensor, generator: Generator) -> Tensor:
        """Only the operations from `mirror` on, which keep every point in its row: (B, N, 3)."""
        uniform = partial(_uniform, generator, len(clouds))
        angles = uniform(-1, 1, 3) * math.radians(self.rotate)
        angles[:, 2] += (uniform(0, 1) < self.turn) * uniform(0, 4).floor() * math.pi / 2
        if self.spin:
            angles[:, 2] += uniform(-1, 1) * math.radians(self.spin)
        stretch = (1 + self.scale) ** uniform(-1, 1, 3)
        stretch[:, 0] *= 1 - 2 * (uniform(0, 1) < self.mirror)
        matrix = torch.diag_embed(stretch)
        for axis in range(3):
            matrix = rotation_about(axis, angles[:, axis]) @ matrix
        axes = matrix @ clouds.mT + uniform(-self.translate, self.translate, 3, 1)
        if self.jitter:
            noise = torch.randn(axes.shape, generator=generator, device=axes.device)
            axes += self.jitter * noise.clamp_(-5, 5)
        if self.shift:
            axes[:, :2] += uniform(-self.shift, self.shift, 2, 1)
        return axes.mT.contiguous()


def _uniform(generator: Generator, count: int, low: float, high: float, *shape: int) -> Tensor:
    draw = torch.rand(count, *shape, generator=generator, device=generator.device)
    return low + (high - low) * draw


def to_unit_sphere(axes: Tensor) -> Tensor:
    """Centre each (3, N) cloud of a batch on its centroid and scale its radius to 1."""
    axes = axes - axes.mean(2, keepdim=True)
    return axes * axes.square().sum(1, keepdim=True).amax(2, keepdim=True).clamp_min(1e-12).rsqrt()


def unaugmented(clouds: Tensor, n_points: int) -> Tensor:
    """What a network sees of clouds (B, N, 3) when nothing is changed: (B, n_points, 3)."""
    rows = torch.arange(n_points, device=clouds.device) % clouds.shape[1]
    return to_unit_sphere(clouds[:, rows].mT.contiguous()).mT.contiguous()


WEAK = Augmentation(crop=0.1, mirror=0.5, translate=0.05)
STRONG = Augmentation(
    crop=0.4,
    cutout=0.6,
    dropout=0.2,
    mirror=0.5,
    turn=1,
    rotate=5,
    scale=0.25,
    translate=0.1,
    jitter=0.01,
)
LABELLED = Augmentation(crop=0.1, mirror=0.5, turn=0.1, scale=0.15, translate=0.05, jitter=0.005)
ROOM = Augmentation(mirror=0.5, spin=180, rotate=3, scale=0.12, translate=0.04, jitter=0.003)
# Without the shift, a point's distance from the frame's axis would give it away in both views.
SCENE = replace(ROOM, shift=0.5)
UNLABELLED = replace(STRONG, turn=0.1)
