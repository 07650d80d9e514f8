"""From polygons to triangles, and from triangles to points."""

from typing import NamedTuple

import numpy as np

from pcl_kit.errors import InputError

SKEW = np.sqrt([2.0, 3.0, 5.0]) * [1, np.e, np.pi]  # no two points of a grid are level along it
NO_TRIANGLES = np.empty((0, 3), int)


class Mesh(NamedTuple):
    vertices: np.ndarray  # (V, 3)
    triangles: np.ndarray  # (T, 3) indices into `vertices`; none for a plain cloud


def polygon_mesh(vertices: np.ndarray, sizes: np.ndarray, corners: np.ndarray) -> Mesh:
    """From polygons of the given sizes, whose corners are listed end to end."""
    if (sizes == 3).all():
        return Mesh(vertices, corners.reshape(-1, 3))
    from mapbox_earcut import triangulate_float64 as earcut

    _check_corners(corners, vertices)
    triangles, starts = [NO_TRIANGLES], np.cumsum(sizes) - sizes
    for size in np.unique(sizes[sizes >= 3]):
        faces = corners[starts[sizes == size, None] + np.arange(size)]
        fans = faces[:, fan(size)]
        a, b, c = np.moveaxis(vertices[fans], 2, 0)
        total = (normals := np.cross(b - a, c - a)).sum(1)
        folded = (np.einsum("ftc,fc->ft", normals, total) < 0).any(1)  # the fan leaves the face
        triangles.append(fans[~folded].reshape(-1, 3))
        for face, normal in zip(faces[folded], total[folded], strict=True):
            flat = np.delete(vertices[face] - vertices[face[0]], np.abs(normal).argmax(), axis=1)
            triangles.append(face[earcut(flat, np.array([size], np.uint32))].reshape(-1, 3))
    return Mesh(vertices, np.concatenate(triangles))


def fan(size: int) -> np.ndarray:
    """(size - 2, 3) triangles that share corner 0."""
    return np.arange(size - 2)[:, None] * [0, 1, 1] + [0, 1, 2]


def _check_corners(corners: np.ndarray, vertices: np.ndarray) -> None:
    if corners.size and (corners.min() < 0 or corners.max() >= len(vertices)):
        raise InputError(f"a face uses a vertex beyond the {len(vertices):,} that the file holds")


def sample_surface(mesh: Mesh, n_points: int) -> np.ndarray:
    """(n_points, 3) points spread by area.

    Triangles and their corners are ordered by position, so that neither the order in the file
    nor the winding changes the result.
    """
    vertices, triangles = np.asarray(mesh.vertices, np.float64), mesh.triangles
    _check_corners(triangles, vertices)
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
