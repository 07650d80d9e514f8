"""From polygons to triangles, and from triangles to points."""

from typing import NamedTuple

import numpy as np

from pcl_kit.errors import InputError

SKEW = np.sqrt([2.0, 3.0, 5.0]) * [1, np.e, np.pi]  # no two points of a grid are level along it


class Mesh(NamedTuple):
    vertices: np.ndarray  # (V, 3)
    triangles: np.ndarray  # (T, 3) indices into `vertices`; none for a plain cloud


def triangulate(sizes: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """(T, 3) fans over polygons of the given sizes, whose corners are listed end to end."""
    if (sizes == 3).all():
        return corners.reshape(-1, 3)
    first = np.repeat(np.cumsum(sizes) - sizes, sizes)
    last = np.flatnonzero(np.arange(len(corners)) - first >= 2)
    return corners[np.stack([first[last], last - 1, last], axis=1)]


def sample_surface(mesh: Mesh, n_points: int) -> np.ndarray:
    """(n_points, 3) points spread by area.

    Triangles and their corners are ordered by position, so that neither the order in the file
    nor the winding changes the result.
    """
    vertices, triangles = np.asarray(mesh.vertices, np.float64), mesh.triangles
    if triangles.min() < 0 or triangles.max() >= len(vertices):
        raise InputError(f"a face uses a vertex beyond the {len(vertices):,} that the file holds")
    a, b, c = (vertices.take(corner, axis=0) for corner in triangles.T)
    normals = np.cross(b - a, c - a)
    areas = np.sqrt(np.einsum("ij,ij->i", normals, normals))
    usable = np.flatnonzero(np.isfinite(areas) & (areas > 0))
    if not len(usable):
        raise InputError("its faces have no area")
    order = usable[np.argsort(((a + b + c) @ SKEW)[usable])]
    cumulative = np.cumsum(areas[order])

    rng = np.random.default_rng(0)
    strata = rng.permutation(np.arange(n_points) + rng.random(n_points)) / n_points
    chosen = vertices[triangles[order[np.searchsorted(cumulative, strata * cumulative[-1])]]]
    chosen = np.take_along_axis(chosen, np.argsort(chosen @ SKEW, axis=1)[..., None], axis=1)
    weights = rng.dirichlet(np.ones(3), n_points)
    return chosen[:, 0] + np.einsum("nc,ncd->nd", weights, chosen - chosen[:, :1])
