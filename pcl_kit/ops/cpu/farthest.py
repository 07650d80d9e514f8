"""Farthest-point sampling, a cloud per thread."""

import numpy as np
from numba import prange

from pcl_kit.ops.cpu.launch import kernel


@kernel
def choose_farthest(axes: np.ndarray, chosen: np.ndarray) -> None:
    for cloud in prange(len(axes)):
        x, y, z = axes[cloud, 0], axes[cloud, 1], axes[cloud, 2]
        # Squared gaps as integers: the order is the same, and an integer max vectorises.
        bits = np.full(len(x), np.iinfo(np.int32).max, np.int32)
        for i in range(1, chosen.shape[1]):
            last = chosen[cloud, i - 1]
            px, py, pz = x[last], y[last], z[last]
            for j in range(len(x)):
                dx, dy, dz = x[j] - px, y[j] - py, z[j] - pz
                gap = dx * dx + dy * dy + dz * dz
                bits[j] = min(bits[j], np.float32(gap).view(np.int32))
            widest, first = bits[0], np.int32(len(x))
            for j in range(len(x)):
                widest = max(widest, bits[j])
            for j in range(len(x)):
                first = min(first, np.int32(j) if bits[j] == widest else np.int32(len(x)))
            chosen[cloud, i] = first
