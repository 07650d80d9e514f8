"""A scan of one storey, in any unit and with any up axis, as a scene: z up and in metres."""

import math

import numpy as np

from pcl_kit.data.prepare import UP_AXES, standing_up
from pcl_kit.errors import InputError

UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}
_LOWEST, _USUAL, _HIGHEST = 1.45, 3.0, 5.0  # metres; some scans stop below the head
_DOUBTFUL, _CLEAR = 0.02, 0.2  # leads of y over z


def judge_storey(xyz: np.ndarray, up: str = "auto", unit: str = "auto") -> tuple[str, str]:
    """The up axis and unit of points (n, 3). "auto" is z unless y fits better; m, cm or mm."""
    if up not in ("auto", *UP_AXES):
        raise InputError(f"up must be auto or one of {', '.join(UP_AXES)}, not {up!r}")
    if unit not in ("auto", *UNITS):
        raise InputError(f"the unit must be auto or one of {', '.join(UNITS)}, not {unit!r}")
    sample, units = _sample(xyz), ("m", "cm", "mm") if unit == "auto" else [unit]

    def best(axis: str) -> tuple[float, str]:
        upright = sample @ standing_up(axis)
        return max((_room_score(upright * UNITS[name], unit == "auto"), name) for name in units)

    if up == "auto":
        if _DOUBTFUL < (lead := best("y")[0] - best("z")[0]) < _CLEAR:
            raise InputError("could have y or z up: give its up axis")
        up = "y" if lead >= _CLEAR else "z"
    score, unit = best(up)
    if score == -math.inf:
        raise InputError("is not as high as a room in m, cm or mm: give its unit and its up axis")
    return up, unit


def in_metres(xyz: np.ndarray, up: str, unit: str) -> np.ndarray:
    """(n, 3) float32, z up and about the origin."""
    return ((xyz - np.median(_sample(xyz), axis=0)) @ standing_up(up) * UNITS[unit]).astype("f4")


def _sample(xyz: np.ndarray) -> np.ndarray:
    """Some finite points. Zero returns count once."""
    some = xyz[np.random.default_rng(0).integers(len(xyz), size=50_000)].astype(float)
    if len(some := np.unique(some[np.isfinite(some).all(1)], axis=0)) < 2:
        raise InputError("has too few finite points")
    return some


def _room_score(xyz: np.ndarray, strict: bool) -> float:
    """High if z-up points (n, 3) are no higher than most rooms, and what is inside lies low."""
    low, high = np.quantile(xyz, [0.005, 0.995], axis=0)
    extent = np.maximum(high - low, 1e-6)
    if strict and not _LOWEST < extent[2] < _HIGHEST:
        return -math.inf
    place = (xyz - low) / extent - 0.5
    inside = (abs(place) < 0.42).all(1)
    sag = -place[inside, 2].sum() / (inside.sum() + 0.02 * len(xyz))
    off = math.log(extent[2] / _USUAL)
    return float(sag - 1.2 * max(0, off) - 0.3 * max(0, -off - 0.2))
