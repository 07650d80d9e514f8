"""Finding the points of a scan that are not the object's: strays, and the ground."""

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from pcl_kit import ops

_NEIGHBOURS = 8
_FEWEST = 32  # distinct points; with fewer, every one counts
_GAP = 3.5  # in units of the usual distance to the eighth neighbour
_PIECE = 0.03  # the share of the points from which a detached piece is kept
_LAYER = 0.05  # of a cloud's radius
_AROUND = np.stack([f(np.arange(8) * np.pi / 4 + 0.3) for f in (np.cos, np.sin)])


def strays(cloud: np.ndarray) -> np.ndarray:
    """(n, 3) -> (n,) True for zero returns, and for small pieces far from the rest.

    A thin part stays, since a chain of near points joins it to the body.
    """
    rows = np.ascontiguousarray(cloud).view(f"V{3 * cloud.itemsize}")[:, 0]
    _, first, copy_of, copies = np.unique(rows, True, True, True)
    if (n := len(points := cloud[first])) < _FEWEST:
        return np.zeros(len(cloud), bool)
    points = points - np.median(points, axis=0)
    points = (points / np.median(abs(points).max(1))).clip(-100, 100)  # so that float32 will do
    nearest = ops.knn(torch.from_numpy(points).float()[None], 1 + _NEIGHBOURS)[0].numpy()
    steps = points[nearest] - points[:, None]
    distances = np.sqrt(np.einsum("nkc,nkc->nk", steps, steps))
    gap = _GAP * np.quantile(distances.max(1), 0.75)
    linked = np.where(distances < gap, nearest, np.arange(n)[:, None]).ravel()
    links = csr_array((np.ones(len(linked)), linked, np.arange(n + 1) * nearest.shape[1]), (n, n))
    piece = connected_components(links, directed=False)[1]
    sizes = np.bincount(piece)
    if (apart := sizes[piece] < min(_PIECE * n, sizes.max())).any():
        reach = gap * np.cbrt(sizes[piece[apart]])  # several points may be the end of a hidden leg
        near = KDTree(points[~apart]).query(points[apart])[0] < reach
        apart &= ~np.isin(piece, piece[apart][near])
    # A scanner writes one and the same point for every ray that did not come back.
    return (apart | (copies > max(4 * np.partition(copies, -2)[-2], 0.01 * n)))[copy_of]


def ground(cloud: np.ndarray) -> np.ndarray:
    """z-up (n, 3) -> (n,) True for a level sheet that a thing stands on and is surrounded by.

    A foot or a base stays, unless it is flat and reaches beyond the thing on every side.
    """
    nothing, height = np.zeros(len(cloud), bool), cloud[:, 2] - cloud[:, 2].min()
    layer = _LAYER * np.linalg.norm(np.ptp(cloud, axis=0)) / 2
    low, high = height < layer, height > 1.5 * layer
    if low.mean() < 0.05 or min(low.sum(), high.sum()) < _FEWEST:
        return nothing
    outward, size = cloud[:, :2] @ _AROUND, np.ptp(cloud[~low], axis=0).max()
    sheet, thing = outward[low].max(0), outward[~low].max(0)
    beyond = low & (outward > thing).any(1)
    surrounds = (sheet - thing > 0.01 * size).sum() >= 7 and beyond.sum() > 0.15 * low.sum()
    if not surrounds or (sheet[:4] + sheet[4:]).min() < 0.4 * size:
        return nothing
    level, upper = np.quantile(height[beyond], [0.5, 0.9])
    if upper - level > 0.015 * size:  # not a sheet, but the foot of a slope, as on a cone
        return nothing
    return ~high & (height <= level + 2.5 * (upper - level) + 1e-4 * size)


def is_room(cloud: np.ndarray) -> bool:
    """Whether a z-up cloud in m, cm or mm is as high as a room, with a floor right across it."""
    lowest, highest = np.quantile(cloud, [0.005, 0.995], axis=0)
    *sides, height = highest - lowest
    floor = cloud[cloud[:, 2] < lowest[2] + 0.05 * height, :2]
    if not any(1.8 < height / unit < 6 for unit in (1, 100, 1000)) or min(sides) < 0.6 * height:
        return False
    return len(floor) > 0.08 * len(cloud) and bool((np.ptp(floor, axis=0) / sides > 0.7).all())
