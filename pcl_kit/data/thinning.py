"""From the points of a file to the small float32 cloud that a collection keeps."""

import numpy as np

from pcl_kit.errors import InputError


def prepare_cloud(points: np.ndarray, n_points: int) -> tuple[np.ndarray, np.ndarray]:
    """At most `n_points` finite points, centred and then cast to float32, and their rows."""
    finite = np.isfinite(points)
    rows = np.arange(len(points)) if finite.all() else np.flatnonzero(finite.all(axis=1))
    if not len(rows):
        raise InputError("holds no finite points")
    if len(rows) > n_points:
        rows = np.sort(np.random.default_rng(0).choice(rows, n_points, replace=False))
    kept = points.take(rows, axis=0).astype(np.float64)
    zeros = len(kept) - kept.any(axis=1).sum()  # zero returns must not pull the centre far away
    returns = len(kept) - zeros if 1 < zeros < len(kept) else len(kept)
    cloud = (kept - np.einsum("ij->j", kept) / returns).astype(np.float32)
    if not np.isfinite(cloud).all():
        raise InputError("its coordinates are too large for float32")
    if len(set(map(tuple, cloud[:8].tolist()))) < 3:  # the first few nearly always settle it
        distinct = len(np.unique(cloud, axis=0))
        if distinct == 1 and len(cloud) > 1:
            raise InputError("holds one repeated point")
        if distinct < 3:
            raise InputError(f"too few distinct points ({distinct}); a shape needs 3")
    return cloud, rows
