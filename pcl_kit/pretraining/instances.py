"""Pseudo-instances: what hangs together in a frame once floor, ceiling and walls are set apart."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.cluster import DBSCAN
from torch import Generator, Tensor

from pcl_kit.data.frames import random_frames
from pcl_kit.data.scenes import Scene
from pcl_kit.device import device
from pcl_kit.errors import InputError
from pcl_kit.geometry.patches import normals, patches
from pcl_kit.progress import progress
from pcl_kit.training.checkpoints import Tensors, cached
from pcl_kit.training.loop import draw
from pcl_kit.training.settings import SceneTraining

MOST_INSTANCES = 24  # per frame; smaller ones count as noise
_SMALLEST = 20  # points
_SLAB = 0.04  # metres; a plane is three slabs thick
_HEAD_HEIGHT = 1.5  # a ceiling lies above it, and a wall reaches it


def dbscan(xyz: np.ndarray, radius: float) -> np.ndarray:
    """(n, D) -> (n,) clusters, with -1 for noise."""
    return DBSCAN(radius, min_samples=5).fit_predict(xyz) if len(xyz) else np.zeros(0, int)


def find_planes(xyz: np.ndarray) -> np.ndarray:
    """(n, 3) in metres above the floor -> (n,): a number for each large plane, or -1."""
    height, planes = xyz[:, 2], np.full(len(xyz), -1)
    planes[height < 2.5 * _SLAB] = 0
    if (high := height > _HEAD_HEIGHT + 0.5).any():
        top = height > _fullest_slab(height[high, None])[1] - 2.5 * _SLAB
        planes[top & (top.mean() > 0.1)] = 1
    angles = np.radians(np.arange(0, 180, 2))
    normals = np.stack([np.cos(angles), np.sin(angles)])
    for wall in range(2, 6):
        free = np.flatnonzero(planes < 0)
        if len(free) < _SMALLEST:
            break
        voters = free[:: 1 + len(free) // 1000]
        best, offset = _fullest_slab(xyz[voters, :2] @ normals)
        inside = free[np.abs(xyz[free, :2] @ normals[:, best] - offset) < 2 * _SLAB]
        reach = np.clip(0.75 * height.max(), 1, _HEAD_HEIGHT)  # some scans stop below the head
        if len(inside) < 0.05 * len(xyz) or np.quantile(height[inside], 0.9) < reach:
            break
        planes[inside] = wall
    return planes


def _fullest_slab(offsets: np.ndarray) -> tuple[int, float]:
    """Offsets (n, D) along D directions -> the direction and offset of the fullest plane."""
    low = offsets.min() - _SLAB
    slabs = ((offsets - low) / _SLAB).astype(int)
    width, count = slabs.max() + 2, offsets.shape[1]
    votes = np.bincount((slabs + width * np.arange(count)).ravel(), minlength=width * count)
    direction, slab = divmod(int(np.convolve(votes, [1, 1.2, 1], "same").argmax()), width)
    return direction, low + (slab + 0.5) * _SLAB


def with_facing(xyz: np.ndarray, weight: float) -> np.ndarray:
    """(n, 3) -> (n, 6): each point, and `weight` metres times its normal without signs."""
    if len(xyz) < _SMALLEST or not weight:
        return xyz
    facing = normals(patches(torch.from_numpy(xyz).float()[None])[1])[0]
    return np.c_[xyz, weight * facing.abs().numpy()]


def pseudo_instances(xyz: np.ndarray, radius: float, facing: float = 0.3) -> np.ndarray:
    """A frame (n, 3) -> (n,) instances, numbered from the largest, with -1 for noise.

    `facing` parts surfaces that meet at an angle, such as a table and the chair that touches it.
    """
    found = find_planes(xyz)
    rest = dbscan(with_facing(xyz[found < 0], facing), radius)
    found[found < 0] = np.where(rest < 0, -1, rest + found.max() + 1)
    sizes = np.bincount(found[found >= 0], minlength=found.max() + 2)  # the spare place is -1's
    rank = np.argsort(np.argsort(-sizes, kind="stable"))
    return np.where((rank < MOST_INSTANCES) & (sizes >= _SMALLEST), rank, -1)[found]


@dataclass(frozen=True)
class FrameBank:
    clouds: Tensor  # (F, n, 3), points in random order
    instances: Tensor  # (F, n)

    def on_device(self) -> FrameBank:
        return FrameBank(self.clouds.to(device()), self.instances.to(device()))

    def batch(self, settings: SceneTraining, generator: Generator) -> Tensor:
        """(B, n, 3) random frames, whole."""
        return self.clouds[draw(len(self.clouds), settings.schedule.batch, generator)]


def frame_bank(scenes: Sequence[Scene], settings: SceneTraining, seed: int = 0) -> FrameBank:
    """Frames with their pseudo-instances, computed once. Each keeps twice what a step uses."""
    if not scenes:
        raise InputError("there is no training scene")
    sizes = 2 * settings.points, settings.frames, settings.radius
    bank = cached("frames", _cut_frames, scenes, *sizes, seed)
    return FrameBank(bank["clouds"], bank["instances"])


def _cut_frames(scenes: Sequence[Scene], n: int, count: int, radius: float, seed: int) -> Tensors:
    clouds, instances = [], []
    for frame in progress(random_frames(scenes, count, seed), "instances"):
        clouds.append(frame.cloud(n))
        instances.append(np.resize(pseudo_instances(frame.xyz, radius), n))
    return {"clouds": torch.stack(clouds), "instances": torch.tensor(np.array(instances, np.int8))}
