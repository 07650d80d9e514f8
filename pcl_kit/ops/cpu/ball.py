"""The first points inside a ball."""

import numpy as np
from numba import prange
from numba.cpython.unsafe.numbers import trailing_zeros

from pcl_kit.ops.cpu.launch import kernel
from pcl_kit.ops.cpu.simd import LANES, at_least, load, splat


@kernel
def first_within(axes: np.ndarray, centres: np.ndarray, limit: float, found: np.ndarray) -> None:
    batch, count, k = found.shape
    for task in prange(batch * count):
        b, s, filled = task // count, task % count, 0
        x, y, z = splat(-centres[b, s, 0]), splat(-centres[b, s, 1]), splat(-centres[b, s, 2])
        for j in range(0, axes.shape[2], LANES):
            dx, dy = load(axes, (b, 0, j)) + x, load(axes, (b, 1, j)) + y
            dz = load(axes, (b, 2, j)) + z
            hits = at_least(splat(limit), dx * dx + dy * dy + dz * dz)
            while hits and filled < k:
                found[b, s, filled] = j + trailing_zeros(hits)
                filled, hits = filled + 1, hits & (hits - 1)
            if filled == k:
                break
        for slot in range(filled, k):
            found[b, s, slot] = found[b, s, 0]
