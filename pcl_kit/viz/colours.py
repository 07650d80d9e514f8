"""One colour per cluster, the same in every figure."""

import numpy as np
from matplotlib import colormaps
from numpy.typing import ArrayLike

_STRONG, _PALE = colormaps["tab20"](np.arange(20))[:, :3].reshape(10, 2, 3).swapaxes(0, 1)
_PALETTE = np.vstack([_STRONG, _PALE, colormaps["tab20b"](np.arange(20))[:, :3]])
_PALETTE[[7, 17]] = (0.1, 0.15, 0.45), (1.0, 0.85, 0.2)  # in place of greys
_UNASSIGNED = (0.8, 0.8, 0.8)


def colours(labels: ArrayLike) -> np.ndarray:
    """Labels (...) -> RGB (..., 3) in [0, 1]. -1 is light grey."""
    labels = np.asarray(labels)
    return np.where(labels[..., None] < 0, _UNASSIGNED, _PALETTE[labels % len(_PALETTE)])
