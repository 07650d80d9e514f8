"""Frames: upright cylinders cut from a scene, about as wide as a depth camera's view."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from pcl_kit.data.scenes import Scene

RADIUS = 1.5  # metres
SPACING = 0.04  # metres between the points that are kept
UNIT = 2.0  # metres that become 1 for a network
_MIDDLE = np.array([0, 0, 1.25])


@dataclass(frozen=True)
class Frame:
    scene: Scene
    rows: np.ndarray  # (n,) of the scene's points, shuffled
    xyz: np.ndarray  # (n, 3) in metres from the frame's axis and the floor

    def cloud(self, n_points: int) -> Tensor:
        """(n_points, 3) as a network sees it. A small frame repeats its points."""
        points = (np.resize(self.xyz, (n_points, 3)) - _MIDDLE) / UNIT
        return torch.from_numpy(points).float()

    def led_by(self, rows: np.ndarray) -> Frame:
        """The same, starting with those of these rows of the scene that lie inside it."""
        xyz = self.scene.xyz[rows] - self.scene.xyz[self.rows[0]] + self.xyz[0]
        inside = np.hypot(*xyz[:, :2].T) <= np.hypot(*self.xyz[:, :2].T).max()
        return Frame(self.scene, np.r_[rows[inside], self.rows], np.r_[xyz[inside], self.xyz])


class FrameCutter:
    """Thins a scene to an even density once, then cuts any number of frames from it."""

    def __init__(self, scene: Scene, rng: np.random.Generator) -> None:
        self.scene, self.rng = scene, rng
        order = rng.permutation(len(scene.xyz))
        keys = np.floor(scene.xyz / SPACING).astype(np.int64) % 2**21 @ [2**42, 2**21, 1]
        self.rows = order[np.unique(keys[order], return_index=True)[1]]
        self.xyz = scene.xyz[self.rows]
        self.floor = np.quantile(self.xyz[:, 2], 0.005)
        self.tree = KDTree(self.xyz[:, :2], balanced_tree=False)

    def around(self, axis: np.ndarray, radius: float = RADIUS) -> Frame:
        inside = self.rng.permutation(self.tree.query_ball_point(axis, radius, return_sorted=False))
        return Frame(self.scene, self.rows[inside], self.xyz[inside] - [*axis, self.floor])

    def grid(self, step: float) -> np.ndarray:
        """(G, 2) the middle of each square of the plan that holds points."""
        cells = np.floor(self.xyz[:, :2] / step) @ [1, 1j]
        occupied = np.unique(cells)
        return (np.stack([occupied.real, occupied.imag], axis=1) + 0.5) * step


def random_frames(scenes: Sequence[Scene], count: int, seed: int = 0) -> Iterator[Frame]:
    """`count` frames of each scene, spread over its plan. A frame-sized scene gives one."""
    rng = np.random.default_rng(seed)
    for scene in scenes:
        cutter = FrameCutter(scene, rng)
        if np.ptp(cutter.xyz[:, :2], axis=0).max() < 2 * RADIUS:
            yield cutter.around(cutter.xyz[:, :2].mean(0), 3 * RADIUS)
        else:
            yield from map(cutter.around, np.resize(rng.permutation(cutter.grid(0.25)), (count, 2)))
