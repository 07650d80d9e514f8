"""The built-in collection: generated shapes with part labels, so the course needs no download."""

import numpy as np

from pcl_kit.data.collection import Shapes
from pcl_kit.data.families import FAMILIES, Parts
from pcl_kit.data.solids import area, scatter

_NOISE = 0.004  # of a shape's size
_HOLE = 0.3  # the largest share of a surface that is missing, as if hidden from a scanner


def builtin_shapes(smallest: int = 80, n_points: int = 512, seed: int = 0) -> Shapes:
    """Ten classes of `2 * smallest` down to `smallest` shapes, z up, turned and shuffled."""
    rng = np.random.default_rng(seed)
    sizes = np.linspace(2 * smallest, smallest, len(FAMILIES)).round().astype(int)
    labels = rng.permutation(np.repeat(np.arange(len(FAMILIES)), sizes))
    made = [scan(FAMILIES[label](rng), n_points, rng) for label in labels]
    return Shapes(
        clouds=[cloud for cloud, _ in made],
        ids=[f"shape_{i:04d}" for i in range(len(made))],
        labels=labels,
        classes=[family.__name__ for family in FAMILIES],
        parts=[parts for _, parts in made],
        up="z",
    )


def scan(parts: Parts, n_points: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Points (n, 3) spread over the parts by area, with a hole and noise, and their parts (n,)."""
    solids = {label: np.concatenate(part) for label, part in enumerate(parts) if part}
    areas = np.array([area(triangles) for triangles in solids.values()])
    hidden = round(n_points / (1 - rng.uniform(0, _HOLE))) - n_points
    counts = rng.multinomial(n_points + hidden, areas / areas.sum())
    points = np.concatenate(list(map(scatter, solids.values(), counts, strict=True)))
    points += rng.normal(0, _NOISE * np.ptp(points, axis=0).max(), points.shape)
    turned = (points[:, 0] + 1j * points[:, 1]) * np.exp(2j * np.pi * rng.random())
    points[:, 0], points[:, 1] = turned.real, turned.imag
    points *= 10 ** rng.uniform(-1, 1)  # any unit, as in a collection of CAD models
    points[:, 2] *= 1.2 ** rng.uniform(-1, 1)
    order = rng.permutation(np.linalg.norm(points - rng.choice(points), axis=1).argsort()[hidden:])
    return points[order].astype(np.float32), np.repeat(list(solids), counts)[order]
