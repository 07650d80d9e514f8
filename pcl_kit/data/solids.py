"""Simple solids as (T, 3, 3) triangles, from which the built-in shapes are assembled."""

from collections.abc import Sequence

import numpy as np

from pcl_kit.files.surface import Mesh, sample_surface

Point = Sequence[float]


def lathe(radii: Point, heights: Point, at: Point = (0, 0, 0), sides: int = 16) -> np.ndarray:
    """A profile swept about a vertical axis through `at`."""
    angles = (np.arange(sides + 1) + 0.5) * 2 * np.pi / sides
    r, z = np.asarray(radii)[:, None], np.asarray(heights)[:, None]
    grid = np.stack(np.broadcast_arrays(r * np.cos(angles), r * np.sin(angles), z), axis=-1) + at
    a, b, c, d = grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]
    return np.stack([np.stack(face, axis=2) for face in ((a, b, c), (a, c, d))]).reshape(-1, 3, 3)


_CUBE = lathe([0, 0.5**0.5, 0.5**0.5, 0], [0, 0, 1, 1], sides=4)


def box(size: Point, at: Point = (0, 0, 0), shear: Point = (0, 0)) -> np.ndarray:
    """A box whose base is centred on `at`. `shear` moves its top along x and y."""
    return _CUBE @ np.array([[size[0], 0, 0], [0, size[1], 0], [*shear, size[2]]]) + at


def tube(start: Point, end: Point, radii: Point) -> np.ndarray:
    """A closed round tube from `start` to `end`, with evenly spaced radii along it."""
    axis = np.subtract(end, start)
    across = np.linalg.svd(axis[None])[2][1:]
    upright = lathe([0, *radii, 0], [0, *np.linspace(0, 1, len(radii)), 1], sides=10)
    return upright @ np.vstack([across, axis]) + start


def mirrored(triangles: np.ndarray, axis: int = 0) -> np.ndarray:
    """A solid together with its reflection."""
    return np.concatenate([triangles, triangles * (1 - 2 * np.eye(3)[axis])])


def area(triangles: np.ndarray) -> float:
    a, b, c = triangles.swapaxes(0, 1)
    return np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2


def scatter(triangles: np.ndarray, count: int) -> np.ndarray:
    """(count, 3) points spread over a solid by area."""
    corners = np.arange(3 * len(triangles)).reshape(-1, 3)
    return sample_surface(Mesh(triangles.reshape(-1, 3), corners), count)
