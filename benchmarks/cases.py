"""The collections of the accuracy benchmark. Each seed draws and orders the shapes anew."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from pcl_kit import load_shapes
from pcl_kit.data.collection import Shapes

Change = Callable[[np.ndarray, Generator], np.ndarray]
HELD_OUT = ("psb", "shapenet")  # no default was chosen by looking at these


def with_strays(cloud: np.ndarray, rng: Generator) -> np.ndarray:
    """Up to 20 points, within three times the cloud's size."""
    offsets = 3 * np.ptp(cloud, axis=0).max() * rng.uniform(-0.5, 0.5, (rng.integers(1, 21), 3))
    return np.vstack([cloud, cloud.mean(0) + offsets])


def with_zero_returns(cloud: np.ndarray, rng: Generator) -> np.ndarray:
    """The scanner is at the origin, a few sizes away, and missed with many rays."""
    away = np.ptp(cloud, axis=0).max() * rng.uniform(1, 5) * tumbled(np.eye(3)[:1], rng)
    return np.vstack([cloud + away, np.zeros((rng.integers(20, 400), 3))])


def with_ground(cloud: np.ndarray, rng: Generator) -> np.ndarray:
    """A rough sheet that reaches a tenth to a half of the cloud's size beyond it."""
    low, high, size = cloud.min(0), cloud.max(0), np.ptp(cloud, axis=0).max()
    margin, count = size * rng.uniform(0.1, 0.5), rng.integers(150, 500)
    across = rng.uniform(low[:2] - margin, high[:2] + margin, (count, 2))
    return np.vstack([cloud, np.c_[across, rng.normal(low[2], 0.003 * size, count)]])


def tumbled(cloud: np.ndarray, rng: Generator) -> np.ndarray:
    return cloud @ Rotation.from_quat(rng.normal(size=4)).as_matrix()


def changed(shapes: Shapes, change: Change, seed: int, share: float = 1) -> Shapes:
    rng = np.random.default_rng(seed)
    clouds = [change(c, rng) if rng.random() < share else c for c in shapes.clouds]
    return replace(shapes, clouds=clouds)


def cases(folder: Path) -> dict[str, Callable[[int], Shapes]]:
    """`folder` holds, at any depth, the bundles that are named below."""

    @cache
    def source(name: str) -> Shapes:
        return load_shapes(next(folder.rglob(f"{name}.npz"), folder / f"{name}.npz"))

    def most_of(name: str, seed: int) -> Shapes:
        sizes = source(name).class_sizes()
        return source(name).sample({kind: round(0.9 * n) for kind, n in sizes.items()}, seed)

    def ranked(ranks: range, size: int, seed: int) -> Shapes:
        names = list(source("modelnet40").class_sizes())
        return source("modelnet40").sample({names[rank]: size for rank in ranks}, seed)

    def drawn(sizes: Sequence[float], seed: int) -> Shapes:
        """Each size goes to a random ModelNet class that is large enough."""
        free, chosen = source("modelnet40").class_sizes(), {}
        rng = np.random.default_rng(seed)
        for size in map(round, sizes):
            chosen[name := str(rng.choice([n for n in free if free[n] >= size]))] = size
            del free[name]
        return source("modelnet40").sample(chosen, seed)

    def top(size: int, seed: int) -> Shapes:
        return ranked(range(10), size, seed)

    return {
        "top10": lambda s: top(435, s),
        "next10": lambda s: ranked(range(10, 20), 255, s),
        "clean": lambda s: top(60, s),
        "strays": lambda s: changed(top(60, s), with_strays, s, 0.5),
        "zero-returns": lambda s: changed(top(60, s), with_zero_returns, s, 0.5),
        "ground": lambda s: changed(top(60, s), with_ground, s, 0.5),
        "upside-down": lambda s: changed(top(60, s), lambda c, _: c * [1, -1, -1], s, 0.3),
        "sparse": lambda s: changed(
            top(60, s), lambda c, r: r.permutation(c)[: r.integers(20, 201)], s
        ),
        "tumbled": lambda s: changed(top(200, s), tumbled, s),
        "dominant": lambda s: drawn([500, *np.random.default_rng(s).integers(20, 41, 5)], s),
        "geometric": lambda s: drawn(np.geomspace(400, 22, 8).tolist(), s),
        "random-ten": lambda s: drawn([80] * 10, s),
        "cad": lambda s: most_of("cad", s),
        "cad-tumbled": lambda s: changed(most_of("cad", s), tumbled, s),
        "kitti": lambda s: most_of("kitti", s),
        "kitti-mixed-units": lambda s: changed(most_of("kitti", s), lambda c, _: 1000 * c, s, 0.5),
        "scannet": lambda s: most_of("scannet_objects", s),
        "psb": lambda s: most_of("psb", s),
        "shapenet": lambda s: most_of("shapenet_voxels", s),
        "others": lambda s: ranked(range(10, 40), 20, s),
    }
